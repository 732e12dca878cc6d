#include "Variants/Variants.h"

#include "Core/Parallel.h"
#include "Pipeline/Fix.h"

#include <algorithm>

namespace cuperf {
namespace {

using optimize::KernelVariant;

constexpr std::string_view kKeepInRegister = "keep-in-register";

RewritePolicy within(RewritePolicy policy, const KernelPlace &place) {
  policy.veto = [place, veto = policy.veto](const Proposal &proposal) {
    if (kernelPlace(proposal.kernelLocation) != place)
      return std::optional<std::string>("");
    return veto ? veto(proposal) : std::nullopt;
  };
  return policy;
}

/// A parameter that is set to its default changes only the comment that lists the options.
std::string codeOf(const KernelVariant &variant) {
  std::string code;
  for (const optimize::LineEdit &edit : variant.edits) {
    code += concat(edit.file, " ", edit.begin, " ", edit.end, "\n");
    for (const std::string_view line : splitLines(edit.text))
      code += trim(line).starts_with("//") ? "" : line;
  }
  return code;
}

RecordedLaunch commonPartOf(const optimize::Launched &kernel) {
  const auto &grid = kernel.common.shape.grid;
  const auto &block = kernel.common.shape.block;
  return {kernel.common.kernel,
          {grid[0], grid[1], grid[2]},
          {block[0], block[1], block[2]},
          kernel.common.shape.sharedBytes,
          kernel.common.arguments};
}

} // namespace

/// These remember what they have read, and were made for one thread.
template <class Result, class Argument>
std::function<Result(Argument)>
VariantMaker::serialised(const std::function<Result(Argument)> &function) {
  if (!function)
    return nullptr;
  return [this, function](Argument argument) {
    const std::lock_guard lock(mutex_);
    return function(argument);
  };
}

VariantMaker::VariantMaker(Request request, RewritePolicy policy)
    : request_(std::move(request)), policy_(std::move(policy)) {
  request_.onProgress = nullptr;
  request_.ptxas = PtxasUse::Never;
  request_.tidyConfig = serialised(request_.tidyConfig);
  policy_.keepsOriginals = true;
  policy_.veto = serialised(policy_.veto);
}

optimize::Bundle VariantMaker::plainVariants(const Analysis &analysis,
                                             const optimize::Observation *run) {
  std::set<std::string> launched;
  if (run && run->comparison.verdict == Verdict::Match)
    for (const auto &[name, kernel] : run->kernels) {
      launched.insert(optimize::bareName(name));
      policy_.recorded.push_back(commonPartOf(kernel));
    }
  optimize::Bundle bundle;
  for (const KernelReport &report : analysis.kernels) {
    const KernelModel &model = report.model;
    if (!model.takesRewrites() || (run && !launched.contains(optimize::bareName(model.name))))
      continue;
    if (indexOf_.try_emplace(kernelPlace(model.where), places_.size()).second) {
      places_.push_back(kernelPlace(model.where));
      bundle.kernels.push_back({model.name, relativePath(model.where.file), model.where.line});
    }
  }
  std::vector<Recipe> recipes = plainRecipes();
  carryOut(recipes, bundle);
  for (size_t kernel = 0; kernel < places_.size(); ++kernel)
    bundle.kernels[kernel].refusals = recipes[kernel].refusals;
  return bundle;
}

/// Those of `fix` come first. One step for all kernels at once shows which rewrites are worth a run
/// for each.
std::vector<VariantMaker::Recipe> VariantMaker::plainRecipes() {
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
  recipes.reserve(places_.size());
  for (size_t kernel = 0; kernel < places_.size(); ++kernel)
    recipes.push_back({kernel, policy_});
  for (size_t index = 0; index < rewriters.size(); ++index)
    for (const size_t kernel : suited[index])
      recipes.push_back({kernel, alone(rewriters[index])});
  // A refinement may apply only once a loop's stores are gone.
  const size_t promotion =
      std::ranges::find(rewriters, kKeepInRegister, &Rewriter::name) - rewriters.begin();
  for (size_t index = 0; promotion < rewriters.size() && index < rewriters.size(); ++index)
    for (const size_t kernel : suited[promotion])
      if (rewriters[index]->refine && !suited[index].contains(kernel))
        recipes.emplace_back(Recipe{kernel, alone(rewriters[index])})
            .policy.only.emplace(kKeepInRegister);
  return recipes;
}

std::vector<VariantMaker::Recipe> VariantMaker::tuned(const optimize::Bundle &bundle,
                                                      optimize::Pick pick) const {
  const RewritePolicy &plain = policies_.at(pick);
  if (plain.only.size() != 1)
    return {};
  const Rewriter &rewriter = *Registered<Rewriter>::find(*plain.only.begin());
  std::vector<Recipe> recipes;
  for (const RewriteParameter &parameter : rewriter.parameters) {
    const std::string key = concat(rewriter.name, ".", parameter.name);
    for (const int value : plain.parameters.contains(key) ? std::vector<int>() : parameter.values) {
      Recipe &recipe = recipes.emplace_back(Recipe{pick.kernel, plain});
      recipe.policy.parameters[key] = value;
      recipe.variant.parent = bundle.kernels[pick.kernel].variants[pick.variant].name;
    }
  }
  return recipes;
}

std::optional<VariantMaker::Recipe>
VariantMaker::combined(const optimize::Bundle &bundle, optimize::Pick pick, size_t other) const {
  Recipe recipe{pick.kernel, policies_.at(pick)};
  RewritePolicy more = policies_.at({pick.kernel, other});
  recipe.policy.only.merge(more.only);
  recipe.policy.parameters.merge(more.parameters);
  const auto mappings = std::ranges::count_if(recipe.policy.only, [](const std::string &name) {
    return Registered<Rewriter>::find(name)->isMapping();
  });
  if (mappings > 1 || (recipe.policy.only == policies_.at(pick).only &&
                       recipe.policy.parameters == policies_.at(pick).parameters))
    return std::nullopt;
  recipe.variant.parent = bundle.kernels[pick.kernel].variants[pick.variant].name;
  return recipe;
}

void VariantMaker::extend(optimize::Bundle &bundle, const optimize::Extension &extension) {
  std::vector<Recipe> recipes;
  for (const optimize::Pick pick : extension.toTune)
    std::ranges::move(tuned(bundle, pick), std::back_inserter(recipes));
  for (const auto &[pick, other] : extension.toCombine)
    if (auto recipe = combined(bundle, pick, other))
      recipes.push_back(std::move(*recipe));
  carryOut(recipes, bundle);
}

bool VariantMaker::prune(optimize::Bundle &bundle, optimize::Pick pick,
                         const std::set<std::string> &instantiations) {
  const std::vector<KernelVariant> &variants = bundle.kernels[pick.kernel].variants;
  const size_t known = variants.size();
  std::vector recipes = {Recipe{pick.kernel, policies_.at(pick)}};
  for (const std::string &name : instantiations)
    recipes[0].policy.unreachable.insert(optimize::bareName(name) +
                                         name.substr(std::min(name.find('<'), name.size())));
  recipes[0].variant.parent = variants[pick.variant].name;
  carryOut(recipes, bundle);
  return variants.size() > known;
}

void VariantMaker::make(Recipe &recipe) const {
  const Rewrites rewrites = fix(request_, within(recipe.policy, places_[recipe.kernel]));
  for (const Proposal &refused : rewrites.refused)
    recipe.refusals.push_back(concat(refused.rewrite, ", at line ", refused.refusal->where.line,
                                     ": ", refused.refusal->text));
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
    for (const std::string &refinement : applied.refinements)
      variant.rewrites.push_back(
          {refinement, "part of the kernel that " + applied.rewrite + " adds"});
    level = std::max(level, applied.level);
    std::ranges::copy(applied.preconditions, std::back_inserter(variant.preconditions));
    for (const auto &[place, name] : applied.followers)
      variant.followers.push_back(name);
    variant.addsKernel |= applied.copy.has_value();
  }
  recipe.policy.only.clear();
  for (const optimize::AppliedRewrite &rewrite : variant.rewrites)
    if (recipe.policy.only.insert(rewrite.name).second) {
      std::string &name = names.emplace_back(rewrite.name);
      for (const auto &[key, value] : recipe.policy.parameters)
        if (key.starts_with(rewrite.name + ".") && !policy_.parameters.contains(key))
          name += concat(" ", key.substr(key.find('.') + 1), "=", value);
    }
  variant.name = join(names, " + ") + (recipe.policy.unreachable.empty() ? "" : " (pruned)");
  variant.level = nameOf(level);
}

void VariantMaker::carryOut(std::vector<Recipe> &recipes, optimize::Bundle &bundle) {
  parallelFor(recipes.size(), request_.jobs, [&](size_t index) { make(recipes[index]); });
  for (Recipe &recipe : recipes) {
    auto &variants = bundle.kernels[recipe.kernel].variants;
    if (recipe.variant.edits.empty() ||
        std::ranges::count(variants, codeOf(recipe.variant), codeOf) > 0)
      continue;
    policies_[{recipe.kernel, variants.size()}] = recipe.policy;
    variants.push_back(recipe.variant);
    bundle.originals.merge(recipe.before);
  }
}

} // namespace cuperf
