#pragma once

#include "Forecast/Prediction.h"
#include "Warp/Occupancy.h"

namespace cuperf {

/// The work of one typical block. Shares of a kernel's time follow from it without any size.
struct BlockWork {
  Tally tally;
  /// The slowest warp's work over the mean.
  double imbalance = 1;
  BlockResources resources;
  const GpuSpec *gpu = nullptr;

  Prediction onGrid(double blocks) const;
  /// On a grid that keeps the GPU full.
  Prediction onFullGpu() const;
  /// What each block adds to the time of such a grid.
  double milliseconds() const;
  double millisecondsPerThread() const { return milliseconds() / resources.threads; }
  BlockWork without(const Tally &removed) const;
};

} // namespace cuperf
