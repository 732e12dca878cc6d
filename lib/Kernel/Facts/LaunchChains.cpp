#include "Kernel/Facts/LaunchChains.h"

#include "Frontend/RawTokens.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/ErrorChecks.h"
#include "Kernel/Facts/HostValues.h"

using namespace clang;

namespace cuperf {
namespace {

const CUDAKernelCallExpr *launchIn(const Stmt &statement) {
  const auto *whole = dyn_cast<FullExpr>(&statement);
  const auto *launch = dyn_cast<CUDAKernelCallExpr>(whole ? whole->getSubExpr() : &statement);
  return launch && launch->getConfig() && launch->getDirectCallee() &&
                 launch->getBeginLoc().isFileID() && launch->getEndLoc().isFileID()
             ? launch
             : nullptr;
}

bool hasPlainOperands(const CUDAKernelCallExpr &launch, const FunctionDecl &user,
                      const UnitIndex &index) {
  const auto isPlain = [&](const Expr *operand) {
    return isPlainValue(*operand, index.source(), true) && !mayCallOtherCode(*operand, user, index);
  };
  return llvm::all_of(launch.arguments(), isPlain) &&
         llvm::all_of(launch.getConfig()->arguments(), isPlain);
}

bool haveSameShape(const CUDAKernelCallExpr &one, const CUDAKernelCallExpr &other,
                   const SourceMap &source) {
  return llvm::equal(
      one.getConfig()->arguments(), other.getConfig()->arguments(),
      [&](const Expr *left, const Expr *right) { return isSameOperand(*left, *right, source); });
}

/// Whether another configuration may have more statements there, or other ones.
bool mayDiffer(SourceRange range, llvm::ArrayRef<Stmt *> checks, const FunctionDecl &user,
               const UnitIndex &index) {
  const Stmt &part =
      *CompoundStmt::Create(index.context(), checks, {}, range.getBegin(), range.getEnd());
  return llvm::is_contained(llvm::map_range(rawTokensOf(index.source().textOf(range)),
                                            std::mem_fn(&RawToken::text)),
                            "#") ||
         mayCallOtherCode(part, user, index) ||
         dependenciesOf(part, user, index)
             .find({Variation::Kind::Code, Variation::Kind::Assertion, Variation::Kind::Directive});
}

} // namespace

bool isSameOperand(const Expr &one, const Expr &other, const SourceMap &source) {
  if (isa<CXXDefaultArgExpr>(one) || isa<CXXDefaultArgExpr>(other))
    return one.getStmtClass() == other.getStmtClass();
  // The same tokens may still differ, as `__LINE__` does.
  llvm::FoldingSetNodeID first, second;
  one.IgnoreImpCasts()->Profile(first, source.context(), true);
  other.IgnoreImpCasts()->Profile(second, source.context(), true);
  return first == second && std::ranges::equal(rawTokensOf(source.textOf(one.getSourceRange())),
                                               rawTokensOf(source.textOf(other.getSourceRange())),
                                               {}, &RawToken::text, &RawToken::text);
}

LaunchChain launchChainFrom(const UnitIndex::Reference &reference, const UnitIndex &index,
                            size_t most) {
  const SourceMap &source = index.source();
  const CUDAKernelCallExpr *first =
      reference.call && reference.user ? launchIn(*reference.call) : nullptr;
  if (!first)
    return {};
  const Stmt *parent = index.parentOf(*first, *reference.user);
  const auto *block = dyn_cast_or_null<CompoundStmt>(
      isa_and_nonnull<FullExpr>(parent) ? index.parentOf(*parent, *reference.user) : parent);
  if (!block || !hasPlainOperands(*first, *reference.user, index))
    return {};
  const auto *at =
      llvm::find_if(block->body(), [&](const Stmt *each) { return launchIn(*each) == first; });
  // A directive or a macro ahead of the first launch may put it alone under an `if`.
  const SourceLocation start =
      source.sources()
          .getExpansionRange(at == block->body_begin() ? block->getLBracLoc() : at[-1]->getEndLoc())
          .getEnd();
  LaunchChain chain = {first};
  std::vector<Stmt *> checks;
  for (Stmt *statement : llvm::make_range(at + 1, block->body_end())) {
    // A wait may be for another stream's work, which the next kernel needs.
    if (isa<NullStmt>(statement) || isFatalCheck(*statement, source)) {
      checks.push_back(statement);
      continue;
    }
    const CUDAKernelCallExpr *launch = launchIn(*statement);
    if (!launch || chain.size() == most || !haveSameShape(*first, *launch, source) ||
        !hasPlainOperands(*launch, *reference.user, index) ||
        mayDiffer({start, launch->getEndLoc()}, checks, *reference.user, index))
      break;
    chain.push_back(launch);
  }
  return chain.size() > 1 ? chain : LaunchChain();
}

bool leadsLaunchChain(const FunctionDecl &kernel, const UnitIndex &index) {
  return llvm::any_of(index.referencesTo(kernel), [&](const UnitIndex::Reference &reference) {
    return !launchChainFrom(reference, index, 2).empty();
  });
}

} // namespace cuperf
