#include "Transform/SharedLoop.h"

#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

/// Whether each iteration makes the access, at an offset that grows with the counter.
bool boundsCounter(const Nest &nest, const MemoryAccess &access, const LoopFacts &loop) {
  const auto isOutside = [&](const Condition &condition) {
    return condition.test &&
           (condition.test == loop.node->operand(kLoopCondition) ||
            (contains(nest.code(), condition.test) && !contains(loop.node, condition.test)));
  };
  const auto alwaysRuns = [&](const LoopFacts *inner) {
    return inner == &loop ||
           (inner->countsUpByOne() && nest.algebra.isNonNegative(inner->end - inner->begin - 1));
  };
  const auto isLoopsOwn = [&](const Polynomial &need) {
    return std::ranges::count(loop.needs, need) > 0;
  };
  return access.offset.factorOf(loop.symbol) != 0 &&
         access.offset == access.offset.positivePart() &&
         std::ranges::all_of(access.conditions, isOutside) &&
         std::all_of(std::ranges::find(access.loops, &loop), access.loops.end(), alwaysRuns) &&
         (loop.counter->type->isSigned || std::ranges::all_of(access.needs, isLoopsOwn));
}

} // namespace

Carried reductionsOf(const Nest &nest, const LoopFacts &loop) {
  Carried carried;
  const Ref &body = loop.node->operand(kLoopBody);
  for (const Ref &let : findAll(nest.body, Kind::Let))
    if (nest.execution.changed.contains(let->variable) && !contains(body, let) &&
        isAddressTaken(nest.body, let->variable))
      refuse(let, "the loop may change `", let->variable->name, "` through an alias");
  for (const Var &variable : freeVariablesOf(body)) {
    if (variable == loop.counter || !nest.execution.changed.contains(variable) ||
        !mayChange(body, variable))
      continue;
    const Reduction reduction = requireReduction(body, variable);
    if (uses(loop.node->operand(kLoopStart), variable) ||
        uses(loop.node->operand(kLoopCondition), variable))
      refuse(loop.node, "the loop's range depends on its own accumulator");
    carried.emplace_back(variable, reduction);
  }
  return carried;
}

void requireRegrouping(Nest &nest, const Carried &carried) {
  for (const auto &[variable, reduction] : carried)
    if (reduction.regroups(variable->type))
      nest.launch.reorder(regrouping(reduction.update));
}

void requireRoomPastEnd(Nest &nest, const LoopFacts &loop) {
  const bool isExact = nest.launch.tryToRequire(loop.needs);
  if (!isExact &&
      std::ranges::none_of(loop.node->operand(kLoopCondition)->operands, [&](const Ref &side) {
        return variableOf(side) == loop.counter && holdsAllOf(side->type, loop.counter->type);
      }))
    refuse(loop.node, "the counter may start below zero, and is compared as unsigned");
  if (!isExact && loop.node->operand(kLoopCondition)->name == "!=" && !loop.counter->type->isSigned)
    refuse(loop.node, "the counter may wrap around on its way to the end");
  const bool isSubscript =
      std::ranges::any_of(nest.execution.accesses, [&](const MemoryAccess &access) {
        return boundsCounter(nest, access, loop);
      });
  if (!((isExact || loop.end.symbol()) && nest.launch.tryToRequire({kLargestIndex - loop.end})) &&
      !isSubscript &&
      (loop.counter->type->bytes < 8 ||
       nest.algebra.valueOf(loop.begin).value_or(kLargestIndex) >= kLargestIndex))
    refuse(loop.node, "the counter is not used as an index, and may come so near its type's "
                      "maximum that a larger stride would overflow");
}

Ref sharedLoop(const Nest &nest, const LoopFacts &loop, const Ref &size, const Ref &rank,
               int unroll, bool runs) {
  const Var &counter = loop.counter;
  const Ref start = statementsOf(loop.node->operand(kLoopStart)).front()->operand(0);
  Ref test = loop.node->operand(kLoopCondition);
  // Longer steps may leap over the end, and a narrow counter with a wide end is not unrolled.
  if (runs && (test->name != "<" || variableOf(test->operand(0)) != counter ||
               test->operand(0)->type->bytes > counter->type->bytes))
    test = less(convert(counter, intType()), nest.inKernel(loop.end));
  else if (!test->is(Kind::Binary) || !isOneOf(test->name, {"<", "<=", ">", ">=", "!="}))
    refuse(test, "the loop's test is not a comparison");
  else if (variableOf(test->operand(0)) != counter && variableOf(test->operand(1)) != counter &&
           (test->name == "!=" || !test->operand(0)->type->isSigned))
    refuse(test, quote(test), " may become true again if a larger stride steps past the end");
  else if (test->name == "!=")
    test = uses(test->operand(0), counter) ? less(test->operand(0), test->operand(1))
                                           : less(test->operand(1), test->operand(0));
  // A start past the end, such as `row - 1u` or a sentinel, may wrap around if anything is added.
  const int64_t first = nest.algebra.valueOf(loop.begin).value_or(-1);
  const bool mayWrap = !runs && (first < 0 || first > kLargestIndex);
  const Ref offset = mayWrap ? select(substitute(test, {{counter, start}}), rank, 0) : rank;
  Node shared = copyOf(loop.node);
  shared.unroll = concat(unroll);
  shared.operands = {
      scope({declare(counter, loop.begin == 0 && !mayWrap ? offset : start + offset)}), test,
      assign(counter, size, "+=")->operand(0), loop.node->operand(kLoopBody)};
  return make(std::move(shared));
}

} // namespace cuperf::ir
