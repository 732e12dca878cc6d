// Where a kernel has reduction trees, and what the program shows of the blocks that run them.
#pragma once

#include "Transform/ReductionTree.h"
#include "rewriters/RewriteContext.h"

namespace cuperf {

/// A loop that may be a tree, and that no shuffles have replaced yet.
struct TreeCandidate {
  ir::Ref loop;
  /// With its #pragma, and without.
  const clang::Stmt *statement, *written;
  Location first, last;
  /// The branch of the loop at which lanes thin out, if there is one.
  std::optional<Location> finding;

  bool contains(const Location &place) const { return first <= place && place <= last; }
};

bool mayHaveTree(const KernelModel &model);
/// Whether some instantiation may have one, or the rewrite was asked for.
bool isWorthSearching(const RewriteContext &context);
/// `body` is that of the function, which is the kernel or one that it calls.
std::vector<TreeCandidate> treesIn(const RewriteContext &context,
                                   const clang::FunctionDecl &function, const ir::Ref &body);
/// For a tree in the kernel itself, under one configuration.
ir::TreeSite siteOf(const RewriteContext &context, const ir::Ref &body);
/// Throws Refusal where `if constexpr` or #if gives other builds another loop.
void requireOneLoop(const TreeCandidate &tree, const clang::FunctionDecl &function,
                    const SourceMap &source);
/// Runs one try. Its refusal is told if it `isWanted`, and else only on request.
void attemptTree(RewriteContext &context, const TreeCandidate &tree, bool isWanted,
                 llvm::function_ref<void(Attempt &)> rewrite);
/// Whether the place is in a tree that shuffles have replaced, or in those.
bool isInFold(const RewriteContext &context, const Location &place);

} // namespace cuperf
