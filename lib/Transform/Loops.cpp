#include "Transform/Loops.h"

#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/Canonicalise.h"
#include "Transform/Definitions.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

bool hasOwnCounter(const LoopFacts &loop) {
  const Refs start = statementsOf(loop.node->operand(kLoopStart));
  return start.size() == 1 && start.front()->is(Kind::Let) &&
         start.front()->variable == loop.counter && isPure(start.front()->operand(0));
}

/// What else the head declares or does goes ahead of the loop.
Ref withLoneCounter(const LoopFacts &loop) {
  Refs others = statementsOf(loop.node->operand(kLoopStart));
  const auto own = std::ranges::find_if(others, [&](const Ref &each) {
    return each->is(Kind::Let) && each->variable == loop.counter;
  });
  if (others.size() < 2 || own == others.end() || !isArithmetic((*own)->operand(0)) ||
      std::any_of(own + 1, others.end(), [&](const Ref &each) {
        return !each->is(Kind::Let) || uses(each, loop.counter) || !isPure(each->operand(0));
      }))
    return nullptr;
  Node lone = copyOf(loop.node);
  lone.operands[kLoopStart] = scope({*own});
  others.erase(own);
  others.push_back(make(std::move(lone)));
  return scope(others);
}

/// `p += n;` in each iteration becomes `p + k * n`, so that no iteration needs the one before.
Ref withoutSteppedVariable(Nest &nest, const LoopFacts &loop) {
  if (!loop.countsUpByOne() || !hasOwnCounter(loop))
    return nullptr;
  const Ref &body = loop.node->operand(kLoopBody);
  const Ref start = loop.node->operand(kLoopStart)->operand(0)->operand(0);
  const std::vector<Var> outer = freeVariablesOf(body);
  const auto isInvariant = [&](const Ref &value) {
    return isArithmetic(value) && std::ranges::all_of(freeVariablesOf(value), [&](const Var &used) {
             return !contains(loop.node, findNode(nest.body,
                                                  [&](const Ref &node) {
                                                    return node->is(Kind::Let) &&
                                                           node->variable == used;
                                                  })) &&
                    !nest.execution.changed.contains(used);
           });
  };
  for (const Var &variable : outer) {
    Refs updates = statementsOf(body);
    std::erase_if(updates, [&](const Ref &each) { return !mayChange(each, variable); });
    const Type &type = variable->type;
    if (updates.size() != 1 || !isUpdateOf(updates[0], variable) ||
        variable->storage != Storage::Local || variable->isReference ||
        (!type->isPointer() && (!type->isInteger() || type->bytes < 4)) ||
        isAddressTaken(nest.body, variable) ||
        !uses(replace(body, updates[0], block({})), variable) || !isInvariant(start))
      continue;
    const Ref &store = updates[0]->operand(0);
    const Ref &sum = store->operand(1);
    const bool isSpeltOut =
        store->name == "=" && sum->is(Kind::Binary, "+") && variableOf(sum->operand(0)) == variable;
    const Ref step = isSpeltOut ? sum->operand(1) : sum ? sum : Ref(1);
    const Refs statements = statementsOf(nest.body);
    const bool isUsedLater =
        uses(scope(Refs(std::ranges::find(statements, loop.node) + 1, statements.end())), variable);
    if ((sum && !isSpeltOut && !isOneOf(store->name, {"+=", "-="})) || !step->type->isInteger() ||
        !isInvariant(step) ||
        (isUsedLater && !(isUniformLoop(nest, loop) && nest.launch.tryToRequire(loop.needs))))
      continue;
    const auto after = [&](const Ref &iterations) {
      // An unsigned sum may wrap around, where a signed product may not.
      const Ref distance =
          (sum ? convert(iterations, type->isPointer() ? longType() : type) : iterations) * step;
      return store->name.find('-') == std::string::npos ? variable + distance : variable - distance;
    };
    const Var own = withType(variable, type);
    const Ref iteration =
        Nest::at({{own, after(isLiteral(start, 0) ? Ref(loop.counter) : loop.counter - start)}},
                 rename(body, {{variable, own}}));
    const Ref trips =
        isUsedLater ? maximum(nest.algebra.formOf(loop.end - loop.begin, longType()), 0) : nullptr;
    return scope({withOperand(loop.node, kLoopBody, iteration),
                  trips ? assign(variable, after(trips)) : block({})});
  }
  return nullptr;
}

