#include "IR/Query.h"
#include "Transform/Dependence.h"
#include "Transform/Fuse.h"
#include "Transform/Remap.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

constexpr size_t kLongestChain = 6;

/// A kernel with a loop or with scattered stores has more to gain from a rewrite of its own.
void requireStreaming(const Nest &nest) {
  const Symbol along = nest.axes[nest.contiguousAxis()].symbol;
  if (!nest.execution.loops.empty() ||
      llvm::any_of(nest.execution.accesses, [&](const MemoryAccess &access) {
        return access.writes && !nest.hasUnitStride(access, along);
      }))
    nest.launch.mismatch("the kernels are not elementwise");
}

void fuseChain(RewriteContext &context, Attempt &attempt, const LaunchChain &chain) {
  const Fusion fusion = fusionOf(chain, context.index);
  for (const clang::FunctionDecl *kernel : llvm::drop_begin(fusion.kernels)) {
    const KernelModel &model = context.contextOf(*kernel).models.front();
    if (!model.takesRewrites())
      throw Refusal(model.where, "`", model.name, "` already has a generated kernel");
    if (kernel != &context.kernel)
      attempt.followers[model.where] = model.name;
  }
  Refs bodies;
  KernelFacts facts = {{&context.kernel, factsOf(fusion, context, bodies)}};
  RewriteContext fused = context.with(facts);
  Specialisation copy(fused, attempt, std::nullopt, fusion);
  for (const Ref &body : bodies)
    if (const Ref effect =
            findEffect(body, kObservable | kAborts | kReadsAnything | kWritesAnything))
      refuse(effect, quote(effect), " may depend on the order of the kernels");
  const NestOptions options{.splitsFlatAxis = false, .exposesAccesses = false};
  Nest nest(copy.launch, bodies.front(), options);
  if (nest.axes.empty())
    copy.launch.mismatch("the kernel reads no thread index");
  for (const Ref &body : llvm::drop_begin(bodies))
    fuse(nest, Nest(copy.launch, body, options));
  if (!context.isRequested())
    requireStreaming(nest);
  requireIndependence(nest);
  separateBuffers(nest, Separation::Needed);
  SpecialisedKernel kernel{
      "fused",
      "Each thread reads only its own results of the earlier kernels, so they are fused into one."};
  remapThreads(nest, context.parameter("threads").value_or(256),
               context.parameter("outputs").value_or(1), true, kernel);
  copy.finish(kernel, concat("run ", chain.size(), " launches as one"));
}

/// The longest start of a chain that can be fused. A refusal is that of the shortest.
void fuseLongest(RewriteContext &context, Attempt &attempt) {
  std::vector<LaunchChain> chains;
  for (const UnitIndex::Reference &reference : context.index.referencesTo(context.kernel))
    for (LaunchChain chain = launchChainFrom(reference, context.index, kLongestChain);
         chain.size() > 1; chain.pop_back())
      chains.push_back(chain);
  if (chains.empty())
    throw Mismatch(context.models.front().where,
                   "no launch of the kernel is followed at once by another of the same shape");
  std::ranges::stable_sort(chains, std::greater(), &LaunchChain::size);
  for (const LaunchChain &chain : llvm::drop_end(chains)) {
    try {
      fuseChain(context, attempt, chain);
      if (attempt.assumptions.empty() &&
          (!attempt.regrouped || context.allows(SafetyLevel::Reorder)))
        return;
    } catch (const Refusal &) {
      attempt.reset();
      continue;
    }
    attempt.reset();
  }
  fuseChain(context, attempt, chains.back());
}

void run(RewriteContext &context) {
  if (context.isWanted())
    attemptCopy(context, std::nullopt, [&](Attempt &attempt) { fuseLongest(context, attempt); });
}

const Registered<Rewriter> rewriter{{
    "fuse-launches",
    "cuda-fusable-launches",
    "Runs consecutive launches over the same elements as one.",
    R"(A value that one kernel stores and the next loads is then reused from a register. The store is
kept. Up to six launches are fused, under these conditions:

- They have the same shape and stream, and the same threads pass their bounds checks.
- In a buffer that is written, each thread uses the same elements in every kernel.
- The kernels are defined in one file and namespace, and are not templates.
- Nothing synchronises between them. Checks of `cudaGetLastError` that end the program are
  allowed, and move after the fused launch.

Arguments with the same text become one parameter, and the launcher checks that the other
buffers do not overlap. nvcc could turn one kernel's multiply and the next one's add into an
FMA, which rounds differently. So a stored product is written with `__fmul_rn`, and any other
value that may end in a product needs `--allow reorder`.

It is proposed for kernels without loops whose stores coalesce. It has the [requirements of all
generated kernels](../rewrites.md#generated-kernels).)",
    R"(static __global__ void scale(float *x, float a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    x[i] *= a;
}

static __global__ void add(const float *x, float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] += x[i];
}

void run(float *x, float *y, int n) {
  scale<<<(n + 255) / 256, 256>>>(x, 0.5f, n);
  add<<<(n + 255) / 256, 256>>>(x, y, n);
})",
    7,
    nullptr,
    run,
    {{"outputs", "Outputs per thread", {1, 2, 4, 8}},
     {"threads", "Threads per block", {128, 256, 512}}},
    [](const KernelModel &model) { return model.leadsLaunchChain && mayBeGridKernel(model); },
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::ir
