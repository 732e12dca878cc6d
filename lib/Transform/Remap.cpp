#include "Transform/Remap.h"

#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/Jam.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

constexpr int kLanesAcross = 64;

/// Whether the loop counts alike along the axis, and loads something that is the same along it.
bool sharesLoads(const Nest &nest, const LoopFacts &loop, size_t axis) {
  const auto isCommon = [&](const Polynomial &value) {
    return nest.algebra.isKnown(value) && !nest.dependsOn(value, axis);
  };
  return loop.isRegular && isCommon(loop.begin) && isCommon(loop.end) &&
         contains(nest.body, loop.node) &&
         std::ranges::any_of(nest.execution.accesses, [&](const MemoryAccess &access) {
           return access.isIn(loop) && !nest.execution.isWritten(access.buffer) &&
                  isCommon(access.offset) && nest.algebra.dependsOn(access.offset, loop.symbol);
         });
}

/// One body, in a lambda, for the threads whose outputs are all there and for those at the edge.
void addWholeAndEdge(Nest &nest, const Positions &firsts, const Replicas &outputs, const Ref &step,
                     Code &code) {
  const Closure work = code.function("work", {outputs.index}, nest.body);
  Positions lasts = firsts;
  lasts.back().second = firsts.back().second + (outputs.count - 1) * step;
  Positions own = firsts;
  own.back().second = outputs.value;
  const Ref one = work({outputs.value});
  const auto triangle = std::exchange(nest.triangle, std::nullopt);
  const Ref isWhole = nest.isInside(lasts);
  nest.triangle = triangle;
  const Ref edge = withUnroll(
      forLoop(outputs.counter, 0, outputs.count, 1, ifThen(nest.isInside(own), one)), "1");
  code.comment("With no bounds checks between them, the outputs can share their loads.");
  code.add(triangle ? edge
                    : ifThen(isWhole, unrolledLoop(outputs.counter, outputs.count, one), edge));
}

} // namespace

bool sharesLoads(const Nest &nest) {
  return std::ranges::any_of(nest.execution.loops,
                             [&](const auto &loop) { return sharesLoads(nest, *loop, 0); });
}

void remapThreads(Nest &nest, int threads, int outputs, bool areBuffersSeparate,
                  SpecialisedKernel &kernel) {
  std::vector<size_t> axes = {nest.contiguousAxis()};
  if (nest.axes.size() > 1)
    axes.push_back(axes.front() == 0 ? 1 : 0);
  const bool isFlat = axes.size() == 1;
  const int across = isFlat ? threads : std::min(threads, kLanesAcross);
  std::vector<Share> shares = {{axes.front(), across}};
  if (!isFlat) {
    shares.push_back({axes.back(), threads / across});
    nest.preferSize(axes.front(), across / 2);
  }
  shares.back().perBlock *= outputs;
  kernel.launchBounds = {threads};
  kernel.variants = {{.grid = nest.gridOf(shares),
                      .block = isFlat ? Refs{threads} : Refs{across, threads / across}}};

  Code code;
  const Ref width = code.constant("kThreads", across);
  const Ref count = outputs > 1 ? Ref(code.constant("kOutputs", outputs)) : Ref(1);
  for (const Ref &statement : nest.preamble)
    code.add(statement);
  for (const auto &[variable, value] : nest.othersThan(axes))
    code.add(declare(variable, value));
  Positions own;
  if (!isFlat) {
    own.emplace_back(nest.axes[axes.front()].variable, nest.axes[axes.front()].variable);
    code.add(declare(own.back().first, nest.firstOf(axes.front(), 0, width) + threadIndex(0)));
  }
  // Along the lanes, a thread's outputs are a block apart, so that accesses still coalesce.
  const Var &index = nest.axes[axes.back()].variable;
  const Ref start =
      isFlat ? nest.firstOf(axes.back(), 0, width * count) + threadIndex(0)
             : nest.inKernel(nest.axes[axes.back()].begin) +
                   (blockIndex(1) * coordinate(Builtin::BlockDim, 1) + threadIndex(1)) * count;
  if (outputs == 1) {
    code.add(declare(index, start));
    own.emplace_back(index, index);
    code.add(ifThen(negated(nest.isInside(own)), jump(Kind::Return)));
    for (const Ref &statement : statementsOf(nest.body))
      code.add(statement);
    kernel.body = code.block();
    return;
  }
  own.emplace_back(index, code.let("first", start));
  const Ref step = isFlat ? width : Ref(1);
  const Var output = newVariable("output", intType());
  const Replicas replicas{output, count, index, own.back().second + output * step,
                          nest.endOf(axes.back())};
  Refs shared;
  for (const auto &loop : nest.execution.loops)
    if (!nest.triangle && sharesLoads(nest, *loop, axes.back()))
      shared.push_back(loop->node);
  if (shared.empty()) {
    addWholeAndEdge(nest, own, replicas, step, code);
  } else {
    code.add(ifThen(negated(nest.isInside(own)), jump(Kind::Return)));
    const JamOptions options{
        .sharesLoop = [&](const Ref &loop) { return std::ranges::count(shared, loop) > 0; },
        .areBuffersSeparate = areBuffersSeparate};
    for (const Ref &statement : statementsOf(jam(nest.body, {replicas}, nest.algebra, options)))
      code.add(statement);
  }
  kernel.body = code.block();
}

} // namespace cuperf::ir
