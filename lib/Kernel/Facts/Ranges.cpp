#include "Kernel/Facts/Ranges.h"

#include "Kernel/Facts/Uses.h"
#include "Kernel/Library.h"

#include <cmath>

using namespace clang;

namespace cuperf {
namespace {

constexpr int kMaxDepth = 14;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

double times(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }

ValueRange combine(BinaryOperatorKind kind, const ValueRange &a, const ValueRange &b,
                   bool isUnsigned) {
  const bool natural = a.low >= 0 && b.low >= 0;
  switch (kind) {
  case BO_Add:
    return {a.low + b.low, a.high + b.high};
  case BO_Sub:
    return {a.low - b.high, a.high - b.low};
  case BO_Mul: {
    const auto corners = {times(a.low, b.low), times(a.low, b.high), times(a.high, b.low),
                          times(a.high, b.high)};
    return {std::min(corners), std::max(corners)};
  }
  case BO_Div:
    return natural && b.low >= 1
               ? ValueRange{std::floor(a.low / b.high), std::floor(a.high / b.low)}
               : ValueRange{};
  case BO_Rem:
    return b.low < 1    ? ValueRange{}
           : a.low >= 0 ? ValueRange{0, std::min(a.high, b.high - 1)}
                        : ValueRange{isUnsigned ? 0 : 1 - b.high, b.high - 1};
  case BO_Shl:
    return natural ? combine(BO_Mul, a, {std::exp2(b.low), std::exp2(b.high)}, isUnsigned)
                   : ValueRange{};
  case BO_Shr:
    return natural ? combine(BO_Div, a, {std::exp2(b.low), std::exp2(b.high)}, isUnsigned)
                   : ValueRange{};
  case BO_And:
    return a.low >= 0 || b.low >= 0 ? ValueRange{0, std::min(a.low >= 0 ? a.high : kInfinity,
                                                             b.low >= 0 ? b.high : kInfinity)}
                                    : ValueRange{};
  case BO_Or:
  case BO_Xor:
    return natural
               ? ValueRange{0, std::exp2(std::ceil(std::log2(std::max(a.high, b.high) + 1))) - 1}
               : ValueRange{};
  default:
    return BinaryOperator::isComparisonOp(kind) || BinaryOperator::isLogicalOp(kind)
               ? ValueRange{0, 1}
               : ValueRange{};
  }
}

bool alwaysLeaves(const Stmt *statement) {
  const auto *block = dyn_cast<CompoundStmt>(statement);
  return block ? !block->body_empty() && alwaysLeaves(block->body_back())
               : isa<ReturnStmt, ContinueStmt, BreakStmt>(statement);
}

/// What may run between a loop's test and a place in its body.
std::vector<const Stmt *> runsUpTo(const Stmt &place, const WhileStmt &loop) {
  const auto *block = dyn_cast<CompoundStmt>(loop.getBody());
  std::vector<const Stmt *> code = {loop.getCond()};
  bool jumps = false;
  forEach<LabelStmt>(block, [&](const LabelStmt &) { jumps = true; });
  if (!block || jumps)
    return {&loop};
  for (const Stmt *statement : block->body()) {
    code.push_back(statement);
    if (isInside(place, *statement))
      break;
  }
  return code;
}

} // namespace

const Expr *initialValueOf(const VarDecl &counter, const ForStmt &loop) {
  if (const auto *declarations = dyn_cast_or_null<DeclStmt>(loop.getInit())) {
    const auto *braces = dyn_cast_or_null<InitListExpr>(counter.getInit());
    return !llvm::is_contained(declarations->decls(), &counter) ? nullptr
           : braces && braces->getNumInits() == 1               ? braces->getInit(0)
                                                                : counter.getInit();
  }
  const auto *assignment = dyn_cast_or_null<BinaryOperator>(loop.getInit());
  return assignment && assignment->getOpcode() == BO_Assign &&
                 variableOf(assignment->getLHS()) == &counter
             ? assignment->getRHS()
             : nullptr;
}

ValueRange Ranges::of(const Expr &written, const Stmt &at, int depth) const {
  const Expr &expression = *written.IgnoreParens();
  if (const auto value = constantOf(&expression, index_.context()))
    return {static_cast<double>(*value), static_cast<double>(*value)};
  if (depth > kMaxDepth || !expression.getType()->isIntegralOrEnumerationType())
    return {};
  ValueRange range = unguarded(expression, at, depth + 1);
  // A narrow type wraps where the arithmetic here does not.
  if (const int bits = 8 * sizeOf(expression.getType(), index_.context());
      bits < 32 && (range.low < 0 || range.high >= std::exp2(bits - 1)))
    range = expression.getType()->isUnsignedIntegerType() ? ValueRange{0, std::exp2(bits) - 1}
                                                          : ValueRange{};
  if (isa<ImplicitCastExpr>(expression))
    return range;
  for (const Stmt *inner = &at, *outer = nullptr;
       (outer = index_.parentOf(*inner, kernel_)) && !isa<LambdaExpr>(outer); inner = outer) {
    if (const auto *choice = dyn_cast<IfStmt>(outer);
        choice && (inner == choice->getThen() || inner == choice->getElse()))
      narrow(range, expression, choice->getCond(), inner == choice->getThen(), {outer}, depth + 1);
    else if (const auto *value = dyn_cast<ConditionalOperator>(outer);
             value && inner != value->getCond())
      narrow(range, expression, value->getCond(), inner == value->getTrueExpr(), {outer},
             depth + 1);
    else if (const auto *loop = dyn_cast<ForStmt>(outer); loop && inner == loop->getBody())
      narrow(range, expression, loop->getCond(), true, {inner}, depth + 1);
    else if (const auto *loop = dyn_cast<WhileStmt>(outer); loop && inner == loop->getBody())
      narrow(range, expression, loop->getCond(), true, runsUpTo(at, *loop), depth + 1);
    else if (const auto *block = dyn_cast<CompoundStmt>(outer);
             block && llvm::none_of(block->body(), llvm::IsaPred<SwitchCase, LabelStmt>))
      for (const Stmt *const *earlier = block->body_begin(); *earlier != inner; ++earlier)
        if (const auto *exit = dyn_cast<IfStmt>(*earlier); exit && alwaysLeaves(exit->getThen()))
          narrow(range, expression, exit->getCond(), false, {block}, depth + 1);
  }
  return range;
}

void Ranges::narrow(ValueRange &range, const Expr &expression, const Expr *condition, bool holds,
                    llvm::ArrayRef<const Stmt *> scope, int depth) const {
  const auto *test =
      dyn_cast_or_null<BinaryOperator>(condition ? condition->IgnoreParenImpCasts() : nullptr);
  if (test && test->getOpcode() == (holds ? BO_LAnd : BO_LOr)) {
    narrow(range, expression, test->getLHS(), holds, scope, depth);
    narrow(range, expression, test->getRHS(), holds, scope, depth);
  }
  if (!test || !test->isComparisonOp() || test->getOpcode() == BO_Cmp ||
      !test->getLHS()->getType()->isIntegerType())
    return;
  const bool onLeft = isSameExpression(*test->getLHS(), expression, index_.context());
  if (!onLeft && !isSameExpression(*test->getRHS(), expression, index_.context()))
    return;
  // What the test showed lasts only while nothing in the expression changes.
  bool changes = false;
  forEach<Expr>(&expression, [&](const Expr &part) {
    const VarDecl *variable = isa<DeclRefExpr>(part) ? variableOf(&part) : nullptr;
    changes |=
        isMemoryAccess(part) || (variable && (spaceOf(*variable) && !builtinOf(*variable)
                                                  ? true
                                                  : variable->getType()->isReferenceType() ||
                                                        llvm::any_of(scope, [&](const Stmt *code) {
                                                          return changeOf(*variable, *code, index_);
                                                        })));
  });
  const ValueRange bound =
      changes ? ValueRange{} : of(*(onLeft ? test->getRHS() : test->getLHS()), *test, depth + 2);
  BinaryOperatorKind kind =
      onLeft ? test->getOpcode() : BinaryOperator::reverseComparisonOp(test->getOpcode());
  kind = holds ? kind : BinaryOperator::negateComparisonOp(kind);
  // Compared as unsigned, a negative number is a large one.
  const bool isUnsigned = test->getLHS()->getType()->isUnsignedIntegerType();
  if (isUnsigned && bound.low < 0)
    return;
  if (kind == BO_LT || kind == BO_LE || kind == BO_EQ)
    range = {isUnsigned ? std::max(range.low, 0.0) : range.low,
             std::min(range.high, bound.high - (kind == BO_LT))};
  if ((kind == BO_GT || kind == BO_GE || kind == BO_EQ) && (!isUnsigned || range.low >= 0))
    range.low = std::max(range.low, bound.low + (kind == BO_GT));
}

ValueRange Ranges::unguarded(const Expr &expression, const Stmt &at, int depth) const {
  if (const auto coordinate = coordinateOf(expression)) {
    const ValueRange &size = blockSizes_[coordinate->axis];
    return coordinate->builtin == Builtin::BlockDim
               ? size
               : ValueRange{0,
                            coordinate->builtin == Builtin::ThreadIdx ? size.high - 1 : kInfinity};
  }
  if (const auto *cast = dyn_cast<CastExpr>(&expression)) {
    const Expr &operand = *cast->getSubExpr();
    const ValueRange range = of(operand, at, depth - 1);
    const bool zeroExtends =
        operand.getType()->isUnsignedIntegerType() &&
        sizeOf(cast->getType(), index_.context()) > sizeOf(operand.getType(), index_.context());
    return zeroExtends && range.low < 0 ? ValueRange{0, kInfinity} : range;
  }
  if (const auto *binary = dyn_cast<BinaryOperator>(&expression);
      binary && !binary->isAssignmentOp())
    return combine(binary->getOpcode(), of(*binary->getLHS(), at, depth),
                   of(*binary->getRHS(), at, depth), binary->getType()->isUnsignedIntegerType());
  if (const auto *choice = dyn_cast<ConditionalOperator>(&expression)) {
    const ValueRange a = of(*choice->getTrueExpr(), *choice->getTrueExpr(), depth);
    const ValueRange b = of(*choice->getFalseExpr(), *choice->getFalseExpr(), depth);
    return {std::min(a.low, b.low), std::max(a.high, b.high)};
  }
  if (const auto *call = dyn_cast<CallExpr>(&expression);
      call && call->getNumArgs() == 2 && call->getDirectCallee() &&
      isLibraryFunction(*call->getDirectCallee(), index_.source())) {
    const ValueRange a = of(*call->getArg(0), at, depth);
    const ValueRange b = of(*call->getArg(1), at, depth);
    const bool comparable = call->getType()->isSignedIntegerType() || (a.low >= 0 && b.low >= 0);
    if (comparable && simpleName(*call->getDirectCallee()) == "min")
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    if (comparable && simpleName(*call->getDirectCallee()) == "max")
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
  }
  const VarDecl *variable = isa<DeclRefExpr>(expression) ? variableOf(&expression) : nullptr;
  return variable ? ofVariable(*variable, at, depth) : ValueRange{};
}

ValueRange Ranges::ofVariable(const VarDecl &variable, const Stmt &at, int depth) const {
  if (simpleName(variable) == "warpSize" && index_.source().isLibrary(variable))
    return {kWarpSize, kWarpSize};
  if (!variable.hasLocalStorage() || spaceOf(variable) || variable.getType()->isReferenceType() ||
      isa<ParmVarDecl>(variable))
    return {};
  if (variable.getInit() && !changeOf(variable, *kernel_.getBody(), index_))
    return of(*variable.getInit(), *variable.getInit(), depth);
  for (const Stmt *inner = &at, *outer = nullptr;
       (outer = index_.parentOf(*inner, kernel_)) && !isa<LambdaExpr>(outer); inner = outer)
    if (const auto *loop = dyn_cast<ForStmt>(outer);
        loop && inner == loop->getBody() && initialValueOf(variable, *loop))
      return ofCounter(variable, *loop, depth);
  // Otherwise it holds one of the values that are assigned to it, or has counted up from one.
  bool countsUp = false;
  ValueRange range = variable.getInit() ? of(*variable.getInit(), *variable.getInit(), depth + 2)
                                        : ValueRange{kInfinity, -kInfinity};
  for (const Use &use : usesOf(variable, index_)) {
    const auto *assignment = dyn_cast_or_null<BinaryOperator>(use.by);
    if (use.kind == Use::Kind::Read)
      continue;
    const auto *step = dyn_cast_or_null<UnaryOperator>(use.by);
    if (use.kind == Use::Kind::Write && variable.getType()->isSignedIntegerType() &&
        sizeOf(variable.getType(), index_.context()) >= 4 &&
        (step ? step->isIncrementOp()
              : assignment && assignment->getOpcode() == BO_AddAssign &&
                    of(*assignment->getRHS(), *assignment, depth + 4).low >= 0)) {
      countsUp = true;
      continue;
    }
    if (use.kind != Use::Kind::Write || !assignment || assignment->getOpcode() != BO_Assign ||
        range.high == kInfinity)
      return {};
    const ValueRange assigned = of(*assignment->getRHS(), *assignment, depth + 4);
    range = {std::min(range.low, assigned.low), std::max(range.high, assigned.high)};
  }
  return range.low <= range.high ? ValueRange{range.low, countsUp ? kInfinity : range.high}
                                 : ValueRange{};
}

ValueRange Ranges::ofCounter(const VarDecl &counter, const ForStmt &loop, int depth) const {
  const Expr *step = loop.getInc() ? loop.getInc()->IgnoreParens() : nullptr;
  if (!step || !loop.getCond() || variableOf(targetOf(*step)) != &counter ||
      changeOf(counter, *loop.getBody(), index_) || changeOf(counter, *loop.getCond(), index_))
    return {};
  const Expr &initial = *initialValueOf(counter, loop);
  const ValueRange start = of(initial, initial, depth);
  const auto *unary = dyn_cast<UnaryOperator>(step);
  const auto *compound = dyn_cast<CompoundAssignOperator>(step);
  if (!unary && !compound)
    return {};
  const BinaryOperatorKind kind =
      unary ? (unary->isIncrementOp() ? BO_AddAssign : BO_SubAssign) : compound->getOpcode();
  const ValueRange amount = unary ? ValueRange{1, 1} : of(*compound->getRHS(), *step, depth);
  if (amount.low < 1)
    return {};
  if (kind == BO_SubAssign)
    return {-kInfinity, start.high};
  if (kind != BO_AddAssign && start.low < 0)
    return {};
  if (kind == BO_DivAssign || kind == BO_ShrAssign)
    return {0, start.high};
  if (kind != BO_AddAssign && kind != BO_MulAssign && kind != BO_ShlAssign)
    return {};
  ValueRange range{start.low, kInfinity};
  narrow(range, *targetOf(*step), loop.getCond(), true, {loop.getBody()}, depth);
  // With a fixed start and step, the last value is the last multiple below the bound.
  if (kind == BO_AddAssign && start.low == start.high && amount.low == amount.high &&
      std::isfinite(range.high))
    range.high = start.low + std::floor((range.high - start.low) / amount.low) * amount.low;
  return range;
}

} // namespace cuperf
