#include "Transform/ThreadGroup.h"

#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/Dependence.h"
#include "Transform/Loops.h"
#include "Transform/Promote.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

/// Whether the variable is declared with that number, and keeps it up to the loop.
bool startsAs(const Refs &statements, const Ref &loop, const Var &variable, const Ref &number) {
  const Ref before = scope(Refs(statements.begin(), std::ranges::find(statements, loop)));
  const Ref let = findNode(
      before, [&](const Ref &node) { return node->is(Kind::Let) && node->variable == variable; });
  return let && !mayChange(before, variable) && isLiteral(let->operand(0), number->value);
}

} // namespace

ThreadGroup::ThreadGroup(Nest &nest, const SerialLoop &serial, int shortestLoop)
    : nest_(nest), axis_(serial.axis) {
  requireIndependence(nest);
  for (const LoopFacts *loop : longLoopsOf(nest, serial.isOuter)) {
    if (!loop->countsUpByOne())
      refuse(loop->node, "the loop must count up by one, and run to its end");
    requireOwnCounter(*loop);
    if (const Ref effect = findEffect(loop->node, kObservable | kWritesAnything))
      refuse(effect, quote(effect), " would run in another order");
    if (std::ranges::any_of(nest.execution.accessesIn(loop->node), &MemoryAccess::isAtomic))
      requireCommutingAtomics(nest);
    shared_.insert(loop->counter);
    if (isUniformLoop(nest, *loop)) {
      requireTrips(nest, *loop, 1, loop->counter == serial.counter ? shortestLoop : 1);
      running_.insert(loop->counter);
    } else {
      requireRoomPastEnd(nest, *loop);
    }
  }
  const bool mayOverlap = readsComeFirst(nest);
  const bool holdsMemory = promoteToRegisters(nest, together(), running_, requireOwnIterations());
  Var last;
  for (const Ref &statement : together())
    if (const LoopFacts *loop = sharedLoopOf(statement)) {
      requireRegrouping(nest, carried_[loop->counter] = reductionsOf(nest, *loop));
      for (const auto &[variable, reduction] : carried_[loop->counter])
        reducedBytes_ += variable->type->mostBytes;
      last = loop->counter;
    } else {
      requireRepeatable(statement);
    }
  // A thread's last read and the first thread's write are parted by the combination.
  separateBuffers(nest, mayOverlap && !holdsMemory && !carried_[last].empty() ? Separation::Expected
                                                                              : Separation::Needed);
}

const LoopFacts *ThreadGroup::sharedLoopOf(const Ref &statement) const {
  const LoopFacts *loop = nest_.execution.loopOf(statement);
  return loop && shared_.contains(loop->counter) ? loop : nullptr;
}

Refs ThreadGroup::together() const {
  Refs statements = statementsOf(nest_.body);
  while (!statements.empty() && !sharedLoopOf(statements.back()))
    statements.pop_back();
  if (statements.empty())
    nest_.launch.mismatch("no loop is left to share");
  return statements;
}

/// The same thread gets the same iteration of every loop, and so needs no other thread's elements.
/// Returns the buffers that the loops stream through.
std::set<Symbol> ThreadGroup::requireOwnIterations() {
  Algebra &algebra = nest_.algebra;
  const auto shapeOf =
      [&](const MemoryAccess &access) -> std::optional<std::pair<Polynomial, Polynomial>> {
    const LoopFacts *loop =
        access.loops.size() == 1 ? sharedLoopOf(access.loops.front()->node) : nullptr;
    const auto stride = loop ? algebra.strideOf(access.offset, loop->symbol) : std::nullopt;
    if (!stride || !algebra.isOnHost(*stride) || !algebra.isKnown(loop->begin) ||
        !nest_.launch.tryToRequire(access.needs))
      return std::nullopt;
    return std::pair(algebra.substitute(access.offset, loop->symbol, loop->begin), *stride);
  };
  std::set<Symbol> streams;
  for (const MemoryAccess *store : nest_.execution.accessesIn(scope(together()))) {
    if (!store->buffer || store->isAtomic() || !nest_.execution.isWritten(store->buffer) ||
        !algebra.has(store->offset, Meaning::Kind::Counter) ||
        !streams.insert(*store->buffer).second)
      continue;
    const auto shape = shapeOf(*store);
    for (const MemoryAccess &other : nest_.execution.accesses)
      if (other.buffer == store->buffer &&
          (!shape || shapeOf(other) != shape || other.type->bytes != store->type->bytes))
        refuse(other.site, other.quoted(), " may be what another iteration writes");
    const Polynomial stride = shape->second.positivePart() == 0 ? 0 - shape->second : shape->second;
    const Polynomial elements = stride.quotientBy(store->type->bytes);
    nest_.launch.require(elements * store->type->bytes == stride ? elements - 1
                                                                 : stride - store->type->bytes,
                         store->site, "all iterations write to the same address");
  }
  return streams;
}

