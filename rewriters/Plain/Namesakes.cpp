#include "Kernel/Facts/Uses.h"
#include "rewriters/Plain/Restatement.h"

using namespace clang;

namespace cuperf::plain {
namespace {

/// Whether the name already means something in the block or loop that declares it again.
bool hidesAnother(const VarDecl &variable, const Restatement &restatement) {
  const SourceMap &source = restatement.source;
  bool hides = llvm::any_of(restatement.kernel.parameters(), [&](const ParmVarDecl *parameter) {
    return parameter->getName() == variable.getName();
  });
  forEach<Stmt>(restatement.kernel.getBody(), [&](const Stmt &statement) {
    const auto isNamesake = [&](const Decl *other) {
      return other != &variable && isa<VarDecl>(other) &&
             cast<VarDecl>(other)->getName() == variable.getName();
    };
    if (const auto *name = dyn_cast<DeclRefExpr>(&statement))
      hides |= isNamesake(name->getDecl()) && !name->getDecl()->getParentFunctionOrMethod();
    else if (const auto *declarations = dyn_cast<DeclStmt>(&statement))
      hides |= llvm::any_of(declarations->decls(), isNamesake) &&
               source.contains(restatement.parentOf(statement)->getSourceRange(),
                               variable.getLocation());
  });
  return hides;
}

} // namespace

void renameNamesakes(Restatement &restatement) {
  for (const NamedDecl *declaration : declarationsIn(restatement.kernel)) {
    const auto *variable = dyn_cast<VarDecl>(declaration);
    if (!variable || isa<ParmVarDecl>(variable) || !hidesAnother(*variable, restatement))
      continue;
    restatement.attempt([&] {
      Restatement::need(variable->getLocation().isFileID() &&
                        !unseenUseOf(variable->getName(), restatement.kernel, restatement.source));
      const std::string name = restatement.freshName(variable->getNameAsString());
      restatement.replace(variable->getLocation(), name);
      for (const Use &use : usesOf(*variable, restatement.index))
        restatement.replace(use.lvalue->getSourceRange(), name);
    });
  }
}

} // namespace cuperf::plain
