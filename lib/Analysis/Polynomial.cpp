#include "Analysis/Polynomial.h"

#include "Core/Refusal.h"

#include <algorithm>

namespace cuperf::ir {

Polynomial Polynomial::term(const Monomial &monomial, int64_t coefficient) {
  Polynomial result;
  result.add(monomial, coefficient);
  return result;
}

void Polynomial::add(const Monomial &monomial, int64_t coefficient) {
  int64_t &sum = terms_[monomial];
  if (__builtin_add_overflow(sum, coefficient, &sum))
    throw Mismatch(Location(), "an index is too large to reason about");
  if (sum == 0)
    terms_.erase(monomial);
}

std::set<Symbol> Polynomial::symbols() const {
  std::set<Symbol> all;
  for (const auto &[monomial, coefficient] : terms_)
    all.insert(monomial.begin(), monomial.end());
  return all;
}

int64_t Polynomial::constantTerm() const {
  const auto found = terms_.find({});
  return found == terms_.end() ? 0 : found->second;
}

std::optional<int64_t> Polynomial::number() const {
  return *this == constantTerm() ? std::optional(constantTerm()) : std::nullopt;
}

std::optional<Symbol> Polynomial::symbol() const {
  const std::set<Symbol> all = symbols();
  return all.size() == 1 && *this == of(*all.begin()) ? std::optional(*all.begin()) : std::nullopt;
}

Polynomial Polynomial::factorOf(Symbol symbol) const {
  Polynomial factor;
  for (const auto &[monomial, coefficient] : terms_) {
    Monomial rest = monomial;
    if (const auto found = std::find(rest.begin(), rest.end(), symbol); found != rest.end()) {
      rest.erase(found);
      factor.add(rest, coefficient);
    }
  }
  return factor;
}

Polynomial Polynomial::positivePart() const {
  Polynomial part = *this;
  std::erase_if(part.terms_, [](const auto &term) { return term.second < 0; });
  return part;
}

int64_t Polynomial::largestCoefficient() const {
  int64_t largest = 0;
  for (const auto &[monomial, coefficient] : terms_)
    largest = std::max(largest, coefficient == INT64_MIN ? INT64_MAX : std::abs(coefficient));
  return largest;
}

size_t Polynomial::degree() const {
  size_t most = 0;
  for (const auto &[monomial, coefficient] : terms_)
    most = std::max(most, monomial.size());
  return most;
}

Polynomial Polynomial::quotientBy(const Polynomial &divisor) const {
  Polynomial quotient;
  if (divisor.terms_.size() != 1)
    return *this == divisor && divisor != 0 ? 1 : 0;
  const auto &[factors, multiple] = *divisor.terms_.begin();
  for (const auto &[monomial, coefficient] : terms_)
    if (coefficient % multiple == 0 && std::ranges::includes(monomial, factors)) {
      Monomial rest;
      std::ranges::set_difference(monomial, factors, std::back_inserter(rest));
      quotient.add(rest, coefficient / multiple);
    }
  return quotient;
}

bool Polynomial::isSmall() const {
  constexpr size_t kMaxTerms = 24;
  constexpr size_t kMaxDegree = 6;
  constexpr int64_t kMaxCoefficient = int64_t{1} << 40;
  return terms_.size() <= kMaxTerms && degree() <= kMaxDegree &&
         largestCoefficient() <= kMaxCoefficient;
}

Polynomial Polynomial::times(const Polynomial &other) const {
  Polynomial product;
  for (const auto &[left, leftCoefficient] : terms_)
    for (const auto &[right, rightCoefficient] : other.terms_) {
      Polynomial::Monomial both;
      std::merge(left.begin(), left.end(), right.begin(), right.end(), std::back_inserter(both));
      int64_t coefficient = 0;
      if (__builtin_mul_overflow(leftCoefficient, rightCoefficient, &coefficient))
        throw Mismatch(Location(), "an index is too large to reason about");
      product.add(both, coefficient);
    }
  return product;
}

} // namespace cuperf::ir
