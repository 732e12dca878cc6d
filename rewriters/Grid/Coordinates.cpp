#include "Kernel/Facts/Uses.h"
#include "rewriters/Grid/Nest.h"

using namespace clang;

namespace cuperf::grid {
namespace {

/// Finds the smallest expressions in which blockIdx and threadIdx add up to the axes.
class CoordinateFinder {
public:
  CoordinateFinder(Nest &nest, const FunctionDecl &kernel, const UnitIndex &index,
                   const FlowSettings &settings)
      : nest_(nest), index_(index), changed_(variablesChangedBy(kernel.getBody())) {
    for (const auto &[node, numerator, divisor] : nest.flow.divisions)
      if (settings.divisionOf(numerator, divisor))
        divisions_.insert(node);
  }

  /// Returns whether the code is a number that still depends on the launch's shape.
  bool visit(const Stmt *code) {
    if (!code)
      return false;
    const auto *expression = dyn_cast<Expr>(code);
    const Value *value = expression ? nest_.flow.valueOf(*expression) : nullptr;
    const bool isPosition = value && nest_.algebra.has(value->number, Meaning::Kind::Position);
    if (value && (coordinateOf(*code) || divisions_.contains(code) ||
                  callsForCoordinates(*code, index_.source()))) {
      if (!variablesChangedBy(code).empty() || (!isPosition && !replace(*expression, *value)))
        stray = expression;
      return isPosition;
    }
    if (isa<DeclRefExpr>(code))
      return isPosition;
    if (const auto *argument = dyn_cast<CXXDefaultArgExpr>(code)) {
      forEach<Expr>(argument, [&](const Expr &part) {
        stray = coordinateOf(part) || callsForCoordinates(part, index_.source()) ? &part : stray;
      });
      return false;
    }
    if (const auto *declarations = dyn_cast<DeclStmt>(code)) {
      // Such a variable is left out once its uses have been replaced.
      for (const Decl *declaration : declarations->decls())
        if (const auto *variable = dyn_cast<VarDecl>(declaration);
            variable && visit(variable->getInit()) && llvm::is_contained(changed_, variable))
          stray = variable->getInit();
      return false;
    }
    const Expr *open = nullptr;
    for (const Stmt *child : code->children())
      open = visit(child) ? cast<Expr>(child) : open;
    if (!open)
      return false;
    if (!value || !isa<BinaryOperator, ParenExpr, CastExpr, CallExpr>(code) ||
        widensWrapped(*code, *open) || !isIndexType(expression->getType(), index_.context()) ||
        expression->HasSideEffects(index_.context(), false) ||
        !nest_.algebra.isKnown(value->number)) {
      stray = open;
      return false;
    }
    if (!isPosition && !replace(*expression, *value))
      stray = expression;
    return isPosition;
  }

  const Expr *stray = nullptr;

private:
  /// The launcher finds that sums and products of the coordinates fit in 32 bits, but no more.
  bool widensWrapped(const Stmt &code, const Expr &operand) const {
    const ASTContext &ast = index_.context();
    return isa<CastExpr>(code) &&
           ast.getTypeSize(cast<Expr>(code).getType()) > ast.getTypeSize(operand.getType()) &&
           !fits(operand);
  }
  bool fits(const Expr &written) const {
    const Expr &part = *written.IgnoreParenCasts();
    if (const auto *operation = dyn_cast<BinaryOperator>(&part))
      return llvm::is_contained({BO_Add, BO_Mul}, operation->getOpcode()) &&
             fits(*operation->getLHS()) && fits(*operation->getRHS());
    const VarDecl *variable = variableOf(&part);
    const int64_t number = constantOf(&part, index_.context()).value_or(-1);
    return coordinateOf(part) || (number >= 0 && number <= ArchLimits::kMaxThreadsPerBlock) ||
           (variable && variable->isLocalVarDecl() && variable->getInit() &&
            !isInside(part, *variable->getInit()) && fits(*variable->getInit()));
  }

  bool replace(const Expr &expression, const Value &value) {
    if (!nest_.algebra.isPrintable(value.number))
      return false;
    const std::string text = asOperand(nest_.algebra.print(
        value.number,
        !value.number.symbol() && index_.context().getTypeSize(expression.getType()) > 32));
    const QualType type = expression.getType().getCanonicalType().getUnqualifiedType();
    const auto symbol = value.number.symbol();
    const bool keepsType = symbol && (nest_.algebra[*symbol].kind == Meaning::Kind::Uniform
                                          ? coordinateOf(expression).has_value()
                                          : type == index_.context().IntTy &&
                                                nest_.algebra[*symbol].type == Meaning::Type::Int);
    nest_.coordinates[&expression] = keepsType ? text : concat("(", type.getAsString(), ")", text);
    return true;
  }

  Nest &nest_;
  const UnitIndex &index_;
  const std::vector<const VarDecl *> changed_;
  std::set<const Stmt *> divisions_;
};

} // namespace

const Expr *replaceCoordinates(Nest &nest, const FunctionDecl &kernel, const UnitIndex &index,
                               const FlowSettings &settings) {
  nest.coordinates.clear();
  CoordinateFinder finder(nest, kernel, index, settings);
  finder.visit(kernel.getBody());
  return finder.stray;
}

} // namespace cuperf::grid
