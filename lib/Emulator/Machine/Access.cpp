#include "Emulator/Machine/Access.h"

#include "Emulator/Machine/Trace.h"

namespace cuperf::emulator {
namespace {

bool permits(const Region &region, const Instruction &instruction) {
  const bool isReadOnly = region.space == Space::Constant || region.space == Space::Parameter;
  if (isReadOnly && instruction.access != AccessKind::Load)
    return false;
  return instruction.space == Space::Generic || instruction.space == region.space ||
         (instruction.space == Space::Global && region.space == Space::Constant);
}

} // namespace

Access::Access(Warp &warp, const Instruction &instruction, Mask lanes, uint64_t displacement)
    : warp(warp), instruction(instruction), lanes(lanes) {
  const Slot base = instruction.operands[instruction.addressOperand];
  const uint64_t offset = instruction.offset + displacement;
  if (warp.block.watchesExits && instruction.access != AccessKind::Load &&
      instruction.space != Space::Local) {
    const uint32_t index = warp.program.indexOf(instruction);
    for (int lane = 0; lane < kLanes; ++lane)
      warp.latestStores[lane] = lanes >> lane & 1 ? index : warp.latestStores[lane];
  }
  if (instruction.isWide(instruction.addressOperand)) {
    const uint64_t *values = warp.values<uint64_t>(base);
    for (int lane = 0; lane < kLanes; ++lane)
      addresses[lane] = values[lane] + offset;
  } else {
    // The offset holds the window, and a signed displacement that wraps in 32 bits.
    const uint32_t *values = warp.values<uint32_t>(base);
    const uint64_t window = offset - static_cast<int32_t>(offset);
    for (int lane = 0; lane < kLanes; ++lane)
      addresses[lane] = window + (values[lane] + static_cast<uint32_t>(offset));
  }

  // Nearly always, all lanes are within the first one's region.
  const uint64_t bytes = instruction.accessBytes;
  const Region *region = warp.block.regionAt(warp, instruction, addresses[firstLane(lanes)]);
  if (region && region->bytes >= bytes && permits(*region, instruction)) {
    const uint64_t begin = region->begin;
    const uint64_t last = region->bytes - bytes;
    const uint64_t shift = reinterpret_cast<uint64_t>(region->host) - begin;
    const auto unused = reinterpret_cast<uint64_t>(scratch.data());
    alignas(32) std::array<uint64_t, kLanes> located;
    // The top bit is set by an address below the region or beyond it.
    uint64_t outside = 0;
    uint64_t lowBits = 0;
    const auto locate = [&](uint64_t activeLanes) __attribute__((always_inline)) {
      for (int lane = 0; lane < kLanes; ++lane) {
        const uint64_t active =
            activeLanes == kAllLanes ? ~uint64_t{0} : -(activeLanes >> lane & 1);
        const uint64_t distance = addresses[lane] - begin;
        outside |= (distance | (last - distance)) & active;
        lowBits |= addresses[lane] & active;
        located[lane] = ((addresses[lane] + shift) & active) | (unused & ~active);
      }
    };
    // The constant spares a whole warp the masking.
    lanes == kAllLanes ? locate(kAllLanes) : locate(lanes);
    if (outside >> 63 == 0 && (lowBits & (bytes - 1)) == 0) {
      hosts = std::bit_cast<decltype(hosts)>(located);
      if (region->laneStride != 0)
        for (const int lane : LanesOf{lanes})
          hosts[lane] += lane * region->laneStride;
      onlyRegion = region;
      spaces = flagOf(region->space);
      return;
    }
  }
  locateEach();
}

Access::Access(Warp &warp, const Instruction &instruction, int lane, const Region &region,
               uint64_t address)
    : warp(warp), instruction(instruction), lanes(bitOf(lane)), onlyRegion(&region),
      spaces(flagOf(region.space)) {
  addresses[lane] = address;
  hosts[lane] = region.at(address);
}

void Access::locateEach() {
  hosts.fill(scratch.data());
  for (const int lane : LanesOf{lanes}) {
    const uint64_t address = addresses[lane];
    const Region *region = warp.block.regionAt(warp, instruction, address);
    if (!region || !region->holds(address, instruction.accessBytes) ||
        !permits(*region, instruction) || address % instruction.accessBytes != 0)
      reject(lane, region);
    hosts[lane] = region->at(address) + lane * region->laneStride;
    spaces |= flagOf(region->space);
  }
}

void Access::reject(int lane, const Region *region) const {
  const uint64_t address = addresses[lane];
  region = region ? region : warp.block.launch.memory.nearest(address);
  const Space space =
      instruction.space == Space::Generic && region ? region->space : instruction.space;
  const std::string access = concat(nameOf(space), " ", verbOf(instruction.access), " of ",
                                    counted(instruction.accessBytes, "byte"), " at ",
                                    region ? describePlace(*region, address) : hex(address));
  if (!region)
    warp.fail("out-of-bounds", instruction, lane,
              concat(access, ", which is in no memory of the device"));
  if (region->isFreed || !region->holds(address, instruction.accessBytes))
    warp.fail("out-of-bounds", instruction, lane, concat("out-of-bounds ", access));
  if (!permits(*region, instruction))
    warp.fail("out-of-bounds", instruction, lane,
              concat(access, ", which is ", nameOf(region->space), " memory"));
  warp.fail("misaligned", instruction, lane, concat("misaligned ", access));
}

const Region &Access::regionOf(int lane) const {
  return onlyRegion ? *onlyRegion : *warp.block.regionAt(warp, instruction, addresses[lane]);
}

void Access::observe(Mask changed) const {
  for (Mask rest = lanes; rest != 0;) {
    const Region &region = regionOf(firstLane(rest));
    Mask part = rest;
    for (const int lane : LanesOf{onlyRegion ? 0 : rest})
      part &= &regionOf(lane) == &region ? kAllLanes : ~bitOf(lane);
    warp.block.races.check(*this, region, part, changed);
    rest &= ~part;
  }
  if (!warp.block.launch.options.tracePath.empty())
    traceAccess(*this);
  if (warp.block.launch.onAccess)
    warp.block.launch.onAccess(*this);
}

} // namespace cuperf::emulator
