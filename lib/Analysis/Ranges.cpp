#include "Analysis/Algebra.h"

#include <algorithm>
#include <cmath>

namespace cuperf::ir {
namespace {

/// How many symbols' bounds one proof may follow in a row.
constexpr int kMaxBoundDepth = 6;

} // namespace

void Algebra::assume(const Polynomial &nonNegative) {
  if (!nonNegative.number() && std::ranges::find(facts_, nonNegative) == facts_.end())
    facts_.push_back(nonNegative);
}

Algebra::Interval Algebra::intervalOf(Symbol symbol, const Polynomials &facts, int depth) const {
  const Meaning &meaning = meanings_[symbol];
  if (const auto value = valueOf(Polynomial::of(symbol)))
    return {static_cast<long double>(*value), static_cast<long double>(*value)};
  const Type &type = meaning.type;
  const long double count =
      type->isBool() ? 2 : std::ldexp(1.0L, type->isInteger() ? 8 * type->bytes : 64);
  Interval range = type->isInteger() && !type->isSigned ? Interval{0, count - 1}
                                                        : Interval{-count / 2, count / 2 - 1};
  if (depth < kMaxBoundDepth &&
      std::ranges::all_of(
          meaning.needs,
          [&](const Polynomial &need) { return intervalOf(need, facts, depth + 1).least >= 0; })) {
    if (meaning.least)
      range.least = std::max(range.least, intervalOf(*meaning.least, facts, depth + 1).least);
    if (meaning.most)
      range.most = std::min(range.most, intervalOf(*meaning.most, facts, depth + 1).most);
  }
  for (const Polynomial &fact : facts) {
    const auto &terms = fact.terms();
    const auto own = terms.find({symbol});
    if (own == terms.end() || terms.size() != 1 + terms.count({}))
      continue;
    const long double bound = -static_cast<long double>(fact.constantTerm()) / own->second;
    range = own->second > 0 ? Interval{std::max(range.least, bound), range.most}
                            : Interval{range.least, std::min(range.most, bound)};
  }
  return range;
}

Algebra::Interval Algebra::intervalOf(const Polynomial &value, const Polynomials &facts,
                                      int depth) const {
  Interval sum{0, 0};
  for (const auto &[monomial, coefficient] : value.terms()) {
    Interval product{static_cast<long double>(coefficient), static_cast<long double>(coefficient)};
    for (const Symbol symbol : monomial) {
      const Interval factor = intervalOf(symbol, facts, depth);
      const auto [least, most] =
          std::minmax({product.least * factor.least, product.least * factor.most,
                       product.most * factor.least, product.most * factor.most});
      product = {least, most};
    }
    sum = {sum.least + product.least, sum.most + product.most};
  }
  return sum;
}

/// It holds if it does at the symbols' least values, and grows with each.
bool Algebra::isPlainlyNonNegative(const Polynomial &value, const Polynomials &facts) const {
  if (intervalOf(value, facts).least >= 0)
    return true;
  if (value.degree() < 2 || !value.isSmall() || value.largestCoefficient() > (1 << 20))
    return false;
  Polynomial shifted;
  for (const auto &[monomial, coefficient] : value.terms()) {
    Polynomial product = coefficient;
    for (const Symbol symbol : monomial) {
      const long double least = intervalOf(symbol, facts, 0).least;
      if (least < 0)
        return false;
      product = product * (Polynomial::of(symbol) + static_cast<int64_t>(std::min(least, 64.0L)));
    }
    shifted = shifted + product;
  }
  return shifted == shifted.positivePart();
}

bool Algebra::proves(const Polynomial &nonNegative, const Polynomials &facts) const {
  const auto follows = [&](const Polynomial &value) {
    const std::set<Symbol> symbols = value.symbols();
    // What holds of every working thread says nothing of a launch, which may have none.
    const bool isOfLaunch = isOnHost(value);
    return isPlainlyNonNegative(value, facts) ||
           std::ranges::any_of(facts, [&](const Polynomial &fact) {
             return (!isOfLaunch || isOnHost(fact)) &&
                    std::ranges::any_of(fact.symbols(),
                                        [&](Symbol each) { return symbols.contains(each); }) &&
                    isPlainlyNonNegative(value - fact, facts);
           });
  };
  if (follows(nonNegative))
    return true;
  if (nonNegative.number() || isOnHost(nonNegative))
    return false;
  Polynomials needs;
  const auto least = extremeOf(nonNegative, false, needs);
  return least && follows(*least) && std::ranges::all_of(needs, follows);
}

Polynomials Algebra::toFit(const Polynomial &value, const Type &type) const {
  // Nothing that the launcher admits comes near the ends of 64 bits.
  Polynomials needs;
  if (type->bytes < 8) {
    const int64_t count = int64_t{1} << (8 * type->bytes - type->isSigned);
    needs = {value + (type->isSigned ? count : 0), count - 1 - value};
  } else if (!type->isSigned) {
    needs = {value};
  }
  std::erase_if(needs, [&](const Polynomial &need) { return isNonNegative(need); });
  return needs;
}

std::optional<Polynomials> Algebra::inequalitiesOf(const Polynomial &condition, bool holds) const {
  if (const auto known = condition.number())
    return (*known != 0) == holds ? Polynomials() : Polynomials{-1};
  const auto symbol = condition.symbol();
  if (!symbol)
    return std::nullopt;
  const std::string &operation = meanings_[*symbol].operation;
  const Polynomials &operands = meanings_[*symbol].operands;
  if (operation == "!")
    return inequalitiesOf(operands[0], !holds);
  if (operation == (holds ? "&&" : "||")) {
    auto all = inequalitiesOf(operands[0], holds);
    const auto more = inequalitiesOf(operands[1], holds);
    if (all && more)
      all->insert(all->end(), more->begin(), more->end());
    return more ? all : std::nullopt;
  }
  if (operation == (holds ? "==" : "!="))
    return Polynomials{operands[0] - operands[1], operands[1] - operands[0]};
  if (!isOneOf(operation, {"<", "<=", ">", ">="}))
    return std::nullopt;
  const Polynomial slack =
      (operation.starts_with('<') ? operands[1] - operands[0] : operands[0] - operands[1]) -
      (operation.ends_with('=') ? 0 : 1);
  return Polynomials{holds ? slack : -1 - slack};
}

} // namespace cuperf::ir
