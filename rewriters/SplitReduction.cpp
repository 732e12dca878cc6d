#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/Dependence.h"
#include "Transform/Loops.h"
#include "Transform/ThreadGroup.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

constexpr int kShortestLoop = 128;
/// With fewer blocks than this, narrower ones spread the work better.
constexpr int kEnoughBlocks = 128;

void splitLoops(Specialisation &copy) {
  RewriteContext &context = copy.context;
  Nest nest(copy.launch, copy.body, {.splitsFlatAxis = false});
  const SerialLoop serial = findLongLoop(nest);
  if (serial.walksRows && !context.isRequested())
    copy.launch.mismatch("the threads each walk along a row");
  if (const LoopFacts &loop = nest.loopOf(serial.counter);
      !context.isRequested() && nest.algebra.isKnown(loop.end - loop.begin) &&
      !nest.algebra.isOnHost(loop.end - loop.begin) &&
      llvm::all_of(Polynomials{loop.begin, loop.end}, [&](const Polynomial &end) {
        return nest.algebra.has(end, Meaning::Kind::Index);
      }))
    copy.launch.mismatch("the loop covers a window, which may be short");
  const ThreadGroup group(nest, serial, kShortestLoop);
  requireFewThreads(context, kSmallGrid);
  preferFewerThreads(nest, kSmallGrid);
  int count = context.parameter("threads").value_or(serial.isCommon ? 256 : 1024);
  while (count * group.reducedBytes() > kMaxSharedBytes)
    count /= 2;
  const Axis &axis = nest.axes[serial.axis];
  std::vector<int> widths = {32, 8, 1};
  if (const auto width = context.parameter("width"))
    widths = {*width};
  else if (serial.walksRows || axis.end == 1)
    widths = {1};
  else if (serial.isCommon)
    widths = {8, 1};
  const int enoughBlocks = serial.isCommon ? 4 * kEnoughBlocks : kEnoughBlocks;

  SpecialisedKernel kernel{
      "split",
      "The original has too few threads to hide memory latency, so each loop is split among many."};
  const Ref width = kernel.addTemplateParameter("kWidth", widths.front());
  Code code;
  const Ref threads = code.constant("kThreads", count);
  const Ref size = code.constant("kSharers", threads / width);
  const Ref rank = code.let("sharer", threadIndex() / width);
  const auto combine = [&](const Var &variable, const Reduction &reduction, Code &after) {
    const Ref parts =
        after.shared(variable->name + "Parts", arrayOf(variable->type, valueOf(threads)));
    const Var half = newVariable("stride", intType());
    const Ref own = parts[threadIndex()];
    after.add(assign(own, variable));
    after.add(barrier());
    const Ref step = ifThen(less(convert(threadIndex(), intType()), half),
                            assign(own, reduction.combine(own, parts[threadIndex() + half])));
    after.add(halvingLoop(half, threads / 2, width, scope({step, barrier()})));
    after.add(assign(variable, parts[threadIndex() % width]));
  };
  group.addTo(code, {size, rank, nest.firstOf(serial.axis, 0, width) + threadIndex() % width,
                     combine, barrier(), true, context.parameter("unroll").value_or(8)});
  kernel.body = code.block();
  kernel.launchBounds = {count};
  for (const int each : widths)
    kernel.variants.push_back({{each},
                               nest.gridOf({{serial.axis, each}}),
                               {count},
                               nullptr,
                               each == widths.back()
                                   ? nullptr
                                   : atLeast(copy.launch.onHost(axis.size()),
                                             each == widths.front() ? each * enoughBlocks : each)});
  copy.finish(kernel, concat("split each thread's loop among ", count / widths.front(),
                             " threads or more"));
}

void run(RewriteContext &context) {
  const KernelModel &model = context.models.front();
  const bool isSeenSmall = model.shape == KernelShape::Reduction && mayBeGridKernel(model) &&
                           threadsOf(model).value_or(kSmallGrid + 1) <= kSmallGrid &&
                           !findingIn(context, walksARow);
  if (context.isRequested() || llvm::any_of(context.models, loopsOverMemory))
    specialise(context, isSeenSmall ? std::optional(model.where) : std::nullopt, splitLoops);
}

const Registered<Rewriter> rewriter{{
    "split-reduction",
    "cuda-occupancy",
    "Splits the loops of a grid that is too small among many more threads and blocks.",
    R"(It applies to column sums, transposed matrix-vector products, a single thread that sums an
array, and a few threads that each sum over all particles. Adjacent lanes keep adjacent columns.
The block's other threads split the iterations, and combine their results in shared memory. The
launcher chooses how many columns a block takes, and runs the original above 32,768 threads. One
output's loop stays within one block, since the code after the loop needs the whole sum.

It accepts the same loops as [`warp-per-row`](warp-per-row.md), at the same safety levels, and
refuses for the same reasons. If there is no such loop, it splits a loop over memory that all
threads read, or the outermost loop of a nest.)",
    R"(static __global__ void columnMaxima(const float *matrix, float *maxima, int rows, int columns) {
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= columns)
    return;
  float largest = matrix[column];
  for (int row = 1; row < rows; ++row)
    largest = fmaxf(largest, matrix[row * columns + column]);
  maxima[column] = largest;
}

void run(const float *matrix, float *maxima, int rows) {
  columnMaxima<<<4, 256>>>(matrix, maxima, rows, 1024);
})",
    5,
    nullptr,
    run,
    {{"width", "Original threads per new block", {1, 8, 16, 32}},
     {"threads", "Threads per block", {256, 512, 1024}},
     {"unroll", "Iterations whose loads are in flight together", {1, 4, 8, 16}}},
    loopsOverMemory,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::ir
