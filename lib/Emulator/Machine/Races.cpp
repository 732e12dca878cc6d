#include "Emulator/Machine/Races.h"

#include "Emulator/Machine/Access.h"

#include <algorithm>

namespace cuperf::emulator {

namespace {

constexpr size_t kMaxDeferredReads = 16384;
/// An asynchronous copy moves whole words.
constexpr unsigned kWordBytes = 4;

} // namespace

void Shadow::prepare(const Region &region, unsigned accessBytes) {
  const unsigned shift = std::min<unsigned>(unitShift, std::countr_zero(accessBytes));
  if (storage.data() && shift == unitShift)
    return;
  const uint64_t count = (region.bytes >> shift) + 1;
  Buffer finer(count * sizeof(Cell));
  for (uint64_t unit = 0; storage.data() && unit < count; ++unit)
    if (const Cell &cell = cells()[unit >> (unitShift - shift)];
        cell.write.time || cell.reads[0].time)
      reinterpret_cast<Cell *>(finer.data())[unit] = cell;
  storage = std::move(finer);
  unitShift = shift;
}

RaceDetector::RaceDetector(Block &block)
    : block(block), isEnabled(block.launch.options.checksShared),
      history(block.launch.options.checksGlobal ? block.state.globalHistory : ownHistory),
      now(history.now), clocks(isEnabled ? (block.launch.block.count() + kLanes - 1) / kLanes : 0),
      sharedShadows(block.launch.program.shared.size()) {}

void RaceDetector::startBlock() {
  if (&history == &ownHistory)
    history.blocks.clear();
  serial = history.blocks.size();
  history.blocks.push_back({&block.launch, block.index});
  blockMet();
  started = lastBarrier;
  lastAcquire = 0;
  for (Shadow &shadow : sharedShadows)
    shadow.copies.clear();
}

void RaceDetector::blockMet() {
  lastBarrier = tick();
  for (Shadow &shadow : sharedShadows)
    shadow.deferred.clear();
}

void RaceDetector::warpsMet(Mask arrived, Mask waiting) {
  if (!isEnabled)
    return;
  Times known{};
  for (const int warp : LanesOf{arrived})
    for (int other = 0; other < kLanes; ++other)
      known[other] = std::max(known[other], clocks[warp].knows[other]);
  const uint32_t time = tick();
  for (const int warp : LanesOf{arrived})
    known[warp] = time;
  for (const int warp : LanesOf{waiting})
    clocks[warp].knows = known;
}

void RaceDetector::lanesMet(const Warp &warp, Mask lanes) {
  if (!isEnabled)
    return;
  WarpClocks &own = clocks[warp.index];
  const uint32_t time = tick();
  if ((warp.alive & ~lanes) == 0) {
    own.knows[warp.index] = time;
    return;
  }
  Times known{};
  for (const int lane : LanesOf{lanes})
    for (int other = 0; other < kLanes; ++other)
      known[other] =
          lanes & bitOf(other) ? time : std::max(known[other], own.lanesKnow[lane][other]);
  for (const int lane : LanesOf{lanes})
    own.lanesKnow[lane] = known;
}

void RaceDetector::released(const Warp &warp, const Instruction &fence) {
  if (!isEnabled)
    return;
  releases[warp.index] = tick();
  if (!fence.isBlockScoped)
    history.blocks[serial].released = now;
  for (int other = 0; other < kLanes; ++other)
    releases[other] = std::max(releases[other], clocks[warp.index].knows[other]);
}

void RaceDetector::acquired(const Warp &warp) {
  if (!isEnabled)
    return;
  lastAcquire = now;
  Times &knows = clocks[warp.index].knows;
  for (int other = 0; other < kLanes; ++other)
    knows[other] = std::max(knows[other], releases[other]);
}

inline bool RaceDetector::isOrdered(const Shadow::Visit &earlier, uint32_t thread,
                                    bool isShared) const {
  if (!isShared && earlier.block != serial)
    return earlier.time == 0 ||
           (earlier.time < lastAcquire && earlier.time < history.blocks[earlier.block].released);
  if (earlier.time < lastBarrier || earlier.thread == thread)
    return true;
  const WarpClocks &own = clocks[thread / kLanes];
  return earlier.time < own.knows[earlier.thread / kLanes] ||
         (earlier.thread / kLanes == thread / kLanes &&
          earlier.time < own.lanesKnow[thread % kLanes][earlier.thread % kLanes]);
}

const Instruction &RaceDetector::instructionOf(const Shadow::Visit &visit) const {
  return history.blocks[visit.block].launch->program.code[visit.instruction];
}

inline bool RaceDetector::areAtomic(const Shadow::Visit &earlier,
                                    const Shadow::Visit &visit) const {
  return earlier.isStrong && visit.isStrong &&
         (earlier.block == serial ||
          !(instructionOf(earlier).isBlockScoped || instructionOf(visit).isBlockScoped));
}

/// `*p += x` through a volatile pointer, or a test and then an exchange, after another warp's
/// write. A lock or a handshake has a fence between its load and its store.
bool RaceDetector::losesUpdate(const Shadow::Cell &cell, const Shadow::Visit &store,
                               bool isShared) const {
  const uint32_t warp = store.thread / kLanes;
  const auto isOwn = [&](const Shadow::Visit &visit) {
    return visit.block == serial && visit.thread / kLanes == warp;
  };
  const Shadow::Visit &load = cell.reads[0];
  return isOwn(load) && load.time >= std::max(lastBarrier, releases[warp]) && !isOwn(cell.write) &&
         !isOrdered(cell.write, store.thread, isShared) && areAtomic(cell.write, store);
}

inline void RaceDetector::noteRead(Shadow::Cell &cell, const Shadow::Visit &visit,
                                   bool isShared) const {
  // Of two earlier readers, the one in another warp is the likelier to race with a later write.
  const Shadow::Visit &latest = cell.reads[0];
  if (!isOrdered(latest, visit.thread, isShared) &&
      (latest.thread / kLanes != visit.thread / kLanes || latest.block != serial ||
       isOrdered(cell.reads[1], visit.thread, isShared)))
    cell.reads[1] = latest;
  cell.reads[0] = visit;
}

/// Succeeds where all that is read was written by this block, before its last barrier.
bool RaceDetector::defer(Shadow &shadow, const Shadow::DeferredRead &read, uint32_t begin,
                         uint32_t end) const {
  const Shadow::Cell *const cells = shadow.cells();
  const unsigned shift = shadow.unitShift;
  uint32_t greatestAge = 0;
  for (unsigned unit = 0; unit < read.bytes >> shift; ++unit)
    for (const uint32_t offset : read.offsets)
      greatestAge = std::max(greatestAge, cells[(offset >> shift) + unit].write.time - started);
  if (greatestAge >= lastBarrier - started)
    return false;
  if (shadow.deferred.size() == kMaxDeferredReads)
    noteDeferred(shadow);
  shadow.deferredBegin = shadow.deferred.empty() ? begin : std::min(shadow.deferredBegin, begin);
  shadow.deferredEnd = shadow.deferred.empty() ? end : std::max(shadow.deferredEnd, end);
  shadow.deferred.push_back(read);
  return true;
}

void RaceDetector::noteDeferred(Shadow &shadow) const {
  for (const Shadow::DeferredRead &read : shadow.deferred)
    for (const int lane : LanesOf{read.lanes}) {
      Shadow::Visit visit = read.visit;
      visit.thread += lane;
      for (unsigned unit = 0; unit < read.bytes >> shadow.unitShift; ++unit)
        noteRead(shadow.cells()[(read.offsets[lane] >> shadow.unitShift) + unit], visit, true);
    }
  shadow.deferred.clear();
}

inline void RaceDetector::checkCell(Shadow::Cell &cell, const Shadow::Visit &visit,
                                    const Access &access, const Region &region, bool hasChanged) {
  const bool isShared = region.space == Space::Shared;
  const AccessKind kind = access.instruction.access;
  const bool isWritten = cell.write.time >= (isShared ? started : 1);
  const auto conflicts = [&](const Shadow::Visit &earlier) {
    return !isOrdered(earlier, visit.thread, isShared) && !areAtomic(earlier, visit);
  };
  if (isShared && !isWritten && kind != AccessKind::Store)
    reportUnwritten(access, region, visit.thread % kLanes);

  if (kind == AccessKind::Load) {
    if ((conflicts(cell.write) || (access.instruction.isCached && isWritten)) &&
        !cell.write.isRepeated)
      report(access, region, visit.thread, cell.write);
    noteRead(cell, visit, isShared);
    return;
  }
  // Atomics get on with one another, but each must still come after a plain store.
  if (kind == AccessKind::Atomic && !hasChanged)
    for (const Shadow::Visit &earlier : {cell.write, cell.reads[1]})
      if (earlier.block == serial && !earlier.isRepeated && conflicts(earlier) &&
          instructionOf(earlier).access == AccessKind::Store)
        report(access, region, visit.thread, earlier);
  if (kind == AccessKind::Atomic && !cell.write.isStrong && cell.write.block == serial &&
      cell.write.time >= lastBarrier && (hasChanged || !isShared) && !conflicts(cell.reads[1]))
    cell.reads[1] = cell.write;
  if (!hasChanged && (isWritten || !isShared)) {
    // Storing what is already there harms no one. After it, this thread may rely on the value
    // whoever wrote it first.
    if (!isShared && isOrdered(cell.write, visit.thread, isShared))
      cell.write = visit;
    cell.write.isRepeated =
        cell.write.isRepeated || !isShared || !isOrdered(cell.write, visit.thread, isShared);
    return;
  }
  if (visit.isStrong && access.instruction.overwrites && losesUpdate(cell, visit, isShared))
    report(access, region, visit.thread, cell.write, true);
  for (const Shadow::Visit &earlier : {cell.write, cell.reads[0], cell.reads[1]})
    if (conflicts(earlier))
      report(access, region, visit.thread, earlier);
  cell.write = visit;
}

void RaceDetector::check(const Access &access, const Region &region, Mask lanes, Mask changed) {
  const bool isShared = region.space == Space::Shared;
  if (isEnabled && region.sureAlignment > 0 &&
      access.instruction.accessBytes > region.sureAlignment)
    reportAlignment(access, region, firstLane(lanes), region.sureAlignment);
  if (isShared ? !isEnabled : region.space != Space::Global || !block.launch.options.checksGlobal)
    return;
  const Instruction &instruction = access.instruction;
  Shadow &shadow =
      isShared ? sharedShadows[&region - block.shared.data()] : history.shadows[region.begin];
  shadow.prepare(region, instruction.accessBytes);
  Shadow::Cell *const cells = shadow.cells();
  const unsigned units = instruction.accessBytes >> shadow.unitShift;
  Shadow::Visit visit{now,
                      serial,
                      access.warp.program.indexOf(instruction),
                      access.warp.threadOf(0),
                      instruction.isStrong,
                      false};
  if (shadow.guardBytes > 0)
    checkGuards(access, region, lanes, shadow.guardBytes);
  if (!shadow.copies.empty() && instruction.access != AccessKind::Store)
    checkCopies(access, region, lanes, shadow);
  if (isShared) {
    checkAlignment(access, region, firstLane(lanes));
    // Idle lanes repeat an active one's offset, so that loops need no test.
    Shadow::DeferredRead read{visit, lanes, instruction.accessBytes, {}};
    const uint32_t first = access.addresses[firstLane(lanes)] - region.begin;
    uint32_t begin = first, last = first;
    for (int lane = 0; lane < kLanes; ++lane) {
      const uint32_t offset = access.addresses[lane] - region.begin;
      read.offsets[lane] = lanes >> lane & 1 ? offset : first;
      begin = std::min(begin, read.offsets[lane]);
      last = std::max(last, read.offsets[lane]);
    }
    if (instruction.access == AccessKind::Load && defer(shadow, read, begin, last + read.bytes))
      return;
    if (instruction.access != AccessKind::Load && begin < shadow.deferredEnd &&
        last + read.bytes > shadow.deferredBegin)
      noteDeferred(shadow);
  }
  for (const int lane : LanesOf{lanes}) {
    visit.thread = access.warp.threadOf(lane);
    Shadow::Cell *cell = cells + ((access.addresses[lane] - region.begin) >> shadow.unitShift);
    for (unsigned unit = 0; unit < units; ++unit)
      checkCell(cell[unit], visit, access, region, changed & bitOf(lane));
  }
}

void RaceDetector::noteCopy(const Access &access, bool isPending) {
  for (const int lane : LanesOf{isEnabled ? access.lanes : 0}) {
    const Region &region = access.regionOf(lane);
    std::vector<const Instruction *> &copies = sharedShadows[&region - block.shared.data()].copies;
    copies.resize(region.bytes / kWordBytes + 1);
    std::fill_n(&copies[(access.addresses[lane] - region.begin) / kWordBytes],
                access.instruction.accessBytes / kWordBytes,
                isPending ? &access.instruction : nullptr);
  }
}

void RaceDetector::checkCopies(const Access &access, const Region &region, Mask lanes,
                               const Shadow &shadow) {
  const Program &program = block.launch.program;
  for (const int lane : LanesOf{lanes})
    for (unsigned byte = 0; byte < access.instruction.accessBytes; byte += kWordBytes)
      if (const Instruction *copy =
              shadow.copies[(access.addresses[lane] - region.begin + byte) / kWordBytes])
        return block.hazard(access.instruction, program.indexOf(*copy), nullptr, [&] {
          return access.warp.problem("unfinished-copy", access.instruction, lane,
                                     concat("shared ", verbOf(access.instruction.access), " at ",
                                            describePlace(region, access.addresses[lane]),
                                            " comes before the wait for the asynchronous copy at ",
                                            describe(program.sources[copy->source])));
        });
}

void RaceDetector::checkGuards(const Access &access, const Region &region, Mask lanes,
                               uint64_t guardBytes) {
  const Region inner{.begin = region.begin + guardBytes, .bytes = region.bytes - 2 * guardBytes};
  const unsigned bytes = access.instruction.accessBytes;
  for (const int lane : LanesOf{lanes})
    if (!inner.holds(access.addresses[lane], bytes))
      return block.hazard(access.instruction, kNoInstruction - 2, nullptr, [&] {
        return access.warp.problem(
            "out-of-bounds", access.instruction, lane,
            concat("out-of-bounds global ", verbOf(access.instruction.access), " of ",
                   counted(bytes, "byte"), " at ", describePlace(region, access.addresses[lane])));
      });
}

/// Here each variable has a place of its own. On a GPU it may follow any of the others.
void RaceDetector::checkAlignment(const Access &access, const Region &region, int lane) {
  const std::vector<SharedVariable> &variables = block.launch.program.shared;
  const SharedVariable &own = variables[&region - block.shared.data()];
  const unsigned bytes = access.instruction.accessBytes;
  if (bytes > own.alignment && std::ranges::any_of(variables, [&](const SharedVariable &other) {
        return &other != &own && other.bytes % bytes != 0;
      }))
    reportAlignment(access, region, lane, own.alignment);
}

void RaceDetector::reportAlignment(const Access &access, const Region &region, int lane,
                                   uint64_t alignment) {
  block.hazard(access.instruction, kNoInstruction - 1, nullptr, [&] {
    return access.warp.problem("misaligned", access.instruction, lane,
                               concat(nameOf(region.space), " ", verbOf(access.instruction.access),
                                      " of ", access.instruction.accessBytes, " bytes at ",
                                      describePlace(region, access.addresses[lane]),
                                      ", which is declared with an alignment of only ", alignment));
  });
}

void RaceDetector::reportUnwritten(const Access &access, const Region &region, int lane) {
  // Cooperative groups clear their bits of it with atomics.
  if (&region == &block.shared[Program::kReservedShared])
    return;
  block.hazard(access.instruction, kNoInstruction, nullptr, [&] {
    return access.warp.problem("uninitialised", access.instruction, lane,
                               concat("shared ", verbOf(access.instruction.access), " at ",
                                      describePlace(region, access.addresses[lane]),
                                      ", which no thread has written yet"));
  });
}

void RaceDetector::report(const Access &access, const Region &region, uint32_t thread,
                          const Shadow::Visit &earlier, bool isLostUpdate) {
  const GlobalHistory::BlockRecord &origin = history.blocks[earlier.block];
  const Program &program = origin.launch->program;
  const Instruction &other = instructionOf(earlier);
  const int lane = static_cast<int>(thread % kLanes);
  const Race race{region.space,
                  earlier.block == serial && earlier.thread / kLanes == thread / kLanes,
                  other.access != AccessKind::Load && access.instruction.access != AccessKind::Load,
                  origin.launch != &block.launch,
                  access.instruction.isCached,
                  isLostUpdate};
  block.hazard(access.instruction, earlier.instruction, &race, [&] {
    return access.warp.problem(
        "race", access.instruction, lane,
        concat(race.isCached ? "read-only " : "", nameOf(region.space), " ",
               verbOf(access.instruction.access), " at ",
               describePlace(region, access.addresses[lane]), " races with the ",
               verbOf(other.access), " at ", describe(program.sources[other.source]), " by ",
               describeThread(*origin.launch, origin.index, earlier.thread),
               race.isWithinWarp ? " of the same warp" : "",
               race.isAcrossLaunches ? " of a launch in another stream" : "",
               isLostUpdate ? ", which may come between this thread's load and its store" : ""));
  });
}

} // namespace cuperf::emulator
