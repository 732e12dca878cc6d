#include "Transform/Nest.h"

#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/Flattening.h"
#include "Transform/Simplify.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

constexpr size_t kGridAxes = 3;
/// Each rewrite analyses a nest dozens of times, which beyond this takes many seconds.
constexpr size_t kMaxStatements = 12000;

} // namespace

bool cooperates(const Ref &body) {
  return findReachable(body, [](const Ref &node) {
           return (node->effects &
                   (kBlockBarrier | kWarpCollective | kHasShared | kFence | kTiedToThread)) != 0 ||
                  (node->is(Kind::Variable) && node->variable->isShared());
         }) != nullptr;
}

Nest::Nest(Launch &launch, const Ref &body, const NestOptions &options)
    : launch(launch), algebra(launch.algebra), body(body) {
  Flattening(*this, options).run();
  launch.isOfLoneThreads = true;
}

Ref Nest::code() const {
  Refs statements = preamble;
  statements.push_back(head ? head : block({}));
  statements.push_back(body);
  return scope(statements);
}

void Nest::analyse() {
  execution = execute(code(), algebra);
  if (execution.statements > kMaxStatements)
    launch.mismatch("the kernel is too long to follow, with its helpers and nested loops");
}

void Nest::setBody(const Ref &code) {
  body = block({simplify(code)});
  analyse();
}

const LoopFacts &Nest::loopOf(const Var &counter) const {
  for (const Ref &statement : statementsOf(body))
    if (const LoopFacts *loop = execution.loopOf(statement); loop && loop->counter == counter)
      return *loop;
  launch.mismatch("the loop of `", counter->name, "` is no longer a counted loop");
}

bool Nest::hasUnitStride(const MemoryAccess &access, Symbol symbol) const {
  return access.buffer && algebra.strideOf(access.offset, symbol) == Polynomial(access.type->bytes);
}

size_t Nest::contiguousAxis() const {
  for (const bool ofStores : {true, false})
    for (const MemoryAccess &access : execution.accesses)
      for (size_t axis = 0; axis < axes.size(); ++axis)
        if (access.writes == ofStores && hasUnitStride(access, axes[axis].symbol))
          return axis;
  return 0;
}

Ref Nest::isInside(const Positions &positions) const {
  const auto valueOf = [&](size_t axis) {
    const auto found =
        std::ranges::find(positions, axes[axis].variable, &Positions::value_type::first);
    return found == positions.end() ? Ref() : convert(found->second, intType());
  };
  Refs tests;
  for (size_t axis = 0; axis < axes.size(); ++axis)
    if (const Ref value = valueOf(axis))
      tests.push_back(less(value, endOf(axis)));
  if (triangle) {
    const auto side = [&](size_t axis) {
      return valueOf(axis) ? valueOf(axis) : convert(axes[axis].variable, intType());
    };
    tests.push_back(atLeast(side(triangle->high) + constant(std::max<int64_t>(-triangle->gap, 0)),
                            side(triangle->low) + constant(std::max<int64_t>(triangle->gap, 0))));
  }
  return allOf(tests);
}

Ref Nest::at(const Positions &positions, const Ref &code) {
  Refs statements;
  for (const auto &[variable, value] : positions)
    statements.push_back(declare(variable, value));
  std::ranges::copy(statementsOf(code), std::back_inserter(statements));
  return scope(statements);
}

void Nest::trimToBody() {
  if (!head || !triangle)
    return;
  Axis &own = axes[0];
  const Polynomial end = axes[1].end - triangle->gap, begin = axes[1].begin + triangle->gap;
  if (triangle->low == 0 && !algebra.isNonNegative(end - own.end))
    own.end = launch.compute(own.variable->name + "BodyEnd", {own.end, end}, true);
  if (triangle->high == 0 && !algebra.isNonNegative(own.begin - begin))
    own.begin = launch.compute(own.variable->name + "BodyBegin", {own.begin, begin}, false);
  launch.require(own.size() - 1);
}

Refs Nest::gridOf(const std::vector<Share> &shares) {
  std::vector<Share> all = shares;
  for (size_t axis = 0; axis < axes.size(); ++axis)
    if (!axes[axis].isOrdered && std::ranges::count(shares, axis, &Share::axis) == 0)
      all.push_back({axis, 1});
  if (shares.size() >= kGridAxes && all.size() > kGridAxes)
    launch.mismatch("the kernel has too many thread indexes");
  Refs sizes;
  Polynomial depth = 1;
  for (const auto &[axis, perBlock] : all) {
    const Polynomial size = axes[axis].size();
    // The last axes share the grid's depth.
    if (sizes.size() == kGridAxes - 1 && perBlock == 1) {
      depth = depth * size;
      continue;
    }
    if (!sizes.empty())
      launch.require(kMaxGridHeight * perBlock - size);
    sizes.push_back(launch.onHost(size + (perBlock - 1)) / constant(perBlock));
  }
  if (depth != 1) {
    launch.require(kMaxGridHeight - depth);
    sizes.push_back(launch.onHost(depth));
  }
  return sizes;
}

Positions Nest::othersThan(const std::vector<size_t> &shared) const {
  std::vector<size_t> others;
  for (size_t axis = 0; axis < axes.size(); ++axis)
    if (!axes[axis].isOrdered && std::ranges::count(shared, axis) == 0)
      others.push_back(axis);
  Positions positions;
  Ref rest = blockIndex(kGridAxes - 1);
  for (const size_t axis : others) {
    const size_t place = shared.size() + positions.size();
    const Ref size = inKernel(axes[axis].size());
    const Ref offset = place < kGridAxes - 1   ? blockIndex(place)
                       : axis == others.back() ? rest
                                               : rest % size;
    if (place >= kGridAxes - 1)
      rest = rest / size;
    positions.emplace_back(axes[axis].variable, inKernel(axes[axis].begin) + offset);
  }
  return positions;
}

Ref Nest::firstOf(size_t axis, int blockAxis, const Ref &perBlock) const {
  return inKernel(axes[axis].begin) + blockIndex(blockAxis) * perBlock;
}

} // namespace cuperf::ir
