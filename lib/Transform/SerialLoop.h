#pragma once

#include "Transform/Nest.h"

namespace cuperf::ir {

/// A long loop in which each thread streams through memory of its own.
struct SerialLoop {
  Var counter;
  /// The axis whose neighbouring threads are to share a block.
  size_t axis;
  /// The memory is contiguous along the loop; otherwise along the axis, or not at all.
  bool walksRows;
  /// It may move through memory only in the loops within it.
  bool isOuter = false;
  /// All threads read the same memory in it.
  bool isCommon = false;
};

/// Those of the body's own that are long enough, and move through memory, to be worth sharing.
std::vector<const LoopFacts *> longLoopsOf(const Nest &nest, bool takesOuter = false);
/// Normalises the loops first. Throws Mismatch where there is none.
SerialLoop findSerialLoop(Nest &nest);
/// The same; but failing that, any long loop: over memory that all threads read, or around others.
SerialLoop findLongLoop(Nest &nest);

/// Coalesced loops gain only where there are too few threads to hide the memory's latency.
constexpr int64_t kSmallGrid = 32768;
void preferFewerThreads(Nest &nest, int64_t most);

} // namespace cuperf::ir
