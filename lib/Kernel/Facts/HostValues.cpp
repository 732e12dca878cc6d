#include "Kernel/Facts/HostValues.h"

#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"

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

bool namesValues(const Stmt &statement, const Stmt &scope, const UnitIndex &index) {
  const auto *group = dyn_cast<DeclStmt>(&statement);
  return group && llvm::all_of(group->decls(), [&](const Decl *declaration) {
           const auto *variable = dyn_cast<VarDecl>(declaration);
           return variable && variable->hasLocalStorage() && variable->hasInit() &&
                  !variable->getType()->isReferenceType() && !variable->hasAttrs() &&
                  !variable->getType().isDestructedType() &&
                  isPlainValue(*variable->getInit(), index.source()) &&
                  !changeOf(*variable, scope, index);
         });
}

bool mayCallOtherCode(const Stmt &code, const FunctionDecl &function, const UnitIndex &index) {
  const auto isClass = [](const TemplateArgument &argument) {
    return argument.getKind() == TemplateArgument::Type && argument.getAsType()->isRecordType();
  };
  bool mayCall = false;
  forEach<CallExpr>(&code, [&](const CallExpr &call) {
    const FunctionDecl *callee = call.getDirectCallee();
    if (!callee || isKernel(*callee) || index.source().isLibrary(*callee))
      return;
    const TemplateArgumentList *arguments = callee->getTemplateSpecializationArgs();
    mayCall |=
        (isa<CXXMethodDecl>(callee) || (arguments && llvm::any_of(arguments->asArray(), isClass)) ||
         llvm::any_of(call.arguments(),
                      [](const Expr *each) { return each->getType()->isRecordType(); })) &&
        dependenciesOf(call, function, index).find({Variation::Kind::Type});
  });
  return mayCall;
}

bool hasPragma(const FunctionDecl &function, const SourceMap &source) {
  const std::string text = source.textOf(function.getSourceRange());
  return findWord(text, "pragma") != std::string::npos ||
         findWord(text, "_Pragma") != std::string::npos;
}

} // namespace cuperf
