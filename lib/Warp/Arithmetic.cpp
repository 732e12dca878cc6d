#include "Warp/Arithmetic.h"

#include "Core/Text.h"

#include <algorithm>

namespace cuperf {
namespace {

/// The number that `value`'s low bits stand for in `type`.
int64_t valueIn(IntType type, int64_t value) {
  if (type.bits >= 64)
    return value;
  const int spare = 64 - type.bits;
  const uint64_t high = static_cast<uint64_t>(value) << spare;
  return type.isSigned ? static_cast<int64_t>(high) >> spare : static_cast<int64_t>(high >> spare);
}

/// 32-bit lanes are kept sign-extended even when unsigned, so that `threadIdx.x - 1` is -1 in
/// lane 0 and still adds up once a symbol joins it.
int64_t stored(IntType type, int64_t value) {
  return valueIn({type.bits, type.isSigned || type.bits >= 32}, value);
}

int64_t compute(IntOp op, int64_t a, int64_t b, IntType type) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  switch (op) {
  case IntOp::Add:
    return wrappingAdd(a, b);
  case IntOp::Subtract:
    return static_cast<int64_t>(x - y);
  case IntOp::Multiply:
    return wrappingMultiply(a, b);
  case IntOp::Divide:
    return b == 0           ? 0
           : !type.isSigned ? static_cast<int64_t>(x / y)
           : b == -1        ? wrappingMultiply(a, b)
                            : a / b;
  case IntOp::Remainder:
    return b == 0 ? 0 : !type.isSigned ? static_cast<int64_t>(x % y) : b == -1 ? 0 : a % b;
  case IntOp::ShiftLeft:
    return y >= 64 ? 0 : static_cast<int64_t>(x << y);
  case IntOp::ShiftRight:
    return y >= 64 ? 0 : type.isSigned ? a >> y : static_cast<int64_t>(x >> y);
  case IntOp::And:
    return a & b;
  case IntOp::Or:
    return a | b;
  case IntOp::Xor:
    break;
  }
  return a ^ b;
}

template <class Number> bool holds(Relation relation, Number a, Number b) {
  const bool byRelation[] = {a<b, a <= b, a> b, a >= b, a == b, a != b};
  return byRelation[static_cast<int>(relation)];
}

template <class Test> Mask lanesWhere(Test test) {
  Mask lanes = 0;
  for (int lane = 0; lane < kWarpSize; ++lane)
    lanes |= test(lane) ? laneBit(lane) : 0;
  return lanes;
}

bool termsAreMultiplesOf(const LaneValue &value, int64_t divisor, Mask lanes) {
  return std::all_of(value.terms.begin(), value.terms.end(), [&](const LaneValue::Term &term) {
    return term.coefficient.isMultipleOf(divisor, lanes);
  });
}

int zeroBitsAfter(IntOp op, const LaneValue &a, const LaneValue &b) {
  if (op == IntOp::Add || op == IntOp::Subtract || op == IntOp::Or || op == IntOp::Xor)
    return std::min(a.knownZeroBits(), b.knownZeroBits());
  if (a.origins && b.origins)
    return 0;
  const LaneValue &varying = a.origins ? a : b;
  const int64_t fixed = (a.origins ? b : a).constant[0];
  if (op == IntOp::ShiftLeft && a.origins)
    return a.runTimeZeroBits + static_cast<int>(fixed & 63);
  const int zeros = std::countr_zero(static_cast<uint64_t>(fixed));
  return op == IntOp::Multiply ? varying.runTimeZeroBits + zeros : op == IntOp::And ? zeros : 0;
}

/// The lowest and highest value of one lane, over the ranges of the symbols.
std::pair<double, double> rangeOf(const LaneValue &value, int lane, const Symbols &symbols) {
  auto low = static_cast<double>(value.constant[lane]);
  double high = low;
  for (const LaneValue::Term &term : value.terms) {
    const auto factor = static_cast<double>(term.coefficient[lane]);
    const Symbols::Product &product = symbols[term.monomial];
    if (factor != 0) {
      low += factor * (factor > 0 ? product.min : product.max);
      high += factor * (factor > 0 ? product.max : product.min);
    }
  }
  return {low, high};
}

} // namespace

