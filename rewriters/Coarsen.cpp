#include "rewriters/Grid/Remap.h"

namespace cuperf::grid {
namespace {

/// Below this, the launch costs more than the loads that could be shared.
constexpr int64_t kManyThreads = int64_t{1} << 22;

void coarsen(GridRewrite &grid) {
  const RewriteContext &context = grid.context;
  if (grid.nest.axes.empty() || (!context.isRequested() && grid.nest.axes.size() < 2))
    grid.mismatch("the threads have no neighbours to merge with");
  grid.begin();
  grid.requireRepeatableBody();
  grid.separateBuffers();
  const int outputs = context.parameter("outputs").value_or(4);
  remapThreads(
      grid, context.parameter("threads").value_or(256), outputs,
      {"coarse", "Each thread does the work of several, whose loads it shares and overlaps."},
      concat("give each thread ", outputs, " outputs"));
}

bool isPromising(const KernelModel &model) {
  return mayBeGridKernel(model) && model.shape == KernelShape::Stencil &&
         threadsOf(model) >= kManyThreads;
}

void run(RewriteContext &context) {
  if (context.isRequested() || llvm::any_of(context.models, isPromising))
    attemptOnGrid(context, std::nullopt, {}, coarsen);
}

const Registered<Rewriter> rewriter{{
    "coarsen",
    "",
    "Gives each thread several outputs, so that loads are shared and more of them are in flight.",
    R"(The body runs unchanged for neighbouring rows, and the pointers become `__restrict__`, so the compiler keeps what the rows
have in common in registers. It is proposed for stencils where the host code shows 2^22 threads or more, and for any kernel on
request. [`tile-shared`](tile-shared.md) and [`tile-stencil`](tile-stencil.md) coarsen by themselves. See what
[all second kernels need](../rewrites.md#second-kernels).)",
    R"(static __global__ void relax(const float *__restrict__ in, float *__restrict__ out, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
    out[y * n + x] = 0.25f * (in[y * n + x - 1] + in[y * n + x + 1] + in[(y - 1) * n + x] + in[(y + 1) * n + x]);
}

void run(const float *in, float *out) { relax<<<dim3(128, 512), dim3(32, 8)>>>(in, out, 4096); })",
    9,
    nullptr,
    run,
    {{"outputs", "Outputs of one thread", {2, 4, 8, 16}},
     {"threads", "Threads in a block", {64, 128, 256, 512}}},
    isPromising,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::grid
