#pragma once

#include "Emulator/Machine/Races.h"
#include "Emulator/Machine/Warp.h"

#include <mutex>
#include <random>
#include <unordered_set>

namespace cuperf::emulator {

/// What the blocks of a launch have in common while it runs.
class LaunchState {
public:
  explicit LaunchState(Launch &launch);
  void report(const Problem &hazard, const Race *race);

  Launch &launch;
  Region parameters;
  GlobalHistory ownHistory;
  GlobalHistory &globalHistory = launch.history ? *launch.history : ownHistory;

private:
  std::mutex mutex;
};

/// Bits of a barrier's Mode::variant.
enum BarrierFlags : uint8_t {
  kBarrierOnlyArrives = 1,
  /// Every thread must come to the same instruction, as for __syncthreads.
  kBarrierIsAligned = 2,
  kBarrierCounts = 4,
  kBarrierAnds = 8,
  kBarrierOrs = 16
};

constexpr unsigned flagOf(Space space) { return 1u << static_cast<int>(space); }

/// The warps, shared memory and barriers of a block. One object serves many blocks in turn.
class Block {
public:
  /// The loop iterations that a warp runs before the next has its turn.
  static constexpr int kTurnIterations = 1024;

  explicit Block(LaunchState &state);
  void start(uint64_t blockIndex);
  /// Gives each warp a turn. Returns whether all have finished.
  bool runRound();
  [[noreturn]] void reportHang(double seconds) const;

  int turnLength();
  /// A barrier's sources are its number, its count of threads or 0, and a predicate.
  void arrive(Warp &warp, const Instruction &barrier, Mask lanes);
  void exited(const Warp &warp);

  /// Reports the hazard that `describe` returns, unless this pair of instructions has had one.
  template <class Describe>
  void hazard(const Instruction &at, uint32_t other, const Race *race, Describe describe) {
    const uint64_t pair = uint64_t{launch.program.indexOf(at)} << 32 | other;
    if (reported.insert(pair * 4 + (race ? 1 + race->isWithinWarp + 2 * race->isAcrossLaunches : 0))
            .second)
      state.report(describe(), race);
  }

  /// The region that holds the generic address or is meant to, or null.
  const Region *regionAt(const Warp &warp, const Instruction &instruction, uint64_t address) {
    if (address - kSharedWindow < kWindowBytes) {
      const uint64_t variable = (address - kSharedWindow + kSharedSpacing / 2) / kSharedSpacing - 1;
      return variable < shared.size() ? &shared[variable] : nullptr;
    }
    if (address - kLocalWindow + kWindowBytes < 2 * kWindowBytes)
      return &warp.localMemory;
    const Region *&recent =
        recentRegions[launch.program.indexOf(instruction) % recentRegions.size()];
    if (!recent || address - recent->begin >= recent->bytes)
      recent = address - kParameterWindow < kWindowBytes ? &state.parameters
                                                         : launch.memory.find(address);
    return recent;
  }

  LaunchState &state;
  const Launch &launch;
  uint64_t index = 0;
  uint64_t clock = 0;
  /// In the last round, a warp seemed to wait for another thread.
  bool isWaiting = false;
  /// The whole block has just passed a barrier.
  bool hasMet = false;
  /// Warps note each lane's latest store, which tells whether it left before a barrier or skipped
  /// it.
  bool watchesExits = false;
  /// A bit for each Space whose accesses are checked for races or traced.
  unsigned observedSpaces = 0;
  std::vector<Region> shared;
  RaceDetector races;

private:
  struct Barrier {
    std::array<Mask, kLanes> arrived{};
    std::array<Mask, kLanes> waiting{};
    /// The warps whose live lanes have all arrived.
    Mask completeWarps = 0;
    uint32_t expectedThreads = 0;
    uint32_t arrivals = 0;
    uint32_t votes = 0;
    const Instruction *first = nullptr;
    uint32_t firstThread = 0;
  };

  void releaseIfComplete(Barrier &barrier);
  void checkAbsentThreads(const Instruction &barrier);

  Buffer sharedStorage;
  uint64_t sharedBytes = 0;
  std::deque<Warp> warps;
  std::vector<uint32_t> order;
  Mask liveWarps = 0;
  std::array<Barrier, 16> barriers;
  /// A bit for each barrier that threads have arrived at.
  Mask busyBarriers = 0;
  std::array<const Region *, 256> recentRegions{};
  std::minstd_rand random;
  std::unordered_set<uint64_t> reported;
  /// Pairs of a barrier and a store that checkAbsentThreads has judged.
  std::unordered_set<uint64_t> judged;
};

/// "block (1,0,0), thread (5,0,0)".
std::string describeThread(const Launch &launch, uint64_t block, uint32_t thread);

} // namespace cuperf::emulator
