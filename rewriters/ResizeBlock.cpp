#include "Transform/Dependence.h"
#include "Transform/Remap.h"
#include "Transform/SerialLoop.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf {
namespace {

/// With fewer blocks than this, most SMs of a large GPU have none.
constexpr int64_t kFewBlocks = 48;

int blockFor(const RewriteContext &context) {
  const int own = largestBlockOf(context);
  // A small block leaves its SM as soon as its own threads are done.
  return own <= kWarpSize ? 256 : thinBlockFor(context).value_or(own == 256 ? 64 : 256);
}

void resize(RewriteContext &context, Attempt &attempt) {
  Specialisation copy(context, attempt);
  int threads = context.parameter("threads").value_or(blockFor(context));
  if (threads < kWarpSize && !context.recordedLaunches().empty() &&
      threadsOf(context) > ir::kSmallGrid)
    copy.launch.mismatch("the launch has too many threads to gain from blocks smaller than a warp");
  ir::SpecialisedKernel kernel{"resized",
                               threads > 2 * kWarpSize
                                   ? "Blocks of whole warps keep every lane and every SM busy."
                                   : "Small blocks spread the threads evenly over all SMs."};
  if (ir::cooperates(copy.body)) {
    if (largestBlockOf(context) != kWarpSize)
      copy.launch.mismatch("the threads of a block cooperate, and the block is not a single warp");
    threads = ir::packBlocks(copy.launch, copy.body, threads, kernel);
  } else {
    ir::Nest nest(copy.launch, copy.body,
                  {.liftsStrideLoops = false, .splitsFlatAxis = false, .exposesAccesses = false});
    if (nest.axes.empty())
      copy.launch.mismatch("the kernel reads no thread index");
    ir::requireIndependence(nest);
    if (threads <= kWarpSize && !context.isRequested() && context.recordedLaunches().empty())
      ir::preferFewerThreads(nest, ir::kSmallGrid);
    ir::remapThreads(nest, threads, 1, false, kernel);
  }
  copy.finish(kernel, concat("run the same threads in blocks of ", threads));
}

/// Blocks so small that they leave most lanes of a warp, or half of an SM's warps, unused.
bool hasSmallBlocks(const KernelModel &model) {
  constexpr int64_t kManyThreads = 65536;
  const int64_t threads = volumeOf(model.launch.block);
  return mayBeGridKernel(model) && model.launch.isBlockExact() && threads <= kWarpSize &&
         model.launch.blockCount() != 1 &&
         threadsOf(model).value_or(kManyThreads) >= (threads < kWarpSize ? 1024 : kManyThreads);
}

/// A few large blocks, whose threads each have much to do.
bool hasFewBlocks(const KernelModel &model) {
  constexpr int64_t kLargeBlock = 128;
  constexpr double kMuchWork = 10000;
  const int64_t threads = volumeOf(model.launch.block);
  return loopsOverMemory(model) && model.launch.isBlockExact() && threads >= kLargeBlock &&
         model.work >= kMuchWork && threadsOf(model).value_or(INT_MAX) <= kFewBlocks * threads;
}

bool isPromising(const KernelModel &model) { return hasSmallBlocks(model) || hasFewBlocks(model); }

void run(RewriteContext &context) {
  const auto model = llvm::find_if(context.models, hasSmallBlocks);
  if (context.isWanted())
    attemptCopy(context,
                model == context.models.end() ? std::nullopt
                                              : std::optional(model->launch.call.where),
                [&](Attempt &attempt) { resize(context, attempt); });
}

const Registered<Rewriter> rewriter{{
    "resize-block",
    "cuda-occupancy",
    "Runs the same threads in blocks of another size.",
    R"(It is proposed for blocks of one warp or less, such as `<<<n, 1>>>`. A launch of a few large
blocks with long loops is spread over all SMs, in blocks of one warp, or of four threads if the
loops diverge on data. Exactly the original's threads run, so a kernel without a bounds check,
or a grid that covers only part of the data, behaves as before.

`--only resize-block` tries it on any kernel. Single-warp blocks that use barriers, shuffles or
shared memory then become the warps of a larger block. It has the [requirements of all generated
kernels](../rewrites.md#generated-kernels).)",
    R"(static __global__ void add(const float *a, const float *b, float *sum) {
  sum[blockIdx.x] = a[blockIdx.x] + b[blockIdx.x];
}

void run(const float *a, const float *b, float *sum, int n) { add<<<n, 1>>>(a, b, sum); })",
    15,
    nullptr,
    run,
    {{"threads", "Threads per block", {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024}}},
    isPromising,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf
