#include "checks/Check.h"

namespace cuperf {
namespace {

/// It can hang or corrupt the kernel, so it outranks any finding about speed.
constexpr double kCost = 1e14;

void run(const KernelModel &kernel, CheckContext &context) {
  for (const DivergentBarrier &barrier : kernel.divergentBarriers) {
    const bool certain = barrier.certainty == Certainty::Exact;
    if (!certain && context.option("ReportPossible") == 0)
      continue;
    Finding &finding = context.report(
        barrier.where,
        concat("only the threads that pass `", barrier.conditionText,
               "` reach this barrier, which ", certain ? "is" : "may be", " part of the block"),
        kCost,
        {"every thread of the block must reach the same barrier: move it out of the condition"});
    finding.certainty = std::max(finding.certainty, barrier.certainty);
    finding.notes.insert(finding.notes.begin(),
                         {barrier.condition, "this condition differs between threads"});
  }
}

const Registered<Check> check{{
    "cuda-divergent-barrier",
    "Only part of a block reaches a __syncthreads().",
    R"(A block-wide barrier under a condition that differs between the block's threads is undefined behaviour:
the kernel may hang or read stale data. The check covers branches and loops, within a warp and between
warps, through helper functions and cooperative groups.

It stays silent on conditions that the whole block agrees on, on guards that the launch shows every
thread to pass, on a bound that is a multiple of the block's size, and after an early `return`, because threads that have exited count as arrived.)",
    R"(__global__ void share(float *data) {
  __shared__ float first;
  if (threadIdx.x == 0) {
    first = data[0];
    __syncthreads();
  }
  data[threadIdx.x] = first;
})",
    {{"ReportPossible", 1, "Also report barriers under a bounds guard or a test of loaded data."}},
    run,
}};

} // namespace
} // namespace cuperf
