#include "Transform/Dependence.h"
#include "Transform/Remap.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf {
namespace {

/// Below this, the launch costs more than the loads that could be shared.
constexpr int64_t kManyThreads = int64_t{1} << 22;

void mergeBlocks(RewriteContext &context, Attempt &attempt) {
  Specialisation copy(context, attempt);
  const int outputs = context.parameter("outputs").value_or(4);
  ir::SpecialisedKernel kernel{"coarse", "Each block does the work of several."};
  ir::mergeBlocks(copy.launch, copy.body, largestBlockOf(context), outputs, kernel);
  copy.finish(kernel, concat("give each block the work of ", outputs));
}

void mergeThreads(RewriteContext &context, Attempt &attempt, bool reshapes) {
  Specialisation copy(context, attempt);
  ir::Nest nest(
      copy.launch, copy.body,
      {.liftsStrideLoops = reshapes, .splitsFlatAxis = reshapes, .exposesAccesses = false});
  if (nest.axes.empty() || (!context.isRequested() && nest.axes.size() < 2))
    copy.launch.mismatch("the threads have no neighbours to merge with");
  ir::requireIndependence(nest);
  // Merged blocks then do as well, and need no test at the launch.
  if (nest.axes.size() == 1 && !nest.axes.front().coordinate && !nest.needsProof &&
      !ir::sharesLoads(nest) && copy.launch.assumptions.empty() && !context.parameter("threads"))
    return mergeBlocks(context, attempt);
  const bool areSeparate = ir::separateBuffers(nest, ir::Separation::Wanted);
  if (!areSeparate && !context.isRequested())
    ir::separateBuffers(nest, ir::Separation::Needed);
  const int outputs = context.parameter("outputs").value_or(4);
  ir::SpecialisedKernel kernel{
      "coarse", "Each thread does the work of several, whose loads it shares and overlaps."};
  ir::remapThreads(nest, context.parameter("threads").value_or(256), outputs, areSeparate, kernel);
  copy.finish(kernel, concat("give each thread ", outputs, " outputs"));
}

void coarsen(RewriteContext &context, Attempt &attempt) {
  if (ir::cooperates(context.lowered().body))
    return mergeBlocks(context, attempt);
  try {
    mergeThreads(context, attempt, true);
    if (attempt.assumptions.empty() && !attempt.regrouped)
      return;
  } catch (const Refusal &) {
    if (!context.isRequested())
      throw;
  }
  // A loop whose iterations cannot be shown to be independent stays a loop, and an index whole.
  attempt.reset();
  mergeThreads(context, attempt, false);
}

bool isPromising(const KernelModel &model) {
  return (mayBeGridKernel(model) && model.shape == KernelShape::Stencil &&
          threadsOf(model) >= kManyThreads) ||
         isTiledProduct(model);
}

void run(RewriteContext &context) {
  if (context.isRequested() || llvm::any_of(context.models, isPromising))
    attemptCopy(context, std::nullopt, [&](Attempt &attempt) { coarsen(context, attempt); });
}

const Registered<Rewriter> rewriter{{
    "coarsen",
    "",
    "Gives each thread several outputs, so that loads are shared and more of them are in flight.",
    R"(Along one axis, a block does the work of several blocks and keeps its shape. What each thread loads first is loaded for all of them
at once, and the kernel's text then runs for one block after another. That is right for every launch, so the kernel can be
[changed in place](../rewrites.md#in-place).

Where threads work alone along two or three axes, in a grid-stride loop, or in a loop over data that all of them read, the body runs for several
threads, with `__restrict__` pointers if those can be shown to be apart. The compiler then keeps what neighbouring rows have in common in
registers, and such a loop is shared. Setting `threads` asks for this form.

Where threads work together, each of the merged blocks gets a copy of the shared
arrays that it fills differently, and they pass each barrier together. So a tiled matrix product gets several outputs a thread. With dynamic
shared memory, or that of a library, the blocks run one after another. It refuses where a block may wait for another, or where only
some of its threads reach a barrier, or a shuffle whose mask names the others.

It is proposed for tiled products, for stencils where the host code shows 2^22 threads or more, and for any kernel on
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
    {{"outputs", "Outputs of one thread, or blocks in one", {2, 4, 8, 16}},
     {"threads", "Threads in a block, where they work alone", {64, 128, 256, 512}}},
    isPromising,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf
