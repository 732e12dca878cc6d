#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/Flattening.h"
#include "Transform/Simplify.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

constexpr size_t kMaxAxes = 4;
constexpr const char *kDigitNames[] = {"column", "row", "layer", "batch"};

} // namespace

Ref Flattening::withValues(const std::function<std::optional<Polynomial>(const Ref &)> &change,
                           Polynomials *needs) const {
  const auto isInScope = [&](Symbol leaf) {
    return algebra_[leaf].kind != Meaning::Kind::Counter ||
           std::ranges::any_of(nest_.execution.loops, [&](const auto &loop) {
             return loop->symbol == leaf && loop->isRegular && nest_.execution.loopOf(loop->node) &&
                    contains(nest_.body, loop->node);
           });
  };
  return rewrite(nest_.body, [&](const Ref &node) -> Ref {
    const Number *number = node->is(Kind::Binary) && node->type->isInteger()
                               ? nest_.execution.numberOf(node)
                               : nullptr;
    const auto value = number && isPure(node) ? change(node) : std::nullopt;
    if (!value || !std::ranges::all_of(algebra_.leavesOf(*value), isInScope) ||
        (!needs && !std::ranges::all_of(number->needs, [&](const Polynomial &need) {
          return algebra_.isNonNegative(need);
        })))
      return nullptr;
    if (needs)
      addAll(*needs, number->needs);
    // Unsigned arithmetic is right modulo its range, whatever the order of the terms.
    const bool fitsInt = value->degree() < 2 && value->terms().size() <= 2 &&
                         algebra_.toFit(*value, intType()).empty();
    const Ref form =
        algebra_.formOf(*value, fitsInt           ? intType()
                                : number->mayWrap ? integerType(node->type->bytes, false)
                                                  : node->type);
    return form ? convert(form, node->type) : nullptr;
  });
}

bool Flattening::fuse(bool mayFixSize) {
  for (size_t low = 0; low < axes_.size(); ++low)
    for (size_t high = 0; high < axes_.size(); ++high) {
      Polynomials pitches;
      walk(nest_.body, [&](const Ref &node) {
        const Number *number = node->is(Kind::Binary) ? nest_.execution.numberOf(node) : nullptr;
        const Polynomial unit = number ? number->value.factorOf(axes_[low].symbol) : 0;
        if (const Polynomial pitch =
                unit == 0 ? 0 : number->value.factorOf(axes_[high].symbol).quotientBy(unit);
            pitch != 0)
          addAll(pitches, {pitch});
        return true;
      });
      const Polynomial size = axes_[low].upper.front();
      // Where the kernel has a constant for the size, the launch must have that too.
      const bool isOpen = mayFixSize && axes_[low].coordinate &&
                          axes_[high].is(Builtin::BlockIdx) &&
                          !algebra_.valueOf(launch_.resolved(size));
      const auto isLikely = [&](int64_t value) {
        const auto sizes = launch_.callers.sizesOf(
            axes_[low].is(Builtin::ThreadIdx) ? Builtin::BlockDim : Builtin::GridDim,
            axes_[low].coordinate->second);
        return value > 1 && value <= 1024 && (sizes.empty() || sizes.contains(value));
      };
      for (const Polynomial &pitch : pitches) {
        const auto value = algebra_.valueOf(pitch);
        const bool agrees = launch_.resolved(pitch) == launch_.resolved(size) ||
                            (value && value == algebra_.valueOf(launch_.resolved(size)));
        if (low != high && !axes_[low].isStep && !axes_[high].isStep &&
            (agrees || (isOpen && value && isLikely(*value))) && tryToFuse(low, high, pitch))
          return true;
      }
    }
  return false;
}

bool Flattening::tryToFuse(size_t low, size_t high, const Polynomial &pitch) {
  const Axis inner = axes_[low];
  const Axis outer = axes_[high];
  const Polynomial size = inner.upper.front() * outer.upper.front();
  const Axis fused = newAxis(concat("index", inner.variable->name.back()), size);
  const auto valueOf = [&](const Ref &node) -> std::optional<Polynomial> {
    const Number *number = nest_.execution.numberOf(node);
    if (!number)
      return std::nullopt;
    const Polynomial unit = number->value.factorOf(inner.symbol);
    const Polynomial value =
        number->value + unit * (fused.position() - inner.position() - pitch * outer.position());
    const std::set<Symbol> left = value.symbols();
    return left.contains(inner.symbol) || left.contains(outer.symbol) ? std::nullopt
                                                                      : std::optional(value);
  };
  Polynomials needs;
  const Ref body = simplify(withValues(
      [&](const Ref &node) {
        const auto value = valueOf(node);
        return value && !algebra_.dependsOn(*value, inner.symbol) &&
                       !algebra_.dependsOn(*value, outer.symbol) &&
                       (!valueOf(node->operand(0)) || !valueOf(node->operand(1))) &&
                       isOneOf(node->name, {"+", "-"})
                   ? value
                   : std::nullopt;
      },
      &needs));
  if (uses(body, inner.variable) || uses(body, outer.variable) || !launch_.tryToRequire(needs))
    return false;
  launch_.requireEqual(inner.upper.front(), pitch);
  launch_.require(kLargestIndex - size);
  axes_[low] = fused;
  axes_.erase(axes_.begin() + high);
  setBody(body);
  return true;
}

