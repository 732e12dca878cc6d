#include "Kernel/Eval/Interpreter.h"

#include "Core/MathFunctions.h"

#include <cmath>

using namespace clang;

namespace cuperf {
namespace {

constexpr double kIntegerDivision = 20;
/// With the test that sends small operands down the 32-bit path.
constexpr double kWideDivision = 30;
constexpr double kFastForm = 2;
constexpr double kConstantDivision = 2;
constexpr double kRealDivision = 8;
constexpr double kBranch = 1.5;
/// In a loop, most index arithmetic becomes offsets and increments once it is unrolled.
constexpr double kIndexShareInLoops = 0.3;

/// Roughly what a math function expands to in single precision; 0 for one that is no such thing.
double instructionsOf(StringRef name, bool isFast) {
  constexpr std::pair<StringRef, double> kStems[] = {
      {"rsqrt", 2}, {"sqrt", 8}, {"exp", 8},   {"log", 20},  {"pow", 60},   {"tanh", 15},
      {"sin", 25},  {"cos", 25}, {"tan", 30},  {"erf", 25},  {"gamma", 80}, {"fmod", 30},
      {"div", 8},   {"rcp", 6},  {"cbrt", 15}, {"hypot", 15}};
  for (const auto &[stem, instructions] : kStems)
    if (name.contains(stem))
      return isFast || (name.starts_with("__") && !name.starts_with("__builtin")) ? kFastForm
                                                                                  : instructions;
  return 0;
}

} // namespace

void Interpreter::countInstructions(double instructions) {
  trace_.tally[Tally::Instructions] += instructions * path_.weight;
  trace_.tally[Tally::LaneInstructions] += instructions * path_.weight * laneCount(path_.active);
}

void Interpreter::countReal(BinaryOperatorKind kind, QualType type, double instructions) {
  const bool isDouble = sizeOf(type, context_) > 4;
  Tally &tally = trace_.tally;
  countInstructions(instructions);
  tally[isDouble ? Tally::DoubleOperations : Tally::SingleOperations] +=
      path_.weight * laneCount(path_.active);
  tally[Tally::DoubleInstructions] += isDouble ? instructions * path_.weight : 0;
  if (kind == BO_Add || kind == BO_Sub)
    tally[isDouble ? Tally::DoubleAdds : Tally::SingleAdds] += path_.weight;
  else if (kind == BO_Mul)
    tally[isDouble ? Tally::DoubleMultiplies : Tally::SingleMultiplies] += path_.weight;
  else if (kind == BO_Div)
    tally[Tally::SpecialInstructions] += path_.weight;
}

void Interpreter::countOperation(BinaryOperatorKind kind, const LaneValue &a, const LaneValue &b,
                                 QualType type) {
  const uint16_t origins = a.origins | b.origins;
  holdsInRange_.reset();
  if (const auto bound = b.asInteger(path_.active);
      (kind == BO_LT || kind == BO_GE) && bound && type->isIntegerType())
    holdsInRange_ = (kind == BO_LT) == (*bound > 0);
  if (counting_ && BinaryOperator::isComparisonOp(kind) && !type->isRealFloatingType()) {
    const LaneValue gap = a - b;
    const bool isConcrete = gap.isConcrete(path_.active) && a.base == b.base;
    if (testedGaps_)
      testedGaps_->push_back(isConcrete ? std::optional(gap.constant) : std::nullopt);
    if (!isConcrete && BinaryOperator::isRelationalOp(kind) && !(origins & FromOtherLanes) &&
        (testedGaps_ || (origins & (FromThread | FromBlock))))
      for (const LaneValue::Term &term : gap.terms)
        (origins & FromMemory ? trace_.loadedBounds : trace_.openBounds)
            .insert(symbols_.nameOf(term.monomial));
  }
  if (!origins)
    return;
  // Dividing by a power of two is multiplying by another.
  if (int exponent = 0;
      kind == BO_Div && b.real && !b.origins && std::abs(std::frexp(*b.real, &exponent)) == 0.5)
    kind = BO_Mul;
  const bool isWide = sizeOf(type, context_) > 4;
  if (type->isRealFloatingType())
    return countReal(kind, type,
                     kind != BO_Div                    ? 1
                     : index_.hasFastMath() && !isWide ? kFastForm
                                                       : kRealDivision);
  const bool divides = kind == BO_Div || kind == BO_Rem;
  double instructions = !divides     ? 1
                        : !b.origins ? kConstantDivision
                        : isWide     ? kWideDivision
                                     : kIntegerDivision;
  if (!a.isKnown(path_.active) || !b.isKnown(path_.active)) {
    trace_.tally[Tally::IntegerOperations] += path_.weight * laneCount(path_.active);
    trace_.tally[Tally::IntegerInstructions] += instructions * path_.weight;
    return countInstructions(instructions);
  }
  // The compiler computes an index once, however often the source does; one division gives both.
  const uint64_t computation =
      mixHash(mixHash(a.hash(path_.active), b.hash(path_.active)), divides ? BO_Div : kind);
  if (!computed_.insert(computation).second)
    return;
  const bool isUnrolled = !loops_.empty() && !trace_.loops[loops_.back().first].hasBarrier;
  if (isUnrolled && instructions < kIntegerDivision &&
      (testedGaps_ || !BinaryOperator::isComparisonOp(kind)))
    instructions *= kIndexShareInLoops;
  countInstructions(instructions);
}

std::optional<bool> Interpreter::countBranch(const Tested &tested) {
  countInstructions(tested.origins ? kBranch : 0);
  const auto *test = dyn_cast<BinaryOperator>(tested.expression->IgnoreParenImpCasts());
  return counting_ && test && test->isRelationalOp() && tested.condition.doubt == Doubt::Data
             ? holdsInRange_
             : std::nullopt;
}

void Interpreter::countCall(const Call &call) {
  const StringRef name = call.callee ? simpleName(*call.callee) : "";
  const QualType type = call.expressions.empty() ? context_.VoidTy : call.expressions[0]->getType();
  if (!type->isRealFloatingType())
    return countInstructions(1);
  if (name.contains("fma")) {
    countReal(BO_Mul, type, 1);
    return countReal(BO_Add, type, 1);
  }
  const int bits = static_cast<int>(8 * sizeOf(type, context_));
  const bool isFast = index_.hasFastMath() && bits == 32;
  const double instructions = instructionsOf(name, isFast);
  const Tally before = trace_.tally;
  instructions > 0 ? countReal(BO_Div, type, instructions) : countInstructions(1);
  if (const std::string_view function = slowMathFunction(name); !function.empty() && !counting_)
    noteSlowOperation(call.site, {.function = std::string(function), .bits = bits}, call.arguments,
                      before);
}

void Interpreter::noteSlowOperation(const Expr &site, SlowOperation operation,
                                    ArrayRef<LaneValue> operands, const Tally &before) {
  uint16_t origins = 0;
  bool isUniform = laneCount(path_.active) > 1;
  for (const LaneValue &operand : operands) {
    origins |= operand.origins;
    isUniform &= operand.isUniform(path_.active);
  }
  if (!userSite(&site) ||
      (!origins && isUniform &&
       llvm::all_of(operands, [](const LaneValue &operand) { return operand.terms.empty(); })))
    return;
  if (isUniform && !(origins & (FromThread | FromOtherLanes)))
    operation.sharedBy = origins & (FromBlock | FromMemory) ? SlowOperation::Sharing::Block
                                                            : SlowOperation::Sharing::Grid;
  if (const LaneValue &last = operands.back(); operands.size() == 2 && !last.origins)
    operation.constant =
        last.real ? last.real : std::optional<double>(last.asInteger(path_.active));
  operation.tally = trace_.tally - before;
  trace_.operations.push_back(
      {userSite(&site), std::move(operation), loops_.empty() ? -1 : loops_.back().first});
}

} // namespace cuperf