LaneValue Arithmetic::apply(IntOp op, const LaneValue &a, const LaneValue &b, IntType type) const {
  LaneValue result = combine(op, a, b, type);
  result.dependOn(a).dependOn(b);
  result.runTimeZeroBits = std::clamp(zeroBitsAfter(op, a, b), 0, 63);
  if (result.terms.size() > kMaxTerms) {
    const ObjectId base = result.base;
    result = opaque({&result}, "the expression is past the model's size limit");
    result.base = base;
  }
  return result;
}

LaneValue Arithmetic::combine(IntOp op, const LaneValue &a, const LaneValue &b,
                              IntType type) const {
  if (op == IntOp::Add || op == IntOp::Subtract || op == IntOp::Multiply) {
    LaneValue result = op == IntOp::Add ? a + b : op == IntOp::Subtract ? a - b : multiply(a, b);
    return convert(std::move(result), {64, true}, type);
  }
  if (a.condition && b.condition && (op == IntOp::And || op == IntOp::Or))
    return fromCondition(op == IntOp::And ? *a.condition && *b.condition
                                          : *a.condition || *b.condition);
  if (!a.isKnown(active_) || !b.isKnown(active_))
    return LaneValue::ofUnknown(a.isKnown(active_) ? b.reason : a.reason);
  LaneValue result;
  if (a.isConcrete(active_) && b.isConcrete(active_))
    result.constant = Coefficient::zip(a.constant, b.constant, [&](int64_t x, int64_t y) {
      return stored(type, compute(op, valueIn(type, x), valueIn(type, y), type));
    });
  else if (op == IntOp::ShiftLeft)
    result = multiply(a, powerOfTwo(b));
  else if (op == IntOp::ShiftRight)
    result = divide(IntOp::Divide, a, powerOfTwo(b));
  else
    result = op == IntOp::Divide || op == IntOp::Remainder ? divide(op, a, b) : bitwise(op, a, b);
  // Rounding an address keeps it in its object; taking its low bits makes it a number.
  const bool keepsHighBits = op == IntOp::And && b.constant[firstLane(active_)] < 0;
  result.base = keepsHighBits ? a.base : 0;
  return result;
}

LaneValue Arithmetic::multiply(const LaneValue &a, const LaneValue &b) const {
  if (a.terms.empty() && !b.terms.empty())
    return scale(b, a.constant);
  LaneValue product = scale(a, b.constant);
  for (const LaneValue::Term &right : b.terms) {
    LaneValue part = scale(LaneValue::ofSymbol(right.monomial), a.constant);
    for (const LaneValue::Term &left : a.terms) {
      if (symbols_[left.monomial].factors.size() + symbols_[right.monomial].factors.size() >
              kMaxDegree ||
          a.terms.size() * b.terms.size() > 2 * kMaxTerms)
        return fromSamples(IntOp::Multiply, a, b);
      part = part + scale(LaneValue::ofSymbol(symbols_.multiply(left.monomial, right.monomial)),
                          left.coefficient);
    }
    product = product + scale(part, right.coefficient);
  }
  return product;
}

LaneValue Arithmetic::divide(IntOp op, const LaneValue &a, const LaneValue &b) const {
  const int64_t divisor = b.asInteger(active_).value_or(0);
  if (divisor <= 0)
    return fromSamples(op, a, b);
  const auto quotientOf = [&](const Coefficient &x) {
    return Coefficient::zip(x, divisor, floorDivide);
  };
  // Multiples of the divisor pass straight to the quotient and leave the remainder alone.
  LaneValue whole;
  LaneValue rest(a.constant);
  for (const LaneValue::Term &term : a.terms) {
    if (term.coefficient.isMultipleOf(divisor, active_))
      whole = whole + scale(LaneValue::ofSymbol(term.monomial), quotientOf(term.coefficient));
    else
      rest.terms.push_back(term);
  }
  // A small remainder stays concrete: which lane has which value matters more than where it starts.
  if (rest.terms.empty() ||
      (op == IntOp::Remainder && divisor <= kWarpSize && !rest.isUniform(active_))) {
    const Coefficient number = rest.sample(symbols_);
    const LaneValue quotient(quotientOf(number));
    LaneValue result =
        op == IntOp::Divide ? whole + quotient : LaneValue(number) - scale(quotient, divisor);
    return result.assume(rest.terms.empty() ? 0 : sampleAssumption(rest, b));
  }
  const LaneValue sampled = fromSamples(op, rest, b);
  return op == IntOp::Divide ? whole + sampled : sampled;
}

