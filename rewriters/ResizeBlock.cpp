#include "rewriters/Grid/Remap.h"

namespace cuperf::grid {
namespace {

void resize(GridRewrite &grid) {
  if (grid.nest.axes.empty())
    grid.mismatch("the kernel reads no thread index");
  const int threads = grid.context.parameter("threads").value_or(256);
  grid.begin();

  remapThreads(grid, threads, 1,
               {"resized", "Blocks of whole warps keep every lane and every SM busy."},
               concat("run the same threads in blocks of ", threads));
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
    attemptOnGrid(context,
                  model == context.models.end() ? std::nullopt
                                                : std::optional(model->launch.call.where),
                  {.liftsStrideLoops = false, .splitsFlatAxis = false}, resize);
}

const Registered<Rewriter> rewriter{{
    "resize-block",
    "cuda-occupancy",
    "Runs the same threads in blocks of another size.",
    R"(It is proposed for blocks of one warp or less, `<<<n, 1>>>` among them, and for any kernel on request. Exactly the original's
threads run, so a kernel without a guard, or a grid that covers only part of the data, keeps its meaning. See what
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
} // namespace cuperf::grid
