#include "rewriters/Plain/Plain.h"

#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "Kernel/Library.h"
#include "rewriters/Plain/Restatement.h"

using namespace clang;

namespace cuperf::plain {
namespace {

/// In bytes. Helpers that each call the next several times would grow it without end.
constexpr size_t kLongestKernel = 8000;

bool isOverloaded(const FunctionDecl &function) {
  const auto found = function.getDeclContext()->getRedeclContext()->lookup(function.getDeclName());
  return !found.empty() && !found.isSingleResult();
}

/// Restating may turn a constant into a variable, or a value into an lvalue.
bool mayChooseAnotherOverload(const Stmt &call, const FunctionDecl &callee, bool isInKernel) {
  if (isa<CXXConstructorDecl>(callee) || callee.isTrivial() || !isOverloaded(callee))
    return false;
  if (llvm::any_of(callee.parameters(), [](const ParmVarDecl *parameter) {
        return parameter->getType()->isPointerType() ||
               (parameter->getType()->isReferenceType() &&
                !parameter->getType()->getPointeeType().isConstQualified());
      }))
    return true;
  if (!isa<CXXMethodDecl>(callee))
    return false;
  const auto *member = dyn_cast<CXXMemberCallExpr>(&call);
  const auto *operation = dyn_cast<CXXOperatorCallExpr>(&call);
  const VarDecl *object = member      ? variableOf(member->getImplicitObjectArgument())
                          : operation ? variableOf(operation->getArg(0))
                                      : nullptr;
  return !isInKernel || !object || object->getType()->isReferenceType();
}

bool isBytePointer(QualType type) {
  return type->isPointerType() && type->getPointeeType()->isCharType();
}

/// Whether a second kernel might come of it, and its text is all that there is to it. Each step
/// costs a parse, so this rules out what no step would cure.
bool isWorthRestating(const FunctionDecl &kernel, const SourceMap &source) {
  if (source.textOf(kernel.getBody()->getSourceRange()).size() > kLongestKernel)
    return false;
  bool isWorth = !variantCodeIn(*kernel.getBody(), kernel, source);
  forEachReachable(kernel, source, [&](const Stmt &statement, const FunctionDecl &owner) {
    isWorth &= !isa<AsmStmt, LambdaExpr, GotoStmt, LabelStmt, SwitchStmt, StmtExpr>(statement);
    if (const auto *cast = dyn_cast<CastExpr>(&statement);
        cast && cast->getCastKind() == CK_BitCast)
      isWorth &= isBytePointer(cast->getType()) || isBytePointer(cast->getSubExpr()->getType());
    if (const FunctionDecl *callee = calleeOf(statement))
      isWorth &=
          isLibraryFunction(*callee, source)
              ? targetOf(statement) || isPure(*callee, source) ||
                    llvm::is_contained({LibraryRole::Load, LibraryRole::Atomic}, roleOf(*callee))
              : !mayChooseAnotherOverload(statement, *callee, &owner == &kernel);
  });
  return isWorth;
}

} // namespace

EditSet plainerFormOf(const FunctionDecl &kernel, const UnitIndex &index) {
  if (!isWorthRestating(kernel, index.source()))
    return {};
  for (const auto step : {renameNamesakes, resolveReferences, inlineHelpers, countLoops,
                          nameEachValue, collapseNests}) {
    Restatement restatement(kernel, index);
    step(restatement);
    if (!restatement.editor().edits().empty())
      return restatement.editor().edits();
  }
  return {};
}

} // namespace cuperf::plain