/// All threads run it, also those of a group past the end, whose sums are not real ones.
void ThreadGroup::requireRepeatable(const Ref &statement) const {
  if (const Ref jump = jumpOutOf(statement))
    refuse(jump, "some threads return before the loop, on a condition that is not a bounds check");
  if (const Ref effect = findEffect(statement, ~0u))
    refuse(effect, quote(effect), " cannot be repeated by every thread of a group");
  const Algebra &algebra = nest_.algebra;
  for (const auto &loop : nest_.execution.loops)
    if (findReachable(statement, [&](const Ref &node) { return node == loop->node; }) &&
        (!loop->counter || !algebra.isKnown(loop->end - loop->begin)))
      refuse(loop->node, "this loop might not end in a group past the end of the data");
  if (const Ref element = findReachable(statement, [&](const Ref &node) {
        const Ref index = node->is(Kind::Element) ? node->operand(1) : nullptr;
        const Number *number = nest_.execution.numberOf(index);
        return index && !(number && algebra.isKnown(number->value));
      }))
    refuse(element, quote(element), " cannot be repeated by every thread of a group");
  for (const MemoryAccess *access : nest_.execution.accessesIn(statement))
    if (access->writes || !algebra.isKnown(access->offset) ||
        !std::ranges::all_of(access->conditions,
                             [&](const Condition &each) { return algebra.isKnown(each.value); }))
      refuse(access->site, access->quoted(), " cannot be repeated by every thread of a group");
}

void ThreadGroup::addTo(Code &code, const Shape &shape) const {
  code.addAll(scope(nest_.preamble));
  code.addAll(Nest::at(nest_.othersThan({axis_}), nullptr));
  const Var &index = nest_.axes[axis_].variable;
  Ref isReal;
  if (shape.hasSpares) {
    const Ref position = code.let("position", shape.position);
    isReal = code.let("isReal", less(position, nest_.endOf(axis_)), boolType());
    code.add(declare(index, minimum(position, nest_.endOf(axis_) - 1)));
  } else {
    code.add(declare(index, shape.position));
    code.add(ifThen(negated(nest_.isInside({{index, index}})), jump(Kind::Return)));
  }
  const Refs common = together();
  for (const Ref &statement : common) {
    const LoopFacts *loop = sharedLoopOf(statement);
    if (!loop) {
      code.add(statement);
      continue;
    }
    const auto found = carried_.find(loop->counter);
    const auto carried = found == carried_.end() ? decltype(found->second)() : found->second;
    for (const auto &[variable, reduction] : carried)
      if (const Ref identity = reduction.identity();
          identity && !startsAs(common, statement, variable, identity))
        code.add(ifThen(binary("!=", shape.rank, 0), assign(variable, identity)));
    code.add(ifThen(isReal, sharedLoop(nest_, *loop, shape.size, shape.rank, shape.unroll,
                                       running_.contains(loop->counter))));
    for (const auto &[variable, reduction] : carried)
      shape.combine(variable, reduction, code);
  }
  const Refs all = statementsOf(nest_.body);
  if (all.size() > common.size()) {
    code.add(shape.barrier);
    code.add(ifThen(allOf({isReal, equal(shape.rank, 0)}),
                    scope(Refs(all.begin() + common.size(), all.end()))));
  }
}

} // namespace cuperf::ir
