#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/Canonicalise.h"
#include "Transform/Dependence.h"
#include "Transform/Inline.h"
#include "Transform/Loops.h"
#include "Transform/SerialLoop.h"
#include "Transform/SharedLoop.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

/// With a warp for each of these, a large GPU is full twice over.
constexpr int64_t kMostThreads = 16384;
/// So few that even their repeated work leaves most of it idle.
constexpr int64_t kFewThreads = 2048;
/// A shorter loop takes less time than the shuffles after it.
constexpr int64_t kShortestLoop = 24;

/// All lanes of a warp run one thread's code with the same values, so they take the same branches.
class Lanes {
public:
  Lanes(Nest &nest, const Ref &lane, bool takesAnyLength, int firstDepth)
      : nest_(nest), lane_(lane), takesAnyLength_(takesAnyLength), firstDepth_(firstDepth) {
    if (const Ref effect = findEffect(nest.body, ~(kReadsAnything | kAborts)))
      refuse(effect, quote(effect), kNotRepeatable);
    // A store through a pointer might otherwise be meant for each lane's own copy.
    for (const Var &variable : nest.execution.changed)
      if (isAddressTaken(nest.body, variable))
        throw Refusal(variable->where, "`", variable->name, "` may change through an alias");
    for (const MemoryAccess &access : nest.execution.accesses) {
      if (access.type->isVolatile || (access.isAtomic() && !isStatement(access)))
        refuse(access.site, access.quoted(), " may give each lane of a warp another value");
      if (access.writes && (!access.buffer || !isStatement(access)))
        refuse(access.site, access.quoted(), kNotRepeatable);
      if (access.writes)
        writes_.insert(access.node.get());
    }
  }

  Ref body() {
    const Ref code = convert(nest_.body, 0);
    if (sharedLoops == 0 && obstacle_)
      throw Refusal(*obstacle_);
    if (sharedLoops == 0)
      nest_.launch.mismatch("no thread has a long loop that only sums");
    return code;
  }

  size_t sharedLoops = 0;

private:
  static constexpr std::string_view kNotRepeatable = " cannot be repeated by every lane of a warp";

  /// It is a statement of its own, which does nothing else.
  bool isStatement(const MemoryAccess &access) const {
    return access.node == access.site && !access.node->is(Kind::Opaque) &&
           std::ranges::all_of(access.node->operands,
                               [](const Ref &each) { return !each || isPure(each); }) &&
           findNode(nest_.body, [&](const Ref &each) {
             return each->is(Kind::Evaluate) && each->operand(0) == access.node;
           });
  }

  Ref convert(const Ref &code, int depth) {
    return rewrite(code, [&](const Ref &node) -> Ref {
      if (node->is(Kind::Evaluate) && writes_.contains(node->operand(0).get()))
        return block({warpBarrier(), ifThen(equal(lane_, 0), node), warpBarrier()});
      if (!node->is(Kind::Loop))
        return node->isStatement() ? nullptr : node;
      if (findNode(node->operand(kLoopStart),
                   [&](const Ref &each) { return writes_.contains(each.get()); }))
        refuse(node, "the loop's head", kNotRepeatable);
      const Ref shared = depth >= firstDepth_ ? share(node) : nullptr;
      return shared ? shared
                    : withOperand(node, kLoopBody, convert(node->operand(kLoopBody), depth + 1));
    });
  }

  /// Null if the loop must stay as it is.
  Ref share(const Ref &node) {
    const LoopFacts *loop = nest_.execution.loopOf(node);
    if (!loop || !loop->countsUpByOne() ||
        std::ranges::any_of(nest_.execution.accessesIn(node), &MemoryAccess::writes))
      return nullptr;
    const Polynomial trips = loop->end - loop->begin;
    if (nest_.algebra.valueOf(trips).value_or(kShortestLoop) < kShortestLoop ||
        (!takesAnyLength_ && !nest_.algebra.isOnHost(trips)))
      return nullptr;
    Carried carried;
    Ref strided;
    try {
      requireOwnCounter(*loop);
      carried = reductionsOf(nest_, *loop);
      strided = sharedLoop(nest_, *loop, kWarpSize, lane_, 1, false);
      if (carried.empty())
        return nullptr;
      requireRoomPastEnd(nest_, *loop);
    } catch (const Refusal &refusal) {
      obstacle_ = obstacle_.value_or(refusal);
      return nullptr;
    }
    requireRegrouping(nest_, carried);
    if (sharedLoops++ == 0 && !takesAnyLength_)
      nest_.launch.prefer(trips - kShortestLoop);
    std::vector<Ref> resets;
    for (const auto &[variable, reduction] : carried)
      if (const Ref identity = reduction.identity())
        resets.push_back(assign(variable, identity));
    Code code;
    if (!resets.empty())
      code.add(ifThen(binary("!=", lane_, 0), block(resets)));
    Node unrolled = copyOf(strided);
    unrolled.unroll.reset();
    code.add(make(std::move(unrolled)));
    for (const auto &[variable, reduction] : carried) {
      const Var offset = newVariable("offset", intType());
      const Ref other = shuffle("__shfl_down_sync", variable, offset);
      code.add(halvingLoop(offset, kWarpSize / 2, 1,
                           assign(variable, reduction.combine(variable, other))));
      code.add(assign(variable, shuffle("__shfl_sync", variable, 0)));
    }
    return code.block();
  }

