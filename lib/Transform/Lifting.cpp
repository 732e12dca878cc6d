#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/Definitions.h"
#include "Transform/Flattening.h"
#include "Transform/Simplify.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

/// The code with the loop's body in its place, for one value of the counter.
Ref withOneIteration(const Ref &code, const LoopFacts &loop, const Ref &position) {
  const Var counter = withType(loop.counter, loop.counter->type);
  Refs statements = statementsOf(loop.node->operand(kLoopStart));
  statements.push_back(declare(counter, position));
  std::ranges::copy(statementsOf(rename(loop.node->operand(kLoopBody), {{loop.counter, counter}})),
                    std::back_inserter(statements));
  return simplify(replace(code, loop.node, scope(statements)));
}

} // namespace

/// A loop whose iterations hand no variable on, and after which nothing runs.
const LoopFacts *Flattening::liftableLoop(const Ref &statement) const {
  const LoopFacts *loop = statement ? nest_.execution.loopOf(statement) : nullptr;
  if (!loop || !loop->isRegular || hasEffects(statement->operand(kLoopStart)) ||
      (effectsOf(statement) & ~kReadsAnything) != kNoEffect)
    return nullptr;
  const Definitions definitions(nest_.body, nest_.execution, true, {loop->counter});
  return std::ranges::all_of(freeVariablesOf(statement->operand(kLoopBody)),
                             [&](const Var &variable) {
                               return variable == loop->counter ||
                                      variable->storage != Storage::Local ||
                                      definitions.defines(variable) ||
                                      std::ranges::count(axes_, variable, &Axis::variable) > 0;
                             })
             ? loop
             : nullptr;
}

bool Flattening::liftStrideLoop() {
  const LoopFacts *loop = options_.liftsStrideLoops && !nest_.triangle && !nest_.head
                              ? liftableLoop(lastStatement())
                              : nullptr;
  const auto axis = loop ? std::ranges::find(axes_, loop->begin, &Axis::position) : axes_.end();
  if (axis == axes_.end() || !algebra_.isOnHost(loop->end) || !axis->lower.empty() ||
      !axis->presumed.empty() ||
      launch_.resolved(loop->step) != launch_.resolved(axis->upper.front()) ||
      // A guard that repeats the loop's own end changes nothing.
      !std::all_of(axis->upper.begin() + 1, axis->upper.end(),
                   [&](const Polynomial &bound) { return bound == loop->end; }))
    return false;
  const Axis lifted = newAxis(axis->variable->name, loop->end);
  const Ref body = withOneIteration(nest_.body, *loop, lifted.variable);
  if (uses(body, axis->variable))
    return false;
  launch_.require(kLargestIndex - loop->end);
  if (!launch_.tryToRequire(loop->needs))
    return false;
  *axis = lifted;
  nest_.needsProof = nest_.hasLiftedLoop = true;
  setBody(body);
  return true;
}

