#include "Variants/Variants.h"

#include "Core/Parallel.h"
#include "Pipeline/Fix.h"
#include "Pipeline/Survey.h"
#include "Record/Event.h"

#include <algorithm>
#include <mutex>

namespace cuperf {
namespace {

using optimize::KernelVariant;

// Rough prices, in sectors of global memory. The model counts the source's operators as
// instructions, and the compiler folds most of them away.
constexpr double kInstruction = 1.0 / 16;
constexpr double kOnChipAccess = 0.5;
constexpr double kUnknownAccess = 16;

double warpCostOf(const KernelModel &model) {
  double cost = 1 + kInstruction * model.work;
  for (const Access &access : model.accesses)
    cost += access.executions *
            (access.certainty == Certainty::Unknown ? kUnknownAccess : access.cost) *
            (access.space == Space::Shared || access.space == Space::Constant ? kOnChipAccess : 1);
  return cost;
}

class VariantMaker {
public:
  VariantMaker(Request request, RewritePolicy policy)
      : request_(std::move(request)), policy_(std::move(policy)) {
    request_.onProgress = nullptr;
    request_.ptxas = PtxasUse::Never;
    // These remember what they have read, and were made for one thread.
    policy_.veto = serialised(policy_.veto);
    request_.tidyConfig = serialised(request_.tidyConfig);
  }

  optimize::Bundle run(const Analysis &analysis,
                       const std::function<bool(const std::string &)> &isWanted) {
    for (const KernelReport &report : analysis.kernels) {
      const KernelModel &model = report.model;
      known_.insert(optimize::bareName(model.name));
      if (!model.takesRewrites() || !isWanted(model.name))
        continue;
      const auto [entry, isNew] = indexOf_.try_emplace(kernelPlace(model.where), places_.size());
      if (isNew) {
        places_.push_back(entry->first);
        bundle_.kernels.push_back({model.name, relativePath(model.where.file), model.where.line});
      }
      bundle_.kernels[entry->second].costs[record::shortName(model.mangledName)] =
          warpCostOf(model);
    }
    std::vector<Recipe> recipes = plainRecipes();
    carryOut(recipes);
    std::vector<Recipe> tuned;
    for (const Recipe &recipe : recipes)
      if (recipe.rewriter && !recipe.variant.name.empty())
        addParameters(recipe, tuned);
    carryOut(tuned);
    return std::move(bundle_);
  }

private:
  struct Recipe {
    size_t kernel;
    RewritePolicy policy;
    /// Where it is the only one used.
    const Rewriter *rewriter;
    KernelVariant variant;
    FileContents before;
  };

  template <class Result, class Argument>
  std::function<Result(Argument)> serialised(const std::function<Result(Argument)> &function) {
    if (!function)
      return nullptr;
    return [this, function](Argument argument) {
      const std::lock_guard lock(mutex_);
      return function(argument);
    };
  }

  static RewritePolicy within(RewritePolicy policy, const KernelPlace &place) {
    policy.veto = [place, veto = policy.veto](const Proposal &proposal) {
      if (kernelPlace(proposal.kernelLocation) != place)
        return std::optional<std::string>("");
      return veto ? veto(proposal) : std::nullopt;
    };
    return policy;
  }

  /// One step for all kernels at once shows which rewrites are worth a run for each.
  std::vector<Recipe> plainRecipes() {
    std::vector<const Rewriter *> rewriters;
    for (const Rewriter &rewriter : Registered<Rewriter>::all())
      if (policy_.uses(rewriter) && !places_.empty())
        rewriters.push_back(&rewriter);
    std::ranges::stable_sort(rewriters, {}, &Rewriter::order);
    const auto alone = [&](const Rewriter *rewriter) {
      RewritePolicy policy = policy_;
      policy.only = {std::string(rewriter->name)};
      return policy;
    };
    std::vector<std::set<size_t>> suited(rewriters.size());
    parallelFor(rewriters.size(), request_.jobs, [&](size_t index) {
      RewritePolicy policy = alone(rewriters[index]);
      // Only listens, so that nothing is applied and parsed again.
      policy.veto = [&](const Proposal &proposal) {
        if (const auto kernel = indexOf_.find(kernelPlace(proposal.kernelLocation));
            kernel != indexOf_.end() && !proposal.refusal)
          suited[index].insert(kernel->second);
        return std::string();
      };
      fix(request_, policy);
    });
    std::vector<Recipe> recipes;
    for (size_t kernel = 0; kernel < places_.size(); ++kernel) {
      recipes.push_back({kernel, policy_});
      for (size_t index = 0; index < rewriters.size(); ++index)
        if (suited[index].contains(kernel))
          recipes.push_back({kernel, alone(rewriters[index]), rewriters[index]});
    }
    return recipes;
  }

