#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

namespace cuperf::ir {

using Symbol = int;

/// A polynomial with integer coefficients. `Algebra` says what its symbols mean.
class Polynomial {
public:
  /// A product of symbols, in order.
  using Monomial = std::vector<Symbol>;

  Polynomial(int64_t number = 0) { add({}, number); }
  static Polynomial of(Symbol symbol) { return term({symbol}, 1); }
  int64_t largestCoefficient() const;
  static Polynomial term(const Monomial &monomial, int64_t coefficient);

  const std::map<Monomial, int64_t> &terms() const { return terms_; }
  std::set<Symbol> symbols() const;
  std::optional<int64_t> number() const;
  /// The symbol, if it is nothing else.
  std::optional<Symbol> symbol() const;
  int64_t constantTerm() const;
  /// The terms that hold the symbol, each divided by it once.
  Polynomial factorOf(Symbol symbol) const;
  /// The terms with coefficients above zero.
  Polynomial positivePart() const;
  size_t degree() const;
  /// With a divisor of one term: the terms that it divides, each divided by it. Otherwise 0.
  Polynomial quotientBy(const Polynomial &divisor) const;
  /// Whether a sum or product of two such polynomials stays cheap.
  bool isSmall() const;

  friend Polynomial operator+(Polynomial a, const Polynomial &b) {
    for (const auto &[monomial, coefficient] : b.terms_)
      a.add(monomial, coefficient);
    return a;
  }
  friend Polynomial operator*(const Polynomial &a, const Polynomial &b) { return a.times(b); }
  friend Polynomial operator-(const Polynomial &a, const Polynomial &b) { return a + b * -1; }
  auto operator<=>(const Polynomial &) const = default;

private:
  void add(const Monomial &monomial, int64_t coefficient);
  Polynomial times(const Polynomial &other) const;

  std::map<Monomial, int64_t> terms_;
};

} // namespace cuperf::ir
