#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/Dependence.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

constexpr int kFewChoices = 256;

/// Gathering the threads scatters their accesses, which only long arms make up for.
bool divergesForLong(const KernelModel &model) {
  constexpr double kLongArm = 1000;
  return llvm::any_of(model.branches, [](const Branch &branch) {
    return !branch.dependsOnData && branch.kind != Branch::Kind::Loop &&
           branch.kind != Branch::Kind::EarlyExit && branch.longestArm >= kLongArm;
  });
}

bool hasLoops(const Ref &code, int depth) {
  return depth == 0 || findReachable(code, [&](const Ref &node) {
           return node->is(Kind::Loop) && hasLoops(node->operand(kLoopBody), depth - 1);
         });
}

/// The axis that alone decides the most branches with loops so deep; it is not the slowest already.
size_t decidingAxis(const Nest &nest, int depth) {
  std::vector<int> decided(nest.axes.size());
  walk(nest.body, [&](const Ref &node) {
    const Number *test = (node->is(Kind::If) || node->is(Kind::Switch)) && hasLoops(node, depth)
                             ? nest.execution.numberOf(node->operand(0))
                             : nullptr;
    std::vector<size_t> axes;
    for (size_t axis = 0; test && axis < nest.axes.size(); ++axis)
      if (nest.dependsOn(test->value, axis))
        axes.push_back(axis);
    if (axes.size() == 1 && axes.front() + 1 < nest.axes.size() &&
        nest.algebra.valueOf(nest.axes[axes.front()].size()).value_or(depth > 1 ? INT_MAX : 0) <=
            kFewChoices)
      ++decided[axes.front()];
    return node->isStatement();
  });
  const auto most = llvm::max_element(decided);
  if (most == decided.end() || *most < depth || nest.triangle)
    nest.launch.mismatch(
        "no branch between loops depends on just one component of the thread index");
  return most - decided.begin();
}

void groupThreads(Specialisation &copy) {
  Nest nest(copy.launch, copy.body, {.liftsStrideLoops = false, .exposesAccesses = false});
  // Without the sizes, the model may not see the lanes part. Then nests of loops must show the
  // gain.
  const bool isSure =
      copy.context.isRequested() || llvm::any_of(copy.context.models, divergesForLong);
  const Axis &chooser = nest.axes.at(decidingAxis(nest, isSure ? 1 : 2));
  requireIndependence(nest);
  completeProof(nest);
  const int count = copy.context.parameter("threads").value_or(128);
  Polynomial alike = 1;
  for (const Axis &axis : nest.axes)
    if (&axis != &chooser)
      alike = alike * axis.size();
    else if (!isSure && alike != 1)
      copy.launch.prefer(2 * kWarpSize - alike);
  copy.launch.require(kLargestIndex - alike);
  copy.launch.require(kMaxGridHeight - chooser.size());
  copy.launch.prefer(alike - kWarpSize);

  Code code;
  const Ref threads = code.constant("kThreads", count);
  code.addAll(scope(nest.preamble));
  code.add(declare(chooser.variable, nest.inKernel(chooser.begin) + blockIndex(1)));
  Ref rest = code.let("rank", blockIndex() * threads + threadIndex());
  code.add(ifThen(atLeast(rest, nest.inKernel(alike)), jump(Kind::Return)));
  for (const Axis &axis : nest.axes) {
    if (&axis == &chooser)
      continue;
    const Ref size = nest.inKernel(axis.size());
    code.add(declare(axis.variable, nest.inKernel(axis.begin) +
                                        (&axis == &nest.axes.back() ? rest : rest % size)));
    rest = rest / size;
  }
  code.addAll(nest.body);
  copy.finish({"grouped",
               "All threads of a block take the same branch, so that warps do not diverge.",
               code.block(),
               {count},
               {{.grid = {copy.launch.onHost(alike + (count - 1)) / constant(count),
                          copy.launch.onHost(chooser.size())},
                 .block = {count}}}},
              "put the threads that take one branch in the same blocks");
}

bool isPromising(const KernelModel &model) {
  return loopsOverMemory(model) &&
         (model.countOf(SlowOperation::Kind::IntegerDivision) > 0 || divergesForLong(model));
}

void run(RewriteContext &context) {
  if (context.isWanted())
    specialise(context, std::nullopt, groupThreads);
}

const Registered<Rewriter> rewriter{{
    "group-threads",
    "cuda-divergent-branch",
    "Puts the threads that take the same branch in the same blocks.",
    R"(If one component of the thread index selects among long branches, as in
`switch (i / width % 3)`, each warp runs those branches one after another. The new kernel takes
that component from the block index, and numbers the threads by the other components.

It is proposed if a branch has a thousand instructions or more, or if several branches hold
nested loops. It has the [requirements of all generated
kernels](../rewrites.md#generated-kernels).)",
    R"(static __global__ void margins(const float *table, float *sums, int n, int kinds) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int kind = i % kinds, line = i / kinds;
  float sum = 0;
  if (kind == 0)
    for (int k = 0; k < 4096; ++k)
      sum += table[k * n + line];
  else
    for (int k = 0; k < 4096; ++k)
      sum += table[k * n + line] * table[k + kind];
  sums[i] = sum;
}

void run(const float *table, float *sums, int n) { margins<<<n / 128, 256>>>(table, sums, n, 2); })",
    6,
    nullptr,
    run,
    {{"threads", "Threads per block", {64, 128, 256, 512}}},
    isPromising,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::ir
