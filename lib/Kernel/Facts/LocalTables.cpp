#include "Kernel/Facts/LocalTables.h"

#include "Kernel/Facts/Effects.h"

using namespace clang;

namespace cuperf {
namespace {

/// ptxas often keeps a smaller one in registers, and tests the index against each element.
constexpr int64_t kLeastBytes = 33;

/// Clang folds `std::fmax` and the like, where nvcc would initialise a static array at run time.
bool callsBuiltin(const Stmt &code, std::set<const Decl *> &seen) {
  bool calls = false;
  const auto enter = [&](const FunctionDecl *function) {
    calls |= !function || function->getBuiltinID() != 0 ||
             (function->hasBody() && seen.insert(function).second &&
              callsBuiltin(*function->getBody(), seen));
  };
  forEach<CallExpr>(&code, [&](const CallExpr &call) { enter(call.getDirectCallee()); });
  forEach<CXXConstructExpr>(&code, [&](const CXXConstructExpr &call) {
    enter(call.getConstructor());
    for (const CXXCtorInitializer *member : call.getConstructor()->inits())
      calls |= seen.insert(member->getAnyMember()).second && callsBuiltin(*member->getInit(), seen);
  });
  return calls;
}

bool isTable(const VarDecl &variable) {
  const ASTContext &ast = variable.getASTContext();
  std::set<const Decl *> seen;
  return variable.isLocalVarDecl() && variable.hasLocalStorage() && !spaceOf(variable) &&
         variable.getType()->isConstantArrayType() && variable.getType().isConstant(ast) &&
         sizeOf(variable.getType(), ast) >= kLeastBytes && variable.getInit() &&
         variable.getInit()->isCXX11ConstantExpr(ast) && !callsBuiltin(*variable.getInit(), seen);
}

/// The compiler may unroll a loop to a constant end, and then knows its counter.
bool mayBeKnown(const VarDecl &variable, const Stmt &use, const FunctionDecl &function,
                const UnitIndex &index) {
  if (variable.isUsableInConstantExpressions(index.context()))
    return true;
  for (const Stmt *outer = &use; outer; outer = index.parentOf(*outer, function))
    if (const auto *loop = dyn_cast<ForStmt>(outer))
      if (const auto *test = dyn_cast_or_null<BinaryOperator>(loop->getCond());
          test && variableOf(test->getLHS()) == &variable &&
          constantOf(test->getRHS(), index.context()))
        return true;
  return false;
}

} // namespace

std::vector<const VarDecl *> localTablesOf(const FunctionDecl &kernel, const UnitIndex &index) {
  std::vector<const VarDecl *> tables;
  forEachReachable(kernel, index.source(), [&](const Stmt &part, const FunctionDecl &function) {
    const auto *element = dyn_cast<ArraySubscriptExpr>(&part);
    const VarDecl *table = element ? rootVariableOf(element) : nullptr;
    if (!table || llvm::is_contained(tables, table) || !isTable(*table))
      return;
    bool varies = false;
    forEach<DeclRefExpr>(element->getIdx(), [&](const DeclRefExpr &name) {
      const VarDecl *variable = variableOf(&name);
      varies |= variable && !mayBeKnown(*variable, *element, function, index);
    });
    if (varies)
      tables.push_back(table);
  });
  return tables;
}

} // namespace cuperf
