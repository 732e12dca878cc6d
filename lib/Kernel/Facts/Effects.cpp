#include "Kernel/Facts/Effects.h"

#include "Kernel/Facts/Uses.h"
#include "Kernel/Library.h"

#include <llvm/ADT/SetVector.h>

#include <clang/AST/Attr.h>
#include <clang/Basic/Builtins.h>

using namespace clang;

namespace cuperf {

const FunctionDecl *calleeOf(const Stmt &statement) {
  if (const auto *construction = dyn_cast<CXXConstructExpr>(&statement))
    return construction->getConstructor();
  const auto *call = dyn_cast<CallExpr>(&statement);
  const auto *method = call ? dyn_cast_or_null<CXXMethodDecl>(call->getDirectCallee()) : nullptr;
  return call && !(method && method->isVirtual()) ? call->getDirectCallee() : nullptr;
}

void forEachReachable(const FunctionDecl &function, const SourceMap &source,
                      llvm::function_ref<void(const Stmt &, const FunctionDecl &)> visit) {
  llvm::SetVector<const FunctionDecl *> functions;
  const auto reach = [&](const FunctionDecl *callee) {
    if (callee && callee->getDefinition() && !isLibraryFunction(*callee, source))
      functions.insert(callee->getDefinition());
  };
  const auto reachDestructor = [&](QualType type) {
    if (const CXXRecordDecl *record = type->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
        record && record->hasDefinition())
      reach(record->getDestructor());
  };
  functions.insert(&function);
  // The list grows as it is read.
  for (size_t next = 0; next < functions.size();) {
    const FunctionDecl &current = *functions[next++];
    const auto visitOne = [&](const Stmt &statement) {
      visit(statement, current);
      reach(calleeOf(statement));
      if (isa<CXXConstructExpr, InitListExpr>(statement))
        reachDestructor(cast<Expr>(statement).getType());
    };
    if (const auto *constructor = dyn_cast<CXXConstructorDecl>(&current))
      for (const CXXCtorInitializer *initializer : constructor->inits())
        forEach<Stmt>(initializer->getInit(), visitOne);
    forEach<Stmt>(current.getBody(), visitOne);
  }
}

/// A C function of numbers may still draw a random one or set the device. The toolkit declares
/// those of mathematics.
static bool mayKeepState(const FunctionDecl &function, const SourceMap &source) {
  return function.isExternC() && !simpleName(function).starts_with("__builtin") &&
         (simpleName(function).starts_with("cu") ||
          llvm::none_of(function.redecls(),
                        [&](const FunctionDecl *each) {
                          return !each->isImplicit() && source.isPlatform(each->getLocation());
                        })) &&
         !function.getASTContext().BuiltinInfo.isConstWithoutErrnoAndExceptions(
             function.getBuiltinID()) &&
         !function.hasAttr<ConstAttr>();
}

bool isPure(const FunctionDecl &function, const SourceMap &source) {
  const auto signatureIsPure = [&](const FunctionDecl &callee) {
    const auto *method = dyn_cast<CXXMethodDecl>(&callee);
    if (callee.isTrivial())
      return true;
    if (isLibraryFunction(callee, source))
      return roleOf(callee) == LibraryRole::Pure && !mayKeepState(callee, source);
    return callee.isDefined() && !(method && method->isInstance()) &&
           llvm::none_of(callee.parameters(), [](const ParmVarDecl *parameter) {
             return parameter->getType()->isReferenceType() &&
                    !parameter->getType()->getPointeeType().isConstQualified();
           });
  };
  bool pure = signatureIsPure(function);
  if (!pure || function.isTrivial() || isLibraryFunction(function, source))
    return pure;
  forEachReachable(
      *function.getDefinition(), source, [&](const Stmt &statement, const FunctionDecl &owner) {
        if (&statement == owner.getBody())
          pure &= !isa<CXXDestructorDecl>(owner) && !variantCodeIn(statement, owner, source);
        if (const auto *variable =
                isa<DeclRefExpr>(statement) ? variableOf(cast<Expr>(&statement)) : nullptr)
          pure &= !spaceOf(*variable)
                      ? variable->hasLocalStorage() || variable->getType().isConstQualified()
                      : spaceOf(*variable) == Space::Constant;
        if (isa<CallExpr, CXXConstructExpr>(statement))
          pure &= calleeOf(statement) && signatureIsPure(*calleeOf(statement));
        pure &= !isMemoryAccess(statement) && !isa<AsmStmt, CXXNewExpr, CXXDeleteExpr>(statement);
      });
  return pure;
}

std::optional<Location> variantCodeIn(const Stmt &code, const FunctionDecl &function,
                                      const SourceMap &source) {
  std::optional<Location> found = source.conditionalIn(code.getSourceRange());
  if (&writtenForm(function) != &function)
    forEach<IfStmt>(&code, [&](const IfStmt &choice) {
      if (choice.isConstexpr() && !found)
        found = source.locate(choice.getBeginLoc());
    });
  return found;
}

void walkConstexprBranches(const FunctionDecl &function,
                           llvm::function_ref<bool(const Stmt &)> visit) {
  if (&writtenForm(function) != &function)
    forEach<IfStmt>(writtenForm(function).getBody(), [&](const IfStmt &choice) {
      if (choice.isConstexpr())
        walk(&choice, visit);
    });
}

} // namespace cuperf
