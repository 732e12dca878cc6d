#include "Kernel/Facts/Uses.h"
#include "rewriters/Grid/Flow.h"
#include "rewriters/Plain/Restatement.h"

using namespace clang;

namespace cuperf::plain {
namespace {

/// The assignment that a use is the target of, if all later uses see its value.
const BinaryOperator *takeoverBy(const Use &use, llvm::ArrayRef<Use> later, const VarDecl &variable,
                                 const Restatement &restatement) {
  const auto *assignment = dyn_cast<BinaryOperator>(use.by);
  const Stmt *block = assignment ? restatement.parentOf(*assignment) : nullptr;
  Restatement::need(
      block && isa<CompoundStmt>(block) && assignment->getLHS() == use.lvalue &&
      restatement.isStatement(*assignment) && assignment->getOperatorLoc().isFileID() &&
      llvm::all_of(later, [&](const Use &each) { return isInside(*each.lvalue, *block); }));
  // A loop's next turn would come back to the earlier uses.
  for (const Stmt *part = block; restatement.parentOf(*part); part = restatement.parentOf(*part))
    Restatement::need(!isa<ForStmt, WhileStmt, DoStmt>(restatement.parentOf(*part)) ||
                      restatement.source.contains(part->getSourceRange(), variable.getLocation()));
  return assignment;
}

/// `rest %= n;` becomes `const int rest2 = rest % (n);`, which the later uses read.
void nameValuesOf(const VarDecl &variable, Restatement &restatement) {
  const QualType type = variable.getType();
  const std::vector<Use> uses = usesOf(variable, restatement.index);
  Restatement::need(!unseenUseOf(variable.getName(), restatement.kernel, restatement.source));
  std::string name = variable.getNameAsString();
  std::string next = name;
  const BinaryOperator *current = nullptr;
  for (const auto [position, use] : llvm::enumerate(uses)) {
    if (current && !isInside(*use.lvalue, *current))
      name = next;
    if (use.kind == Use::Kind::Read) {
      if (name != variable.getName())
        restatement.replace(use.lvalue->getSourceRange(), name);
      continue;
    }
    Restatement::need(use.kind == Use::Kind::Write);
    current = takeoverBy(use, llvm::ArrayRef(uses).drop_front(position), variable, restatement);
    const bool isCompound = current->isCompoundAssignmentOp();
    const QualType given = current->getRHS()->IgnoreImpCasts()->getType();
    Restatement::need(grid::variablesChangedBy(current->getRHS()).empty() &&
                      !isa<InitListExpr>(current->getRHS()) &&
                      (!type->isPointerType() || isCompound ||
                       restatement.ast.hasSameUnqualifiedType(given, type)));
    next = restatement.freshName(variable.getNameAsString());
    const StringRef sign = current->getOpcodeStr().drop_back();
    restatement.replace({current->getBeginLoc(), current->getOperatorLoc()},
                        concat("const ", type->isPointerType() ? "auto" : grid::plainName(type),
                               " ", next, " =",
                               isCompound ? concat(" ", name, " ", sign.str(), " (") : ""));
    if (isCompound)
      restatement.append(current->getSourceRange(), ")");
  }
}

} // namespace

void nameEachValue(Restatement &restatement) {
  const std::vector<const VarDecl *> changed =
      grid::variablesChangedBy(restatement.kernel.getBody());
  for (const NamedDecl *declaration : declarationsIn(restatement.kernel)) {
    const auto *variable = dyn_cast<VarDecl>(declaration);
    // One that gets its only value late is understood as it is.
    if (variable && !variable->getType().isVolatileQualified() &&
        (variable->getType()->isPointerType() ||
         grid::isIndexType(variable->getType(), restatement.ast)) &&
        llvm::count(changed, variable) >
            (variable->hasInit() || isa<ParmVarDecl>(variable) ? 0 : 1))
      restatement.attempt([&] { nameValuesOf(*variable, restatement); });
  }
}

} // namespace cuperf::plain
