#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/Dependence.h"
#include "Transform/Loops.h"
#include "Transform/ThreadGroup.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

constexpr int kThreads = 256;
/// Rows whose lengths are in the data, as in a sparse matrix, tend to be short.
constexpr int kLanesForRaggedRows = 8;

void shareRows(Specialisation &copy) {
  Nest nest(copy.launch, copy.body, {.splitsFlatAxis = false});
  const SerialLoop serial = findSerialLoop(nest);
  if (!serial.walksRows)
    copy.launch.mismatch("the threads do not each walk along a row");
  const int lanes = copy.context.parameter("lanes").value_or(
      nest.algebra.formOf(nest.loopOf(serial.counter).end) ? kWarpSize : kLanesForRaggedRows);
  const ThreadGroup group(nest, serial, lanes);

  Code code;
  const Ref size = code.constant("kLanes", lanes);
  const Ref rows = code.constant("kRows", kThreads / size);
  const Ref lane = code.let("lane", threadIndex() % size);
  const Ref first = nest.firstOf(serial.axis, 0, rows);
  if (lanes < kWarpSize)
    code.add(
        ifThen(atLeast(convert(first + threadIndex() / kWarpSize * (kWarpSize / size), intType()),
                       nest.endOf(serial.axis)),
               jump(Kind::Return)));
  const auto combine = [&](const Var &variable, const Reduction &reduction, Code &after) {
    const Var offset = newVariable("offset", intType());
    after.add(halvingLoop(
        offset, size / 2, 1,
        assign(variable,
               reduction.combine(variable, shuffle("__shfl_xor_sync", variable, offset)))));
  };
  group.addTo(code, {size, lane, first + threadIndex() / size, combine, warpBarrier(),
                     lanes < kWarpSize, copy.context.parameter("unroll").value_or(8)});
  copy.finish({"warp",
               "The lanes of a warp share each row, so that their accesses coalesce.",
               code.block(),
               {kThreads},
               {{.grid = nest.gridOf({{serial.axis, kThreads / lanes}}), .block = {kThreads}}}},
              concat("split each thread's row among ", lanes, " lanes"));
}

void run(RewriteContext &context) {
  if (context.isRequested() || llvm::any_of(context.models, loopsOverMemory))
    specialise(context, findingIn(context, walksARow), shareRows);
}

const Registered<Rewriter> rewriter{{
    "warp-per-row",
    "cuda-uncoalesced-access",
    "Splits the loops of a thread that walks a row among the lanes of a warp.",
    R"(It applies to matrix-vector products, dense or sparse, and to kernels with several passes, such
as a softmax. Each long loop may update any number of variables or elements with `+`, `-`, `*`,
`&`, `|`, `^`, `fma`, a minimum or a maximum, and each iteration may write its own elements.

Floating-point sums need `--allow reorder`; everything else is `exact`. Floating-point products,
and floating-point maxima written with `>` rather than `fmaxf`, are left to
[`stage-rows`](stage-rows.md).

It has the [requirements of all generated kernels](../rewrites.md#generated-kernels). It also
refuses if an iteration depends on the previous one in any other way, if a loop may exit early,
or if an integer accumulates floating-point terms.)",
    R"(static __global__ void countAbove(const float *matrix, int *counts, int rows, int columns) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows)
    return;
  int count = 0;
  for (int column = 0; column < columns; ++column)
    if (matrix[row * columns + column] > 0.5f)
      ++count;
  counts[row] = count;
}

void run(const float *matrix, int *counts, int rows, int columns) {
  countAbove<<<(rows + 127) / 128, 128>>>(matrix, counts, rows, columns);
})",
    4,
    nullptr,
    run,
    {{"lanes", "Lanes that share a row", {4, 8, 16, 32}},
     {"unroll", "Iterations whose loads are in flight together", {1, 4, 8, 16}}},
    loopsOverMemory,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::ir
