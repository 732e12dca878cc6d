// Asynchronous copies, and mbarrier.
#include "Emulator/Machine/Access.h"
#include "Emulator/Ops/Ops.h"

namespace cuperf::emulator {
namespace {

/// A copy is two instructions, since each has one address. The first reads, the second finds
/// the place, and the bytes land only when the thread waits, so that a missing wait shows.
void readCopy(Warp &warp, const Instruction &instruction, Mask lanes) {
  for (const int lane : LanesOf{lanes}) {
    Warp::PendingCopy &copy = warp.pendingCopies[lane].emplace_back();
    const uint64_t bytes =
        std::min<uint64_t>(warp.read(instruction, 1, lane), instruction.accessBytes);
    const uint64_t address = warp.read(instruction, 0, lane) + instruction.offset;
    const Region *region = warp.block.regionAt(warp, instruction, address);
    if (bytes == instruction.accessBytes ||
        (bytes > 0 && (!region || !region->holds(address, bytes))))
      continue;
    if (bytes > 0)
      std::memcpy(copy.data.data(), region->at(address), bytes);
    lanes &= ~bitOf(lane);
  }
  if (lanes == 0)
    return;
  const Access access(warp, instruction, lanes);
  for (const int lane : LanesOf{lanes})
    std::memcpy(warp.pendingCopies[lane].back().data.data(), access.hosts[lane],
                instruction.accessBytes);
  access.report();
}

void placeCopy(Warp &warp, const Instruction &instruction, Mask lanes) {
  const Access access(warp, instruction, lanes);
  for (const int lane : LanesOf{lanes}) {
    Warp::PendingCopy &copy = warp.pendingCopies[lane].back();
    copy.instruction = &instruction;
    copy.region = &access.regionOf(lane);
    copy.address = access.addresses[lane];
  }
  warp.block.races.noteCopy(access, true);
}

void commitCopies(Warp &warp, const Instruction &, Mask lanes) {
  for (const int lane : LanesOf{lanes})
    for (Warp::PendingCopy &copy : warp.pendingCopies[lane])
      ++copy.age;
}

void landCopies(Warp &warp, int lane, uint32_t leastAge) {
  std::erase_if(warp.pendingCopies[lane], [&](const Warp::PendingCopy &copy) {
    if (copy.age < leastAge)
      return false;
    const Access access(warp, *copy.instruction, lane, *copy.region, copy.address);
    const bool changes =
        std::memcmp(access.hosts[lane], copy.data.data(), copy.instruction->accessBytes) != 0;
    std::memcpy(access.hosts[lane], copy.data.data(), copy.instruction->accessBytes);
    warp.block.races.noteCopy(access, false);
    access.report(changes ? access.lanes : 0);
    return true;
  });
}

void waitForCopies(Warp &warp, const Instruction &instruction, Mask lanes) {
  for (const int lane : LanesOf{lanes})
    landCopies(warp, lane, instruction.target);
}

/// The layout is ours, since PTX keeps an mbarrier opaque.
struct BarrierState {
  uint64_t pending : 20;
  uint64_t expected : 20;
  /// Bytes that were announced, less those that have landed.
  int64_t bytes : 21;
  uint64_t phase : 3;
};

void advance(BarrierState &state) {
  if (state.pending == 0 && state.bytes == 0)
    state = {state.expected, state.expected, 0, state.phase + 1u};
}

enum BarrierOperation : uint8_t {
  Initialise,
  Arrive,
  ArriveAndDrop,
  TestState,
  TestParity,
  CopiesArrive,
  CopiesLand,
  ExpectBytes,
  CompleteBytes
};

/// The result is a state, or whether a phase is over. The source after the address is a count,
/// a state or a parity.
void runBarrier(Warp &warp, const Instruction &instruction, Mask lanes) {
  const Access access(warp, instruction, lanes);
  const uint8_t operation = instruction.mode.variant;
  for (const int lane : LanesOf{lanes}) {
    BarrierState state{};
    std::memcpy(&state, access.hosts[lane], sizeof state);
    const uint64_t operand = warp.read(instruction, 2, lane);
    if (operation == TestState || operation == TestParity) {
      const uint64_t phase =
          operation == TestState ? std::bit_cast<BarrierState>(operand).phase : operand;
      const bool isOver = (phase ^ state.phase) & 1;
      warp.setPredicate(instruction.operands[0], bitOf(lane), isOver ? kAllLanes : 0);
      warp.hasPolled = warp.hasPolled || !isOver;
      warp.block.races.acquired(warp);
      continue;
    }
    warp.write(instruction, 0, lane, std::bit_cast<uint64_t>(state));
    if (operation == CopiesArrive || operation == CopiesLand)
      landCopies(warp, lane, 0);
    if (operation == Initialise) {
      state = {operand, operand, 0, 0};
    } else if (operation == ExpectBytes || operation == CompleteBytes) {
      state.bytes += static_cast<int64_t>(operation == ExpectBytes ? operand : -operand);
      advance(state);
    } else if (operation != CopiesLand) {
      if (operand > state.pending)
        warp.fail("divergent-barrier", instruction, lane,
                  "more threads arrive at an mbarrier than it expects");
      state.expected -= operation == ArriveAndDrop ? operand : 0;
      state.pending -= operand;
      advance(state);
    }
    std::memcpy(access.hosts[lane], &state, sizeof state);
    warp.block.races.released(warp, instruction);
  }
}

void emitBarrier(Decoder &decoder, Space space, BarrierOperation operation, Slot result,
                 size_t address, Slot operand) {
  takeMemoryOrder(decoder);

  emitAccess(decoder, runBarrier, AccessKind::Atomic,
             decoder.address(decoder.operand(address), space), sizeof(BarrierState), {result},
             {operand})
      .mode.variant = operation;
}

void decodeMemoryBarrier(Decoder &decoder) {
  const Space space = decoder.takeSpace();
  if (decoder.has("init"))
    return emitBarrier(decoder, space, Initialise, decoder.temporary(kU64), 0,
                       decoder.source(1, kU32));
  if (decoder.has("inval"))
    return emitBarrier(decoder, space, Initialise, decoder.temporary(kU64), 0,
                       decoder.constant(0, kU32));
  if (decoder.choose({"test_wait", "try_wait"}) >= 0) {
    const bool byParity = decoder.has("parity");
    return emitBarrier(decoder, space, byParity ? TestParity : TestState,
                       decoder.result(0, kPredicate), 1, decoder.source(2, byParity ? kU32 : kU64));
  }
  const int drops = decoder.choose({"arrive", "arrive_drop"});
  if (decoder.has("expect_tx")) {
    emitBarrier(decoder, space, ExpectBytes, decoder.temporary(kU64), drops >= 0,
                decoder.source(decoder.operandCount() - 1, kU32));
    if (drops >= 0)
      emitBarrier(decoder, space, drops ? ArriveAndDrop : Arrive, decoder.result(0, kU64), 1,
                  decoder.constant(1, kU32));
    return;
  }
  if (drops < 0)
    decoder.refuse();
  decoder.ignore({"noComplete"});
  emitBarrier(decoder, space, drops ? ArriveAndDrop : Arrive, decoder.result(0, kU64), 1,
              decoder.operandCount() > 2 ? decoder.source(2, kU32) : decoder.constant(1, kU32));
}

/// The first of a bulk copy's two instructions reads into this, and the second writes it.
thread_local std::array<std::vector<std::byte>, kLanes> bulkData;

/// A bulk copy is made at once, 16 bytes at a time.
void runBulkCopy(Warp &warp, const Instruction &instruction, Mask lanes) {
  const bool isStore = instruction.access == AccessKind::Store;
  for (const int lane : LanesOf{lanes}) {
    const uint64_t bytes = warp.read(instruction, 1, lane);
    if (bytes % instruction.accessBytes != 0 || bytes > kSharedSpacing)
      warp.fail("misaligned", instruction, lane,
                concat("a bulk copy cannot have ", counted(bytes, "byte")));
    bulkData[lane].resize(bytes);
    for (uint64_t offset = 0; offset < bytes; offset += instruction.accessBytes) {
      const Access access(warp, instruction, bitOf(lane), offset);
      std::byte *data = bulkData[lane].data() + offset;
      std::memcpy(isStore ? access.hosts[lane] : data, isStore ? data : access.hosts[lane],
                  instruction.accessBytes);
      access.report(access.lanes);
    }
  }
}

void decodeBulkCopy(Decoder &decoder) {
  if (decoder.peek("tensor"))
    throw Unsupported("tensor maps (TMA)");
  decoder.ignore({"read", "bulk_group", "L2::"});
  if (decoder.choose({"commit_group", "wait_group"}) >= 0)
    return;
  const Space to = decoder.takeSpace(), from = decoder.takeSpace();
  const Slot bytes = decoder.source(2, kU32);
  emitAccess(decoder, runBulkCopy, AccessKind::Load, decoder.address(decoder.operand(1), from), 16,
             {}, {bytes});
  emitAccess(decoder, runBulkCopy, AccessKind::Store, decoder.address(decoder.operand(0), to), 16,
             {}, {bytes});
  if (decoder.has("mbarrier::complete_tx::bytes"))
    emitBarrier(decoder, Space::Shared, CompleteBytes, decoder.temporary(kU64), 3, bytes);
}

void decodeCopy(Decoder &decoder) {
  if (!decoder.has("async"))
    decoder.refuse();
  if (decoder.has("bulk"))
    return decodeBulkCopy(decoder);
  decoder.linker.program.copiesAsynchronously = true;
  if (decoder.has("commit_group")) {
    decoder.emit(commitCopies, {}, {});
  } else if (decoder.has("wait_all")) {
    decoder.emit(waitForCopies, {}, {});
  } else if (decoder.has("wait_group")) {
    const uint32_t leastAge = decoder.operand(0).value + 1;
    decoder.emit(waitForCopies, {}, {}).target = leastAge;
  } else if (decoder.has("mbarrier") && decoder.has("arrive")) {
    emitBarrier(decoder, decoder.takeSpace(), decoder.has("noinc") ? CopiesArrive : CopiesLand,
                decoder.temporary(kU64), 0, decoder.constant(1, kU32));
  } else {
    const size_t operands = decoder.operandCount() - decoder.peek("L2::cache_hint");
    takeMemoryOrder(decoder);
    decoder.ignore({"shared", "shared::cta", "global"});
    const unsigned bytes = decoder.operand(2).value;
    if (bytes != 4 && bytes != 8 && bytes != 16)
      decoder.refuse();
    const Slot readBytes = decoder.source(operands > 3 ? 3 : 2, kU32);
    emitAccess(decoder, readCopy, AccessKind::Load,
               decoder.address(decoder.operand(1), Space::Global), bytes, {}, {readBytes});
    emitAccess(decoder, placeCopy, AccessKind::Store,
               decoder.address(decoder.operand(0), Space::Shared), bytes, {}, {});
  }
}

} // namespace

void addAsyncOps(Opcodes &opcodes) {
  opcodes.any["cp"] = decodeCopy;
  opcodes.any["mbarrier"] = decodeMemoryBarrier;
}

} // namespace cuperf::emulator
