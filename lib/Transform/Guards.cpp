#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/Flattening.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

using Test = std::pair<Ref, bool>;

void addConjuncts(const Ref &condition, bool holds, std::vector<Test> &tests) {
  if (condition->is(Kind::Unary, "!")) {
    addConjuncts(condition->operand(0), !holds, tests);
  } else if (condition->is(Kind::Binary, holds ? "&&" : "||")) {
    addConjuncts(condition->operand(0), holds, tests);
    addConjuncts(condition->operand(1), holds, tests);
  } else {
    tests.emplace_back(condition, holds);
  }
}

/// The statements of `inner` stand in the place of `statement`.
Ref withContents(const Ref &body, const Ref &statement, const Ref &inner) {
  Refs statements;
  for (const Ref &each : statementsOf(body))
    std::ranges::copy(each == statement ? statementsOf(inner) : Refs{each},
                      std::back_inserter(statements));
  return scope(statements);
}

} // namespace

/// Makes the test part of the axes' bounds, if all of it can be.
bool Flattening::absorb(const Ref &test, bool holds, bool isPresumed) {
  const Number *number = nest_.execution.numberOf(test);
  const auto slacks = number ? algebra_.inequalitiesOf(number->value, holds) : std::nullopt;
  if (!slacks) {
    // A launch in which no thread passes runs the original.
    const Ref form = number && algebra_.isOnHost(number->value) && !nest_.head
                         ? algebra_.formOf(number->value, boolType())
                         : nullptr;
    if (!form || !launch_.tryToRequire(number->needs))
      return false;
    launch_.require(holds ? form : negated(form));
    return true;
  }
  std::vector<Axis> axes = axes_;
  std::optional<Triangle> triangle = nest_.triangle;
  Polynomials needs = number->needs;
  for (const Polynomial &slack : *slacks) {
    std::vector<size_t> rising, falling;
    Polynomial rest = slack;
    for (size_t axis = 0; axis < axes.size(); ++axis)
      if (const Polynomial factor = slack.factorOf(axes[axis].symbol);
          factor == 1 || factor == -1) {
        (factor == 1 ? rising : falling).push_back(axis);
        rest = rest - factor * axes[axis].position();
      }
    const size_t count = rising.size() + falling.size();
    if (algebra_.isNonNegative(slack))
      continue;
    // What runs ahead of a lifted loop needs the first axis whole.
    if (!algebra_.isOnHost(rest) || (nest_.head && (count != 1 || nest_.dependsOn(slack, 0))) ||
        (isPresumed && !rising.empty()))
      return false;
    // A test that picks the first thread, or some values of a digit, is no bound on the data.
    if (isPresumed && count == 1 &&
        (rest == 0 || algebra_.isNonNegative(axes[falling[0]].upper.front() - rest - 2)))
      return false;
    if (count == 0)
      needs.push_back(rest);
    else if (count == 1 && !rising.empty())
      axes[rising[0]].lower.push_back(0 - rest);
    else if (count == 1)
      (isPresumed ? axes[falling[0]].presumed : axes[falling[0]].upper).push_back(rest + 1);
    else if (rising.size() == 1 && count == 2 && rest.number() &&
             std::abs(*rest.number()) < kMaxGridHeight && !triangle)
      triangle = Triangle{rising[0], falling[0], -*rest.number()};
    else
      return false;
  }
  if (!launch_.tryToRequire(needs))
    return false;
  axes_ = axes;
  nest_.triangle = triangle;
  for (const Polynomial &slack : *slacks)
    if (!isPresumed && !algebra_.isOnHost(slack))
      algebra_.assume(slack);
  return true;
}

bool Flattening::absorbGuard() {
  const Ref guard = lastStatement();
  if (guard && guard->is(Kind::Block)) {
    setBody(withContents(nest_.body, guard, guard));
    return true;
  }
  if (!guard || !guard->is(Kind::If) || !guard->name.empty() ||
      !statementsOf(guard->operand(kElse)).empty() || !isPure(guard->operand(kCondition)))
    return false;
  std::vector<Test> tests;
  addConjuncts(guard->operand(kCondition), true, tests);
  Refs left;
  for (const auto &[test, holds] : tests)
    if (!absorb(test, holds, false))
      left.push_back(holds ? test : negated(test));
  if (left.size() == tests.size())
    return false;
  setBody(withContents(nest_.body, guard, ifThen(allOf(left), guard->operand(kThen))));
  return true;
}

/// `assert(n > 0)`: a launch that fails it runs the original.
bool Flattening::absorbAssertion() {
  for (const Ref &statement : statementsOf(nest_.body)) {
    Ref choice = statement->is(Kind::Evaluate) ? statement->operand(0) : nullptr;
    if (!choice || !choice->is(Kind::Select) || effectsOf(choice->operand(2)) != kAborts ||
        !isPure(choice->operand(0)) || !isPure(choice->operand(1)))
      continue;
    const Number *number = nest_.execution.numberOf(choice->operand(0));
    if (!number)
      continue;
    const auto slacks = algebra_.inequalitiesOf(number->value, true);
    Polynomials needs = number->needs;
    addAll(needs, slacks.value_or(Polynomials()));
    if (!algebra_.isOnHost(number->value) || !launch_.tryToRequire(needs))
      continue;
    if (!slacks)
      launch_.require(algebra_.formOf(number->value, boolType()));
    setBody(replace(nest_.body, statement, block({})));
    return true;
  }
  return false;
}

/// A guard around a loop, with more after it: the launch must find that no working thread fails it.
bool Flattening::presumeGuard() {
  const Refs statements = statementsOf(nest_.body);
  for (const Ref &guard : statements) {
    if (guard == statements.back() || !guard->is(Kind::If) || !guard->name.empty() ||
        guard->operand(kElse) || !isPure(guard->operand(kCondition)) ||
        std::ranges::none_of(statementsOf(guard->operand(kThen)),
                             [](const Ref &each) { return each->is(Kind::Loop); }))
      continue;
    const Number *number = nest_.execution.numberOf(guard->operand(kCondition));
    if (number && !algebra_.isUniform(number->value) &&
        absorb(guard->operand(kCondition), true, true)) {
      setBody(withContents(nest_.body, guard, guard->operand(kThen)));
      return true;
    }
  }
  return false;
}

} // namespace cuperf::ir
