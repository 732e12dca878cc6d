#include "Emulator/Machine/Access.h"
#include "Emulator/Ops/Lanewise.h"
#include "Emulator/Ops/Ops.h"

namespace cuperf::emulator {
namespace {

template <class T> void runLoad(Warp &warp, const Instruction &instruction, Mask lanes) {
  const Access access(warp, instruction, lanes);
  for (int element = 0; element < instruction.resultCount; ++element) {
    LaneArray<Stored<T>> results;
    for (int lane = 0; lane < kLanes; ++lane) {
      T value;
      std::memcpy(&value, access.hosts[lane] + element * sizeof(T), sizeof value);
      results[lane] = toBits(value);
    }
    writeLanes(warp.values<Stored<T>>(instruction.operands[element]), results, lanes);
  }
  access.report();
  if (instruction.isStrong) {
    warp.hasPolled = true;
    warp.block.races.acquired(warp);
  }
}

template <class T> void runStore(Warp &warp, const Instruction &instruction, Mask lanes) {
  const Access access(warp, instruction, lanes);
  if (instruction.releases)
    warp.block.races.released(warp, instruction);
  Mask changed = 0;
  for (int element = 0; element + 1 < instruction.operandCount; ++element) {
    const Stored<T> *values = warp.values<Stored<T>>(instruction.operands[element + 1]);
    const auto store = [&]<bool Compares>() {
      for (int lane = 0; lane < kLanes; ++lane) {
        std::byte *place = access.hosts[lane] + element * sizeof(T);
        const T value = fromBits<T>(values[lane]);
        if constexpr (Compares)
          changed |= std::memcmp(place, &value, sizeof value) != 0 ? bitOf(lane) : 0;
        std::memcpy(place, &value, sizeof value);
      }
    };
    access.isObserved() ? store.template operator()<true>() : store.template operator()<false>();
  }
  access.report(changed);
}

/// A kernel's parameter is the same for the whole launch, so it is read once.
Slot parameterValue(Decoder &decoder, uint64_t offset, Type type) {
  if (offset + type.bytes > decoder.linker.program.parameterBytes)
    decoder.refuse();
  return decoder.linker.preset(
      concat("parameter ", offset, " ", type.bytes, type.isSigned() ? "s" : "u"),
      {.width = type.bytes == 8 ? Width::DoubleWord : Width::Word,
       .varies = Preset::ByLaunch,
       .value = [offset, type](const ThreadIdentity &who) {
         uint64_t value = 0;
         std::memcpy(&value, who.launch.parameters.data() + offset, type.bytes);
         return extend(value, type);
       }});
}

void decodeLoadOrStore(Decoder &decoder) {
  const bool isStore = decoder.opcode() == "st";
  const bool isCached = decoder.has("nc");
  const MemoryOrder order = takeMemoryOrder(decoder);
  const Space space = decoder.takeSpace();
  const size_t count = size_t{1} << (decoder.choose({"v2", "v4", "v8"}) + 1);
  const std::span<const Operand> data = decoder.elements(isStore ? 1 : 0);
  const Operand &place = decoder.operand(isStore ? 0 : 1);
  const bool isHuge = decoder.type().bytes == 16;
  const Type type = isHuge ? kU64 : decoder.type();
  if (data.size() != count)
    decoder.refuse();
  Slots slots;
  if (isHuge)
    slots = {decoder.half(data[0], 0), decoder.half(data[0], 1)};
  else
    for (const Operand &element : data)
      slots.push_back(isStore ? decoder.source(element, type) : decoder.result(element, type));

  if (const auto offset = decoder.kernelParameter(place); offset && !isStore) {
    for (size_t index = 0; index < slots.size(); ++index)
      decoder.emitMove(slots[index], parameterValue(decoder, *offset + index * type.bytes, type));
    return;
  }
  Instruction &instruction =
      emitLoadOrStore(decoder, isStore, type, decoder.address(place, space), slots);
  instruction.isStrong = order.isStrong;
  instruction.releases = order.releases;
  instruction.isBlockScoped = order.isBlockScoped;
  instruction.overwrites = isStore;
  instruction.isCached = isCached;
  // Volatile shared memory stays within a block, so it does not tie blocks to an order.
  if (order.isStrong && space != Space::Shared)
    decoder.linker.program.dependsOnOrder = true;
}

void decodeFence(Decoder &decoder) {
  const MemoryOrder order = takeMemoryOrder(decoder);
  decoder.ignore({"gl", "sc", "proxy", "alias", "async", "global", "shared::", "mbarrier_init"});
  const Handler run = [](Warp &warp, const Instruction &fence, Mask) {
    warp.block.races.released(warp, fence);
  };
  decoder.emit(run, {}, {}).isBlockScoped = order.isBlockScoped;
}

void decodeHint(Decoder &decoder) {
  decoder.ignore({"global", "local", "L1", "L2", "L2::", "fractional", "range"});
  if (decoder.opcode() == "createpolicy")
    decoder.emitMove(decoder.result(0, kU64), decoder.constant(0, kU64));
}

} // namespace

MemoryOrder takeMemoryOrder(Decoder &decoder) {
  const bool isBlockScoped = decoder.choose({"cta", "cluster"}) >= 0;
  decoder.ignore({"weak", "gpu", "sys", "nc", "ca", "cg", "cs", "lu", "wb", "wt", "L1::", "L2::"});
  const int order = decoder.choose({"release", "acq_rel", "acquire", "relaxed", "volatile", "cv"});
  return {
      .isStrong = order >= 0, .releases = order == 0 || order == 1, .isBlockScoped = isBlockScoped};
}

Instruction &emitAccess(Decoder &decoder, Handler run, AccessKind kind,
                        const Decoder::Address &address, unsigned bytes, const Slots &results,
                        Slots sources) {
  if (bytes > 32)
    decoder.refuse();
  sources.insert(sources.begin(), address.base);
  Instruction &instruction = decoder.emit(run, results, sources);
  instruction.space = address.space;
  instruction.access = kind;
  instruction.accessBytes = bytes;
  instruction.addressOperand = results.size();
  instruction.offset = address.offset;
  return instruction;
}

Instruction &emitLoadOrStore(Decoder &decoder, bool isStore, Type type,
                             const Decoder::Address &address, const Slots &slots) {
  const Handler stores[] = {runStore<uint8_t>, runStore<uint16_t>, runStore<uint32_t>,
                            runStore<uint64_t>};
  const Handler loads[2][4] = {
      {runLoad<uint8_t>, runLoad<uint16_t>, runLoad<uint32_t>, runLoad<uint64_t>},
      {runLoad<int8_t>, runLoad<int16_t>, runLoad<uint32_t>, runLoad<uint64_t>}};
  const int size = std::countr_zero(type.bytes);
  return emitAccess(decoder, isStore ? stores[size] : loads[type.isSigned()][size],
                    isStore ? AccessKind::Store : AccessKind::Load, address,
                    type.bytes * slots.size(), isStore ? Slots() : slots,
                    isStore ? slots : Slots());
}

void addMemoryOps(Opcodes &opcodes) {
  Opcodes::Table &table = opcodes.any;
  table["ld"] = table["ldu"] = table["st"] = decodeLoadOrStore;
  table["membar"] = table["fence"] = decodeFence;
  table["prefetch"] = table["prefetchu"] = table["createpolicy"] = table["applypriority"] =
      decodeHint;
}

} // namespace cuperf::emulator
