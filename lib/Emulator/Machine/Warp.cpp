#include "Emulator/Machine/Warp.h"

#include "Emulator/Code/Linker.h"
#include "Emulator/Machine/Block.h"

#include <algorithm>
#include <numeric>

namespace cuperf::emulator {
namespace {

/// What an iteration that only polled costs, of the iterations in a turn.
constexpr int kPollingCost = Block::kTurnIterations / 16;

} // namespace

Warp::Warp(Block &block, uint32_t index)
    : block(block), program(block.launch.program), index(index),
      registerFile(program.registerFileBytes), registers(registerFile.data()) {
  const uint64_t bytes = program.localBytes + (program.mayRecurse ? block.launch.stackBytes : 0);
  const uint64_t stride = alignUp(bytes, 16);
  stacks = Buffer(stride * kLanes);
  localMemory = {.begin = kLocalWindow,
                 .bytes = bytes,
                 .host = stacks.data(),
                 .space = Space::Local,
                 .laneStride = stride};
  fill(Preset::ByLaunch);
  fill(Preset::ByThread);
}

void Warp::fill(Preset::Varies varies) {
  for (const Preset &preset : program.presets[varies]) {
    const uint64_t first = preset.value({block.launch, block.index, threadOf(0)});
    if (varies == Preset::ByThread)
      for (int lane = 0; lane < kLanes; ++lane)
        set(preset.slot, preset.width, lane,
            preset.value({block.launch, block.index, threadOf(lane)}));
    else if (preset.width == Width::Predicate)
      predicate(preset.slot) = first ? kAllLanes : 0;
    else if (preset.width == Width::Word)
      std::fill_n(values<uint32_t>(preset.slot), kLanes, first);
    else
      std::fill_n(values<uint64_t>(preset.slot), kLanes, first);
  }
}

void Warp::restart() {
  const uint64_t threads = block.launch.block.count() - threadOf(0);
  alive = threads >= kLanes ? kAllLanes : bitOf(static_cast<int>(threads)) - 1;
  paths.assign(1, {program.routines[0].entry, alive});
  fill(Preset::ByBlock);
  std::fill_n(localMemory.host, kLanes * localMemory.laneStride,
              std::byte{block.launch.undefinedByte});
  recentExits = 0;
  if (block.watchesExits)
    latestStores.fill(kNoInstruction);
}

bool Warp::canRun() const {
  return std::ranges::any_of(paths, [](const Path &path) { return path.state <= Path::Yielded; });
}

bool Warp::waitsInCollective() const {
  return std::ranges::find(paths, Path::AtCollective, &Path::state) != paths.end();
}

int Warp::runningLane() const { return firstLane(std::ranges::min(paths, {}, &Path::state).lanes); }

void Warp::add(Path path) {
  if (path.lanes == 0)
    return;
  for (Path &other : paths)
    if (other.next == path.next && other.depth == path.depth && other.state == path.state) {
      other.lanes |= path.lanes;
      return;
    }
  paths.push_back(path);
}

/// The lanes that are furthest behind go first, so that they catch up with the others.
bool Warp::takeNextPath(Path &path) {
  auto best = paths.end();
  for (auto other = paths.begin(); other != paths.end(); ++other)
    if (other->state == Path::Ready &&
        (best == paths.end() ||
         std::tie(best->depth, other->next) < std::tie(other->depth, best->next)))
      best = other;
  if (best == paths.end())
    return false;
  path = *best;
  *best = paths.back();
  paths.pop_back();
  return true;
}

void Warp::run() {
  if (std::ranges::any_of(paths, [](const Path &path) { return path.state == Path::Yielded; }))
    for (Path path : std::exchange(paths, {})) {
      path.state = path.state == Path::Yielded ? Path::Ready : path.state;
      add(path);
    }
  budget = block.turnLength();
  for (Path path{}; takeNextPath(path) && follow(path);) {
  }
}

bool Warp::follow(Path path) {
  const Instruction *const code = program.code.data();
  for (;;) {
    const Instruction *at = code + path.next;
    for (; at->run; ++at)
      at->run(*this, *at, path.lanes);
    const uint32_t here = at - code;
    if (uint64_t *const count = block.launch.instructions)
      *count += here - path.next + 1;
    path.next = here;
    switch (at->flow) {
    case Flow::Next:
    case Flow::Jump:
      path.next = at->target;
      break;
    case Flow::Branch: {
      const Mask taken = predicate(at->operands[0]) & path.lanes;
      path.next = taken ? at->target : at->otherwise;
      if (taken != 0 && taken != path.lanes) {
        const bool isTakenFirst = at->target < at->otherwise;
        const Mask first = isTakenFirst ? taken : path.lanes & ~taken;
        add({std::max(at->target, at->otherwise), path.lanes & ~first, path.depth});
        path = {std::min(at->target, at->otherwise), first, path.depth};
      }
      break;
    }
    case Flow::Switch:
      branchByIndex(*at, path);
      return --budget > 0;
    case Flow::Call:
      call(*at, path);
      return --budget > 0;
    case Flow::Return:
      leave(path);
      return true;
    case Flow::Exit:
      alive &= ~path.lanes;
      recentExits |= path.lanes;
      if (program.routines.size() > 1 || program.copiesAsynchronously)
        for (const int lane : LanesOf{path.lanes}) {
          activations[lane].clear();
          pendingCopies[lane].clear();
        }
      completeCollectives();
      block.exited(*this);
      return true;
    case Flow::Barrier:
      path.state = Path::AtBarrier;
      add(path);
      block.arrive(*this, *at, path.lanes);
      return !block.hasMet && --budget > 0;
    case Flow::Collective:
      if (!offer(*at, path.lanes)) {
        path.state = Path::AtCollective;
        add(path);
        completeCollectives();
        return true;
      }
      exchange.present = path.lanes;
      at->inner(*this, *at, path.lanes);
      path.next = here + 1;
      break;
    }
    if (path.next <= here) {
      const bool polled = std::exchange(hasPolled, false);
      budget -= polled ? kPollingCost : 1;
      if (budget <= 0) {
        // Lanes that spin may be waiting for others of this warp, which now run without them.
        path.state = polled ? Path::Yielded : Path::Ready;
        add(path);
        block.isWaiting = block.isWaiting || polled;
        budget = Block::kTurnIterations;
        return polled;
      }
    }
    for (const Path &other : paths)
      if (other.state == Path::Ready &&
          (other.depth > path.depth || (other.depth == path.depth && other.next <= path.next))) {
        add(path);
        return true;
      }
  }
}

void Warp::branchByIndex(const Instruction &instruction, const Path &path) {
  const std::vector<uint32_t> &targets = program.jumpTables[instruction.target];
  for (const int lane : LanesOf{path.lanes}) {
    const uint64_t choice = read(instruction, 0, lane);
    if (choice >= targets.size())
      fail("bad-jump", instruction, lane,
           concat("a jump to case ", choice, " of ", targets.size()));
    add({targets[choice], bitOf(lane), path.depth});
  }
}

void Warp::release(Mask lanes) {
  for (size_t at = 0; at < paths.size();) {
    const Path path = paths[at];
    if (!(path.lanes & lanes) || path.state <= Path::Yielded) {
      ++at;
      continue;
    }
    paths[at].lanes &= ~lanes;
    if (paths[at].lanes == 0)
      paths.erase(paths.begin() + static_cast<ptrdiff_t>(at));
    add({path.next + 1, path.lanes & lanes, path.depth});
  }
}

const Instruction &Warp::instructionOf(int lane) const {
  return program.code[std::ranges::find_if(paths, [lane](const Path &path) {
                        return path.lanes & bitOf(lane);
                      })->next];
}

/// Returns whether the lanes need wait for no others.
bool Warp::offer(const Instruction &collective, Mask lanes) {
  const Mask *members = values<Mask>(collective.input(0));
  const Mask firstMembers = members[firstLane(lanes)];
  if (lanes == kAllLanes && !collective.isWide(collective.resultCount + 1) &&
      std::reduce(members, members + kLanes, kAllLanes, std::bit_and<>()) == kAllLanes) {
    exchange.members.fill(kAllLanes);
    std::copy_n(values<uint32_t>(collective.input(1)), kLanes, exchange.values.begin());
    return true;
  }
  Mask differences = 0;
  for (const int lane : LanesOf{lanes}) {
    exchange.members[lane] = members[lane];
    exchange.values[lane] = read(collective, collective.resultCount + 1, lane);
    differences |= members[lane] ^ firstMembers;
    if (!(members[lane] & bitOf(lane)))
      fail("absent-lane", collective, lane,
           concat("lane ", lane, " takes part in a warp-level operation whose mask ",
                  hex(members[lane]), " leaves it out"));
  }
  if (differences == 0)
    return (firstMembers & alive & ~lanes) == 0;
  for (Mask rest = lanes; rest != 0;) {
    const Mask group = members[firstLane(rest)] & alive;
    for (const int lane : LanesOf{group})
      if (!(lanes & bitOf(lane)) || (members[lane] & alive) != group)
        return false;
    rest &= ~group;
  }
  return true;
}

/// Lanes may meet from different instructions, if those are of one kind and have one mask.
Mask Warp::absentPartners(int lane) const {
  const Instruction &own = instructionOf(lane);
  const Mask group = exchange.members[lane] & alive;
  Mask absent = group;
  for (const Path &path : paths) {
    const Instruction &other = program.code[path.next];
    if (path.state == Path::AtCollective && other.inner == own.inner &&
        other.mode.variant == own.mode.variant)
      for (const int partner : LanesOf{path.lanes & group})
        if ((exchange.members[partner] & alive) == group)
          absent &= ~bitOf(partner);
  }
  return absent;
}

void Warp::completeCollectives() {
  Mask waiting = 0;
  for (const Path &path : paths)
    waiting |= path.state == Path::AtCollective ? path.lanes : 0;
  while (waiting != 0) {
    const int lane = firstLane(waiting);
    if (absentPartners(lane) != 0) {
      waiting &= ~bitOf(lane);
      continue;
    }
    exchange.present = exchange.members[lane] & alive;
    for (const Path &path : paths)
      if (path.lanes & exchange.present)
        program.code[path.next].inner(*this, program.code[path.next],
                                      path.lanes & exchange.present);
    release(exchange.present);
    waiting &= ~exchange.present;
  }
}

void Warp::explainDeadlock() const {
  for (const Path &path : paths) {
    if (path.state != Path::AtCollective)
      continue;
    const int lane = firstLane(path.lanes);
    const int absent = firstLane(absentPartners(lane));
    fail("absent-lane", program.code[path.next], lane,
         concat("the mask ", hex(exchange.members[lane]), " of a warp-level operation names lane ",
                absent, ", which never joins it: that lane waits at ",
                describe(program.sources[instructionOf(absent).source])));
  }
  fail("divergent-barrier", program.code[paths[0].next], firstLane(paths[0].lanes),
       "a barrier waits for threads that never arrive");
}

Problem Warp::problem(std::string_view kind, const Instruction &at, int lane,
                      std::string message) const {
  return {kind, std::move(message), program.sources[at.source], program.name,
          describeThread(block.launch, block.index, threadOf(lane))};
}

void Warp::fail(std::string_view kind, const Instruction &at, int lane, std::string message) const {
  throw Fault(problem(kind, at, lane, std::move(message)));
}

} // namespace cuperf::emulator