LaneValue Arithmetic::bitwise(IntOp op, const LaneValue &a, const LaneValue &b) const {
  if (a.isConcrete(active_))
    return bitwise(op, b, a);
  if (!b.isConcrete(active_))
    return fromSamples(op, a, b);
  const int64_t first = b.constant[firstLane(active_)];
  const bool clearsLowBits = op == IntOp::And && first < 0;
  uint64_t lowBits = 0;
  forEachLane(active_,
              [&](int lane) { lowBits |= clearsLowBits ? ~b.constant[lane] : b.constant[lane]; });
  const int width = std::bit_width(lowBits);
  if (width < 62 && termsAreMultiplesOf(a, int64_t{1} << width, active_)) {
    // The symbols lie above every bit that the operation can change.
    LaneValue result(Coefficient::zip(a.constant, b.constant, [op](int64_t x, int64_t y) {
      return compute(op, x, y, {64, true});
    }));
    if (op != IntOp::And || clearsLowBits)
      result.terms = a.terms;
    return result;
  }
  if (op == IntOp::And && width < 62 && b.isUniform(active_) && std::has_single_bit(lowBits + 1)) {
    const LaneValue remainder = divide(IntOp::Remainder, a, int64_t{1} << width);
    return clearsLowBits ? a - remainder : remainder;
  }
  return fromSamples(op, a, b);
}

LaneValue Arithmetic::powerOfTwo(const LaneValue &exponent) const {
  constexpr int64_t kLargestSampleExponent = 10;
  const bool concrete = exponent.isConcrete(active_);
  const Coefficient powers =
      Coefficient::zip(exponent.sample(symbols_), concrete ? 62 : kLargestSampleExponent,
                       [](int64_t value, int64_t limit) {
                         return int64_t{1} << std::clamp<int64_t>(value, 0, limit);
                       });
  if (concrete)
    return LaneValue(powers);
  if (!exponent.isUniform(active_))
    return LaneValue::ofUnknown(
        symbols_.note("a shift amount differs between lanes and is not known"));
  return LaneValue::ofSymbol(
      symbols_.intern(mixHash(exponent.hash(active_), 2),
                      {Symbol::Kind::Derived, "", powers[firstLane(active_)], 1}));
}

LaneValue Arithmetic::fromSamples(IntOp op, const LaneValue &a, const LaneValue &b) const {
  const Coefficient samples =
      Coefficient::zip(a.sample(symbols_), b.sample(symbols_),
                       [op](int64_t x, int64_t y) { return compute(op, x, y, {64, true}); });
  // The first lane's result stays a symbol, so that tests on it remain open.
  const bool likely = a.isLikely(symbols_, active_) && b.isLikely(symbols_, active_);
  Symbol anchor{likely ? Symbol::Kind::Likely : Symbol::Kind::Derived, "",
                samples[firstLane(active_)]};
  const bool uniform = a.isUniform(active_) && b.isUniform(active_);
  // A size over a step is another size, though both have the same sample.
  if (op == IntOp::Divide && uniform && !likely && !b.terms.empty() &&
      isOfArgumentsAlone(a.origins | b.origins))
    anchor.sample = std::max(anchor.sample, Symbol::kSampleSize);
  if (const auto bound = b.asInteger(active_); uniform && bound && *bound > 0) {
    const auto [low, high] = rangeOf(a, firstLane(active_), symbols_);
    const auto limit = static_cast<double>(*bound);
    if (op == IntOp::Remainder || op == IntOp::And)
      std::tie(anchor.min, anchor.max) = std::pair(0.0, limit - (op == IntOp::Remainder));
    else if (op == IntOp::Divide && low >= 0)
      std::tie(anchor.min, anchor.max) = std::pair(0.0, high / limit);
  }
  const uint64_t key =
      mixHash(mixHash(a.hash(active_), b.hash(active_)), static_cast<uint64_t>(op));
  LaneValue result = LaneValue::ofSymbol(symbols_.intern(key, anchor));
  if (uniform)
    return result;
  result = result + LaneValue(samples) - anchor.sample;
  return result.assume(sampleAssumption(a, b));
}

