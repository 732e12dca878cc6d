#include "Kernel/Eval/Interpreter.h"

using namespace clang;

namespace cuperf {
namespace {

/// The expression that a purely syntactic wrapper stands for, or null.
const Expr *unwrapped(const Expr &expression) {
  if (const auto *paren = dyn_cast<ParenExpr>(&expression))
    return paren->getSubExpr();
  if (const auto *full = dyn_cast<FullExpr>(&expression))
    return full->getSubExpr();
  if (const auto *bound = dyn_cast<CXXBindTemporaryExpr>(&expression))
    return bound->getSubExpr();
  if (const auto *argument = dyn_cast<SubstNonTypeTemplateParmExpr>(&expression))
    return argument->getReplacement();
  if (const auto *argument = dyn_cast<CXXDefaultArgExpr>(&expression))
    return argument->getExpr();
  if (const auto *initializer = dyn_cast<CXXDefaultInitExpr>(&expression))
    return initializer->getExpr();
  if (const auto *rewritten = dyn_cast<CXXRewrittenBinaryOperator>(&expression))
    return rewritten->getSemanticForm();
  if (const auto *property = dyn_cast<PseudoObjectExpr>(&expression))
    return property->getResultExpr();
  if (const auto *opaque = dyn_cast<OpaqueValueExpr>(&expression))
    return opaque->getSourceExpr();
  return nullptr;
}

} // namespace

Interpreter::Interpreter(const UnitIndex &index, Mask lanes, int64_t stepBudget, Counting *counting)
    : index_(index), context_(index.context()), counting_(counting), path_{lanes, lanes},
      frames_(1), stepBudget_(stepBudget) {}

IntType Interpreter::intTypeOf(QualType type) const {
  if (!type->isIntegralOrEnumerationType())
    return {64, true};
  return {static_cast<int>(std::clamp<int64_t>(8 * sizeOf(type, context_), 8, 64)),
          type->isSignedIntegerOrEnumerationType()};
}

std::optional<int64_t> Interpreter::folded(const Expr &expression) {
  if (!expression.isPRValue() || !expression.getType()->isIntegralOrEnumerationType())
    return std::nullopt;
  const auto known = folded_.find(&expression);
  return known != folded_.end() ? known->second
                                : folded_[&expression] = constantOf(&expression, context_);
}

LaneValue Interpreter::evaluate(const Expr *expression) {
  ++steps_;
  if (!expression || expression->containsErrors() || expression->isTypeDependent()) {
    trace_.metErrors = true;
    return unknown("the code has an error");
  }
  if (const auto *cast = dyn_cast<CastExpr>(expression))
    return evaluateCast(*cast);
  if (const auto *name = dyn_cast<DeclRefExpr>(expression))
    return evaluateName(*name->getDecl());
  if (const auto *binary = dyn_cast<BinaryOperator>(expression))
    return evaluateBinary(*binary);
  if (const auto *literal = dyn_cast<IntegerLiteral>(expression))
    return literal->getValue().sextOrTrunc(64).getSExtValue();
  if (const auto *member = dyn_cast<MemberExpr>(expression))
    return evaluateMember(*member);
  if (const auto *subscript = dyn_cast<ArraySubscriptExpr>(expression)) {
    const LaneValue base = evaluate(subscript->getBase());
    return advance(base, subscript->getType(), evaluate(subscript->getIdx()),
                   subscript->getIdx()->getType());
  }
  if (const auto *unary = dyn_cast<UnaryOperator>(expression))
    return evaluateUnary(*unary);
  if (const Expr *inner = unwrapped(*expression))
    return evaluate(inner);
  if (const auto value = folded(*expression))
    return arithmetic().convert(*value, {64, true}, intTypeOf(expression->getType()));
  return evaluateOther(*expression);
}

LaneValue Interpreter::evaluateOther(const Expr &expression) {
  if (const auto *kernelCall = dyn_cast<CUDAKernelCallExpr>(&expression)) {
    launch(*kernelCall);
    return {};
  }
  if (const auto *call = dyn_cast<CallExpr>(&expression))
    return invoke(evaluateCall(*call));
  if (const auto *conditional = dyn_cast<AbstractConditionalOperator>(&expression))
    return evaluateConditional(*conditional, false);
  if (const auto *literal = dyn_cast<FloatingLiteral>(&expression))
    return LaneValue::ofReal(literal->getValueAsApproximateDouble());
  if (const auto *temporary = dyn_cast<MaterializeTemporaryExpr>(&expression))
    return materialize(*temporary->getSubExpr());
  if (const auto *literal = dyn_cast<CompoundLiteralExpr>(&expression))
    return expression.isGLValue() ? materialize(*literal->getInitializer())
                                  : evaluate(literal->getInitializer());
  if (isa<CXXThisExpr>(expression))
    return frame().self;
  if (isa<CXXNullPtrLiteralExpr>(expression))
    return 0;
  if (isa<CXXThrowExpr>(expression)) {
    exitLanes();
    return {};
  }
  if (const auto *list = dyn_cast<InitListExpr>(&expression);
      list && list->isGLValue() && list->getNumInits() == 1)
    return evaluate(list->getInit(0));
  if (isa<InitListExpr, CXXParenListInitExpr, CXXConstructExpr, LambdaExpr, ImplicitValueInitExpr,
          CXXScalarValueInitExpr>(expression)) {
    const LaneValue temporary = newObject();
    initialize(temporary, expression.getType(), &expression);
    return isAggregate(expression.getType()) ? temporary : load(temporary, expression.getType());
  }
  if (const auto *allocation = dyn_cast<CXXNewExpr>(&expression);
      allocation && !allocation->isArray()) {
    LaneValue object = allocation->getNumPlacementArgs() == 1
                           ? evaluate(allocation->getPlacementArg(0))
                           : newObject();
    initialize(object, allocation->getAllocatedType(), allocation->getInitializer());
    return object;
  }
  if (const auto *block = dyn_cast<StmtExpr>(&expression);
      block && !block->getSubStmt()->body_empty()) {
    const CompoundStmt &body = *block->getSubStmt();
    executeSequence({body.body_begin(), body.size() - 1});
    if (const auto *last = dyn_cast<Expr>(body.body_back()))
      return evaluate(last);
    execute(body.body_back());
    return {};
  }
  bool uniform = true;
  for (const Stmt *child : expression.children())
    if (const auto *operand = dyn_cast_or_null<Expr>(child))
      uniform &= evaluate(operand).isUniform(path_.active);
  if (!expression.isGLValue())
    return anyValue(expression.getType(), uniform);
  LaneValue temporary = newObject();
  forget(temporary.base, uniform);
  return temporary;
}

LaneValue Interpreter::evaluateName(const ValueDecl &declaration) {
  const auto *enumerator = dyn_cast<EnumConstantDecl>(&declaration);
  return enumerator ? enumerator->getInitVal().extOrTrunc(64).getSExtValue()
                    : addressOf(declaration);
}

LaneValue Interpreter::evaluateMember(const MemberExpr &member) {
  const auto *field = dyn_cast<FieldDecl>(member.getMemberDecl());
  if (!field)
    return evaluateName(*member.getMemberDecl());
  const LaneValue address = addressOfField(evaluate(member.getBase()), *field);
  return field->getType()->isReferenceType() ? load(address, field->getType()) : address;
}

LaneValue Interpreter::loadFrom(const Expr *lvalue) {
  if (const auto *conditional = dyn_cast<AbstractConditionalOperator>(lvalue->IgnoreParens()))
    return evaluateConditional(*conditional, true);
  if (const auto *cast = dyn_cast<ImplicitCastExpr>(lvalue->IgnoreParens());
      cast && cast->getCastKind() == CK_NoOp)
    return loadFrom(cast->getSubExpr());
  // The value of `a = b[i] = c` is not read back from memory.
  const bool justWritten = targetOf(*lvalue->IgnoreParens()) != nullptr;
  return load(evaluate(lvalue), lvalue->getType(), justWritten ? nullptr : lvalue);
}

LaneValue Interpreter::evaluateCast(const CastExpr &cast) {
  const Expr *operand = cast.getSubExpr();
  switch (cast.getCastKind()) {
  case CK_LValueToRValue:
    return loadFrom(operand);
  case CK_DerivedToBase:
  case CK_UncheckedDerivedToBase:
  case CK_BaseToDerived:
    return addressOfBase(evaluate(operand), cast);
  case CK_FloatingCast:
    if (cast.getType()->isSpecificBuiltinType(BuiltinType::Float))
      noteNarrowing(cast, operand->getType());
    [[fallthrough]];
  case CK_IntegralCast:
  case CK_IntegralToBoolean:
  case CK_IntegralToFloating:
  case CK_FloatingToIntegral:
  case CK_FloatingToBoolean:
  case CK_PointerToBoolean:
    return convert(evaluate(operand), operand->getType(), cast.getType());
  case CK_LValueToRValueBitCast:
    return anyValue(cast.getType(),
                    load(evaluate(operand), operand->getType(), operand).isUniform(path_.active));
  default:
    return evaluate(operand);
  }
}

LaneValue Interpreter::evaluateUnary(const UnaryOperator &unary) {
  const QualType type = unary.getSubExpr()->getType();
  if (unary.getOpcode() == UO_LNot) {
    const Tested tested = test(unary.getSubExpr());
    LaneValue result = arithmetic().fromCondition(!tested.condition);
    result.origins = tested.origins;
    result.conditionAssumption = tested.assumption;
    return result;
  }
  LaneValue operand = evaluate(unary.getSubExpr());
  if (unary.getOpcode() == UO_Minus)
    return operate(BO_Sub, convert(0, context_.IntTy, type), type, operand, type);
  if (unary.getOpcode() == UO_Not)
    return operate(BO_Sub, -1, type, operand, type);
  if (!unary.isIncrementDecrementOp())
    return operand;
  const LaneValue before = load(operand, type, unary.getSubExpr());
  const QualType stepType = type->isPointerType() ? context_.IntTy : type;
  store(operand,
        operate(unary.isIncrementOp() ? BO_Add : BO_Sub, before, type,
                convert(1, context_.IntTy, stepType), stepType),
        type, unary.getSubExpr());
  return unary.isPostfix() ? before : operand;
}

LaneValue Interpreter::evaluateBinary(const BinaryOperator &binary) {
  if (binary.isAssignmentOp())
    return evaluateAssignment(binary);
  if (binary.isLogicalOp())
    return evaluateLogical(binary);
  const LaneValue left = evaluate(binary.getLHS());
  LaneValue right = evaluate(binary.getRHS());
  if (binary.isCommaOp())
    return right;
  if (binary.isComparisonOp())
    noteNarrowing(binary, binary.getLHS()->getType());
  LaneValue result = operateAt(binary, left, binary.getLHS()->getType(), right);
  if (binary.getOpcode() == BO_Mul && binary.getType()->isIntegerType() &&
      !result.isUniform(path_.active)) {
    nameStride(result, *binary.getLHS(), left);
    nameStride(result, *binary.getRHS(), right);
  }
  return result;
}

LaneValue Interpreter::evaluateAssignment(const BinaryOperator &assignment) {
  const Expr *target = assignment.getLHS();
  LaneValue value = evaluate(assignment.getRHS());
  LaneValue address = evaluate(target);
  noteAccumulation(assignment, value);
  if (const auto *compound = dyn_cast<CompoundAssignOperator>(&assignment)) {
    const QualType wide = compound->getComputationLHSType();
    if (target->getType()->isSpecificBuiltinType(BuiltinType::Float))
      noteNarrowing(assignment, wide);
    const LaneValue before =
        convert(load(address, target->getType(), target), target->getType(), wide);
    value = convert(operateAt(assignment, before, wide, value),
                    compound->getComputationResultType(), target->getType());
  }
  store(address, value, target->getType(), target);
  return address;
}

Interpreter::Tested Interpreter::test(const Expr *expression) {
  const LaneValue value = evaluate(expression);
  const auto *comparison =
      dyn_cast_or_null<BinaryOperator>(expression ? expression->IgnoreParens() : nullptr);
  return {arithmetic().truth(value), expression, value.origins,
          value.condition ? value.conditionAssumption : value.assumption,
          comparison && comparison->isRelationalOp() &&
              comparison->getLHS()->getType()->isIntegerType() && lastTestSplitsNoBlock_};
}

LaneValue Interpreter::evaluateLogical(const BinaryOperator &logical) {
  const bool isAnd = logical.getOpcode() == BO_LAnd;
  const Tested left = test(logical.getLHS());
  Tested right{};
  const Path before = path_;
  path_.active &= isAnd ? left.condition.mayHold : left.condition.mayFail;
  path_.doubt = std::max(path_.doubt, left.condition.doubt);
  if (path_.active)
    right = test(logical.getRHS());
  path_ = before;
  LaneValue result = arithmetic().fromCondition(isAnd ? left.condition && right.condition
                                                      : left.condition || right.condition);
  result.origins = left.origins | right.origins;
  result.conditionAssumption = left.assumption ? left.assumption : right.assumption;
  return result;
}

LaneValue Interpreter::evaluateConditional(const AbstractConditionalOperator &conditional,
                                           bool loaded) {
  const Tested tested = test(conditional.getCond());
  const Mask entered = path_.active;
  const bool takesBoth =
      (entered & tested.condition.mayHold) && (entered & tested.condition.mayFail);
  const QualType type = conditional.getType();
  // A choice between two objects becomes one temporary, as no pointer could point to both.
  const bool copies = takesBoth && !loaded && isAggregate(type);
  LaneValue temporary = copies ? newObject() : LaneValue();
  std::optional<LaneValue> values[2];
  const auto arm = [&](int which, const Expr *expression) {
    LaneValue value = loaded ? loadFrom(expression) : evaluate(expression);
    if (copies)
      store(temporary, load(value, type, expression), type);
    else if (path_.active)
      values[which] = std::move(value);
  };
  branch(
      tested, [&] { arm(0, conditional.getTrueExpr()); },
      [&] { arm(1, conditional.getFalseExpr()); });
  if (copies)
    return temporary;
  LaneValue result = values[0] && values[1]
                         ? merge(tested.condition, entered, *values[0], *values[1])
                         : values[0].value_or(values[1].value_or(LaneValue()));
  result.origins |= tested.origins;
  return result;
}

} // namespace cuperf