void replaceStatement(Nest &nest, const Ref &statement, const Ref &replacement) {
  Refs statements;
  for (const Ref &each : statementsOf(nest.body))
    std::ranges::copy(statementsOf(each == statement ? replacement : each),
                      std::back_inserter(statements));
  nest.setBody(scope(statements));
}

} // namespace

std::vector<const LoopFacts *> countedLoopsOf(const Nest &nest) {
  std::vector<const LoopFacts *> loops;
  for (const Ref &statement : statementsOf(nest.body))
    if (const LoopFacts *loop = nest.execution.loopOf(statement); loop && loop->counter)
      loops.push_back(loop);
  return loops;
}

void normaliseLoops(Nest &nest) {
  for (const LoopFacts *loop : countedLoopsOf(nest)) {
    Ref plainer = withLoneCounter(*loop);
    if (!plainer && loop->isRegular && loop->step == -1 && hasOwnCounter(*loop) &&
        nest.algebra.isOnHost(loop->begin) && nest.algebra.isOnHost(loop->end) &&
        nest.launch.tryToRequire(loop->needs) &&
        nest.launch.tryToRequire(
            {kLargestIndex - loop->begin, loop->end + 1, loop->begin - loop->end})) {
      const Var turn = newVariable("turn", intType());
      const Var counter = withType(loop->counter, withConst(loop->counter->type));
      plainer =
          forLoop(turn, 0, nest.inKernel(loop->begin - loop->end), 1,
                  Nest::at({{counter, nest.inKernel(loop->begin) - turn}},
                           rename(loop->node->operand(kLoopBody), {{loop->counter, counter}})));
    }
    if (!plainer)
      plainer = withoutSteppedVariable(nest, *loop);
    if (plainer) {
      replaceStatement(nest, loop->node, plainer);
      nest.setBody(canonicalise(nest.body));
      return normaliseLoops(nest);
    }
  }
}

bool collapseLoops(Nest &nest, Collapse reach) {
  const auto isLevel = [&](const LoopFacts *loop) {
    return loop && isUniformLoop(nest, *loop) && hasOwnCounter(*loop) &&
           (loop->begin == 0 || reach == Collapse::AcrossGuards);
  };
  for (const LoopFacts *outer : countedLoopsOf(nest)) {
    std::vector<const LoopFacts *> levels;
    std::set<Var> counters;
    // The code without the heads of the loops that are all that it does.
    const Rewriting unwrap = [&](const Ref &code) -> Ref {
      if (const LoopFacts *loop = nest.execution.loopOf(code); isLevel(loop)) {
        levels.push_back(loop);
        counters.insert(loop->counter);
        return unwrap(scope(statementsOf(code->operand(kLoopBody))));
      }
      const Definitions definitions(nest.body, nest.execution, false, counters);
      if (code->is(Kind::If) && reach == Collapse::AcrossGuards && !code->operand(kElse) &&
          contains(code, Kind::Loop) && definitions.canRepeat(code->operand(kCondition)))
        return ifThen(code->operand(kCondition), unwrap(scope(statementsOf(code->operand(kThen)))));
      Refs statements = code->is(Kind::Block) ? code->operands : Refs();
      if (statements.empty() ||
          !std::all_of(statements.begin(), statements.end() - 1, [&](const Ref &each) {
            return each->is(Kind::Let) && definitions.defines(each->variable);
          }))
        return code;
      const Ref last = statements.back();
      const Ref inner = last->is(Kind::Block) ? last : unwrap(last);
      statements.pop_back();
      std::ranges::copy(inner == last ? Refs{last} : statementsOf(inner),
                        std::back_inserter(statements));
      return scope(statements);
    };
    const Ref inner = unwrap(outer->node);
    if (levels.size() < 2)
      continue;
    Polynomial count = 1;
    for (const LoopFacts *loop : levels) {
      Polynomials needs = loop->needs;
      const Polynomial trips = loop->end - loop->begin;
      addAll(needs, {trips - 1, kLargestIndex - (count = count * trips)});
      if (loop->begin != 0)
        addAll(needs, {kLargestIndex - loop->end, kLargestIndex + loop->begin});
      if (!nest.launch.tryToRequire(needs))
        return false;
    }
    const Var turn = newVariable("turn", intType());
    Positions positions;
    std::map<Var, Var> names;
    Ref rest = turn;
    for (size_t depth = 0; depth < levels.size(); ++depth) {
      Polynomial pitch = 1;
      for (size_t below = depth + 1; below < levels.size(); ++below)
        pitch = pitch * (levels[below]->end - levels[below]->begin);
      const Var &counter = levels[depth]->counter;
      const Var &digit = names[counter] = withType(counter, withConst(counter->type));
      const bool isBelowZero = levels[depth]->begin.positivePart() == 0;
      const Ref gap = nest.inKernel(isBelowZero ? 0 - levels[depth]->begin : levels[depth]->begin);
      const Ref passed = rest / nest.inKernel(pitch), own = convert(digit, intType());
      positions.emplace_back(digit, isBelowZero ? passed - gap : passed + gap);
      rest = rest - (isBelowZero ? own + gap : own - gap) * nest.inKernel(pitch);
    }
    replaceStatement(
        nest, outer->node,
        forLoop(turn, 0, nest.inKernel(count), 1, Nest::at(positions, rename(inner, names))));
    return true;
  }
  return false;
}

