#include "Kernel/Summary/Precision.h"

#include "Kernel/CudaSyntax.h"
#include "Kernel/Library.h"

using namespace clang;

namespace cuperf {
namespace {

bool isDouble(const Expr &expression) {
  return expression.getType()->isSpecificBuiltinType(BuiltinType::Double);
}

/// A tree of double-precision operations, down to where its operands become doubles.
struct DoubleTree {
  const SourceMap &source;
  int operations = 0;
  bool hasFloat = false;
  /// The author asked for doubles, with a variable or a cast.
  bool isDeliberate = false;
  bool needsDouble = false;
  const Expr *cause = nullptr;

  void visit(const Expr *expression) {
    expression = expression->IgnoreParens();
    if (!isDouble(*expression)) {
      hasFloat |= expression->getType()->isRealFloatingType();
      needsDouble |=
          expression->getType()->isIntegerType() && !constantOf(expression, source.context());
    } else if (Expr::EvalResult folded;
               expression->EvaluateAsRValue(folded, source.context()) && folded.Val.isFloat()) {
      const double value = folded.Val.getFloat().convertToDouble();
      needsDouble |= static_cast<double>(static_cast<float>(value)) != value;
      if (!cause && isDouble(*expression->IgnoreImpCasts()))
        cause = expression;
    } else if (const auto *cast = dyn_cast<ImplicitCastExpr>(expression);
               cast && cast->getCastKind() != CK_LValueToRValue && !cast->isPartOfExplicitCast()) {
      visit(cast->getSubExpr());
    } else if (const auto *binary = dyn_cast<BinaryOperator>(expression);
               binary && (binary->isAdditiveOp() || binary->isMultiplicativeOp())) {
      visitOperands(*binary);
    } else if (const auto *unary = dyn_cast<UnaryOperator>(expression);
               unary && unary->isArithmeticOp()) {
      visit(unary->getSubExpr());
    } else if (const auto *choice = dyn_cast<ConditionalOperator>(expression)) {
      // The compiler does not look through a choice for floats in disguise.
      needsDouble = true;
      visit(choice->getTrueExpr());
      visit(choice->getFalseExpr());
    } else {
      visitCall(dyn_cast<CallExpr>(expression));
    }
  }

  void visitOperands(const BinaryOperator &binary) {
    ++operations;
    visit(binary.getLHS());
    visit(binary.getRHS());
  }

  void visitCall(const CallExpr *call) {
    if (!call || !call->getDirectCallee() || !isLibraryFunction(*call->getDirectCallee(), source) ||
        roleOf(*call->getDirectCallee()) != LibraryRole::Pure) {
      isDeliberate = true;
      return;
    }
    ++operations;
    needsDouble |=
        !isOneOf(simpleName(*call->getDirectCallee()), {"fmax", "fmin", "max", "min", "fabs"});
    for (const Expr *argument : call->arguments())
      visit(argument);
    cause = cause ? cause : call->getCallee();
  }
};

} // namespace

std::optional<DoublePromotion> findPromotion(const Expr &narrowing, const SourceMap &source) {
  DoubleTree tree{source};
  if (const auto *binary = dyn_cast<BinaryOperator>(&narrowing))
    tree.visitOperands(*binary);
  else
    tree.visit(cast<CastExpr>(narrowing).getSubExpr());
  const auto *test = dyn_cast<BinaryOperator>(&narrowing);
  const bool endsInFloat = !test || !test->isComparisonOp();
  // One operation on values that are floats rounds the same in either precision, and is narrowed.
  if (tree.isDeliberate || !(tree.hasFloat || endsInFloat) || !tree.cause || tree.operations == 0 ||
      (tree.operations == 1 && !tree.needsDouble))
    return std::nullopt;
  return DoublePromotion{source.locate(tree.cause->getBeginLoc()),
                         source.textOf(tree.cause->getSourceRange()), tree.operations};
}

} // namespace cuperf
