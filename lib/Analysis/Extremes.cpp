#include "Analysis/Algebra.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

using Choice = Meaning::Choice;

/// Each `?:` doubles the work.
constexpr int kMaxCases = 12;

/// The value with `factor * symbol` exchanged for `factor * replacement`.
std::optional<Polynomial> exchanged(const Polynomial &value, const Polynomial &factor,
                                    Symbol symbol, const Polynomial &replacement) {
  // The bounds of three grid sizes multiply to more than a coefficient holds.
  if (static_cast<double>(factor.largestCoefficient()) * replacement.largestCoefficient() > 0x1p58)
    return std::nullopt;
  return value + factor * (replacement - Polynomial::of(symbol));
}

} // namespace

bool Algebra::Extremes::require(const Polynomial &nonNegative, const Polynomials &given) {
  if (std::ranges::any_of(given, [&](const Polynomial &fact) {
        return (nonNegative - fact).number().value_or(-1) >= 0;
      }))
    return true;
  const Result least = of(nonNegative, false, given);
  if (least && least->number().value_or(-1) < 0)
    addAll(needs, {*least});
  return least.has_value();
}

Algebra::Extremes::Result Algebra::Extremes::timesDivisor(Symbol symbol,
                                                          const Polynomial &stride) const {
  const Meaning &meaning = algebra[symbol];
  if (meaning.operation != "/" || meaning.isOnHost || !algebra.isOnHost(meaning.operands[1]))
    return std::nullopt;
  const Polynomial share = stride.quotientBy(meaning.operands[1]);
  return share * meaning.operands[1] == stride ? Result(share) : std::nullopt;
}

Algebra::Extremes::Result Algebra::Extremes::boundOf(Symbol symbol, bool isMost,
                                                     const Polynomial &stride,
                                                     const Polynomials &given) {
  const Meaning &meaning = algebra[symbol];
  for (const Polynomial &fact : given)
    if (Polynomial bound = Polynomial::of(symbol) + (isMost ? fact : 0 - fact);
        algebra.isOnHost(bound))
      return bound;
  // In `x - min(x / step + 1, count) * step`, only the quotient keeps the result from going far.
  if (meaning.choice == (isMost ? Choice::Least : Choice::Greatest))
    for (const Polynomial &operand : meaning.operands)
      for (const Symbol part : operand.symbols())
        if (timesDivisor(part, stride) && !algebra[part].operands[1].number())
          return operand;
  if (const Result &bound = isMost ? meaning.most : meaning.least)
    return std::ranges::all_of(meaning.needs,
                               [&](const Polynomial &need) { return require(need, given); })
               ? bound
               : std::nullopt;
  const Type &type = meaning.type;
  if (!type->isInteger() || type->isSigned || (isMost && type->bytes > 2))
    return std::nullopt;
  return !isMost ? 0 : type->isBool() ? 1 : (1 << 8 * type->bytes) - 1;
}

Algebra::Extremes::Result Algebra::Extremes::ofCases(const Polynomial &value, Symbol symbol,
                                                     bool isGreatest, const Polynomials &given) {
  const Polynomials operands = algebra[symbol].operands;
  std::array<Polynomial, 2> extremes;
  for (const bool holds : {true, false}) {
    Polynomials known = given;
    addAll(known, algebra.inequalitiesOf(operands[0], holds).value_or(Polynomials()));
    const Result arm = exchanged(value, value.factorOf(symbol), symbol, operands[holds ? 1 : 2]);
    const Result extreme = ++cases <= kMaxCases && arm ? of(*arm, isGreatest, known) : std::nullopt;
    if (!extreme)
      return std::nullopt;
    extremes[holds] = *extreme;
  }
  // The further coefficient of each term bounds both.
  const int sign = isGreatest ? 1 : -1;
  const Polynomial gap = (extremes[1] - extremes[0]) * sign;
  for (const Symbol each : gap.symbols())
    addAll(needs, {Polynomial::of(each)});
  return extremes[0] + gap.positivePart() * sign;
}

/// `x / d * d` is x less a remainder, and that x may cancel another.
Algebra::Extremes::Result Algebra::Extremes::ofMultiple(const Polynomial &value, Symbol quotient,
                                                        bool isGreatest, const Polynomials &given) {
  const Polynomial stride = value.factorOf(quotient);
  const Polynomial share = *timesDivisor(quotient, stride);
  const Polynomial dividend = algebra[quotient].operands[0];
  const Polynomial divisor = algebra[quotient].operands[1];
  const bool descends = share.positivePart() == 0;
  if (!require(dividend, given) || !require(divisor - 1, given) ||
      !require(descends ? 0 - share : share, given))
    return std::nullopt;
  const Polynomial remainder = isGreatest == descends ? divisor - 1 : 0;
  return of(value - stride * Polynomial::of(quotient) + share * (dividend - remainder), isGreatest,
            given);
}

Algebra::Extremes::Result Algebra::Extremes::of(const Polynomial &value, bool isGreatest,
                                                const Polynomials &given) {
  // The most particular first, as its bounds may name the others.
  std::optional<Symbol> inner;
  for (const Symbol symbol : value.symbols())
    if (!algebra[symbol].isOnHost && (!inner || algebra[symbol].kind >= algebra[*inner].kind))
      inner = symbol;
  if (!inner)
    return value;
  const Meaning &meaning = algebra[*inner];
  const Polynomial stride = value.factorOf(*inner);
  if (stride.symbols().contains(*inner) || !value.isSmall())
    return std::nullopt;
  if (meaning.choice == Choice::Select) {
    const Polynomials before = needs;
    if (Result extreme = ofCases(value, *inner, isGreatest, given))
      return extreme;
    needs = before;
  }
  if (const Result share = timesDivisor(*inner, stride); share && !meaning.operands[1].number()) {
    const Polynomial rest = value - stride * Polynomial::of(*inner);
    const std::set<Symbol> left = (rest + *share * meaning.operands[0]).symbols();
    if (std::ranges::any_of(rest.symbols(), [&](Symbol each) {
          return !algebra[each].isOnHost && !left.contains(each);
        }))
      return ofMultiple(value, *inner, isGreatest, given);
  }
  // A counter whose ends depend on the thread may step two digits of an index in opposite ways.
  const Polynomial rising = stride.positivePart();
  const bool hasOwnEnds = meaning.kind == Meaning::Kind::Counter && meaning.least &&
                          algebra.has(*meaning.least, Meaning::Kind::Index) &&
                          (stride - rising).degree() > rising.degree();
  Result changed = value;
  for (const Polynomial &part :
       hasOwnEnds &&rising != 0 ? Polynomials{rising, stride - rising} : Polynomials{stride}) {
    const bool descends = part.positivePart() == 0;
    const Result bound = boundOf(*inner, isGreatest != descends, part, given);
    if (!bound || !require(descends ? 0 - part : part, given))
      return std::nullopt;
    changed = exchanged(*changed, part, *inner, *bound);
    if (!changed)
      return std::nullopt;
  }
  return of(*changed, isGreatest, given);
}

} // namespace cuperf::ir