void lacksLoop(const Nest &nest, std::string_view reason) {
  const Refs statements = statementsOf(nest.body);
  if (const Ref guard = statements.empty() ? nullptr : statements.back();
      guard && guard->is(Kind::If) && !guard->operand(kElse) &&
      std::ranges::any_of(statementsOf(guard->operand(kThen)),
                          [](const Ref &each) { return each->is(Kind::Loop); }))
    throw Mismatch(
        whereIs(guard->operand(kCondition)),
        "some threads return before the loop, on a condition that is not a bounds check");
  nest.launch.mismatch(reason);
}

bool isUniformLoop(const Nest &nest, const LoopFacts &loop) {
  return loop.countsUpByOne() && nest.algebra.isOnHost(loop.begin) &&
         nest.algebra.isOnHost(loop.end);
}

void requireTrips(Nest &nest, const LoopFacts &loop, int least, int gainful) {
  constexpr std::string_view kTooShort = "the loop is too short to gain";
  Launch &launch = nest.launch;
  launch.require(loop.begin, loop.node, "the loop starts below zero");
  launch.require(loop.end - loop.begin - least, loop.node, kTooShort);
  launch.prefer(loop.end - loop.begin - gainful, loop.node, kTooShort);
  launch.require(kLargestIndex - loop.end, loop.node, "the loop is too long");
  if (!launch.tryToRequire(loop.needs))
    refuse(loop.node, "the loop's bounds may wrap around");
}

void requireNoExitBefore(const Nest &nest, const LoopFacts &loop) {
  for (const Ref &statement : statementsOf(nest.body)) {
    if (statement == loop.node)
      break;
    if (const Ref jump = jumpOutOf(statement))
      refuse(jump,
             "some threads return before the loop, on a condition that is not a bounds check");
  }
}

void requireOwnCounter(const LoopFacts &loop) {
  if (!hasOwnCounter(loop))
    refuse(loop.node, "the counter is used outside the loop, where it would have another value");
}

Ref specialise(Launch &launch, const Ref &body, const Var &parameter, int64_t value) {
  launch.requireEqual(launch.algebra.of(parameter), value);
  Variable fixed = *withType(parameter, withConst(parameter->type));
  fixed.storage = Storage::Local;
  fixed.isConstexpr = true;
  fixed.value = value;
  const Var own = std::make_shared<const Variable>(std::move(fixed));
  return Nest::at({{own, constant(value, parameter->type)}}, rename(body, {{parameter, own}}));
}

} // namespace cuperf::ir
