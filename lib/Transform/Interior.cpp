#include "Transform/Interior.h"

#include "Analysis/Execution.h"
#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/Expressions.h"
#include "Transform/Simplify.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

/// Each takes another analysis of the loop.
constexpr size_t kMostDecided = 16;

bool isClamp(const Ref &node) {
  return node->is(Kind::Intrinsic) && node->operands.size() == 2 && node->type->isInteger() &&
         isSame(node->operand(0)->type, node->type) && isSame(node->operand(1)->type, node->type) &&
         (isOneOf(node->identity, {"min", "max"}) || node->identity.starts_with("std::min<") ||
          node->identity.starts_with("std::max<"));
}

bool isOrder(const Ref &node) {
  return node->is(Kind::Binary) && isOneOf(node->name, {"<", "<=", ">", ">="}) &&
         node->operand(0)->type->isInteger();
}

/// The loop is followed alone, so that its tests are in terms of the variables around it.
class InteriorFinder {
public:
  InteriorFinder(const Ref &loop, const Ref &body) : body_(body), result_{nullptr, loop} {}

  InteriorLoop run() {
    while (result_.decided < kMostDecided && decideOne())
      ++result_.decided;
    Refs tests;
    for (const Polynomial &slack : slacks_) {
      const Polynomial high = slack.positivePart();
      tests.push_back(
          atLeast(algebra_.formOf(high, longType()), algebra_.formOf(high - slack, longType())));
    }
    result_.condition = allOf(tests);
    return result_;
  }

private:
  /// What follows a test may be a linear function only once that is decided.
  bool decideOne() {
    execution_ = execute(result_.loop, algebra_);
    std::set<Ref> heads;
    for (const auto &loop : execution_.loops)
      for (const size_t part : {kLoopStart, kLoopCondition, kLoopStep})
        walk(loop->node->operand(part), [&](const Ref &node) { return heads.insert(node).second; });
    for (const Ref &node : findOpen(result_.loop, [&](const Ref &each) {
           return (isOrder(each) || isClamp(each)) && !heads.contains(each) && isPure(each);
         }))
      if (const Ref outcome = outcomeOf(node)) {
        result_.loop = simplify(replace(result_.loop, node, outcome));
        return true;
      }
    return false;
  }

  /// Null unless the condition can see to it.
  Ref outcomeOf(const Ref &node) {
    const Number *left = execution_.numberOf(node->operand(0));
    const Number *right = execution_.numberOf(node->operand(1));
    if (!left || !right)
      return nullptr;
    const Polynomial gap = right->value - left->value;
    if (!algebra_.has(gap, Meaning::Kind::Counter) ||
        std::ranges::none_of(gap.symbols(), [&](Symbol each) { return isIndex(each); }))
      return nullptr;
    const bool isLess = typicalValueOf(gap) > 0;
    // For `<=` and `>`, equal operands go with those that are less.
    const bool takesEqual = isClamp(node) || isOneOf(node->name, {"<=", ">"}) == isLess;
    Polynomials needs = {(isLess ? gap : 0 - gap) - (takesEqual ? 0 : 1)};
    for (const auto &[number, operand] :
         {std::pair(left, node->operand(0)), std::pair(right, node->operand(1))}) {
      addAll(needs, number->needs);
      if (number->mayWrap)
        addAll(needs, algebra_.toFit(number->value, operand->type));
    }
    if (!require(needs))
      return nullptr;
    if (isOrder(node))
      return boolean(node->name.starts_with('<') == isLess);
    return node->operand((node->identity.find("min") != std::string::npos) == isLess ? 0 : 1);
  }

