#include "rewriters/Grid/NestReader.h"

using namespace clang;

namespace cuperf::grid {
namespace {

constexpr const char *kDigitNames[] = {"column", "row", "layer", "batch"};

/// The factor, other than 1, that makes the divisor into the value.
std::optional<Polynomial> cofactorOf(const Polynomial &value, const Polynomial &divisor) {
  if (divisor.terms().size() != 1 || value == divisor)
    return std::nullopt;
  const auto &[symbols, coefficient] = *divisor.terms().begin();
  Polynomial rest = value;
  for (const Symbol symbol : symbols)
    rest = rest.factorOf(symbol);
  Polynomial factor;
  for (const auto &[monomial, multiple] : rest.terms())
    factor = factor + Polynomial::term(monomial, multiple / coefficient);
  return factor * divisor == value ? std::optional(factor) : std::nullopt;
}

} // namespace

Polynomial radixOf(llvm::ArrayRef<Axis> digits) {
  Polynomial product = 1;
  for (const Axis &digit : digits)
    product = product * digit.upper.front();
  return product;
}

Polynomial numberOf(llvm::ArrayRef<Axis> digits) {
  Polynomial sum;
  for (const auto [place, digit] : llvm::enumerate(digits))
    sum = sum + Polynomial::of(digit.symbol) * radixOf(digits.take_front(place));
  return sum;
}

/// Splits an axis where the kernel divides it, or some digits of it, by something new.
bool NestReader::splitFlatAxis() {
  // The two last of four share the grid's depth.
  const size_t most = flat_ && !options_.steps ? kMaxAxes + 1 : kMaxAxes;
  if (!options_.splitsFlatAxis || axes_.size() >= most || nest_.triangle ||
      (!flat_ && !settings_.divisions.empty()))
    return false;
  for (const auto &[node, numerator, divisor] : nest_.flow.divisions) {
    if (!nest_.algebra.isOnHost(divisor) || nest_.algebra.valueOf(divisor).value_or(1) < 1 ||
        settings_.divisionOf(numerator, divisor))
      continue;
    const auto axis = llvm::find_if(
        axes_, [&](const Axis &each) { return numerator == Polynomial::of(each.symbol); });
    if (!flat_ && axis != axes_.end() && axis->lower.empty()) {
      flat_ = *axis;
      nest_.splitAt = axis - axes_.begin();
      nest_.digits = 1;
      splitDigit(0, divisor, {});
      return true;
    }
    if (flat_ && splitDigitFor(numerator, divisor))
      return true;
  }
  return false;
}

bool NestReader::splitDigitFor(const Polynomial &numerator, const Polynomial &divisor) {
  const llvm::ArrayRef<Axis> digits = llvm::ArrayRef(axes_).slice(nest_.splitAt, nest_.digits);
  for (size_t first = 0; first < digits.size(); ++first)
    for (size_t end = first + 1; end <= digits.size(); ++end)
      for (size_t digit = first; digit < end; ++digit) {
        if (numberOf(digits.slice(first, end - first)) != numerator)
          break;
        const auto low = cofactorOf(divisor, radixOf(digits.slice(first, digit - first)));
        const bool isTop = digit + 1 == digits.size();
        const auto high =
            low && !isTop ? cofactorOf(digits[digit].upper.front(), *low) : std::nullopt;
        if (low && (isTop || high)) {
          splitDigit(digit, *low, high);
          return true;
        }
      }
  return false;
}

void NestReader::splitDigit(size_t digit, const Polynomial &lowRadix,
                            const std::optional<Polynomial> &highRadix) {
  const size_t position = nest_.splitAt + digit;
  const Symbol whole = axes_[position].symbol;
  axes_.erase(axes_.begin() + position);
  const Polynomial low = addAxis("", {lowRadix});
  const Polynomial high =
      addAxis("", highRadix ? std::vector{*highRadix} : std::vector<Polynomial>());
  std::rotate(axes_.begin() + position, axes_.end() - 2, axes_.end());
  for (auto &values : settings_.builtins)
    for (Value &value : values)
      value.number = nest_.algebra.substitute(value.number, whole, high * lowRadix + low);
  for (auto &[loop, counter] : settings_.liftedLoops)
    counter = nest_.algebra.substitute(counter, whole, high * lowRadix + low);

  const auto digits = llvm::MutableArrayRef(axes_).slice(nest_.splitAt, ++nest_.digits);
  settings_.divisions.clear();
  for (size_t first = 0; first < digits.size(); ++first) {
    nest_.algebra[digits[first].symbol].text = digits[first].name = kDigitNames[first];
    for (size_t cut = first + 1; cut < digits.size(); ++cut)
      for (size_t end = cut + 1; end <= digits.size(); ++end)
        settings_.divisions.push_back(
            {numberOf(digits.slice(first, end - first)), radixOf(digits.slice(first, cut - first)),
             numberOf(digits.slice(cut, end - cut)), numberOf(digits.slice(first, cut - first))});
  }
}

} // namespace cuperf::grid
