#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "rewriters/Grid/NestReader.h"

using namespace clang;

namespace cuperf::grid {

std::vector<const Stmt *> statementsOf(const Stmt *code) {
  const auto *block = dyn_cast<CompoundStmt>(code);
  return block ? std::vector<const Stmt *>(block->body_begin(), block->body_end())
               : std::vector{code};
}

Nest NestReader::run() {
  if (const auto variant = variantCodeIn(*kernel_.getBody(), kernel_, index_.source()))
    throw Refusal(*variant, "other builds compile other code here, which was not checked");
  requireUnambiguousNames();
  chooseAxes();
  if (options_.steps)
    addStepAxis();
  do
    readBody();
  while (std::exchange(hasLearnt_, false) || splitFlatAxis());
  if (nest_.axes.size() > kMaxAxes + (nest_.digits > 2 && !options_.steps))
    throw Refusal(locate(*kernel_.getBody()), "the kernel has more than three thread indexes");
  nameAxes();
  llvm::append_range(nest_.conditions, nest_.flow.conditions);
  if (const Expr *stray = replaceCoordinates(nest_, kernel_, index_, settings_))
    throw Refusal(locate(*stray), "this depends on how the threads are grouped into blocks");
  for (Touch &touch : nest_.flow.touches)
    llvm::erase_if(touch.conditions,
                   [&](const Condition &condition) { return guards_.contains(condition.owner); });
  if (llvm::all_of(changed_, [&](const VarDecl *variable) {
        return !isa<ParmVarDecl>(variable) ||
               llvm::any_of(nest_.definitions,
                            [&](const Definition &each) { return each.name == variable; });
      }))
    nest_.flow.changeOfParameter = nullptr;
  return std::move(nest_);
}

/// Declarations move between scopes, so a name must not hide another.
void NestReader::requireUnambiguousNames() const {
  std::multimap<StringRef, const NamedDecl *> seen;
  const auto scopeOf = [&](const NamedDecl *declaration) -> const Stmt * {
    const Stmt *scope = kernel_.getBody();
    forEach<DeclStmt>(scope, [&](const DeclStmt &statement) {
      if (llvm::is_contained(statement.decls(), declaration))
        scope = index_.parentOf(statement, kernel_);
    });
    return scope;
  };
  const auto note = [&](const NamedDecl *declaration) {
    const auto [first, last] = seen.equal_range(simpleName(*declaration));
    if (isa<FunctionDecl>(declaration) ||
        std::any_of(first, last, [&](const auto &entry) { return entry.second == declaration; }))
      return;
    for (const auto &[name, other] : llvm::make_range(first, last))
      if ((declaration->getParentFunctionOrMethod() || other->getParentFunctionOrMethod()) &&
          (isInside(*scopeOf(declaration), *scopeOf(other)) ||
           isInside(*scopeOf(other), *scopeOf(declaration))))
        throw Refusal(index_.source().locate(declaration->getLocation()), "`", name.str(),
                      "` names two things in the kernel");
    seen.emplace(simpleName(*declaration), declaration);
  };
  llvm::for_each(kernel_.parameters(), note);
  forEach<Stmt>(kernel_.getBody(), [&](const Stmt &statement) {
    if (const auto *name = dyn_cast<DeclRefExpr>(&statement))
      note(name->getDecl());
    else if (const auto *declarations = dyn_cast<DeclStmt>(&statement))
      for (const Decl *declaration : declarations->decls())
        if (const auto *named = dyn_cast<NamedDecl>(declaration))
          note(named);
  });
}

bool NestReader::hasNamesake(const NamedDecl &own) const {
  bool found = false;
  forEach<DeclStmt>(kernel_.getBody(), [&](const DeclStmt &statement) {
    for (const Decl *declaration : statement.decls())
      if (const auto *other = dyn_cast<NamedDecl>(declaration))
        found |= other != &own && simpleName(*other) == simpleName(own);
  });
  return found;
}

const Loop *Nest::loopOf(const Step &step) const {
  const auto found = flow.loops.find(bare(step.statement));
  return found == flow.loops.end() ? nullptr : &found->second;
}

std::vector<const Touch *> Nest::touchesIn(llvm::ArrayRef<Step> steps) const {
  llvm::DenseSet<const Stmt *> nodes;
  for (const Step &step : steps)
    forEach<Expr>(step.variable ? step.variable->getInit() : step.statement,
                  [&](const Expr &node) { nodes.insert(&node); });
  std::vector<const Touch *> inside;
  for (const Touch &touch : flow.touches)
    if (nodes.contains(touch.node))
      inside.push_back(&touch);
  return inside;
}

const Stmt *jumpOutOf(const Stmt *code) {
  const Stmt *found = nullptr;
  forEach<ReturnStmt>(code, [&](const ReturnStmt &exit) { found = &exit; });
  walk(code, [&](const Stmt &statement) {
    found = isa<BreakStmt, ContinueStmt>(statement) ? &statement : found;
    return !isa<ForStmt, WhileStmt, DoStmt>(statement);
  });
  return found;
}

Nest recoverNest(const FunctionDecl &kernel, const UnitIndex &index, Names &names,
                 const NestOptions &options) {
  return NestReader(kernel, index, names, options).run();
}

} // namespace cuperf::grid
