#pragma once

#include "Optimize/Search.h"
#include "Pipeline/Request.h"
#include "Report/Results.h"
#include "rewriters/Rewriter.h"

#include <mutex>

namespace cuperf {

/// Makes the variants of a bundle. Those with the same code count once.
class VariantMaker final : public optimize::VariantSource {
public:
  VariantMaker(Request request, RewritePolicy policy);

  /// For each kernel of `analysis`, or each that the run launched: what `fix` makes of it, and what
  /// each rewrite does alone.
  optimize::Bundle plainVariants(const Analysis &analysis, const optimize::Observation *run);

  void extend(optimize::Bundle &bundle, const optimize::Extension &extension) override;
  bool prune(optimize::Bundle &bundle, optimize::Pick pick,
             const std::set<std::string> &instantiations) override;

private:
  struct Recipe {
    size_t kernel;
    RewritePolicy policy;
    optimize::KernelVariant variant;
    FileContents before;
    Strings refusals;
  };

  template <class Result, class Argument>
  std::function<Result(Argument)> serialised(const std::function<Result(Argument)> &function);
  std::vector<Recipe> plainRecipes();
  std::vector<Recipe> tuned(const optimize::Bundle &bundle, optimize::Pick pick) const;
  std::optional<Recipe> combined(const optimize::Bundle &bundle, optimize::Pick pick,
                                 size_t other) const;
  void make(Recipe &recipe) const;
  void carryOut(std::vector<Recipe> &recipes, optimize::Bundle &bundle);

  Request request_;
  RewritePolicy policy_;
  std::mutex mutex_;
  std::vector<KernelPlace> places_;
  std::map<KernelPlace, size_t> indexOf_;
  /// What makes each variant, with its rewrites asked for by name.
  std::map<optimize::Pick, RewritePolicy> policies_;
};

} // namespace cuperf
