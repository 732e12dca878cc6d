#include "Emulator/Machine/Block.h"

#include "Emulator/Code/Layout.h"
#include "Emulator/Code/Linker.h"

#include <algorithm>

namespace cuperf::emulator {
namespace {

/// Reads as NaN or -1, so that a result that depends on unwritten shared memory shows it.

} // namespace

std::string describeThread(const Launch &launch, uint64_t block, uint32_t thread) {
  const auto triple = [](Dim3 at) { return concat("(", at.x, ",", at.y, ",", at.z, ")"); };
  return concat("block ", triple(launch.grid.unflatten(block)), ", thread ",
                triple(launch.block.unflatten(thread)));
}

LaunchState::LaunchState(Launch &launch)
    : launch(launch), parameters{.begin = kParameterWindow,
                                 .bytes = launch.parameters.size(),
                                 .host = launch.parameters.data(),
                                 .space = Space::Parameter} {}

void LaunchState::report(const Problem &hazard, const Race *race) {
  const std::scoped_lock lock(mutex);
  launch.onHazard(hazard, race);
}

// NOLINTNEXTLINE(bugprone-random-generator-seed): `start` seeds it.
Block::Block(LaunchState &state) : state(state), launch(state.launch), races(*this) {
  std::vector<uint64_t> offsets;
  for (const SharedVariable &variable : launch.program.shared) {
    const uint64_t bytes =
        shared.size() == Program::kDynamicShared ? launch.dynamicSharedBytes : variable.bytes;
    shared.push_back({.begin = kSharedWindow + (shared.size() + 1) * kSharedSpacing,
                      .bytes = bytes,
                      .space = Space::Shared,
                      .name = variable.name});
    offsets.push_back(sharedBytes);
    sharedBytes += alignUp(bytes, 16);
  }
  sharedStorage = Buffer(sharedBytes);
  for (size_t variable = 0; variable < shared.size(); ++variable)
    shared[variable].host = sharedStorage.data() + offsets[variable];
  for (uint32_t warp = 0; warp * kLanes < launch.block.count(); ++warp) {
    warps.emplace_back(*this, warp);
    order.push_back(warp);
  }
  const Settings &options = launch.options;
  if (options.checksShared)
    observedSpaces |= flagOf(Space::Shared) | flagOf(Space::Constant);
  watchesExits = launch.program.hasBarriers;
  if (options.checksGlobal)
    observedSpaces |= flagOf(Space::Global);
  if (launch.isTraced())
    observedSpaces = ~flagOf(Space::Parameter);
}

void Block::start(uint64_t blockIndex) {
  index = blockIndex;
  clock = 0;
  std::memset(sharedStorage.data(), launch.undefinedByte, sharedBytes);
  for (Warp &warp : warps) {
    warp.restart();
    order[warp.index] =
        launch.options.schedule == Settings::Reverse ? warps.size() - 1 - warp.index : warp.index;
  }
  liveWarps = kAllLanes >> (kLanes - warps.size());
  for (const int number : LanesOf{std::exchange(busyBarriers, 0)})
    barriers[number] = {};
  random.seed((launch.options.seed * 0x9e3779b97f4a7c15 + launch.number * 0xbf58476d1ce4e5b9 +
               index * 0x94d049bb133111eb) >>
              33);
  races.startBlock();
}

int Block::turnLength() {
  return launch.options.schedule == Settings::Random ? 1 << random() % 10 : kTurnIterations;
}

bool Block::runRound() {
  isWaiting = false;
  if (launch.options.schedule == Settings::Random)
    std::ranges::shuffle(order, random);
  bool hasRun = false;
  for (const uint32_t warp : order) {
    if (!warps[warp].canRun())
      continue;
    hasRun = true;
    warps[warp].run();
    // After a barrier of the whole block, the schedule starts from its first warp again.
    if (std::exchange(hasMet, false))
      break;
  }
  if (!hasRun) {
    for (const Warp &warp : warps)
      if (warp.waitsInCollective())
        warp.explainDeadlock();
    warps[firstLane(liveWarps)].explainDeadlock();
  }
  return liveWarps == 0;
}

void Block::reportHang(double seconds) const {
  const auto running = std::ranges::find_if(warps, &Warp::canRun);
  const Warp &warp = running == warps.end() ? warps[firstLane(liveWarps)] : *running;
  const int lane = warp.runningLane();
  warp.fail(
      "hang", warp.instructionOf(lane), lane,
      concat("no block has finished for ", counted(seconds, "second"), " (CUPERF_CPU_TIMEOUT)"));
}

void Block::arrive(Warp &warp, const Instruction &instruction, Mask lanes) {
  const int lane = firstLane(lanes);
  const uint32_t number = warp.values<uint32_t>(instruction.input(0))[lane];
  const uint32_t expectedThreads = warp.values<uint32_t>(instruction.input(1))[lane];
  if (number >= barriers.size() || expectedThreads % kLanes != 0)
    warp.fail("divergent-barrier", instruction, lane,
              concat("there is no barrier ", number, " for ", expectedThreads, " threads"));
  Barrier &barrier = barriers[number];
  if (!barrier.first) {
    barrier.first = &instruction;
    barrier.firstThread = warp.threadOf(lane);
    barrier.expectedThreads = expectedThreads;
    busyBarriers |= bitOf(static_cast<int>(number));
  }
  // The compiler may copy a barrier, so two instructions of one source line count as one.
  const SourceLine &firstLine = launch.program.sources[barrier.first->source];
  const bool isElsewhere = barrier.first != &instruction &&
                           (firstLine.line == 0 || barrier.first->source != instruction.source);
  if (isElsewhere && expectedThreads == 0 &&
      (instruction.mode.variant & barrier.first->mode.variant & kBarrierIsAligned))
    warp.fail("divergent-barrier", instruction, lane,
              concat("the threads of a block wait at different barriers: ",
                     describeThread(launch, index, barrier.firstThread), " is at ",
                     describe(firstLine)));

  barrier.arrived[warp.index] |= lanes;
  barrier.arrivals += std::popcount(lanes);
  barrier.votes += std::popcount(lanes & warp.predicate(instruction.input(2)));
  if (instruction.mode.variant & kBarrierOnlyArrives)
    warp.release(lanes);
  else
    barrier.waiting[warp.index] |= lanes;
  if ((warp.alive & ~barrier.arrived[warp.index]) == 0) {
    barrier.completeWarps |= bitOf(static_cast<int>(warp.index));
    releaseIfComplete(barrier);
  }
}

void Block::exited(const Warp &warp) {
  const Mask bit = bitOf(static_cast<int>(warp.index));
  if (warp.alive == 0)
    liveWarps &= ~bit;
  for (const int number : LanesOf{busyBarriers}) {
    Barrier &barrier = barriers[number];
    if (barrier.arrived[warp.index] != 0 && (warp.alive & ~barrier.arrived[warp.index]) == 0)
      barrier.completeWarps |= bit;
    releaseIfComplete(barrier);
  }
}

/// A thread may leave before a barrier. It may not go round it, to the code that follows.
void Block::checkAbsentThreads(const Instruction &barrier) {
  const Program &program = launch.program;
  for (Warp &warp : warps) {
    uint32_t previous = kNoInstruction;
    for (const int lane : LanesOf{std::exchange(warp.recentExits, 0)}) {
      const uint32_t store = warp.latestStores[lane];
      if (store == kNoInstruction || store == std::exchange(previous, store) ||
          !judged.insert(uint64_t{program.indexOf(barrier)} << 32 | store).second)
        continue;
      if (!canGoRound(program, program.indexOf(barrier), store))
        continue;
      const Problem problem = warp.problem(
          "divergent-barrier", barrier, lane,
          concat("a thread went round this barrier, which others wait at, to the store at ",
                 describe(program.sources[program.code[store].source])));
      // The thread may have stored and returned, if the compiler merged its store with this one.
      if (!dependsOnPath(program, store))
        throw Fault(problem);
      if (launch.options.checksShared)
        state.report(problem, nullptr);
    }
  }
}

/// Threads that have exited count as arrived.
void Block::releaseIfComplete(Barrier &barrier) {
  const Mask met = barrier.completeWarps;
  const bool isWholeBlock = (liveWarps & ~met) == 0;
  const bool hasEnough = barrier.expectedThreads != 0 &&
                         std::popcount(met) * uint32_t{kLanes} >= barrier.expectedThreads;
  if (met == 0 || !(isWholeBlock || hasEnough))
    return;
  if (watchesExits && barrier.expectedThreads == 0)
    checkAbsentThreads(*barrier.first);
  Mask waitingWarps = 0;
  for (const int number : LanesOf{met}) {
    Warp &warp = warps[number];
    const Mask lanes = barrier.waiting[number];
    waitingWarps |= lanes ? bitOf(number) : 0;
    for (const int lane : LanesOf{barrier.first->resultCount > 0 ? lanes : 0}) {
      const Instruction &own = warp.instructionOf(lane);
      const bool holds =
          own.mode.variant & kBarrierAnds ? barrier.votes == barrier.arrivals : barrier.votes > 0;
      if (own.mode.variant & kBarrierCounts)
        warp.write(own, 0, lane, barrier.votes);
      else if (own.resultCount > 0)
        warp.setPredicate(own.operands[0], bitOf(lane), holds ? kAllLanes : 0);
    }
    warp.release(lanes);
    barrier.arrived[number] = barrier.waiting[number] = 0;
  }
  if ((liveWarps & ~waitingWarps) == 0) {
    races.blockMet();
    hasMet = true;
  } else {
    races.warpsMet(met, waitingWarps);
  }
  barrier.completeWarps = barrier.arrivals = barrier.votes = 0;
  if (std::ranges::all_of(barrier.arrived, [](Mask lanes) { return lanes == 0; })) {
    barrier.first = nullptr;
    busyBarriers &= ~bitOf(static_cast<int>(&barrier - barriers.data()));
  }
}

} // namespace cuperf::emulator