NoteId Arithmetic::sampleAssumption(const LaneValue &a, const LaneValue &b) const {
  for (const LaneValue *operand : {&b, &a})
    for (const LaneValue::Term &term : operand->terms)
      if (const Symbols::Product &product = symbols_[term.monomial]; !product.isIndex)
        if (const std::string name = symbols_.nameOf(term.monomial); !name.empty())
          return symbols_.note(
              concat("`", name, "` is ", product.isLikely ? concat(product.sample) : "large"));
  return symbols_.note(b.terms.empty() ? "one block stands for all"
                                       : "sizes set at run time are large");
}

LaneValue Arithmetic::convert(LaneValue value, IntType from, IntType to) const {
  if (value.base || !value.isConcrete(active_) || (from.bits >= 64 && to.bits >= 64))
    return value;
  value.constant = Coefficient::zip(
      value.constant, 0, [&](int64_t x, int64_t) { return stored(to, valueIn(from, x)); });
  return value;
}

LaneValue Arithmetic::compare(Relation relation, const LaneValue &a, const LaneValue &b,
                              IntType type) const {
  Condition condition;
  if (a.base != b.base && a.isKnown(active_) && b.isKnown(active_)) {
    // Pointers into different objects, or one against null; a pointer passed in may be null.
    const bool differ = relation != Relation::Equal;
    condition = {kAllLanes, kAllLanes, differ ? kAllLanes : 0, Doubt::Uniform};
  } else if (a.isConcrete(active_) && b.isConcrete(active_)) {
    condition = Condition::holdsFor(lanesWhere([&](int lane) {
      const int64_t x = valueIn(type, a.constant[lane]);
      const int64_t y = valueIn(type, b.constant[lane]);
      return type.isSigned ? holds(relation, x, y) : holds<uint64_t>(relation, x, y);
    }));
  } else {
    condition = compareWithZero(relation, a - b);
  }
  LaneValue result = fromCondition(condition);
  result.conditionAssumption = a.assumption ? a.assumption : b.assumption;
  return result.dependOn(a).dependOn(b);
}

Condition Arithmetic::compareWithZero(Relation relation, const LaneValue &value) const {
  if (!value.isKnown(active_))
    return {kAllLanes, kAllLanes, kAllLanes, Doubt::Data};
  if (relation == Relation::NotEqual)
    return !compareWithZero(Relation::Equal, value);
  const Coefficient samples = value.sample(symbols_);
  Condition condition{
      0, 0, lanesWhere([&](int lane) { return holds<int64_t>(relation, samples[lane], 0); })};
  const bool uniform = value.isUniform(active_);
  forEachLane(uniform ? laneBit(firstLane(active_)) : active_, [&](int lane) {
    const auto [low, high] = rangeOf(value, lane, symbols_);
    const bool atLow = holds(relation, low, 0.0);
    const bool atHigh = holds(relation, high, 0.0);
    const Mask lanes = uniform ? kAllLanes : laneBit(lane);
    condition.mayHold |= atLow || atHigh || (low < 0 && high > 0) ? lanes : 0;
    condition.mayFail |= !atLow || !atHigh ? lanes : 0;
  });
  if (!condition.inDoubt())
    return Condition::holdsFor(condition.mayHold);
  condition.doubt = uniform ? Doubt::Uniform : Doubt::Guard;
  if (relation == Relation::Equal && !uniform) {
    // Lanes with different values cannot be zero together: one group stands for whichever is.
    const int64_t chosen = samples[firstLane(condition.mayHold)];
    condition.mayHold &= lanesWhere([&](int lane) { return samples[lane] == chosen; });
    condition.mayFail |= ~condition.mayHold;
  }
  condition.typically = (condition.typically & condition.mayHold) | ~condition.mayFail;
  return condition;
}

