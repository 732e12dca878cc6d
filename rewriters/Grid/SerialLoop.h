#pragma once

#include "rewriters/Grid/GridRewrite.h"

namespace cuperf::grid {

/// A long loop in which each thread streams through memory of its own.
struct SerialLoop {
  const Loop *loop;
  /// The axis whose neighbouring threads are to share a block.
  size_t axis;
  /// The memory is contiguous along the loop; otherwise along the axis, or not at all.
  bool walksRows;
};

/// Whether a loop of the body is long enough, and moves through memory, to be worth sharing.
bool isLongLoop(const Nest &nest, const Loop &loop);
/// Throws Mismatch where there is none.
SerialLoop findSerialLoop(const GridRewrite &grid);
/// Coalesced loops gain only where there are too few threads to hide the memory's latency.
void preferSmallGrid(GridRewrite &grid);
bool walksARow(const Access &access);

} // namespace cuperf::grid
