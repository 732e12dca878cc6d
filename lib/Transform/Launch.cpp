#include "Transform/Launch.h"

#include "IR/Build.h"
#include "IR/Dump.h"
#include "IR/Query.h"

#include <algorithm>
#include <bit>

namespace cuperf::ir {
namespace {

/// How many bits the symbol adds to a product in a launch that is admitted.
int bitsOf(const Meaning &meaning) {
  if (const auto most =
          meaning.most && meaning.needs.empty() ? meaning.most->number() : std::nullopt)
    return std::bit_width<uint64_t>(*most);
  if (meaning.type->bytes < 8)
    return static_cast<int>(8 * meaning.type->bytes) - meaning.type->isSigned;
  return meaning.variable && meaning.variable->storage == Storage::Launch ? 30 : 31;
}

/// Adds the products that could overflow the launcher's 64 bits, where the kernel's just wrap.
void addWideProducts(const Polynomial &value, const Algebra &algebra, Polynomials &products) {
  for (const auto &[monomial, coefficient] : value.terms()) {
    int bits = 0;
    for (const Symbol symbol : monomial) {
      if (algebra.valueOf(Polynomial::of(symbol)))
        continue;
      bits += bitsOf(algebra[symbol]);
      if (isSame(algebra[symbol].type, longType()))
        for (const Polynomial &operand : algebra[symbol].operands)
          addWideProducts(operand, algebra, products);
    }
    if (bits > 62)
      addAll(products, {Polynomial::term(monomial, 1)});
  }
}

/// In `double`, which cannot overflow. The limit leaves room for coefficients and sums.
Refs testsOfSize(const Polynomial &product, const Algebra &algebra, const Polynomials &facts) {
  Ref form;
  for (const Symbol symbol : product.terms().begin()->first) {
    const Ref factor = convert(algebra[symbol].form, doubleType());
    form = form ? binary("*", form, factor) : factor;
  }
  Refs tests;
  for (const int sign : {1, -1})
    if (!algebra.proves((int64_t{1} << 62) - product * sign, facts))
      tests.push_back(
          atMost(sign > 0 ? form : unary("-", form), binary("<<", constant(1, longType()), 48)));
  return tests;
}

} // namespace

const Type &dim3Type() {
  static const Type type = std::make_shared<const TypeInfo>(TypeInfo{
      .kind = TypeInfo::Kind::Record, .name = "struct dim3", .spelling = "dim3", .bytes = 12});
  return type;
}

Var SpecialisedKernel::addTemplateParameter(const std::string &name, int64_t largest) {
  return templateParameters.emplace_back(
      std::make_shared<const Variable>(Variable{.name = name,
                                                .type = withConst(intType()),
                                                .storage = Storage::Template,
                                                .isGenerated = true,
                                                .value = largest}));
}

Remark regrouping(const Ref &sum) {
  return {whereIs(sum), quote(sum) + " would be regrouped, and round differently"};
}

Launch::Launch(const Kernel &kernel, Callers &callers)
    : kernel(kernel), callers(callers), grid(newVariable("grid", dim3Type(), Storage::Launch)),
      block(newVariable("block", dim3Type(), Storage::Launch)) {
  for (const Builtin size : {Builtin::GridDim, Builtin::BlockDim})
    for (const int axis : {0, 1, 2})
      extentOf(size, axis);
}

Ref Launch::sizeOf(Builtin size, int axis) const {
  return valueOf(
      member(size == Builtin::GridDim ? grid : block, {"xyz"[axis]}, unsignedType(), 4 * axis));
}

Polynomial Launch::extentOf(Builtin size, int axis) {
  Meaning meaning = algebra[*algebra.of(size, axis).symbol()];
  meaning.form = sizeOf(size, axis);
  meaning.isOnHost = true;
  return Polynomial::of(algebra.leaf(
      {size == Builtin::GridDim ? grid : block, concat(4 * axis, unsignedType()->name)}, meaning));
}

/// The launcher computes in 64 signed bits, which wider arguments could overflow.
void Launch::admit(const Polynomial &value) {
  for (const Symbol symbol : value.symbols()) {
    const Meaning meaning = algebra[symbol];
    if (meaning.type->bytes < 8 || algebra.valueOf(Polynomial::of(symbol)) ||
        !admitted_.insert(symbol).second)
      continue;
    if (meaning.kind == Meaning::Kind::Function && isSame(meaning.type, longType())) {
      std::ranges::for_each(meaning.operands, [&](const Polynomial &operand) { admit(operand); });
      if (meaning.operation == "/" || meaning.operation == "%")
        continue;
    }
    constexpr int64_t kLargestArgument = int64_t{1} << 31;
    sizes_[symbol] =
        atMost(meaning.form,
               binary("<<", constant(1, meaning.type->isSigned ? longType() : sizeType()), 31));
    algebra.assume(kLargestArgument - Polynomial::of(symbol));
    given_.push_back(kLargestArgument - Polynomial::of(symbol));
    if (meaning.type->isSigned)
      require(Polynomial::of(symbol) + kLargestArgument);
  }
}

bool Launch::isToBeTested(const Polynomial &nonNegative, const Ref &origin,
                          std::string_view reason) {
  if (!algebra.isOnHost(nonNegative))
    mismatch("the launcher cannot compute what the faster kernel needs");
  if (algebra.isNonNegative(-1 - resolved(nonNegative))) {
    if (origin)
      refuse(origin, reason);
    mismatch("the conditions for the faster kernel would never hold");
  }
  admit(nonNegative);
  return !algebra.isNonNegative(nonNegative);
}

void Launch::require(const Polynomial &nonNegative, const Ref &origin, std::string_view reason) {
  if (isToBeTested(nonNegative, origin, reason)) {
    required_.push_back(nonNegative);
    algebra.assume(nonNegative);
  }
}

void Launch::requireEqual(const Polynomial &value, const Polynomial &other) {
  const bool isOpen = isToBeTested(value - other, nullptr, {});
  if (!isToBeTested(other - value, nullptr, {}) && !isOpen)
    return;
  equal_.emplace_back(value, other);
  for (const Polynomial &slack : {value - other, other - value}) {
    given_.push_back(slack);
    algebra.assume(slack);
  }
}

void Launch::require(const Ref &condition) {
  if (std::ranges::none_of(others_, [&](const Ref &known) { return isSameCode(known, condition); }))
    others_.push_back(condition);
}

bool Launch::tryToRequire(const Polynomials &needs) {
  Polynomials tests;
  for (const Polynomial &need : needs) {
    if (algebra.isNonNegative(need))
      continue;
    const auto least = algebra.extremeOf(need, false, tests);
    if (!least)
      return false;
    tests.push_back(*least);
  }
  if (std::ranges::any_of(tests, [&](const Polynomial &test) {
        return algebra.isNonNegative(-1 - resolved(test));
      }))
    return false;
  for (const Polynomial &test : tests)
    require(test);
  return true;
}

void Launch::prefer(const Polynomial &nonNegative, const Ref &origin, std::string_view reason) {
  if (isToBeTested(nonNegative, origin, reason))
    addAll(preferred_, {nonNegative});
}

void Launch::assume(const std::string &condition, const Remark &obstacle) {
  if (std::ranges::none_of(assumptions,
                           [&](const auto &known) { return known.first == condition; }))
    assumptions.emplace_back(condition, obstacle);
}

void Launch::reorder(const Remark &change) { reordered = reordered.value_or(change); }

Polynomial Launch::compute(const std::string &name, const Polynomials &values, bool takesLeast) {
  if (const auto known = computed_.find({values, takesLeast}); known != computed_.end())
    return known->second;
  const int sign = takesLeast ? 1 : -1;
  Polynomials rivals;
  for (const Polynomial &value : values) {
    admit(value);
    const auto beats = [&](const Polynomial &one, const Polynomial &other) {
      return algebra.isNonNegative((other - one) * sign);
    };
    if (std::ranges::any_of(rivals, [&](const Polynomial &known) { return beats(known, value); }))
      continue;
    std::erase_if(rivals, [&](const Polynomial &known) { return beats(value, known); });
    rivals.push_back(value);
  }
  // A name needs no other, if the kernel can use it as it is.
  if (const auto only = rivals.size() == 1 ? rivals.front().symbol() : std::nullopt;
      (only && algebra[*only].kind == Meaning::Kind::Uniform) ||
      (rivals.size() == 1 && rivals.front().number()))
    return rivals.front();
  const Var variable = newVariable(name, withConst(intType()), Storage::Launch);
  const Polynomial result = algebra.of(variable);
  Ref best;
  for (const Polynomial &value : rivals) {
    best = best ? libraryCall(Kind::Intrinsic, takesLeast ? "min" : "max", longType(),
                              {best, onHost(value)})
                : onHost(value);
    given_.push_back((value - result) * sign);
  }
  if (rivals.size() == 1)
    given_.push_back((result - rivals.front()) * sign);
  statements.push_back(make({.kind = Kind::Let, .operands = {best}, .variable = variable}));
  // On the host it has 64 bits, so its type bounds nothing.
  algebra[*result.symbol()].type = longType();
  admitted_.insert(*result.symbol());
  std::ranges::for_each(given_, [&](const Polynomial &fact) { algebra.assume(fact); });
  // These follow only with the requirements, so they cannot stand in for one.
  for (const Polynomial &value : values) {
    algebra.assume((value - result) * sign);
    if (takesLeast && algebra.isNonNegative(kLargestIndex - value))
      algebra.assume(kLargestIndex - result);
  }
  return computed_[{values, takesLeast}] = result;
}

Ref Launch::compute(const std::string &name, const Ref &value) {
  return valueOf(
      statements
          .emplace_back(declare(newVariable(name, withConst(value->type), Storage::Launch), value))
          ->variable);
}

Ref Launch::onHost(const Polynomial &value) {
  admit(value);
  return algebra.formOf(value, longType());
}

Ref Launch::narrowOnHost(const Polynomial &value) {
  if (const auto number = value.number(); number && std::abs(*number) <= kLargestIndex)
    return constant(*number);
  admit(value);
  const auto symbol = value.symbol();
  return symbol ? convert(algebra[*symbol].form, algebra[*symbol].type) : onHost(value);
}

Polynomial Launch::resolved(Polynomial value) {
  for (const auto &[fixed, other] : equal_)
    if (const auto symbol = fixed.symbol())
      value = algebra.substitute(value, *symbol, other);
  return value;
}

Ref Launch::testOf(const Polynomial &nonNegative) {
  const Polynomial high = nonNegative.positivePart();
  const Polynomial low = high - nonNegative;
  const bool isStrict = low.constantTerm() == 1;
  const auto side = [&](const Polynomial &value) -> Ref {
    const auto number = value.number();
    if (number >= kLargestIndex && std::has_single_bit<uint64_t>(*number))
      return binary("<<", constant(1, number > kLargestIndex ? longType() : intType()),
                    std::countr_zero<uint64_t>(*number));
    return onHost(value);
  };
  if (low.number() && low.number() < kLargestIndex)
    return binary(isStrict ? ">" : ">=", narrowOnHost(high), constant(*low.number() - isStrict));
  if (high.number() <= kLargestIndex && high.number() && low.symbol())
    return atMost(narrowOnHost(low),
                  high.number() == kLargestIndex ? side(high) : constant(*high.number()));
  return binary(isStrict ? "<" : "<=", side(low - isStrict), side(high));
}

Refs Launch::conditions() {
  Refs tests;
  Polynomials kept = required_;
  for (size_t position = kept.size(); position-- > 0;) {
    Polynomials facts = given_;
    std::ranges::copy(kept, std::back_inserter(facts));
    facts.erase(facts.begin() + given_.size() + position);
    if (algebra.proves(kept[position], facts))
      kept.erase(kept.begin() + position);
  }
  Polynomials products, linear;
  for (const Polynomials *list : {&given_, &kept})
    for (const Polynomial &fact : *list) {
      addWideProducts(fact, algebra, products);
      if (fact.degree() < 2)
        linear.push_back(fact);
    }
  for (const Polynomial &product : products)
    std::ranges::copy(testsOfSize(product, algebra, linear), std::back_inserter(tests));
  for (const auto &[value, other] : equal_)
    tests.push_back(other.number() >= 0 && other.number() < kLargestIndex
                        ? equal(narrowOnHost(value), constant(*other.number()))
                        : equal(onHost(value), onHost(other)));
  for (const Polynomial &need : kept)
    tests.push_back(testOf(need));
  for (const auto &[symbol, test] : sizes_)
    if (std::ranges::count(kept, kLargestIndex - Polynomial::of(symbol)) == 0)
      tests.push_back(test);
  tests.insert(tests.end(), others_.begin(), others_.end());
  return tests;
}

Refs Launch::preferences() {
  Refs tests;
  for (const Polynomial &wish : preferred_)
    tests.push_back(testOf(wish));
  return tests;
}

} // namespace cuperf::ir
