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

/// Whether the lanes would run along one block's threads, which do not fill a warp.
bool hasNarrowRows(const ir::Nest &nest) {
  const ir::Axis &axis = nest.axes[nest.contiguousAxis()];
  if (nest.axes.size() < 2 || !axis.is(ir::Builtin::ThreadIdx))
    return false;
  const auto sizes = nest.launch.callers.sizesOf(ir::Builtin::BlockDim, axis.coordinate->second);
  return !sizes.empty() && sizes.rbegin()->first < kWarpSize;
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
  if (context.isRequested() && !context.parameter("threads") && hasNarrowRows(nest))
    return mergeBlocks(context, attempt);
  const bool areSeparate = ir::separateBuffers(nest, ir::Separation::Wanted);
  if (!areSeparate && !context.isRequested())
    ir::separateBuffers(nest, ir::Separation::Needed);
  const int outputs = context.parameter("outputs").value_or(4);
  ir::SpecialisedKernel kernel{
      "coarse",
      "Each thread computes several outputs, which share loads and keep more of them in flight."};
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
    R"(It takes one of three forms.

**Merged blocks.** One block does the work of several along one axis, and keeps its shape. Each
thread issues the first loads of all the merged blocks together, and then runs the kernel's body
for one block after another. That is correct for every launch, so the kernel can be [changed in
place](../rewrites.md#in-place).

**Merged threads.** One thread runs the body for several. This form is used if threads do not
cooperate, and have two or three index dimensions, a grid-stride loop, or a loop over data that
they all read. Pointers become `__restrict__` if they provably do not overlap. The compiler then
keeps the values that neighbouring rows share in registers, and a loop over common data runs
once for all outputs. Setting `threads` selects this form.

**Cooperating threads.** Each merged block gets its own copy of the shared arrays whose contents
differ, and all of them pass each barrier together. This gives a tiled matrix product several
outputs per thread. With dynamic shared memory, or a library's, the blocks run one after
another.

It is proposed for tiled products, and for stencils that the host code launches with 2^22
threads or more. `--only coarsen` tries it on any kernel. [`tile-shared`](tile-shared.md) and
[`tile-stencil`](tile-stencil.md) include their own coarsening.

It has the [requirements of all generated kernels](../rewrites.md#generated-kernels). It also
refuses if a block may wait for another block, or if only some threads reach a barrier, or a
shuffle whose mask names the others.)",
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
    {{"outputs", "Outputs per thread, or original blocks per new block", {2, 4, 8, 16}},
     {"threads",
      "Threads per block, for kernels whose threads do not cooperate",
      {64, 128, 256, 512}}},
    isPromising,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf
