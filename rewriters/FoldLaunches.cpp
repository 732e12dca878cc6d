#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/Dependence.h"
#include "Transform/Remap.h"
#include "Transform/SerialLoop.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/HostInlining.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

/// A launch of more threads than this fills the GPU, and costs little beside its work.
constexpr int64_t kFewThreads = int64_t{1} << 18;

struct Folded {
  SpecialisedKernel kernel;
  std::string summary;
};

/// One buffer passed twice, as in `row + 1` and `row`, would fail the test for overlap every time.
void requireSeparateArguments(const Specialisation &copy, const Nest &nest,
                              const LaunchLoop &loop) {
  std::map<const clang::VarDecl *, Symbol> bufferAt;
  for (const MemoryAccess &access : nest.execution.accesses) {
    const std::vector<Var> &parameters = copy.original.parameters;
    const auto parameter = access.buffer
                               ? llvm::find(parameters, nest.algebra[*access.buffer].variable)
                               : parameters.end();
    const clang::Expr *argument = parameter == parameters.end()
                                      ? nullptr
                                      : loop.launch->getArg(parameter - parameters.begin());
    const clang::VarDecl *root = argument ? rootVariableOf(argument) : nullptr;
    for (size_t hops = loop.values.size(); hops > 0 && loop.values.contains(root); --hops)
      root = rootVariableOf(loop.values.at(root));
    if (!root || !root->getType()->isPointerType())
      continue;
    if (const Symbol other = bufferAt.try_emplace(root, *access.buffer).first->second;
        other != access.buffer &&
        (nest.execution.isWritten(other) || nest.execution.isWritten(access.buffer)))
      copy.context.refuse(*argument, "one launch may read through ", copy.context.quote(*argument),
                          " what other threads wrote in another");
  }
}

/// The body with each stepped argument's value in the step, from that in the first.
Ref withSteppedArguments(Specialisation &copy, const Steps &steps, const Var &step) {
  Launch &launch = copy.launch;
  const auto parameterOf = [&](const std::string &name, int64_t least) {
    const Var made = launch.parameters.emplace_back(newVariable(name, longType(), Storage::Launch));
    launch.require(launch.algebra.of(made) - least);
    launch.require(kLargestIndex - launch.algebra.of(made));
    return made;
  };
  parameterOf("steps", 1);
  Positions values;
  std::map<Var, Var> names;
  for (const auto &[position, stride] : steps.arguments) {
    const Var &first = copy.original.parameters[position];
    const Ref distance =
        stride == 1 || stride == -1
            ? Ref(step)
            : step * (stride ? constant(std::abs(*stride), longType())
                             : Ref(parameterOf(first->name + "Stride", -kLargestIndex)));
    Variable own = *first;
    own.storage = Storage::Local;
    names[first] = std::make_shared<const Variable>(std::move(own));
    values.emplace_back(names[first], stride.value_or(1) < 0 ? first - distance : first + distance);
  }
  return Nest::at(values, rename(copy.body, names));
}

/// Each thread runs all the steps, in their order.
Folded loopInThreads(Specialisation &copy, Nest &nest) {
  for (const MemoryAccess &access : nest.execution.accesses)
    if (access.node->is(Kind::Load, "__ldg") && nest.execution.isWritten(access.buffer))
      refuse(access.site, access.quoted(),
             " is read through the read-only cache, which would miss the stores of earlier "
             "iterations");
  const int count = copy.context.parameter("threads").value_or(64);
  const Axis &steps = nest.axes.back();
  const Var &index = nest.axes.front().variable;
  Code code;
  const Ref threads = code.constant("kThreads", count);
  code.addAll(scope(nest.preamble));
  code.addAll(Nest::at(nest.othersThan({0}), nullptr));
  code.add(declare(index, nest.firstOf(0, 0, threads) + threadIndex()));
  code.add(ifThen(atLeast(convert(index, intType()), nest.endOf(0)), jump(Kind::Return)));
  const Var counter = withType(steps.variable, withConst(steps.variable->type, false));
  const Ref work =
      rename(ifThen(nest.isInside({}), withOwnReturns(nest.body)), {{steps.variable, counter}});
  code.add(
      withUnroll(forLoop(counter, nest.inKernel(steps.begin), nest.inKernel(steps.end), 1, work),
                 concat(copy.context.parameter("outputs").value_or(8))));
  return {
      {"folded",
       "Each thread reads only its own earlier results, so the host loop runs inside the kernel.",
       code.block(),
       {count},
       {{.grid = nest.gridOf({{0, count}}), .block = {count}}}},
      "move a host loop of launches into the kernel"};
}

