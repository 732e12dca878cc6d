#include "Kernel/Facts/LocalTables.h"

#include "Kernel/Facts/Effects.h"

using namespace clang;

namespace cuperf {
namespace {

/// ptxas often keeps a smaller one in registers, and tests the index against each element.
constexpr int64_t kLeastBytes = 33;

bool isTable(const VarDecl &variable) {
  const ASTContext &ast = variable.getASTContext();
  return variable.isLocalVarDecl() && variable.hasLocalStorage() && !spaceOf(variable) &&
         variable.getType()->isConstantArrayType() && variable.getType().isConstant(ast) &&
         sizeOf(variable.getType(), ast) >= kLeastBytes && variable.getInit() &&
         variable.getInit()->isCXX11ConstantExpr(ast);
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
