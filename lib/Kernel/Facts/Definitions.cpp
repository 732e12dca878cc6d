#include "Kernel/Facts/Definitions.h"

#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "Kernel/Library.h"

#include <clang/AST/StmtCXX.h>

using namespace clang;

namespace cuperf {
namespace {

const Expr *initializerOf(const VarDecl &variable) {
  const auto *braces = dyn_cast_or_null<InitListExpr>(variable.getInit());
  return braces && braces->getNumInits() == 1 && variable.getType()->isScalarType()
             ? braces->getInit(0)
             : variable.getInit();
}

/// The value that the statement leaves in the variable: nothing if it leaves the variable alone,
/// and null if that is not known.
std::optional<const Expr *> valueLeftBy(const Stmt &statement, const VarDecl &variable,
                                        const UnitIndex &index) {
  const auto *binary = dyn_cast<BinaryOperator>(&statement);
  if (binary && binary->getOpcode() == BO_Assign && variableOf(binary->getLHS()) == &variable)
    return binary->getRHS();
  if (binary && binary->isCommaOp()) {
    const auto last = valueLeftBy(*binary->getRHS(), variable, index);
    return last ? last : valueLeftBy(*binary->getLHS(), variable, index);
  }
  if (changeOf(variable, statement, index))
    return nullptr;
  if (const auto *declarations = dyn_cast<DeclStmt>(&statement);
      declarations && llvm::is_contained(declarations->decls(), &variable))
    return initializerOf(variable);
  return std::nullopt;
}

} // namespace

bool repeats(const Stmt &statement) {
  return isa<ForStmt, WhileStmt, DoStmt, CXXForRangeStmt>(statement);
}

bool isThreadVariable(const VarDecl &variable) {
  return variable.hasLocalStorage() && !spaceOf(variable) && !variable.getType()->isReferenceType();
}

const Expr *definitionAt(const VarDecl &variable, const Stmt &at, const UnitIndex &index) {
  const FunctionDecl *function = ownerOf(variable);
  if (!function || !isThreadVariable(variable) || variable.getType().isVolatileQualified())
    return nullptr;
  if (!changeOf(variable, *function->getBody(), index))
    return isa<ParmVarDecl>(variable) ? nullptr : initializerOf(variable);
  bool jumps = false;
  forEach<Stmt>(function->getBody(), [&](const Stmt &statement) {
    jumps |= isa<LabelStmt, SwitchCase>(statement) ||
             (isa<LambdaExpr>(statement) && changeOf(variable, statement, index));
  });
  if (jumps || changeOf(variable, NullStmt(SourceLocation()), index))
    return nullptr;
  if (const auto *loop = dyn_cast<ForStmt>(&at); loop && loop->getInit())
    if (const auto value = valueLeftBy(*loop->getInit(), variable, index))
      return *value;
  for (const Stmt *inner = &at, *outer = nullptr; (outer = index.parentOf(*inner, *function));
       inner = outer) {
    const auto *loop = dyn_cast<ForStmt>(outer);
    if (const auto *block = dyn_cast<CompoundStmt>(outer)) {
      for (const Stmt *const *earlier = llvm::find(block->body(), inner);
           earlier != block->body_begin();)
        if (const auto value = valueLeftBy(**--earlier, variable, index))
          return *value;
    } else if (isa<LambdaExpr>(outer) || (repeats(*outer) && (!loop || inner != loop->getInit()) &&
                                          changeOf(variable, *outer, index))) {
      return nullptr;
    } else {
      for (const Stmt *sibling : outer->children())
        if (const auto *choice = dyn_cast<IfStmt>(outer);
            sibling && sibling != inner && !loop &&
            (!choice || (sibling != choice->getThen() && sibling != choice->getElse())) &&
            changeOf(variable, *sibling, index))
          return nullptr;
    }
  }
  return nullptr;
}

std::vector<const Expr *> conjunctsOf(const Expr &condition) {
  const auto *both = dyn_cast<BinaryOperator>(condition.IgnoreUnlessSpelledInSource());
  if (!both || both->getOpcode() != BO_LAnd)
    return {&condition};
  std::vector<const Expr *> all = conjunctsOf(*both->getLHS());
  llvm::append_range(all, conjunctsOf(*both->getRHS()));
  return all;
}

std::vector<const Stmt *> statementsOf(const Stmt &body) {
  const auto *block = dyn_cast<CompoundStmt>(&body);
  if (!block)
    return {&body};
  std::vector<const Stmt *> all;
  llvm::copy_if(block->body(), std::back_inserter(all),
                [](const Stmt *statement) { return !isa<NullStmt>(statement); });
  return all;
}

bool isBlockBarrier(const Stmt &statement, const SourceMap &source) {
  const auto *expression = dyn_cast<Expr>(&statement);
  const auto *call =
      dyn_cast_or_null<CallExpr>(expression ? expression->IgnoreImplicit() : nullptr);
  const FunctionDecl *callee = call ? calleeOf(*call) : nullptr;
  return callee && isLibraryFunction(*callee, source) &&
         roleOf(*callee) == LibraryRole::BlockBarrier && callee->getReturnType()->isVoidType();
}

} // namespace cuperf
