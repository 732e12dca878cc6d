#pragma once

#include "Emulator/Machine/Launch.h"

#include <unordered_map>

namespace cuperf::emulator {

class Access;
class Block;
class Warp;

/// Who last touched each unit of a region.
class Shadow {
public:
  struct Visit {
    /// 0 for none.
    uint32_t time;
    /// The block's serial number in the launch.
    uint32_t block;
    uint32_t instruction : 20;
    uint32_t thread : 10;
    uint32_t isStrong : 1;
    /// A load gets the same value whether or not it waits for this store.
    uint32_t isRepeated : 1;
  };
  struct Cell {
    Visit write;
    /// The latest read, and one by another thread that nothing orders before it. The second may
    /// instead be the plain store that an atomic has followed.
    Visit reads[2];
  };

  /// Units are words until some access is narrower.
  void prepare(const Region &region, unsigned accessBytes);
  Cell *cells() const { return reinterpret_cast<Cell *>(storage.data()); }

  /// Loads that are known to be safe so far. Most are followed by a barrier rather than by a store
  /// to the same place, so they reach the cells only if a store comes near.
  struct DeferredRead {
    Visit visit;
    Mask lanes;
    uint32_t bytes;
    std::array<uint32_t, kLanes> offsets;
  };
  std::vector<DeferredRead> deferred;
  /// The offsets that they span.
  uint32_t deferredBegin = 0;
  uint32_t deferredEnd = 0;

  /// By word, the `cp.async` whose bytes have yet to land there, or null. Empty before the first.
  std::vector<const Instruction *> copies;
  /// The bytes at either end of the region that the program must not touch.
  uint64_t guardBytes = 0;

  /// A unit has `1 << unitShift` bytes.
  unsigned unitShift = 2;

private:
  Buffer storage;
};

/// What the race detectors of all blocks know, where global memory is checked.
struct GlobalHistory {
  struct BlockRecord {
    const Launch *launch;
    uint64_t index;
    /// The time of its latest fence.
    uint32_t released = 0;
  };

  uint32_t now = 1;
  std::vector<BlockRecord> blocks;
  std::unordered_map<uint64_t, Shadow> shadows;
};

/// Finds accesses of one block that nothing orders. Time advances at each synchronisation.
///
/// Ordering through flags and locks is judged generously, so as to raise no false alarm: a strong
/// read is taken to learn of every fence before it, whichever address it reads.
class RaceDetector {
public:
  explicit RaceDetector(Block &block);

  void startBlock();
  void blockMet();
  /// A barrier of some warps, of which not all need wait.
  void warpsMet(Mask arrived, Mask waiting);
  void lanesMet(const Warp &warp, Mask lanes);
  void released(const Warp &warp, const Instruction &fence);
  void acquired(const Warp &warp);
  void check(const Access &access, const Region &region, Mask lanes, Mask changed);
  /// An asynchronous copy to shared memory has been issued, or has landed.
  void noteCopy(const Access &access, bool isPending);

private:
  using Times = std::array<uint32_t, kLanes>;
  struct WarpClocks {
    /// For each other warp, the time before which its accesses are ordered with this one's.
    Times knows{};
    /// The same, between the lanes of this warp.
    std::array<Times, kLanes> lanesKnow{};
  };

  uint32_t tick() { return ++now; }
  bool isOrdered(const Shadow::Visit &earlier, uint32_t thread, bool isShared) const;
  const Instruction &instructionOf(const Shadow::Visit &visit) const;
  bool areAtomic(const Shadow::Visit &earlier, const Shadow::Visit &visit) const;
  bool losesUpdate(const Shadow::Cell &cell, const Shadow::Visit &store, bool isShared) const;
  void noteRead(Shadow::Cell &cell, const Shadow::Visit &visit, bool isShared) const;
  bool defer(Shadow &shadow, const Shadow::DeferredRead &read, uint32_t begin, uint32_t end) const;
  void noteDeferred(Shadow &shadow) const;
  void checkCell(Shadow::Cell &cell, const Shadow::Visit &visit, const Access &access,
                 const Region &region, bool hasChanged);
  void checkGuards(const Access &access, const Region &region, Mask lanes, uint64_t guardBytes);
  void checkCopies(const Access &access, const Region &region, Mask lanes, const Shadow &shadow);
  void checkAlignment(const Access &access, const Region &region, int lane);
  void reportAlignment(const Access &access, const Region &region, int lane, uint64_t alignment);
  void reportUnwritten(const Access &access, const Region &region, int lane);
  void report(const Access &access, const Region &region, uint32_t thread,
              const Shadow::Visit &earlier, bool isLostUpdate = false);

  Block &block;
  const bool isEnabled;
  GlobalHistory ownHistory;
  /// The launch's where global memory is checked, which takes one thread; else `ownHistory`.
  GlobalHistory &history;
  uint32_t &now;
  uint32_t serial = 0;
  uint32_t started = 0;
  uint32_t lastBarrier = 0;
  uint32_t lastAcquire = 0;
  Times releases{};
  std::vector<WarpClocks> clocks;
  std::vector<Shadow> sharedShadows;
};

} // namespace cuperf::emulator
