#include "rewriters/Grid/Remap.h"

using namespace clang;

namespace cuperf::grid {
namespace {

/// A launch of more threads than this fills the GPU, and costs little beside its work.
constexpr int64_t kFewThreads = int64_t{1} << 18;

/// One buffer passed twice, as in `row + 1` and `row`, would fail the test for overlap every time.
void requireSeparateArguments(const GridRewrite &grid, const LaunchLoop &loop) {
  const Flow &flow = grid.nest.flow;
  std::map<const VarDecl *, size_t> bufferAt;
  for (const Touch &touch : flow.touches) {
    const auto *parameter = dyn_cast<ParmVarDecl>(flow.buffers[touch.buffer].variable);
    const Expr *argument =
        parameter ? loop.launch->getArg(parameter->getFunctionScopeIndex()) : nullptr;
    const VarDecl *root = argument ? rootVariableOf(argument) : nullptr;
    if (!root || !root->getType()->isPointerType())
      continue;
    if (const size_t other = bufferAt.try_emplace(root, touch.buffer).first->second;
        other != touch.buffer && (flow.isWritten(other) || flow.isWritten(touch.buffer)))
      grid.context.refuse(*argument, "one step may read through ", grid.context.quote(*argument),
                          " what other threads wrote in another");
  }
}

/// Each thread runs all the steps, in their order.
void loopInThreads(GridRewrite &grid) {
  const Nest &nest = grid.nest;
  const Axis &steps = nest.axes.back();
  Names &names = grid.names;
  const int threads = grid.context.parameter("threads").value_or(64);
  Bindings bindings = grid.bindOthers({0});
  bindings.push_back(grid.writer.bind(0, names("position")));
  const std::string body = names.fill(
      R"(constexpr int $kThreads = ${threads};
const int $position = ${position};
if ($position >= ${end}) return;
#pragma unroll ${unroll}
for (int ${step} = ${first}; ${step} < ${last}; ++${step}) {
${work}
}
)",
      {{"threads", concat(threads)},
       {"position", grid.firstOf(0, 'x', names.fill("$kThreads + threadIdx.x"))},
       {"end", grid.endOf(0)},
       {"unroll", concat(grid.context.parameter("outputs").value_or(8))},
       {"step", steps.name},
       {"first", nest.algebra.print(steps.begin)},
       {"last", nest.algebra.print(steps.end)},
       {"work", grid.writer.scope(bindings, grid.writer.steps(nest.body), grid.isInside({}))}});
  grid.finish({"folded",
               "A thread needs only its own earlier results, so one launch runs all the steps.",
               {},
               concat(threads),
               body},
              {{"", "", {}, grid.gridOf({{0, threads}}), concat(threads)}},
              "run the steps of a loop of launches within each thread");
}

void fold(GridRewrite &grid, const LaunchLoop &loop) {
  const Nest &nest = grid.nest;
  if (nest.axes.size() < 2)
    grid.mismatch("the kernel reads no thread index");
  grid.begin();
  grid.requireRepeatableBody();
  requireSeparateArguments(grid, loop);
  grid.separateBuffers();
  Polynomial threads = 1;
  for (const Axis &axis : llvm::drop_end(nest.axes))
    threads = threads * axis.size();
  grid.prefer(kFewThreads - threads);
  grid.preferSize(nest.axes.size() - 1, 2);
  if (nest.axes.back().isOrdered)
    return loopInThreads(grid);
  remapThreads(grid, grid.context.parameter("threads").value_or(256),
               grid.context.parameter("outputs").value_or(4),
               {"folded", "The steps do not depend on one another, so one launch runs them all."},
               "make the steps of a loop of launches an axis of one grid");
}

bool isPromising(const KernelModel &model) {
  return model.hasLaunchLoop && mayBeGridKernel(model) &&
         threadsOf(model).value_or(kFewThreads) <= kFewThreads;
}

void run(RewriteContext &context) {
  if (!context.isRequested() && llvm::none_of(context.models, isPromising))
    return;
  const Location &kernel = context.models.front().where;
  Remark obstacle{kernel, "this unit does not launch the kernel"};
  for (const RewriteContext &instance : context.instantiations())
    for (const UnitIndex::Reference &reference : context.index.referencesTo(instance.kernel)) {
      const auto found = launchLoopOf(reference, context.index);
      if (const auto *loop = std::get_if<LaunchLoop>(&found))
        return attemptOnGrid(context, std::nullopt,
                             {.splitsFlatAxis = false, .steps = stepsOf(*loop)},
                             [&](GridRewrite &grid) { fold(grid, *loop); });
      obstacle = std::get<Remark>(found);
    }
  context.attempt(kernel, kernel, [&](Attempt &) { throw Mismatch(obstacle); });
}

const Registered<Rewriter> rewriter{{
    "fold-launches",
    "",
    "Runs a host loop of small launches as one launch.",
    R"(It serves loops over the slices of a volume, the items of a batch, or the rows of a sweep. Where the steps are independent,
they become one more axis of the grid. Where a thread reads only what it wrote itself in earlier steps, the loop moves into the
thread. The host loop stays: its first turn runs all the steps, and moves the counter to the last.

The `for` loop must count up or down by one, and do nothing but launch the kernel in one shape, synchronise and check for errors,
which then show after the last step. Each argument must stay the same or grow by the same amount in each step, as `i`, `n - i` and
`a + i * n` do. A loop whose arguments all stay the same is taken to be a benchmark's, and left alone. Launches of more than 2^18
threads keep the original.

Beyond what [all second kernels need](../rewrites.md#second-kernels), it refuses where a step may read what another thread wrote
in an earlier one, as in a Jacobi iteration.)",
    R"(static __global__ void integrate(const float *rate, float *amount, int cells, int t) {
  int cell = blockIdx.x * blockDim.x + threadIdx.x;
  if (cell < cells)
    amount[t * cells + cell] = amount[(t - 1) * cells + cell] + rate[t * cells + cell];
}

void run(const float *rate, float *amount, int cells, int times) {
  for (int t = 1; t < times; ++t)
    integrate<<<(cells + 255) / 256, 256>>>(rate, amount, cells, t);
})",
    8,
    nullptr,
    run,
    {{"outputs", "Outputs or steps whose loads a thread has in flight together", {2, 4, 8, 16}},
     {"threads", "Threads in a block", {64, 128, 256}}},
    isPromising,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::grid