Folded fold(Specialisation &copy, const LaunchLoop &loop) {
  if (const Ref effect =
          findEffect(copy.body, kObservable | kAborts | kReadsAnything | kWritesAnything))
    refuse(effect, quote(effect), " may depend on the order of the launches");
  const Var step = newVariable("step", intType());
  const Ref body = withSteppedArguments(copy, stepsOf(loop), step);
  Nest nest(copy.launch, body,
            {.splitsFlatAxis = false,
             .exposesAccesses = false,
             .step = step,
             .steps = copy.launch.algebra.of(copy.launch.parameters.front())});
  if (nest.axes.size() < 2)
    copy.launch.mismatch("the kernel reads no thread index");
  requireIndependence(nest);
  requireSeparateArguments(copy, nest, loop);
  separateBuffers(nest, Separation::Needed);
  preferFewerThreads(nest, kFewThreads);
  nest.preferSize(nest.axes.size() - 1, 2);
  if (nest.axes.back().isOrdered)
    return loopInThreads(copy, nest);
  SpecialisedKernel kernel{
      "folded", "The host loop's iterations are independent, so one launch runs them all."};
  remapThreads(nest, copy.context.parameter("threads").value_or(256),
               copy.context.parameter("outputs").value_or(4), true, kernel);
  return {kernel, "turn a host loop of launches into a grid dimension"};
}

/// The first of two steps: the next parse finds the launch in the loop.
void inlineHelper(Specialisation &copy, const LaunchLoop &loop, const clang::FunctionDecl &helper) {
  fold(copy, loop);
  // The kernel must be one that can be copied.
  const Launches launches(copy.context, std::nullopt, copy.originals);
  for (const auto &[condition, obstacle] : copy.launch.assumptions)
    copy.attempt.assume(condition, obstacle);
  copy.attempt.regrouped = copy.launch.reordered;
  SourceEditor editor(copy.context.source);
  inlineHostCall(*loop.helperCall, helper, copy.context, editor);
  copy.attempt.launchEdits = editor.edits();
  copy.attempt.summary = concat("inline `", helper.getNameAsString(), "` into its host loop");
}

bool isPromising(const KernelModel &model) {
  return model.hasLaunchLoop && mayBeGridKernel(model) &&
         threadsOf(model).value_or(kFewThreads) <= kFewThreads;
}

void run(RewriteContext &context) {
  if (!context.isRequested() && llvm::none_of(context.models, isPromising))
    return;
  const Location &kernel = context.models.front().where;
  Remark obstacle{kernel, "this translation unit does not launch the kernel"};
  for (const RewriteContext &instance : context.instantiations())
    for (const UnitIndex::Reference &reference : context.index.referencesTo(instance.kernel)) {
      const auto found = launchLoopOf(reference, context.index);
      if (const auto *loop = std::get_if<LaunchLoop>(&found))
        return specialise(
            context, std::nullopt,
            [&](Specialisation &copy) {
              const Folded folded = fold(copy, *loop);
              copy.finish(folded.kernel, folded.summary);
            },
            stepsOf(*loop));
      obstacle = std::get<Remark>(found);
    }
  for (const RewriteContext &instance : context.instantiations())
    for (const UnitIndex::Reference &reference : context.index.referencesTo(instance.kernel))
      for (const LaunchLoop &loop : loopsAroundHelperOf(reference, context.index))
        return specialise(context, std::nullopt,
                          [&](Specialisation &copy) { inlineHelper(copy, loop, *reference.user); });
  context.attempt(kernel, kernel, [&](Attempt &) { throw Mismatch(obstacle); });
}

const Registered<Rewriter> rewriter{{
    "fold-launches",
    "cuda-host-loop",
    "Runs a host loop of small launches as one launch.",
    R"(It applies to loops over the slices of a volume, the items of a batch, or the rows of a sweep.
Independent iterations become one more dimension of the grid. If each thread reads only what it
wrote itself in earlier iterations, the loop moves into the kernel. The host loop stays in the
source: its first iteration does all the work, and advances the counter to the last.

The `for` loop must count up or down by one. It may only compute the launch's operands, launch the
kernel, always in the same shape, synchronise, and check for errors, which are then reported after
the last iteration. If it does that through a function of the same namespace, the call is inlined
first. Each argument must be constant or change by a fixed amount per iteration, as `i`, `n - i`
and `a + i * n` do. A loop whose arguments never change is treated as a benchmark loop, and left
alone. Launches of more than 2^18 threads run the original.

It has the [requirements of all generated kernels](../rewrites.md#generated-kernels). It also
refuses if one iteration may read what another thread wrote in an earlier one, as in a Jacobi
iteration.)",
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
    {{"outputs",
      "Outputs or iterations whose loads a thread keeps in flight together",
      {2, 4, 8, 16}},
     {"threads", "Threads per block", {64, 128, 256}}},
    isPromising,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::ir
