#include "checks/Check.h"

namespace cuperf {
namespace {

/// The program computes something else than its source says.
constexpr double kCost = 1e15;

void run(const KernelModel &kernel, CheckContext &context) {
  if (!kernel.copy || !kernel.copy->isStale)
    return;
  Finding &finding = context.report(
      kernel.where,
      concat("`", kernel.name, "` or something that it uses has changed, and `",
             kernel.copy->launcher, "` still runs a copy of the old code"),
      kCost, {"run `cuda-rewrite --in-place` on this file, which makes the copy again"});
  finding.notes.front() = {kernel.copy->where, "the copy begins here"};
  finding.certainty = Certainty::Exact;
  finding.isError = true;
}

const Registered<Check> check{{
    kStaleCopyCheck,
    "A kernel has changed since a rewrite made a faster copy of it.",
    R"(A rewrite that adds a [generated kernel](../rewrites.md#generated-kernels) marks it with a digest of the original, and of the
functions, types, constants and macros that the original uses. Spacing and comments do not count. When the digest no longer
holds, the copy may compute something else than the original now says.

This is always an error. No `.clang-tidy`, baseline or `--diff-base` hides it from `cuda-rewrite`, and `cuda-rewrite fix` makes
the copy again.)",
    R"(__global__ void fill(float *x) { x[threadIdx.x] = 2; }

// cuda-rewrite begin launch_fill
// Generated from fill. Edit that, and run cuda-rewrite again. Made with
// --only=resize-block, digests 6f0c1d2e3a 9b8a7c6d5e
static __global__ void fill_resized(float *x) { x[threadIdx.x] = 1; }
void launch_fill(dim3 grid, dim3 block, float *x) {
  if (block.x == 32) {
    fill_resized<<<grid, block>>>(x);
    return;
  }
  fill<<<grid, block>>>(x);
}
// cuda-rewrite end)",
    {},
    run,
}};

} // namespace
} // namespace cuperf