Condition Arithmetic::truth(const LaneValue &value) const {
  if (value.condition)
    return *value.condition;
  if (value.real)
    return Condition::holdsFor(*value.real != 0 ? kAllLanes : 0);
  if (value.base && value.isKnown(active_))
    return {kAllLanes, kAllLanes, kAllLanes, Doubt::Uniform};
  if (value.isConcrete(active_))
    return Condition::holdsFor(lanesWhere([&](int lane) { return value.constant[lane] != 0; }));
  return compareWithZero(Relation::NotEqual, value);
}

LaneValue Arithmetic::fromCondition(const Condition &condition) const {
  LaneValue value = select(condition, 1, 0);
  if (condition.inDoubt() & active_)
    value.condition = condition;
  return value;
}

LaneValue Arithmetic::select(const Condition &condition, const LaneValue &a,
                             const LaneValue &b) const {
  const Mask open = condition.inDoubt() & active_;
  const Mask takesA = (condition.mayHold & ~open) | (condition.typically & open);
  const bool sameObject = a.base == b.base || !a.base || !b.base;
  LaneValue result = !(active_ & ~takesA) ? a : !(active_ & takesA) ? b : blend(takesA, a, b);
  if ((active_ & takesA) && (active_ & ~takesA) && (!sameObject || a.real || b.real) &&
      a.hash(active_) != b.hash(active_))
    return result.dependOn(
        LaneValue::ofUnknown(symbols_.note("lanes choose between different buffers or numbers")));
  if (!open)
    return result;
  result.origins |= a.origins | b.origins;
  result.base = result.base ? result.base : a.base + b.base;
  if (!a.condition && !b.condition && a.hash(open) == b.hash(open))
    return result;
  result.condition.reset();
  if (condition.doubt == Doubt::Data)
    return result.dependOn(
        LaneValue::ofUnknown(symbols_.note("it depends on a test of loaded data")));
  if (!result.isKnown(open))
    return result;
  const int lane = firstLane(open);
  const LaneValue gap = a - b;
  if (condition.doubt == Doubt::Uniform && gap.isUniform(open)) {
    // Either way the lanes keep their distances; only the common part is lost.
    // A constant against an open value is a default or a cap, and so the better guess.
    const auto isDefault = [&](const LaneValue &x, const LaneValue &other) {
      return x.isLikely(symbols_, active_) && !other.isLikely(symbols_, active_) &&
             x.sample(symbols_)[lane] > 1;
    };
    const LaneValue &guess = isDefault(a, b) ? a : isDefault(b, a) ? b : result;
    const Symbol either{guess.isLikely(symbols_, active_) ? Symbol::Kind::Likely
                                                          : Symbol::Kind::Derived,
                        "", guess.sample(symbols_)[lane]};
    result.real.reset();
    const LaneValue common = permute(result, lane);
    const ObjectId base = result.base;
    result = result - common + blend(open, LaneValue::ofSymbol(symbols_.add(either)), common);
    result.base = base;
    return result;
  }
  // A null pointer that may stand in for a real one is never the one that is used.
  if ((a.base == 0) != (b.base == 0))
    return a.base ? a : b;
  if (condition.doubt == Doubt::Uniform)
    return result.dependOn(
        LaneValue::ofUnknown(symbols_.note("it depends on which way a run-time test goes")));
  return result.assume(symbols_.note("the warp is away from the edges of the data"));
}

LaneValue Arithmetic::opaque(std::initializer_list<const LaneValue *> inputs,
                             const char *reason) const {
  LaneValue merged;
  bool uniform = true;
  for (const LaneValue *input : inputs) {
    merged.dependOn(*input);
    uniform &= input->isUniform(active_);
  }
  if (uniform)
    return fresh(Symbol::kSampleSize).dependOn(merged);
  merged.reason = merged.isKnown(active_) ? symbols_.note(reason) : merged.reason;
  merged.unknown = kAllLanes;
  return merged;
}

LaneValue Arithmetic::fresh(int64_t sample) const {
  return LaneValue::ofSymbol(symbols_.add({Symbol::Kind::Derived, "", sample}));
}

} // namespace cuperf
