#include "Transform/Dependence.h"
#include "Transform/Remap.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf {
namespace {

void resize(RewriteContext &context, Attempt &attempt) {
  Specialisation copy(context, attempt);
  int threads = context.parameter("threads").value_or(256);
  ir::SpecialisedKernel kernel{"resized",
                               "Blocks of whole warps keep every lane and every SM busy."};
  if (ir::cooperates(copy.body)) {
    if (largestBlockOf(context) != kWarpSize)
      copy.launch.mismatch("the threads of a block work together, and are not one warp");
    threads = ir::packBlocks(copy.launch, copy.body, threads, kernel);
  } else {
    ir::Nest nest(copy.launch, copy.body,
                  {.liftsStrideLoops = false, .splitsFlatAxis = false, .exposesAccesses = false});
    if (nest.axes.empty())
      copy.launch.mismatch("the kernel reads no thread index");
    ir::requireIndependence(nest);
    ir::remapThreads(nest, threads, 1, false, kernel);
  }
  copy.finish(kernel, concat("run the same threads in blocks of ", threads));
}

/// Blocks so small that they leave most lanes of a warp, or half of an SM's warps, unused.
bool isPromising(const KernelModel &model) {
  constexpr int64_t kManyThreads = 65536;
  const int64_t threads = volumeOf(model.launch.block);
  return mayBeGridKernel(model) && model.launch.isBlockExact() && threads <= kWarpSize &&
         model.launch.blockCount() != 1 &&
         threadsOf(model).value_or(kManyThreads) >= (threads < kWarpSize ? 1024 : kManyThreads);
}

void run(RewriteContext &context) {
  const auto model = llvm::find_if(context.models, isPromising);
  if (context.isRequested() || model != context.models.end())
    attemptCopy(context,
                model == context.models.end() ? std::nullopt
                                              : std::optional(model->launch.call.where),
                [&](Attempt &attempt) { resize(context, attempt); });
}

const Registered<Rewriter> rewriter{{
    "resize-block",
    "cuda-occupancy",
    "Runs the same threads in blocks of another size.",
    R"(It is proposed for blocks of one warp or less, `<<<n, 1>>>` among them, and for any kernel on request. Exactly the original's
threads run, so a kernel without a guard, or a grid that covers only part of the data, keeps its meaning. Blocks of one warp
that use barriers, shuffles or shared memory become the warps of a larger block, on request. See what
[all second kernels need](../rewrites.md#second-kernels).)",
    R"(static __global__ void add(const float *a, const float *b, float *sum) {
  sum[blockIdx.x] = a[blockIdx.x] + b[blockIdx.x];
}

void run(const float *a, const float *b, float *sum, int n) { add<<<n, 1>>>(a, b, sum); })",
    14,
    nullptr,
    run,
    {{"threads", "Threads in a block", {64, 128, 256, 512, 1024}}},
    isPromising,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf
