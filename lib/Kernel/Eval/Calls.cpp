#include "Kernel/Eval/Interpreter.h"

#include <clang/AST/ASTLambda.h>
#include <cmath>

using namespace clang;

namespace cuperf {
namespace {

/// Recursion is followed this deep, which is enough to see its accesses.
constexpr int kMaxRecursion = 2;

std::optional<double> applyRealFunction(StringRef name, double x) {
  name.consume_front("__builtin_");
  static const std::map<StringRef, double (*)(double)> functions = {
      {"ceil", ::ceil}, {"floor", ::floor}, {"round", ::round}, {"trunc", ::trunc},
      {"sqrt", ::sqrt}, {"log2", ::log2},   {"log", ::log}};
  const auto found = functions.find(name.ends_with("f") ? name.drop_back() : name);
  return found == functions.end() ? std::nullopt : std::optional(found->second(x));
}

/// The type that a call leaves its result in: a reference, for an lvalue.
QualType resultTypeOf(const Expr &site, const ASTContext &context) {
  if (isa<CXXConstructExpr>(site))
    return context.VoidTy;
  return site.isGLValue() ? context.getLValueReferenceType(site.getType()) : site.getType();
}

} // namespace

Interpreter::Call Interpreter::evaluateCall(const CallExpr &expression) {
  Call call{expression, expression.getDirectCallee()};
  call.expressions.assign(expression.arg_begin(), expression.arg_end());
  if (const auto *method = dyn_cast_or_null<CXXMethodDecl>(call.callee)) {
    if (isa<CXXOperatorCallExpr>(expression) && !method->isExplicitObjectMemberFunction()) {
      call.selfExpression = call.expressions.front();
      call.expressions.erase(call.expressions.begin());
    } else if (const auto *memberCall = dyn_cast<CXXMemberCallExpr>(&expression)) {
      call.selfExpression = memberCall->getImplicitObjectArgument();
    }
  } else if (!call.callee) {
    const auto &functions = memory_[evaluate(expression.getCallee()).base].functions;
    call.callee = functions.size() == 1 ? functions.front() : nullptr;
  }
  for (const Expr *argument : call.expressions)
    call.arguments.push_back(evaluate(argument));
  if (call.selfExpression)
    call.self = evaluate(call.selfExpression);
  return call;
}

LaneValue Interpreter::invoke(const Call &call) {
  if (!path_.active)
    return {};
  const auto *method = dyn_cast_or_null<CXXMethodDecl>(call.callee);
  if (method && method->isTrivial() &&
      (method->isCopyAssignmentOperator() || method->isMoveAssignmentOperator())) {
    const QualType type = call.selfExpression->getType()->isPointerType()
                              ? call.selfExpression->getType()->getPointeeType()
                              : call.selfExpression->getType();
    record(AccessKind::Load, call.arguments[0], type, call.expressions[0]);
    store(call.self, call.arguments[0], type, call.selfExpression);
    return call.self;
  }
  if (call.callee &&
      (index_.source().isLibrary(*call.callee->getFirstDecl()) || call.callee->getBuiltinID()))
    if (auto result = callLibraryMath(call))
      return *result;
  if (auto result = callIntrinsic(call))
    return *result;

  trace_.metErrors |= call.callee && call.callee->isInvalidDecl();
  const FunctionDecl *definition = nullptr;
  if (call.callee && call.callee->getBody(definition) && !definition->isDependentContext() &&
      !(method && method->isVirtual()) && shouldEnter(*definition)) {
    const bool tooDeep = frames_.size() > kMaxCallDepth || isOverBudget();
    if (!tooDeep && llvm::count_if(frames_, [&](const Frame &open) {
                      return open.function == definition;
                    }) < kMaxRecursion)
      return enter(*definition, call);
    trace_.exceededBudget |= tooDeep;
  }
  const bool uniform = isUniform(call);
  skipCall(call);
  if (call.callee && call.callee->isNoReturn())
    exitLanes();
  if (const auto *assignment = dyn_cast<CXXOperatorCallExpr>(&call.site);
      assignment && assignment->isAssignmentOp())
    return call.selfExpression ? call.self : call.arguments[0];
  const QualType type = resultTypeOf(call.site, context_);
  if (type->isVoidType())
    return {};
  LaneValue result = anyValue(
      call.site.isGLValue() ? context_.getIncompleteArrayType(context_.CharTy, {}, 0) : type,
      uniform);
  if (!isAggregate(type) && !call.site.isGLValue())
    for (const LaneValue &argument : call.arguments)
      result.origins |= argument.origins;
  // The bits of a `__half` are not followed, and nearly always were loaded.
  const Expr *source = call.selfExpression        ? call.selfExpression
                       : call.expressions.empty() ? nullptr
                                                  : call.expressions.front();
  if (source && type->isRealFloatingType() && source->getType()->isRecordType() &&
      sizeOf(source->getType(), context_) == 2 && !trace_.accesses.empty())
    result.origins |= FromMemory;
  return result;
}

std::optional<LaneValue> Interpreter::callLibraryMath(const Call &call) {
  const StringRef name = simpleName(*call.callee);
  const QualType type = call.site.getType();
  if (call.arguments.empty() || call.selfExpression || name.empty())
    return std::nullopt;
  const auto argument = [&](size_t index) {
    const Expr &written = *call.expressions[index];
    const LaneValue value = written.isGLValue()
                                ? load(call.arguments[index], written.getType(), &written)
                                : call.arguments[index];
    return convert(value, written.getType(), type);
  };
  const auto yield = [&](const LaneValue &value) {
    if (!call.site.isGLValue())
      return value;
    LaneValue temporary = newObject();
    store(temporary, value, type);
    return temporary;
  };
  if (isOneOf(name, {"__builtin_expect", "__builtin_assume_aligned", "__builtin_addressof",
                     "addressof", "__addressof"}) ||
      (isOneOf(name, {"move", "forward"}) && call.arguments.size() == 1))
    return call.arguments[0];
  if (!type->isIntegerType() && !type->isRealFloatingType())
    return std::nullopt;
  const bool isMin = isOneOf(name, {"min", "umin", "llmin", "ullmin", "fmin", "fminf"});
  if (call.arguments.size() == 2 &&
      (isMin || isOneOf(name, {"max", "umax", "llmax", "ullmax", "fmax", "fmaxf"}))) {
    const LaneValue a = argument(0);
    const LaneValue b = argument(1);
    const LaneValue firstWins = operate(isMin ? BO_LT : BO_GT, a, type, b, type);
    return yield(arithmetic().select(arithmetic().truth(firstWins), a, b).dependOn(a).dependOn(b));
  }
  if (call.arguments.size() == 2 && isOneOf(name, {"__mul24", "__umul24"})) {
    LaneValue product = operate(BO_Mul, argument(0), type, argument(1), type);
    for (const size_t index : {0, 1})
      nameStride(product, *call.expressions[index], call.arguments[index]);
    return product;
  }
  if (type->isIntegerType() && isOneOf(name, {"abs", "labs", "llabs"})) {
    const LaneValue value = argument(0);
    return arithmetic().select(arithmetic().truth(operate(BO_LT, value, type, 0, type)),
                               scale(value, -1), value);
  }
  if (type->isRealFloatingType() && call.expressions[0]->isPRValue() &&
      call.expressions[0]->getType()->isArithmeticType()) {
    const std::optional<double> x = argument(0).real;
    if (const auto result = x ? applyRealFunction(name, *x) : std::nullopt)
      return LaneValue::ofReal(*result).dependOn(call.arguments[0]);
    if (x && isOneOf(name, {"pow", "powf"}) && call.arguments.size() == 2)
      if (const std::optional<double> y = argument(1).real)
        return LaneValue::ofReal(std::pow(*x, *y))
            .dependOn(call.arguments[0])
            .dependOn(call.arguments[1]);
  }
  return std::nullopt;
}

bool Interpreter::isUniform(const Call &call) {
  const auto holdsUniform = [&](const LaneValue &value) {
    const Object &object = memory_[value.base];
    return value.isUniform(path_.active) &&
           (object.space || (object.contents.fill != Contents::Fill::Unknown &&
                             llvm::all_of(object.contents.cells, [&](const auto &cell) {
                               return cell.second.value.isUniform(path_.active);
                             })));
  };
  if (laneCount(path_.live) == 1)
    return true;
  // Only the library's plain functions of their arguments are known not to read the thread's index.
  return call.callee && index_.source().isLibrary(*call.callee) && !call.arguments.empty() &&
         !call.selfExpression && isOneOf(topNamespace(*call.callee), {"", "std"}) &&
         llvm::all_of(call.arguments, holdsUniform);
}

void Interpreter::forgetArguments(const Call &call) {
  const auto isClosure = [](QualType type) {
    return type->getAsCXXRecordDecl() && type->getAsCXXRecordDecl()->isLambda();
  };
  for (const auto [expression, value] : llvm::zip(call.expressions, call.arguments)) {
    const QualType type = expression->getType();
    const QualType target = expression->isGLValue() ? type : type->getPointeeType();
    const auto *addressOf = dyn_cast<UnaryOperator>(expression->IgnoreParenCasts());
    // A closure writes through what it captured, however it is passed.
    if (isClosure(type))
      forget(value.base, laneCount(path_.live) == 1);
    else if (target.isNull() || target.isConstQualified())
      continue;
    else if (addressOf && addressOf->getOpcode() == UO_AddrOf &&
             !isa<ArraySubscriptExpr>(addressOf->getSubExpr()->IgnoreParens()))
      forgetPart(value, addressOf->getSubExpr()->getType());
    else
      forgetPart(value, expression->isGLValue() ? type : context_.VoidTy);
  }
  const auto *method = dyn_cast_or_null<CXXMethodDecl>(call.callee);
  if (method && isLambdaCallOperator(method))
    forget(call.self.base, laneCount(path_.live) == 1);
  else if (method && method->isInstance() && !method->isConst())
    forgetPart(call.self, context_.getCanonicalTagType(method->getParent()));
}

void Interpreter::bindCaptures(const CXXMethodDecl &callOperator) {
  llvm::DenseMap<const ValueDecl *, FieldDecl *> captures;
  FieldDecl *capturedThis = nullptr;
  callOperator.getParent()->getCaptureFields(captures, capturedThis);
  const LaneValue closure = frame().self;
  for (const auto &[variable, field] : captures) {
    LaneValue address = addressOfField(closure, *field);
    if (field->getType()->isReferenceType())
      address = load(address, field->getType());
    frame().addresses[variable] = address;
  }
  if (capturedThis) {
    const LaneValue address = addressOfField(closure, *capturedThis);
    frame().self =
        capturedThis->getType()->isPointerType() ? load(address, capturedThis->getType()) : address;
  }
}

LaneValue Interpreter::enter(const FunctionDecl &definition, const Call &call) {
  const Path before = path_;
  const bool isLibrary = index_.source().isLibrary(definition) || definition.isImplicit();
  const Expr *userCall = userSite(&call.site);
  frames_.push_back({.function = &definition,
                     .isLibrary = isLibrary,
                     .userCall = userCall,
                     .firstObject = memory_.nextId(),
                     .self = call.self});
  if (!isLibrary)
    trace_.functions.insert(&definition);
  for (const auto [parameter, argument] : llvm::zip(definition.parameters(), call.arguments)) {
    const QualType type = parameter->getType();
    const bool passedByAddress = type->isReferenceType() || isAggregate(type);
    const LaneValue address = frame().addresses[parameter] =
        passedByAddress ? argument : newObject(parameter);
    if (!passedByAddress)
      store(address, argument, type);
  }
  if (isLambdaCallOperator(&definition))
    bindCaptures(cast<CXXMethodDecl>(definition));
  if (const auto *constructor = dyn_cast<CXXConstructorDecl>(&definition))
    runMemberInitializers(*constructor);
  execute(definition.getBody());
  settleExits(0);

  std::optional<Contents> result = std::move(frame().result);
  frames_.pop_back();
  const Path after = std::exchange(path_, before);
  path_.live = after.live;
  path_.active &= after.live;
  path_.region = after.region;
  const QualType type = definition.getReturnType();
  if (type->isVoidType())
    return {};
  if (!result)
    return anyValue(type, laneCount(path_.live) == 1);
  const LaneValue holder = newObject();
  memory_.modify(holder.base) = std::move(*result);
  return isAggregate(type) ? holder : load(holder, type);
}

void Interpreter::executeReturn(const ReturnStmt &statement) {
  const QualType type = frame().function->getReturnType();
  if (const Expr *value = statement.getRetValue(); value && type->isVoidType()) {
    evaluate(value);
  } else if (value) {
    const LaneValue holder = newObject();
    initialize(holder, type, value);
    Frame &current = frame();
    Condition &earlier = current.returned;
    const Contents &contents = memory_[holder.base].contents;
    earlier.mayFail = path_.active;
    current.result = current.result
                         ? merge(earlier, earlier.mayHold | path_.active, *current.result, contents)
                         : contents;
    earlier.mayHold |= path_.active;
    earlier.typically |= path_.typical ? path_.active : 0;
    earlier.doubt = std::max({earlier.doubt, path_.doubt, Doubt::Uniform});
  }
  // The first frame is the outside world, so the second is the function that was started.
  if (frames_.size() == 2)
    exitLanes();
  path_.active = 0;
}

} // namespace cuperf
