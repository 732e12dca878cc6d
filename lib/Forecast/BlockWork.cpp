#include "Forecast/BlockWork.h"

#include "Warp/Lanes.h"

#include <algorithm>

namespace cuperf {
namespace {

constexpr double kBlocksPerSmOfFullGpu = 1024;
constexpr double kMostBlocks = 1e15;

} // namespace

Prediction BlockWork::onGrid(double blocks) const {
  blocks = std::clamp(blocks, 1.0, kMostBlocks);
  const int64_t threads =
      std::clamp<int64_t>(resources.threads, 1, ArchLimits::kMaxThreadsPerBlock);
  Workload workload{.grid = {static_cast<int64_t>(blocks), 1, 1},
                    .block = {threads, 1, 1},
                    .sharedBytes = resources.sharedBytes,
                    .registers = resources.registersPerThread,
                    .buffers = {{.written = blocks * tally[Tally::DramBytes]}}};
  workload.total.add(tally, blocks);
  workload.slowestWarp.add(tally, imbalance / ceilDivide(threads, kWarpSize));
  if (const std::optional<Prediction> prediction = predict(workload, *gpu))
    return *prediction;
  // That the block does not fit is a finding of its own.
  workload.sharedBytes = workload.registers = 0;
  return *predict(workload, *gpu);
}

Prediction BlockWork::onFullGpu() const {
  return onGrid(kBlocksPerSmOfFullGpu * gpu->gpu.multiprocessors);
}

double BlockWork::milliseconds() const {
  return (onFullGpu().milliseconds - kLaunchMilliseconds) /
         (kBlocksPerSmOfFullGpu * gpu->gpu.multiprocessors);
}

BlockWork BlockWork::without(const Tally &removed) const {
  BlockWork rest = *this;
  for (size_t item = 0; item < Tally::kItems; ++item)
    rest.tally.counts[item] -=
        std::clamp(removed.counts[item], 0.0, std::max(0.0, tally.counts[item]));
  return rest;
}

} // namespace cuperf