  Nest &nest_;
  const Ref lane_;
  const bool takesAnyLength_;
  const int firstDepth_;
  std::set<const Node *> writes_;
  std::optional<Refusal> obstacle_;
};

bool loopsOrStores(const Ref &call) {
  return !isPure(call) ||
         findReachable(call, [](const Ref &node) { return node->is(Kind::Loop); }) != nullptr;
}

void widen(Specialisation &copy) {
  RewriteContext &context = copy.context;
  Nest nest(copy.launch, canonicalise(inlineCalls(copy.body, loopsOrStores)),
            {.liftsStrideLoops = false, .splitsFlatAxis = false, .exposesAccesses = false});
  if (nest.axes.empty())
    copy.launch.mismatch("the kernel reads no thread index");
  requireIndependence(nest);
  completeProof(nest);
  requireFewThreads(context, kMostThreads);
  preferFewerThreads(nest, context.isRequested() ? kMostThreads : kFewThreads);

  const int warps = context.parameter("warps").value_or(2);
  Code code;
  code.addAll(scope(nest.preamble));
  code.addAll(Nest::at(nest.othersThan({0}), nullptr));
  const Var &index = nest.axes[0].variable;
  const Ref perBlock = code.constant("kWarps", warps);
  const Ref lane = code.let("lane", threadIndex() % kWarpSize);
  code.add(declare(index, nest.firstOf(0, 0, perBlock) + threadIndex() / kWarpSize));
  code.add(ifThen(negated(nest.isInside({{index, index}})), jump(Kind::Return)));
  Lanes lanes(nest, lane, context.isRequested(), context.parameter("depth").value_or(0));
  code.addAll(lanes.body());
  copy.finish({"lanes",
               "The lanes of a warp repeat one thread's work, and share its long sums.",
               code.block(),
               {warps * kWarpSize},
               {{.grid = nest.gridOf({{0, warps}}), .block = {warps * kWarpSize}}}},
              concat("give each thread a warp, which shares ", counted(lanes.sharedLoops, "loop")));
}

bool isPromising(const KernelModel &model) {
  constexpr double kMuchWork = 2000;
  return mayBeGridKernel(model) && model.work >= kMuchWork &&
         threadsOf(model).value_or(kFewThreads + 1) <= kFewThreads;
}

void run(RewriteContext &context) {
  if (context.isWanted())
    specialise(context, std::nullopt, widen);
}

const Registered<Rewriter> rewriter{{
    "warp-per-thread",
    "cuda-occupancy",
    "Gives each thread of a small launch a warp, whose lanes share its long sums.",
    R"(It takes the loops that [`split-reduction`](split-reduction.md) cannot: those in branches, in
other loops or in device functions, and those that compute their terms without loading any. All
lanes repeat the rest of the thread's work, and the first does its stores.

A loop is shared if it counts up by one, may have 24 iterations or more, stores nothing, and passes
on only what [`warp-per-row`](warp-per-row.md) can combine, at the same safety levels. Of nested
loops, the outermost such one is shared. It is proposed for launches of up to 2,048 threads, and
`--only` takes up to 16,384.

It has the [requirements of all generated kernels](../rewrites.md#generated-kernels). It also
refuses a store within a larger expression, an atomic whose result is used, output, and a variable
that changes through a pointer or a reference.)",
    R"(static __global__ void countDivisors(const int *numbers, int *counts) {
  const int number = numbers[threadIdx.x];
  int count = 0;
  if (number > 0)
    for (int divisor = 1; divisor <= 10000; ++divisor)
      count += number % divisor == 0;
  counts[threadIdx.x] = count;
}

void run(const int *numbers, int *counts) { countDivisors<<<1, 64>>>(numbers, counts); })",
    14,
    nullptr,
    run,
    {{"warps", "Warps per block", {1, 2, 8}}, {"depth", "Outer loops that stay whole", {0, 1, 2}}},
    isPromising,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::ir
