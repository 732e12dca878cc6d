#include "rewriters/TreeSearch.h"

#include "IR/Query.h"
#include "Kernel/Facts/Definitions.h"
#include "Kernel/Facts/Effects.h"

using namespace clang;

namespace cuperf {

bool mayHaveTree(const KernelModel &model) {
  return llvm::any_of(model.branches, [](const Branch &branch) { return branch.thinsOut; }) ||
         model.shape == KernelShape::Reduction ||
         llvm::any_of(model.accesses, [](const Access &access) {
           return access.space == Space::Shared && access.kind == AccessKind::Store;
         });
}

bool isWorthSearching(const RewriteContext &context) {
  return context.isRequested() ||
         llvm::any_of(context.instantiations(), [](const RewriteContext &each) {
           return llvm::any_of(each.models, mayHaveTree);
         });
}

std::vector<TreeCandidate> treesIn(const RewriteContext &context, const FunctionDecl &function,
                                   const ir::Ref &body) {
  std::vector<TreeCandidate> trees;
  for (const ir::Ref &loop : ir::possibleTreesIn(body)) {
    TreeCandidate tree{loop, nullptr, nullptr, whereIs(loop)};
    int namesakes = 0;
    forEach<Stmt>(function.getBody(), [&](const Stmt &part) {
      if (isa<ForStmt, WhileStmt>(part) &&
          context.source.locate(part.getBeginLoc()) == tree.first) {
        tree.written = &part;
        ++namesakes;
      }
    });
    // The loops of one macro cannot be told apart.
    if (namesakes != 1 || isInFold(context, tree.first))
      continue;
    const Stmt *outer = context.index.parentOf(*tree.written, function);
    tree.statement = isa<AttributedStmt>(outer) ? outer : tree.written;
    tree.last = context.source.locate(tree.written->getEndLoc());
    for (const RewriteContext &instantiation : context.instantiations())
      for (const KernelModel &model : instantiation.models)
        for (const Branch &branch : model.branches)
          if (!tree.finding && tree.contains(branch.where) && branch.thinsOut && !branch.isGuard)
            tree.finding = branch.where;
    trees.push_back(tree);
  }
  return trees;
}

ir::TreeSite siteOf(const RewriteContext &context, const ir::Ref &body) {
  ir::TreeSite site{.body = body, .guessesArguments = context.isRequested()};
  for (const KernelModel &model : context.models) {
    auto &guess = site.guesses.emplace_back(model.launch.block, model.launch.isBlockExact());
    for (const ArgumentPart &part : model.launch.call.arguments)
      if (part.value.certainty != Certainty::Unknown)
        guess.arguments.emplace(context.lowered().parameters[part.parameter], part.value.value);
  }
  site.hasOneBlock =
      context.source.sources().isInMainFile(context.kernel.getLocation()) &&
      llvm::all_of(context.instantiations(), [&](const RewriteContext &instantiation) {
        return llvm::all_of(instantiation.models, [&](const KernelModel &model) {
          return model.launch.isBlockExact() && model.launch.block == site.guesses.front().block;
        });
      });
  site.hasOtherTypes = context.dependencies().find({Variation::Kind::Type}) != nullptr;
  return site;
}

void requireOneLoop(const TreeCandidate &tree, const FunctionDecl &function,
                    const SourceMap &source) {
  if (const auto variant = variantCodeIn(*tree.statement, function, source))
    throw Refusal(*variant, "other builds compile other code in this loop, which was not checked");
}

void attemptTree(RewriteContext &context, const TreeCandidate &tree, bool isWanted,
                 llvm::function_ref<void(Attempt &)> rewrite) {
  context.attempt(tree.first, tree.finding.value_or(tree.first), [&](Attempt &attempt) {
    try {
      rewrite(attempt);
    } catch (const Refusal &refusal) {
      const auto &[where, text] = refusal.reason;
      if (isWanted)
        throw Refusal(where.file.empty() ? tree.first : where, text);
      throw Mismatch(where.file.empty() ? tree.first : where, text);
    }
  });
}

bool isInFold(const RewriteContext &context, const Location &place) {
  bool found = false;
  forEachReachable(context.kernel, context.source, [&](const Stmt &part, const FunctionDecl &) {
    const auto *choice = dyn_cast<IfStmt>(&part);
    if (!choice || !choice->getElse() || place < context.source.locate(part.getBeginLoc()) ||
        context.source.locate(part.getEndLoc()) < place)
      return;
    const std::vector<const Stmt *> otherwise = statementsOf(*choice->getElse());
    if (otherwise.size() == 1 && isa<ForStmt, WhileStmt, AttributedStmt>(otherwise.front()))
      forEach<DeclRefExpr>(choice->getThen(), [&](const DeclRefExpr &name) {
        found |= simpleName(*name.getDecl()) == "__shfl_down_sync";
      });
  });
  return found;
}

} // namespace cuperf
