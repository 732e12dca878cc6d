#include "Kernel/Facts/HostValues.h"

#include "Kernel/Facts/Effects.h"

using namespace clang;

namespace cuperf {
namespace {

bool isPlainOperation(const Stmt &code, const SourceMap &source, bool mayLoad) {
  if (const auto *construction = dyn_cast<CXXConstructExpr>(&code))
    return construction->getConstructor()->isTrivial() ||
           (simpleName(*construction->getConstructor()->getParent()) == "dim3" &&
            source.isLibrary(*construction->getConstructor()));
  if (const auto *member = dyn_cast<MemberExpr>(&code))
    return isa<FieldDecl>(member->getMemberDecl()) &&
           (mayLoad ||
            (!member->isArrow() && !member->getMemberDecl()->getType()->isReferenceType()));
  if (const auto *unary = dyn_cast<UnaryOperator>(&code))
    return unary->isArithmeticOp() ||
           (mayLoad && llvm::is_contained({UO_AddrOf, UO_Deref}, unary->getOpcode()));
  if (const auto *binary = dyn_cast<BinaryOperator>(&code))
    return !binary->isAssignmentOp() && !binary->isPtrMemOp();
  if (code.getStmtClass() == Stmt::CallExprClass)
    return calleeOf(code) && isPure(*calleeOf(code), source);
  return (mayLoad && isa<ArraySubscriptExpr, CXXThisExpr>(code)) ||
         isa<IntegerLiteral, FloatingLiteral, CharacterLiteral, CXXBoolLiteralExpr,
             CXXNullPtrLiteralExpr, GNUNullExpr, ParenExpr, CastExpr, ConditionalOperator, FullExpr,
             MaterializeTemporaryExpr, SubstNonTypeTemplateParmExpr>(code);
}

} // namespace

bool isPlainValue(const Stmt &code, const SourceMap &source, bool mayLoad) {
  if (const auto *value = dyn_cast<Expr>(&code); value && value->getType().isVolatileQualified())
    return false;
  if (const auto *name = dyn_cast<DeclRefExpr>(&code)) {
    const auto *variable = dyn_cast<VarDecl>(name->getDecl());
    return variable ? mayLoad || (!variable->getType()->isReferenceType() &&
                                  (variable->getType().isConstQualified() || !spaceOf(*variable)))
                    : isa<EnumConstantDecl, FunctionDecl>(name->getDecl());
  }
  if (const auto *given = dyn_cast<CXXDefaultArgExpr>(&code))
    return isPlainValue(*given->getExpr(), source, mayLoad);
  return isa<UnaryExprOrTypeTraitExpr>(code) ||
         (isPlainOperation(code, source, mayLoad) &&
          llvm::all_of(code.children(),
                       [&](const Stmt *part) { return isPlainValue(*part, source, mayLoad); }));
}

bool hasPragma(const FunctionDecl &function, const SourceMap &source) {
  const std::string text = source.textOf(function.getSourceRange());
  return findWord(text, "pragma") != std::string::npos ||
         findWord(text, "_Pragma") != std::string::npos;
}

} // namespace cuperf