  /// Adds what makes them at least zero in every iteration.
  bool require(Polynomials needs) {
    Polynomials slacks;
    for (size_t next = 0; next < needs.size(); ++next) {
      const Polynomial need = needs[next];
      const auto loop = std::ranges::find_if(
          execution_.loops.rbegin(), execution_.loops.rend(),
          [&](const auto &each) { return algebra_.dependsOn(need, each->symbol); });
      if (loop == execution_.loops.rend()) {
        if (algebra_.isNonNegative(need))
          continue;
        if (!canTest(need) || algebra_.isNonNegative(-1 - need))
          return false;
        slacks.push_back(need);
        continue;
      }
      const LoopFacts &facts = **loop;
      const auto stride = algebra_.valueOf(algebra_.strideOf(need, facts.symbol).value_or(0));
      if (!facts.counter || mayChange(facts.node->operand(kLoopBody), facts.counter) ||
          stride.value_or(0) == 0)
        return false;
      const Meaning counter = algebra_[facts.symbol];
      addAll(needs, facts.needs);
      addAll(needs, {algebra_.substitute(need, facts.symbol,
                                         *stride > 0 ? *counter.least : *counter.most)});
    }
    addAll(slacks_, slacks);
    return true;
  }

  /// In 64 bits, which sums of narrower variables cannot overflow.
  bool canTest(const Polynomial &value) const {
    constexpr int64_t kLargestFactor = 1 << 20;
    return value.degree() < 2 &&
           (value - value.constantTerm()).largestCoefficient() <= kLargestFactor &&
           std::abs(value.constantTerm()) < kLargestFactor * kLargestFactor &&
           std::ranges::all_of(
               value.symbols(),
               [&](Symbol symbol) {
                 const Meaning &meaning = algebra_[symbol];
                 const Var &variable = meaning.variable;
                 if (!meaning.form || !meaning.type->isInteger() ||
                     (meaning.type->bytes > 4 && !meaning.value))
                   return false;
                 if (meaning.kind == Meaning::Kind::Function)
                   return std::ranges::all_of(
                              meaning.leaves,
                              [&](Symbol leaf) { return canTest(Polynomial::of(leaf)); }) &&
                          (!isOneOf(meaning.operation.substr(0, 1), {"/", "%"}) ||
                           algebra_.valueOf(meaning.operands[1]) > 0);
                 return meaning.kind <= Meaning::Kind::Index &&
                        (!variable || (!variable->isReference && !isAddressTaken(body_, variable)));
               });
  }

  /// Only speed depends on these two.
  bool isIndex(Symbol symbol) const {
    const Meaning &meaning = algebra_[symbol];
    return meaning.kind == Meaning::Kind::Index ||
           (meaning.kind == Meaning::Kind::Uniform && meaning.variable &&
            followsThread(meaning.variable));
  }

  bool followsThread(const Var &variable, int depth = 0) const {
    constexpr int kDeepest = 6;
    const Ref let = findNode(
        body_, [&](const Ref &node) { return node->is(Kind::Let) && node->variable == variable; });
    return variable->storage == Storage::Local &&
           (!let || !let->operand(0) || depth == kDeepest || findNode(let, [&](const Ref &node) {
             return node->is(Kind::Coordinate) ||
                    (node->is(Kind::Variable) && followsThread(node->variable, depth + 1));
           }));
  }

  /// In the middle of large data, with short loops.
  int64_t typicalValueOf(const Polynomial &value) const {
    constexpr int64_t kIndex = 12, kSize = 100;
    int64_t sum = 0;
    for (const auto &[monomial, coefficient] : value.terms()) {
      int64_t product = coefficient;
      for (const Symbol symbol : monomial) {
        const bool isShort =
            algebra_[symbol].kind == Meaning::Kind::Counter ||
            std::ranges::any_of(execution_.loops, [&](const auto &loop) {
              return std::ranges::any_of(algebra_[symbol].leaves, [&](Symbol leaf) {
                return algebra_.dependsOn(loop->begin, leaf) || algebra_.dependsOn(loop->end, leaf);
              });
            });
        product *= algebra_.valueOf(Polynomial::of(symbol))
                       .value_or(isIndex(symbol) ? kIndex
                                 : isShort       ? 1
                                                 : kSize);
      }
      sum += product;
    }
    return sum;
  }

  const Ref body_;
  InteriorLoop result_;
  Algebra algebra_;
  Execution execution_;
  Polynomials slacks_;
};

} // namespace

InteriorLoop interiorOf(const Ref &loop, const Ref &body) {
  return InteriorFinder(loop, body).run();
}

} // namespace cuperf::ir
