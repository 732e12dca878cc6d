#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/Dependence.h"
#include "Transform/Remap.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

/// A quarter of what a large GPU holds at once.
constexpr int64_t kFewThreads = 65536;

/// Without `gridDim`, the number of blocks is that of the rows or batches, whatever their size.
bool readsGridSize(const Ref &body) {
  return findNode(body, [](const Ref &node) {
           return node->is(Kind::Coordinate) && ir::builtinOf(*node) == Builtin::GridDim;
         }) != nullptr;
}

void spread(RewriteContext &context, Attempt &attempt, bool splitsIndex) {
  Specialisation copy(context, attempt);
  Launch &launch = copy.launch;
  const auto known = threadsOf(context);
  if (!context.isRequested() && (known ? *known > kFewThreads : readsGridSize(copy.body)))
    launch.mismatch("the launch may already have enough threads");
  Nest nest(launch, copy.body, {.splitsFlatAxis = splitsIndex, .exposesAccesses = false});
  if (!nest.hasLiftedLoop)
    launch.mismatch("the kernel is not one loop whose stride is the size of its block or grid");
  requireIndependence(nest);
  // The launcher would admit only launches with one iteration along that axis.
  for (const MemoryAccess &access : nest.execution.accesses)
    for (size_t axis = 0; axis < nest.axes.size(); ++axis)
      if (access.writes && !access.isAtomic() && !nest.axes[axis].coordinate &&
          !nest.dependsOn(access.offset, axis))
        refuse(access.site, "several iterations write ", access.quoted());
  separateBuffers(nest, Separation::Needed);

  Polynomial launched = 1, iterations = 1;
  for (const Builtin size : {Builtin::BlockDim, Builtin::GridDim})
    for (const int axis : {0, 1, 2})
      launched = launched * launch.resolved(launch.extentOf(size, axis));
  for (const Axis &axis : nest.axes)
    iterations = iterations * axis.size();
  launch.prefer(kFewThreads - launched);
  launch.prefer(iterations - launched * 2);

  SpecialisedKernel kernel{"spread",
                           "Each iteration has a thread of its own, which fills the GPU."};
  remapThreads(nest, context.parameter("threads").value_or(128), 1, true, kernel);
  copy.finish(kernel, "give each iteration of the loop a thread");
}

bool isPromising(const KernelModel &model) {
  return mayBeGridKernel(model) && threadsOf(model).value_or(0) <= kFewThreads &&
         std::ranges::any_of(model.accesses, &Access::isInLoop);
}

void run(RewriteContext &context) {
  if (!context.isWanted())
    return;
  attemptCopy(context, std::nullopt, [&](Attempt &attempt) {
    try {
      spread(context, attempt, false);
    } catch (const Mismatch &) {
      throw;
    } catch (const Refusal &) {
      // An address such as `out[i / n][i % n]` is linear only in the parts of the index.
      attempt.reset();
      spread(context, attempt, true);
    }
  });
}

const Registered<Rewriter> rewriter{{
    "spread-loop",
    "cuda-occupancy",
    "Gives each iteration of a block-stride or grid-stride loop a thread of its own.",
    R"(A kernel with one block for each item of a batch, or with a small fixed grid, leaves most of the
GPU idle however much data it has. The generated kernel has a thread for each iteration instead. The
launcher takes it where the original has at most 65,536 threads, with two or more iterations each.

Nothing may follow the loop, and its iterations must be independent: they pass no variable on, and
each writes elements of its own, at addresses that are linear in the indexes. Floating-point
atomics need `--allow reorder`. It has the [requirements of all generated
kernels](../rewrites.md#generated-kernels).)",
    R"(static __global__ void gather(const float *__restrict__ points, const int *__restrict__ index,
                              float *__restrict__ out, int n, int m) {
  for (int j = threadIdx.x; j < m; j += blockDim.x)
    out[blockIdx.x * m + j] = points[blockIdx.x * n + index[blockIdx.x * m + j]];
}

void run(const float *points, const int *index, float *out, int batch, int n, int m) {
  gather<<<batch, 512>>>(points, index, out, n, m);
})",
    14,
    nullptr,
    run,
    {{"threads", "Threads per block", {32, 64, 128, 256, 512}}},
    isPromising,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::ir