void Flattening::split(size_t position, const Polynomial &radix, const Polynomial &whole) {
  for (const Symbol factor : radix.terms().size() == 1 ? radix.symbols() : std::set<Symbol>())
    launch_.require(Polynomial::of(factor) - 1);
  launch_.require(radix - 1);
  const Axis flat = axes_[position];
  const Polynomial exact = whole.quotientBy(radix);
  const bool divides = exact * radix == whole;
  const Axis low = newAxis(kDigitNames[std::min(position, kMaxAxes - 2)], radix);
  Axis high = newAxis(kDigitNames[std::min(position, kMaxAxes - 2) + 1],
                      divides ? exact : algebra_.divide("/", whole + radix - 1, radix));
  // Rows that the launch covers only in part keep the original.
  if (!divides)
    high.presumed = {algebra_.divide("/", whole, radix)};
  launch_.require(kLargestIndex - radix);
  algebra_.assume(whole - 1 - high.position() * radix - low.position());
  algebra_.assume(kLargestIndex - 1 - high.position() * radix - low.position());
  axes_[position] = low;
  axes_.insert(axes_.begin() + position + 1, high);
  const Ref index = convert(high.variable, intType()) * nest_.inKernel(radix) + low.variable;
  setBody(substitute(nest_.body, {{flat.variable, index}}));
  setBody(withValues([&](const Ref &node) -> std::optional<Polynomial> {
    const Polynomial &value = nest_.execution.numberOf(node)->value;
    const Number *dividend = nest_.execution.numberOf(node->operand(0));
    const bool isSimpler = dividend && std::ranges::none_of(value.symbols(), [&](Symbol each) {
                             const Meaning &meaning = algebra_[each];
                             return meaning.kind == Meaning::Kind::Function &&
                                    (!isOneOf(meaning.operation, {"/", "%"}) ||
                                     meaning.operands[0] == dividend->value);
                           });
    const bool isOwn = dividend && (algebra_.dependsOn(dividend->value, low.symbol) ||
                                    algebra_.dependsOn(dividend->value, high.symbol));
    const bool isDigit = value == low.position() && dividend && dividend->value != value;
    return isOwn && ((isOneOf(node->name, {"/", "%", ">>", "&"}) && isSimpler) ||
                     (node->name == "-" && isDigit))
               ? std::optional(value)
               : std::nullopt;
  }));
}

/// `row = blockIdx.x * 32 + threadIdx.x / 32; column = blockIdx.y * 32 + threadIdx.x % 32;`
bool Flattening::splitFoldedBlock() {
  if (axes_.size() < 3 || axes_.front().coordinate != std::pair(Builtin::ThreadIdx, 0) ||
      axes_.size() > kMaxAxes)
    return false;
  std::optional<Polynomial> side;
  std::set<Symbol> scaled;
  for (const bool findsSide : {true, false})
    walk(nest_.body, [&](const Ref &node) {
      const Number *number = nest_.execution.numberOf(node);
      for (const Symbol symbol : number ? number->value.symbols() : std::set<Symbol>()) {
        const Meaning &meaning = algebra_[symbol];
        if (findsSide && meaning.operation == "/" &&
            meaning.operands[0] == axes_.front().position() &&
            algebra_.valueOf(meaning.operands[1]) > 1)
          side = meaning.operands[1];
        if (!findsSide && side && meaning.kind == Meaning::Kind::Index &&
            number->value.factorOf(symbol) == *side)
          scaled.insert(symbol);
      }
      return true;
    });
  if (scaled.size() != 2 || algebra_.valueOf(*side * *side) > 1024)
    return false;
  launch_.requireEqual(axes_.front().upper.front(), *side * *side);
  split(0, *side, *side * *side);
  return true;
}

/// Splits an axis where the kernel divides it, by the largest such divisor first.
bool Flattening::splitFlatAxis() {
  if (!options_.splitsFlatAxis || axes_.size() >= kMaxAxes || nest_.triangle || nest_.head)
    return false;
  std::optional<std::pair<size_t, Polynomial>> best;
  const auto rank = [&](const Polynomial &divisor) {
    return std::pair(divisor.degree(),
                     algebra_.valueOf(divisor).value_or(divisor.largestCoefficient()));
  };
  walk(nest_.body, [&](const Ref &node) {
    const Number *number = node->is(Kind::Binary) ? nest_.execution.numberOf(node) : nullptr;
    const auto symbol = number ? number->value.symbol() : std::nullopt;
    if (!symbol || !isOneOf(algebra_[*symbol].operation, {"/", "%"}) ||
        isOneOf(node->name, {"&", ">>"}))
      return true;
    const Polynomials operands = algebra_[*symbol].operands;
    const auto axis = std::ranges::find(axes_, operands[0], &Axis::position);
    if (axis != axes_.end() && axis->lower.empty() && algebra_.isOnHost(operands[1]) &&
        algebra_.valueOf(operands[1]).value_or(2) > 1 &&
        std::ranges::all_of(number->needs,
                            [&](const Polynomial &need) { return algebra_.isOnHost(need); }) &&
        (!best || rank(operands[1]) > rank(best->second)))
      best = {axis - axes_.begin(), operands[1]};
    return true;
  });
  if (!best)
    return false;
  const Axis &axis = axes_[best->first];
  const Polynomial &only = axis.upper.front();
  const Polynomial whole =
      axis.upper.size() == 1 && only.quotientBy(best->second) * best->second == only
          ? only
          : launch_.compute("indexEnd", axis.upper, true);
  launch_.require(whole - 1);
  launch_.require(kLargestIndex - whole);
  for (const Polynomial &bound : axis.presumed)
    launch_.require(bound - whole);
  split(best->first, best->second, whole);
  return true;
}

} // namespace cuperf::ir
