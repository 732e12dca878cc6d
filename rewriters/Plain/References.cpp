#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "rewriters/Plain/Restatement.h"

using namespace clang;

namespace cuperf::plain {
namespace {

/// Whether the text names the same object for as long as the scope runs.
bool staysPut(const Expr &lvalue, const Stmt &scope, const Restatement &restatement) {
  const auto isFixed = [&](const Expr &value) {
    bool isFixed = !value.HasSideEffects(restatement.ast);
    forEach<Expr>(&value, [&](const Expr &part) {
      const VarDecl *variable = isa<DeclRefExpr>(part) ? variableOf(&part) : nullptr;
      isFixed &=
          !isMemoryAccess(part) &&
          (!isa<CallExpr>(part) || (calleeOf(part) && isPure(*calleeOf(part), restatement.source)));
      if (variable && !builtinOf(*variable))
        isFixed &= !variable->getType()->isReferenceType() &&
                   (variable->hasLocalStorage() || variable->getType().isConstQualified()) &&
                   !changeOf(*variable, scope, restatement.index);
    });
    return isFixed;
  };
  const Expr &place = *lvalue.IgnoreParenImpCasts();
  if (const auto *member = dyn_cast<MemberExpr>(&place))
    return !member->getMemberDecl()->getType()->isReferenceType() &&
           (member->isArrow() ? isFixed(*member->getBase())
                              : staysPut(*member->getBase(), scope, restatement));
  if (const auto *element = dyn_cast<ArraySubscriptExpr>(&place)) {
    const Expr &base = *element->getBase()->IgnoreParenImpCasts();
    return isFixed(*element->getIdx()) &&
           (base.getType()->isArrayType() ? staysPut(base, scope, restatement) : isFixed(base));
  }
  if (const auto *unary = dyn_cast<UnaryOperator>(&place))
    return unary->getOpcode() == UO_Deref && isFixed(*unary->getSubExpr());
  return isa<DeclRefExpr>(place) && variableOf(&place) &&
         !variableOf(&place)->getType()->isReferenceType();
}

void resolve(const DeclStmt &statement, const VarDecl &reference, Restatement &restatement) {
  const Expr &bound = *reference.getInit()->IgnoreParenImpCasts();
  const Stmt *scope = restatement.parentOf(statement);
  bool isCopy = false;
  forEach<MaterializeTemporaryExpr>(reference.getInit(), [&](const Expr &) { isCopy = true; });
  Restatement::need(!isCopy && bound.isLValue() && !isa<InitListExpr>(bound) &&
                    isa<CompoundStmt>(scope) &&
                    restatement.ast.hasSameUnqualifiedType(
                        bound.getType(), reference.getType().getNonReferenceType()) &&
                    !reference.getType().getNonReferenceType().isVolatileQualified() &&
                    !unseenUseOf(reference.getName(), restatement.kernel, restatement.source));
  const std::string name = reference.getNameAsString();
  const std::string place = restatement.operand(bound);
  const bool isRepeated = staysPut(bound, *scope, restatement) && restatement.isNeverHidden(bound);
  Restatement::need(isRepeated || isa<ArraySubscriptExpr, UnaryOperator>(bound));
  restatement.replaceStatement(statement,
                               isRepeated ? "" : concat("auto *", name, " = &", place, ";"));
  for (const Use &use : usesOf(reference, restatement.index))
    restatement.replace(use.lvalue->getSourceRange(), isRepeated ? place : concat("(*", name, ")"));
}

} // namespace

void resolveReferences(Restatement &restatement) {
  forEach<DeclStmt>(restatement.kernel.getBody(), [&](const DeclStmt &statement) {
    const auto *variable =
        statement.isSingleDecl() ? dyn_cast<VarDecl>(statement.getSingleDecl()) : nullptr;
    if (variable && variable->getType()->isLValueReferenceType() && variable->hasLocalStorage() &&
        !isa<DecompositionDecl>(variable))
      restatement.attempt([&] { resolve(statement, *variable, restatement); });
  });
}

} // namespace cuperf::plain
