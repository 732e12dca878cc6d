#include "IR/Query.h"
#include "Transform/Canonicalise.h"
#include "Transform/Dependence.h"
#include "Transform/Inline.h"
#include "Transform/Loops.h"
#include "Transform/Promote.h"
#include "Transform/Tensorize.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

/// The instructions take 16 terms at a time.
constexpr int kShortestLoop = 16;
/// Before it, the header does without tensor cores, and `tile-shared` is faster.
constexpr int kFirstArch = 80;

/// The counter of the first loop that reads memory in each iteration.
Var findLoop(Nest &nest) {
  normaliseLoops(nest);
  collapseLoops(nest, Collapse::AcrossGuards);
  for (const LoopFacts *loop : countedLoopsOf(nest))
    if (isUniformLoop(nest, *loop) && !nest.execution.accessesIn(loop->node).empty())
      return loop->counter;
  lacksLoop(nest, "no loop over memory counts up by one, to the same end in all threads");
}

void useTensorCores(Specialisation &copy) {
  // Helpers such as `toFloat(x)` would hide how narrow an operand is.
  const Ref body = inlineCalls(copy.body, [](const Ref &call) {
    return call->callee && call->syntax == Syntax::Function && call->type->isArithmetic() &&
           call->operands.size() == 1 && call->operand(0)->type->bytes <= 2;
  });
  Nest nest(copy.launch, canonicalise(body), {.liftsOuterLoop = true});
  const Var counter = findLoop(nest);
  requireOwnCounter(nest.loopOf(counter));
  requireNoExitBefore(nest, nest.loopOf(counter));
  const bool readsFirst = readsComeFirst(nest);
  const bool holdsMemory = promoteToRegisters(nest, {nest.loopOf(counter).node}, {counter});
  const Contraction sum = readContraction(nest, nest.loopOf(counter));
  requireIndependence(nest);
  requireTrips(nest, *sum.loop, 1, kShortestLoop);
  separateBuffers(nest, readsFirst && !holdsMemory ? Separation::Expected : Separation::Needed);

  Tensorize tensorize(nest, sum);
  if (const Ref operand = tensorize.roundedOperand())
    copy.attempt.approximated = {whereIs(operand), quote(operand) + " would be rounded to TF32"};
  else if (sum.shortProduct)
    copy.attempt.approximated = {whereIs(sum.shortProduct),
                                 quote(sum.shortProduct) +
                                     " would no longer be rounded to 16 bits"};
  SpecialisedKernel kernel{"tensor", "Tensor cores compute the sums of products, tile by tile."};
  tensorize.write(kernel, copy.context.parameter("width"), std::ref(copy.names));
  copy.finish(kernel, "sum the products on tensor cores");
}

void run(RewriteContext &context) {
  const auto isPromising = [&](const KernelModel &model) {
    const auto isNarrowLoad = [](const Access &access) {
      return access.isInLoop && access.kind == AccessKind::Load && access.bytes <= 2;
    };
    return model.arch.number >= kFirstArch && loopsOverMemory(model) &&
           (context.allows(SafetyLevel::Approximate) || llvm::any_of(model.accesses, isNarrowLoad));
  };
  if (context.isRequested() || llvm::any_of(context.models, isPromising))
    specialise(context, findingIn(context, KernelShape::MatrixProduct), useTensorCores);
}

const Registered<Rewriter> rewriter{{
    "tensor-cores",
    "cuda-idle-tensor-cores",
    "Computes a loop's sum of products on tensor cores.",
    R"(It applies to a loop that sums products of a value that a row of threads shares and one that a
column shares: matrix products in any layout, batched or with gathered rows, attention's two
products, and convolution layers. The code before and after the loop is kept as written. It is
proposed where the build is for sm_80 or later.

| Operands | Summed in | Level |
|---|---|---|
| 8-bit integers | `int` or `long` | `exact` |
| `__half`, `__nv_bfloat16`, PyTorch's types for those, fp8, 8-bit integers, or a mix | `float` | `reorder` |
| `float`, or anything computed in it, rounded to TF32's 11 bits | `float` | `approximate`; validate with `--tolerance 5e-3` |

A factor that is the same in all iterations, such as a row's scale, is applied to the sum. A
product that is computed in 16 bits needs `approximate`, since tensor cores do not round it.

The diff adds `cuda_rewrite_mma.cuh` beside the source, with the main loop that all such kernels
share. It needs no library. It uses `wgmma` under `-arch=sm_90a`, `mma.sync` on other targets
from sm_80, and slower plain arithmetic before that, where [`tile-shared`](tile-shared.md) is the
better choice. A header of that name with other contents is never overwritten: the rewrite is
refused.

Operands that are contiguous and aligned to 16 bytes are copied with `cp.async`. Others go through
registers, which is slower. The launcher chooses the tile by the sizes, and by the GPU's shared
memory. The widest, 128 by 256, takes 226 KiB. Its blocks work through several tiles each, with
four warps that only load. Under `sm_90a` and from CUDA 12.5, those use TMA for operands with a
constant stride, if a block's sums have about 2 KiB of each row or more. The kernel writes the
tensor maps itself, into 96 KiB of static device memory for each source file. The CPU backend has
no TMA, so build for `sm_90` to run such sizes there.

An `if` around the update may test a row or a column, as a convolution's padding does, but not
both. The other operand is then also read for the terms that are skipped. That needs
`--allow assume`, unless the launcher can show that it stays within its array. The rewrite has the
[requirements of all generated kernels](../rewrites.md#generated-kernels).)",
    R"(// cuda-rewrite --only tensor-cores --allow reorder
#include <cuda_fp16.h>

static __global__ void layer(const __half *x, const __half *w, float *y, int n) {
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n || column >= n)
    return;
  float sum = 0.0f;
  for (int k = 0; k < n; ++k)
    sum += __half2float(x[row * n + k]) * __half2float(w[k * n + column]);
  y[row * n + column] = fmaxf(sum, 0.0f);
}

void run(const __half *x, const __half *w, float *y, int n) {
  layer<<<dim3((n + 15) / 16, (n + 15) / 16), dim3(16, 16)>>>(x, w, y, n);
})",
    0,
    nullptr,
    run,
    {{"width", "The most columns in a block's tile", {64, 128, 256}}},
    nullptr,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::ir