  static void addParameters(const Recipe &plain, std::vector<Recipe> &recipes) {
    for (const RewriteParameter &parameter : plain.rewriter->parameters) {
      const std::string key = concat(plain.rewriter->name, ".", parameter.name);
      for (const int value :
           plain.policy.parameters.contains(key) ? std::vector<int>() : parameter.values) {
        Recipe &recipe = recipes.emplace_back(Recipe{plain.kernel, plain.policy, plain.rewriter});
        recipe.policy.parameters[key] = value;
        recipe.variant.parent = plain.variant.name;
        recipe.variant.name = concat(plain.rewriter->name, " ", parameter.name, "=", value);
      }
    }
  }

  optimize::WarpCosts costsWith(const Rewrites &rewrites, size_t kernel) const {
    Request request = request_;
    request.unsaved = rewrites.after;
    const std::string own = optimize::bareName(bundle_.kernels[kernel].name);
    optimize::WarpCosts costs;
    const Survey survey = surveyProject(request);
    for (const Survey::Unit &unit : survey.units)
      for (const KernelModel &model : unit.models)
        if (const std::string name = optimize::bareName(model.name);
            model.launch.isSeen() && (name == own || !known_.contains(name))) {
          double &costliest = costs[record::shortName(model.mangledName)];
          costliest = std::max(costliest, warpCostOf(model));
        }
    return costs;
  }

  void make(Recipe &recipe) {
    const Rewrites rewrites = fix(request_, within(recipe.policy, places_[recipe.kernel]));
    for (const Proposal &refused : recipe.rewriter ? std::vector<Proposal>() : rewrites.refused)
      bundle_.kernels[recipe.kernel].refusals.push_back(concat(
          refused.rewrite, ", at line ", refused.refusal->where.line, ": ", refused.refusal->text));
    KernelVariant &variant = recipe.variant;
    for (const auto &[file, after] : rewrites.after) {
      const std::string &before = recipe.before[relativePath(file)] = rewrites.before.at(file);
      std::ranges::move(optimize::editsBetween(relativePath(file), before, after),
                        std::back_inserter(variant.edits));
    }
    if (variant.edits.empty())
      return;
    Strings names;
    SafetyLevel level = SafetyLevel::Exact;
    for (const Proposal &applied : rewrites.applied) {
      variant.rewrites.push_back({applied.rewrite, applied.summary});
      level = std::max(level, applied.level);
      std::ranges::copy(applied.preconditions, std::back_inserter(variant.preconditions));
      variant.addsKernel |= applied.copy.has_value();
      if (std::ranges::find(names, applied.rewrite) == names.end())
        names.push_back(applied.rewrite);
    }
    variant.level = nameOf(level);
    if (variant.parent.empty()) {
      variant.name = join(names, " + ");
      variant.costs = costsWith(rewrites, recipe.kernel);
    }
  }

  void carryOut(std::vector<Recipe> &recipes) {
    parallelFor(recipes.size(), request_.jobs, [&](size_t index) { make(recipes[index]); });
    for (Recipe &recipe : recipes) {
      auto &variants = bundle_.kernels[recipe.kernel].variants;
      const auto same = std::ranges::find(variants, recipe.variant.edits, &KernelVariant::edits);
      if (same != variants.end())
        recipe.variant.name = same->name;
      else if (!recipe.variant.edits.empty())
        variants.push_back(recipe.variant);
      bundle_.originals.merge(recipe.before);
    }
  }

  Request request_;
  RewritePolicy policy_;
  std::mutex mutex_;
  optimize::Bundle bundle_;
  std::vector<KernelPlace> places_;
  std::map<KernelPlace, size_t> indexOf_;
  /// The names of all the original's kernels.
  std::set<std::string> known_;
};

} // namespace

optimize::Bundle makeVariants(const Analysis &analysis, Request request, RewritePolicy policy,
                              const std::function<bool(const std::string &kernel)> &isWanted) {
  policy.keepsOriginals = true;
  return VariantMaker(std::move(request), std::move(policy)).run(analysis, isWanted);
}

} // namespace cuperf
