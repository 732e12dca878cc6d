#include "Analysis/Algebra.h"

#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"

#include <algorithm>
#include <climits>
#include <ranges>

namespace cuperf::ir {

using Sort = Meaning::Kind;

void addAll(Polynomials &list, const Polynomials &more) {
  for (const Polynomial &each : more)
    if (std::ranges::find(list, each) == list.end())
      list.push_back(each);
}

Symbol Algebra::fresh(Meaning meaning) {
  const Symbol symbol = nextSymbol();
  if (meaning.kind != Sort::Function)
    meaning.leaves = {symbol};
  meanings_.push_back(std::move(meaning));
  return symbol;
}

Symbol Algebra::leaf(const Key &key, Meaning meaning) {
  const auto known = leaves_.find(key);
  return known != leaves_.end() ? known->second : leaves_[key] = fresh(std::move(meaning));
}

Polynomial Algebra::unknown(const Type &type) {
  return Polynomial::of(fresh({Sort::Unknown, type}));
}

Polynomial Algebra::apply(Meaning meaning) {
  std::pair key{
      concat(meaning.operation, " ", meaning.type->name, static_cast<int>(meaning.choice)),
      meaning.operands};
  // The form of a comparison holds only for operands of its own type.
  if (const auto known = functions_.find(key);
      known != functions_.end() && meaning.form && isComparison(meaning.operation))
    if (const Ref &other = meanings_[known->second].form;
        other && !isSame(other->operand(0)->type, meaning.form->operand(0)->type))
      key.first += meaning.form->operand(0)->type->name;
  const auto [entry, isNew] = functions_.try_emplace(key, nextSymbol());
  if (isNew) {
    meaning.kind = Sort::Function;
    meaning.isOnHost &= meaning.form != nullptr;
    for (const Polynomial &operand : meaning.operands) {
      meaning.leaves.merge(leavesOf(operand));
      meaning.isOnHost &= isOnHost(operand);
    }
    fresh(std::move(meaning));
  }
  return Polynomial::of(entry->second);
}

Polynomial Algebra::of(const Var &variable, Sort kind) {
  return Polynomial::of(leaf({variable, "0"}, {.kind = kind,
                                               .type = withConst(variable->type, false),
                                               .form = ir::valueOf(variable),
                                               .variable = variable,
                                               .isOnHost = kind == Sort::Uniform}));
}

void Algebra::rename(Symbol symbol, const Var &variable) {
  const Bindings renamed = {{meanings_[symbol].variable, variable}};
  for (Meaning &meaning : meanings_)
    if (meaning.leaves.contains(symbol))
      meaning.form = ir::substitute(meaning.form, renamed);
  meanings_[symbol].variable = variable;
  leaves_[{variable, "0"}] = symbol;
}

Polynomial Algebra::of(Builtin builtin, int axis) {
  const bool isIndex = builtin == Builtin::ThreadIdx || builtin == Builtin::BlockIdx;
  const int64_t most = builtin == Builtin::ThreadIdx || builtin == Builtin::BlockDim ? 1024
                       : axis == 0                                                   ? INT_MAX
                                                                                     : 65535;
  return Polynomial::of(
      leaf({nullptr, concat(nameOf(builtin), axis)}, {.kind = isIndex ? Sort::Index : Sort::Uniform,
                                                      .type = unsignedType(),
                                                      .form = coordinate(builtin, axis),
                                                      .least = isIndex ? 0 : 1,
                                                      .most = most - isIndex}));
}

Polynomial Algebra::divide(const std::string &operation, const Polynomial &value,
                           const Polynomial &divisor, const Type &type) {
  const bool isQuotient = operation == "/";
  if (const auto result = value.number() && divisor.number()
                              ? compute(operation, *value.number(), *divisor.number(), type)
                              : std::nullopt)
    return *result;
  const bool isPositive = isNonNegative(divisor - 1);
  const Polynomial whole = value.quotientBy(divisor);
  const Polynomial rest = value - whole * divisor;
  if (isPositive && whole != 0 && (rest == 0 || (isNonNegative(rest) && isNonNegative(whole))))
    return divide(operation, rest, divisor, type) + (isQuotient ? whole : 0);
  if (isNonNegative(value) && isNonNegative(divisor - 1 - value))
    return isQuotient ? 0 : value;
  Meaning meaning{
      .type = type, .operation = operation, .operands = {value, divisor}, .isOnHost = true};
  const Ref above = formOf(value, type);
  const Ref below = formOf(divisor, type);
  if (above && below)
    // The host, unlike the device, would trap.
    meaning.form = valueOf(divisor) > 0 || !isOnHost(value) || !isOnHost(divisor)
                       ? binary(operation, above, below)
                       : select(binary(">", below, 0), binary(operation, above, below), 0);
  meaning.least = 0;
  meaning.needs = {value, divisor - 1};
  if (!isQuotient) {
    meaning.most = divisor - 1;
  } else if (Polynomials &needs = meaning.needs; !isOnHost(value)) {
    if (const auto most = isOnHost(divisor) ? extremeOf(value, true, needs) : std::nullopt)
      meaning.most = divide("/", *most, divisor);
  }
  std::erase_if(meaning.needs, [&](const Polynomial &need) { return isNonNegative(need); });
  return apply(std::move(meaning));
}

Polynomial Algebra::recombine(const Polynomial &value) const {
  const std::set<Symbol> symbols = value.symbols();
  for (const Symbol remainder : symbols)
    for (const Symbol quotient : symbols) {
      const Meaning &low = meanings_[remainder];
      if (low.operation != "%" || meanings_[quotient].operation != "/" ||
          meanings_[quotient].operands != low.operands)
        continue;
      const Polynomial joined =
          value + value.factorOf(remainder) * (low.operands[0] - Polynomial::of(remainder) -
                                               low.operands[1] * Polynomial::of(quotient));
      if (!joined.symbols().contains(quotient) && !joined.symbols().contains(remainder))
        return recombine(joined);
    }
  return value;
}

std::set<Symbol> Algebra::leavesOf(const Polynomial &value) const {
  std::set<Symbol> leaves;
  for (const Symbol symbol : value.symbols())
    leaves.insert(meanings_[symbol].leaves.begin(), meanings_[symbol].leaves.end());
  return leaves;
}

bool Algebra::has(const Polynomial &value, Sort kind) const {
  return std::ranges::any_of(leavesOf(value),
                             [&](Symbol leaf) { return meanings_[leaf].kind == kind; });
}

bool Algebra::isUniform(const Polynomial &value) const {
  return std::ranges::all_of(leavesOf(value),
                             [&](Symbol leaf) { return meanings_[leaf].kind <= Sort::Buffer; });
}

bool Algebra::isOnHost(const Polynomial &value) const {
  return std::ranges::all_of(value.symbols(),
                             [&](Symbol symbol) { return meanings_[symbol].isOnHost; });
}

std::optional<int64_t> Algebra::valueOf(const Polynomial &value) const {
  int64_t sum = 0;
  for (auto [monomial, product] : value.terms()) {
    for (const Symbol symbol : monomial) {
      const Meaning &meaning = meanings_[symbol];
      const auto factor = meaning.kind == Sort::Function ? constantOf(meaning.form) : meaning.value;
      if (!factor || __builtin_mul_overflow(product, *factor, &product))
        return std::nullopt;
    }
    if (__builtin_add_overflow(sum, product, &sum))
      return std::nullopt;
  }
  return sum;
}

std::optional<Polynomial> Algebra::strideOf(const Polynomial &value, Symbol symbol) const {
  Polynomial stride = value.factorOf(symbol);
  if (!isKnown(value) || dependsOn(stride, symbol) ||
      dependsOn(value - stride * Polynomial::of(symbol), symbol))
    return std::nullopt;
  return stride;
}

Polynomial Algebra::substitute(const Polynomial &value, Symbol symbol,
                               const Polynomial &replacement) {
  Polynomial sum;
  for (const auto &[monomial, coefficient] : value.terms()) {
    Polynomial product = coefficient;
    for (const Symbol factor : monomial) {
      Polynomial changed = factor == symbol ? replacement : Polynomial::of(factor);
      if (factor != symbol && meanings_[factor].leaves.contains(symbol)) {
        const Meaning old = meanings_[factor];
        Meaning function{.type = old.type, .operation = old.operation, .choice = old.choice};
        for (const Polynomial &operand : old.operands)
          function.operands.push_back(substitute(operand, symbol, replacement));
        changed = apply(std::move(function));
      }
      product = product * changed;
    }
    sum = sum + product;
  }
  return sum;
}

Ref Algebra::formOf(const Polynomial &value, const Type &type) const {
  std::vector<std::pair<Polynomial::Monomial, int64_t>> terms(value.terms().begin(),
                                                              value.terms().end());
  // As people write it: what is added first, the largest parts ahead, and the number last.
  std::ranges::stable_sort(terms, std::greater<>(), [](const auto &term) {
    return std::tuple(term.second > 0, term.first.size(), std::abs(term.second));
  });
  Ref sum;
  for (const auto &[monomial, coefficient] : terms) {
    Ref product;
    for (const Symbol symbol : monomial | std::views::reverse) {
      if (!meanings_[symbol].form)
        return nullptr;
      const Ref factor = convert(meanings_[symbol].form, type);
      product = product ? product * factor : factor;
    }
    const Ref size = constant(sum || coefficient > 0 ? std::abs(coefficient) : coefficient, type);
    product = product ? product * size : size;
    sum = !sum ? product : coefficient > 0 ? sum + product : sum - product;
  }
  return sum ? sum : constant(0, type);
}

} // namespace cuperf::ir
