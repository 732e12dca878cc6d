#include "Kernel/Eval/Interpreter.h"

#include "Kernel/Facts/Uses.h"

#include <cmath>

using namespace clang;

namespace cuperf {
namespace {

constexpr const char *kFloatingPoint = "it is computed in floating point";
/// Roughly what a division by a run-time value expands to.
constexpr double kDivisionInstructions = 8;

IntOp intOpOf(BinaryOperatorKind kind) {
  switch (kind) {
  case BO_Add:
    return IntOp::Add;
  case BO_Sub:
    return IntOp::Subtract;
  case BO_Mul:
    return IntOp::Multiply;
  case BO_Div:
    return IntOp::Divide;
  case BO_Rem:
    return IntOp::Remainder;
  case BO_Shl:
    return IntOp::ShiftLeft;
  case BO_Shr:
    return IntOp::ShiftRight;
  case BO_And:
    return IntOp::And;
  case BO_Or:
    return IntOp::Or;
  default:
    return IntOp::Xor;
  }
}

Relation relationOf(BinaryOperatorKind kind) {
  switch (kind) {
  case BO_LT:
    return Relation::Less;
  case BO_LE:
    return Relation::LessEqual;
  case BO_GT:
    return Relation::Greater;
  case BO_GE:
    return Relation::GreaterEqual;
  case BO_EQ:
    return Relation::Equal;
  default:
    return Relation::NotEqual;
  }
}

bool hasProduct(const Expr *expression) {
  bool found = false;
  walk(expression, [&](const Stmt &statement) {
    const auto *binary = dyn_cast<BinaryOperator>(&statement);
    const auto *call = dyn_cast<CallExpr>(&statement);
    found |=
        (binary && binary->getOpcode() == BO_Mul) ||
        (call && call->getDirectCallee() && simpleName(*call->getDirectCallee()).contains("fma"));
    return !isa<ArraySubscriptExpr>(statement);
  });
  return found;
}

} // namespace

LaneValue Interpreter::convert(const LaneValue &value, QualType from, QualType to) {
  if (to->isBooleanType()) {
    LaneValue truth = arithmetic().fromCondition(arithmetic().truth(value));
    truth.origins = value.origins;
    return truth.assume(value.assumption);
  }
  const bool fromReal = from->isRealFloatingType();
  const bool toReal = to->isRealFloatingType();
  if (fromReal == toReal)
    return toReal ? value : arithmetic().convert(value, intTypeOf(from), intTypeOf(to));
  constexpr double kLargestInteger = 9e18;
  if (const auto integer = value.asInteger(path_.active); toReal && integer) {
    const int64_t wide = arithmetic().convert(*integer, intTypeOf(from), {64, true}).constant[0];
    return LaneValue::ofReal(static_cast<double>(wide)).dependOn(value);
  }
  if (value.real && std::abs(*value.real) < kLargestInteger)
    return LaneValue(static_cast<int64_t>(*value.real)).dependOn(value);
  return arithmetic().opaque({&value}, kFloatingPoint);
}

LaneValue Interpreter::advance(const LaneValue &pointer, QualType pointee, const LaneValue &count,
                               QualType countType, bool backward) {
  const Arithmetic math = arithmetic();
  const int64_t size = std::max<int64_t>(1, sizeOf(pointee, context_));
  LaneValue bytes =
      math.apply(IntOp::Multiply, math.convert(count, intTypeOf(countType), {64, true}),
                 backward ? -size : size, {64, true});
  if (pointee->isVariablyModifiedType())
    bytes = unknown("the array's rows have a run-time length");
  return math.apply(IntOp::Add, pointer, bytes, {64, true});
}

LaneValue Interpreter::operate(BinaryOperatorKind kind, const LaneValue &a, QualType aType,
                               const LaneValue &b, QualType bType) {
  if (a.origins | b.origins)
    addWork((kind == BO_Div || kind == BO_Rem) && b.origins ? kDivisionInstructions : 1);
  if (counting_ || isDeviceCode_)
    countOperation(kind, a, b, aType);
  if (aType->isRealFloatingType())
    return operateOnReals(kind, a, b);
  if (!aType->isScalarType() || aType->isAnyComplexType() || aType->isMemberPointerType() ||
      kind == BO_Cmp || kind == BO_PtrMemD || kind == BO_PtrMemI)
    return arithmetic().opaque({&a, &b}, "the operator is not modelled");
  if (BinaryOperator::isComparisonOp(kind)) {
    const LaneValue gap = a - b;
    lastGap_ = gap.unknown || loops_.empty() ? std::nullopt : std::optional(gap.sample(symbols_));
    for (const LaneValue::Term &term : gap.terms)
      if (!term.coefficient.isUniform(path_.active))
        trace_.testedStrides.insert(term.monomial);
      else if (isDeviceCode_)
        trace_.bounds.insert(term.monomial);
    lastTestSplitsNoBlock_ = (kind == BO_LT || kind == BO_GE) &&
                             !(b.origins & (FromThread | FromThreadCondition)) &&
                             !(a.origins & FromMemory) && isSameInBlock(gap);
    return arithmetic().compare(relationOf(kind), a, b, intTypeOf(aType));
  }
  if (aType->isPointerType() && bType->isPointerType()) {
    if (a.base != b.base)
      return arithmetic().opaque({&a, &b}, "it is the distance between two buffers");
    return arithmetic().apply(IntOp::Divide, a - b,
                              std::max<int64_t>(1, sizeOf(aType->getPointeeType(), context_)),
                              {64, true});
  }
  if (aType->isPointerType())
    return advance(a, aType->getPointeeType(), b, bType, kind == BO_Sub);
  if (bType->isPointerType())
    return advance(b, bType->getPointeeType(), a, aType);
  return arithmetic().apply(intOpOf(kind), a, b, intTypeOf(aType));
}

bool Interpreter::isSameInBlock(const LaneValue &gap) const {
  const int first = firstLane(path_.active);
  bool isSame = blockWidth_ > 0 && gap.isKnown(path_.active) &&
                !(gap.origins & (FromThreadY | FromThreadZ)) &&
                llvm::all_of(gap.terms, [&](const LaneValue::Term &term) {
                  return term.coefficient.isUniform(path_.active) &&
                         term.coefficient[first] % blockWidth_ == 0;
                });
  forEachLane(isSame ? path_.active : 0, [&](int lane) {
    isSame &= (gap.constant[lane] - (firstThread_ + lane) % blockWidth_) % blockWidth_ == 0 &&
              floorDivide(gap.constant[lane], blockWidth_) ==
                  floorDivide(gap.constant[first], blockWidth_);
  });
  return isSame;
}

LaneValue Interpreter::operateAt(const BinaryOperator &site, const LaneValue &a, QualType aType,
                                 const LaneValue &b) {
  const BinaryOperatorKind kind = site.isCompoundAssignmentOp()
                                      ? BinaryOperator::getOpForCompoundAssignment(site.getOpcode())
                                      : site.getOpcode();
  const QualType bType = site.getRHS()->getType();
  if ((kind != BO_Div && kind != BO_Rem) || !isDeviceCode_ || counting_ || !b.origins)
    return operate(kind, a, aType, b, bType);
  const Tally before = trace_.tally;
  LaneValue result = operate(kind, a, aType, b, bType);
  noteSlowOperation(site,
                    {.kind = aType->isIntegerType() ? SlowOperation::Kind::IntegerDivision
                                                    : SlowOperation::Kind::Division,
                     .bits = static_cast<int>(8 * sizeOf(aType, context_))},
                    {a, b}, before);
  if (b.terms.size() != 1 || !aType->isIntegerType())
    return result;
  const std::vector<uint32_t> &factors = symbols_[b.terms[0].monomial].factors;
  const bool isCoordinate = a.origins & FromRemainder;
  if (kind == BO_Rem && (a.origins & FromThread))
    result.origins |= FromRemainder;
  if (!llvm::all_equal(factors))
    return result;
  Trace::Divisor &divisor = trace_.divisors[factors[0]];
  if (kind == BO_Rem) {
    (isCoordinate ? divisor.isModulusOfCoordinate : divisor.isModulusOfIndex) = true;
  } else {
    divisor.ofSize |= isOfArgumentsAlone(a.origins);
    divisor.ofCoordinate |= isCoordinate;
  }
  return result;
}

LaneValue Interpreter::operateOnReals(BinaryOperatorKind kind, const LaneValue &a,
                                      const LaneValue &b) {
  const bool compares = BinaryOperator::isComparisonOp(kind);
  if (!a.real || !b.real) {
    const LaneValue result = arithmetic().opaque({&a, &b}, kFloatingPoint);
    return compares ? convert(result, context_.IntTy, context_.BoolTy) : result;
  }
  const double x = *a.real;
  const double y = *b.real;
  if (compares)
    return arithmetic()
        .compare(relationOf(kind),
                 x < y    ? -1
                 : x == y ? 0
                          : 1,
                 0, {})
        .dependOn(a)
        .dependOn(b);
  return LaneValue::ofReal(kind == BO_Add   ? x + y
                           : kind == BO_Sub ? x - y
                           : kind == BO_Mul ? x * y
                                            : x / y)
      .dependOn(a)
      .dependOn(b);
}

void Interpreter::nameStride(LaneValue &product, const Expr &factor, const LaneValue &factorValue) {
  const auto value = factorValue.asInteger(path_.active);
  const VarDecl *variable = variableOf(factor.IgnoreParenCasts());
  if (value && *value > 1 && variable && !frame().isLibrary) {
    product.strideName = symbols_.note(variable->getNameAsString());
    product.strideValue = *value;
  }
}

void Interpreter::noteAccumulation(const BinaryOperator &assignment, const LaneValue &operand) {
  if (loops_.empty() || !(operand.origins & FromMemory) || trace_.accumulatesProducts ||
      assignment.getType()->isPointerType())
    return;
  // An element that moves with the loop is updated once, not accumulated into.
  const Stmt &loop = *trace_.loops[loops_.back().first].site;
  const auto *element = dyn_cast<ArraySubscriptExpr>(assignment.getLHS()->IgnoreParens());
  const VarDecl *target = rootVariableOf(assignment.getLHS());
  const auto [entry, isNew] = accumulates_.try_emplace(&assignment);
  const bool isInBuffer = element && target && target->getType()->isPointerType() &&
                          !trace_.loops[loops_.back().first].hasBarrier;
  if (isNew && target && (!isInBuffer || !varyingPartOf(*element->getIdx(), loop, index_))) {
    entry->second = assignment.isCompoundAssignmentOp();
    forEach<DeclRefExpr>(assignment.getRHS(), [&](const DeclRefExpr &name) {
      entry->second |= name.getDecl() == target;
    });
  }
  const bool loadedInLoop = !trace_.accesses.empty() && trace_.accesses.back().loop >= 0;
  trace_.accumulates |= entry->second && loadedInLoop;
  trace_.accumulatesProducts = entry->second && loadedInLoop && hasProduct(assignment.getRHS());
}

void Interpreter::noteNarrowing(const Expr &site, QualType computedIn) {
  if (computedIn->isSpecificBuiltinType(BuiltinType::Double) && !frame().isLibrary)
    trace_.narrowings.push_back({&site, path_.weight});
}

} // namespace cuperf