/// `y = blockIdx.y * 32 + threadIdx.y; for (j = 0; j < 32; j += 8) ... y + j ...`
bool Flattening::liftTileLoop() {
  Ref last = lastStatement();
  while (last && last->is(Kind::If) && !last->operand(kElse) && isPure(last->operand(kCondition)) &&
         statementsOf(last->operand(kThen)).size() == 1)
    last = statementsOf(last->operand(kThen)).front();
  const LoopFacts *loop = options_.liftsStrideLoops ? liftableLoop(last) : nullptr;
  if (!loop || loop->begin != 0 || algebra_.valueOf(loop->end).value_or(0) < 2 ||
      !algebra_.isOnHost(loop->step) || loop->step == 1)
    return false;
  const LoopFacts facts = *loop;
  for (Axis &thread : axes_) {
    const Polynomial &size = thread.upper.front();
    if (!thread.is(Builtin::ThreadIdx) || (facts.step != size && !algebra_.valueOf(facts.step)))
      continue;
    const Axis lifted = newAxis(thread.variable->name, facts.end);
    const auto valueOf = [&](const Ref &node) -> std::optional<Polynomial> {
      const Number *number = nest_.execution.numberOf(node);
      const Polynomial value =
          !number ? thread.position()
                  : number->value +
                        number->value.factorOf(thread.symbol) *
                            (lifted.position() - thread.position() - Polynomial::of(facts.symbol));
      return algebra_.dependsOn(value, thread.symbol) || algebra_.dependsOn(value, facts.symbol)
                 ? std::nullopt
                 : std::optional(value);
    };
    const Ref summed = withValues([&](const Ref &node) {
      return isOneOf(node->name, {"+", "-"}) &&
                     (!valueOf(node->operand(0)) || !valueOf(node->operand(1)))
                 ? valueOf(node)
                 : std::nullopt;
    });
    const Ref changed = findNode(summed, [&](const Ref &node) {
      return node->is(Kind::Loop) && node->operand(kLoopStep) == facts.node->operand(kLoopStep);
    });
    const Ref body =
        changed ? simplify(replace(summed, changed, changed->operand(kLoopBody))) : nullptr;
    if (!body || uses(body, thread.variable) || uses(body, facts.counter) ||
        !uses(body, lifted.variable) || !launch_.tryToRequire(facts.needs))
      continue;
    launch_.requireEqual(size, facts.step);
    launch_.requireEqual(algebra_.divide("%", facts.end, facts.step), 0);
    thread = lifted;
    nest_.needsProof = true;
    setBody(body);
    return true;
  }
  return false;
}

bool Flattening::liftOuterLoop() {
  const LoopFacts *loop =
      options_.liftsOuterLoop && axes_.size() == 1 ? liftableLoop(lastStatement(true)) : nullptr;
  if (!loop || loop->step != 1 || jumpOutOf(nest_.body) || effectsOf(nest_.body) != kNoEffect ||
      std::ranges::none_of(statementsOf(loop->node->operand(kLoopBody)),
                           [](const Ref &each) { return each->is(Kind::Loop); }))
    return false;
  const Axis thread = axes_.front();
  const auto firstFromThread = (loop->begin - thread.position()).number();
  const auto endFromThread = (loop->end - thread.position()).number();
  const bool isFirstUniform = algebra_.isOnHost(loop->begin);
  const bool isEndUniform = algebra_.isOnHost(loop->end);
  if ((!(isFirstUniform && (isEndUniform || endFromThread)) &&
       !(firstFromThread >= 0 && isEndUniform)) ||
      !launch_.tryToRequire(loop->needs))
    return false;
  Axis inner = newAxis("inner", isEndUniform ? loop->end : thread.upper.front() + *endFromThread);
  if (isFirstUniform) {
    inner.lower = {loop->begin};
    launch_.require(loop->begin);
  }
  if (!isFirstUniform)
    nest_.triangle = {1, 0, *firstFromThread};
  if (!isEndUniform)
    nest_.triangle = {0, 1, 1 - *endFromThread};
  Refs before = statementsOf(nest_.body);
  before.pop_back();
  const Definitions definitions(nest_.body, nest_.execution, true, {loop->counter});
  const Ref iteration = withOneIteration(block({loop->node}), *loop, inner.variable);
  Refs types;
  std::ranges::copy_if(before, std::back_inserter(types), [](const Ref &each) {
    return each->is(Kind::Declaration) || (each->is(Kind::Let) && each->variable->value);
  });
  for (const Ref &statement : statementsOf(definitions.around(iteration)))
    if (std::ranges::none_of(types, [&](const Ref &known) {
          return statement->is(Kind::Let) && known->variable == statement->variable;
        }))
      types.push_back(statement);
  if (hasEffects(block(before)))
    nest_.head = simplify(duplicate(block(before)));
  axes_.push_back(inner);
  nest_.needsProof = true;
  setBody(scope(types));
  return true;
}

} // namespace cuperf::ir
