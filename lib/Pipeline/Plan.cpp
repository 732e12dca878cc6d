#include "Pipeline/Plan.h"

#include "Core/ShellWords.h"
#include "Pipeline/Advice.h"
#include "Pipeline/Fix.h"
#include "Pipeline/Survey.h"
#include "Report/ForecastText.h"

#include <algorithm>

namespace cuperf {
namespace {

/// Regrouped sums are offered where they beat the exact rewrite by this much.
constexpr double kLeastReorderGain = 1.25;
constexpr size_t kMaxRefusalsQuoted = 2;

std::map<KernelPlace, std::vector<const Proposal *>> byKernel(const std::vector<Proposal> &all) {
  std::map<KernelPlace, std::vector<const Proposal *>> grouped;
  for (const Proposal &proposal : all)
    grouped[kernelPlace(proposal.kernelLocation)].push_back(&proposal);
  return grouped;
}

Rewrites fixAndForecast(const Request &request, const RewritePolicy &policy) {
  Rewrites rewrites = fix(request, policy);
  forecastRewrites(rewrites, request);
  return rewrites;
}

class Planner {
public:
  Planner(Request request, const RewritePolicy &policy)
      : request_(std::move(request)), policy_(policy) {
    if (!request_.sizes)
      request_.sizes.emplace();
  }

  Plan run() {
    Plan plan{fixAndForecast(request_, policy_)};
    const Analysis &analysis = plan.rewrites.analysis;
    for (const KernelReport &kernel : analysis.kernels)
      if (kernel.forecast) {
        plan.gpu = kernel.forecast->gpu;
        plan.kernelMilliseconds += kernel.forecast->runMilliseconds;
      }
    std::vector<Opportunity> &items = plan.opportunities = rewritesIn(plan.rewrites, policy_);
    addRegrouping(plan.rewrites, items);
    addAdvice(plan.rewrites, items);
    std::ranges::stable_sort(items, std::greater(), [](const Opportunity &item) {
      // What is predicted to change next to nothing goes even after what is not known.
      const int rank = !item.gain ? 1 : item.gain->speedup() > 1.02 ? 2 : 0;
      return std::pair(rank, item.gain ? item.gain->savedMilliseconds() : item.estimatedWaste);
    });
    return plan;
  }

private:
  std::string fixCommand(const std::string &file, const Analysis &analysis,
                         const RewritePolicy &policy) const {
    Strings words = {"cuda-rewrite", "fix"};
    const auto add = [&](const Strings &more) {
      words.insert(words.end(), more.begin(), more.end());
    };
    if (!request_.database.empty())
      add({"-p", request_.database});
    // A header is reached through the units that include it.
    const bool isUnit = std::ranges::count(analysis.units, file, &UnitReport::file) > 0;
    add(isUnit || !request_.database.empty() ? Strings{operand(file)} : request_.files);
    if (request_.gpu || request_.arch)
      add(request_.gpu ? Strings{"--gpu", std::string(request_.gpu->name)}
                       : Strings{"--arch", request_.arch->name()});
    if (!request_.cudaPath.empty())
      add({"--cuda-path", request_.cudaPath});
    if (request_.fallbackBlock)
      add({"--block", nameOf(*request_.fallbackBlock)});
    for (const SafetyLevel level : policy.allowed)
      if (level != SafetyLevel::Exact)
        add({"--allow", nameOf(level)});
    for (const std::string &rewrite : policy.only)
      add({"--only", rewrite});
    for (const auto &[name, value] : policy.parameters)
      add({"--param", concat(name, "=", value)});
    for (const auto &[name, value] : policy.arguments)
      add({"--param", concat(kSpecialise, ".", name, "=", value)});
    add({"-o", "fix.diff"});
    if (!request_.extraFlags.empty())
      add({"--"});
    add(request_.extraFlags);
    return shellLine(words);
  }

  static std::string operand(const std::string &file) {
    const std::string path = displayPath(file);
    return path.starts_with('-') ? "./" + path : path;
  }

  /// Proves and times a change that was made by hand.
  std::string compareCommand(const std::string &file) const {
    return shellLine(
        request_.database.empty()
            ? Strings{"cuda-bench", "compare", "--baseline", operand(file), "--patch", "YOUR.diff"}
            : Strings{"cuda-bench", "compare", "-p", request_.database, "--run", "YOUR-PROGRAM",
                      "--patch", "YOUR.diff"});
  }

  /// One for each kernel's text, over all of its instantiations.
  std::vector<Opportunity> rewritesIn(const Rewrites &rewrites, const RewritePolicy &policy) const {
    std::map<KernelPlace, std::vector<RankedKernel>> instantiations;
    for (const RankedKernel &ranked : rankKernels(rewrites.analysis))
      instantiations[kernelPlace(ranked.kernel->model.where)].push_back(ranked);
    std::vector<Opportunity> items;
    for (const auto &[place, proposals] : byKernel(rewrites.applied)) {
      if (!instantiations.contains(place))
        continue;
      const std::vector<RankedKernel> &kernels = instantiations[place];
      const KernelReport &first = *kernels.front().kernel;
      Opportunity &item = items.emplace_back(
          Opportunity{Opportunity::Kind::Rewrite, first.model.instantiation, first.model.where, "",
                      evidenceOf(kernels.front().findings),
                      fixCommand(place.first, rewrites.analysis, policy)});
      SafetyLevel level = SafetyLevel::Exact;
      for (const Proposal *proposal : proposals) {
        level = std::max(level, proposal->level);
        if (std::ranges::count(item.rewrites, proposal->rewrite) == 0)
          item.rewrites.push_back(proposal->rewrite);
      }
      item.level = nameOf(level);
      item.action = concat("Apply ", join(item.rewrites, " and "), " (", item.level, ") to `",
                           first.model.name, "`: ", proposals.front()->summary);
      addGain(kernels, item);
    }
    return items;
  }

  static void addGain(const std::vector<RankedKernel> &kernels, Opportunity &item) {
    ExpectedGain gain;
    for (const RankedKernel &ranked : kernels) {
      const KernelReport &kernel = *ranked.kernel;
      item.estimatedWaste += ranked.estimatedWaste;
      if (!predictionOf(kernel.forecast) || !predictionOf(kernel.rewritten)) {
        const auto &lacking = predictionOf(kernel.forecast) ? kernel.rewritten : kernel.forecast;
        item.whyUnknown = lacking ? lacking->whyUnknown() : "the rewritten launch was not followed";
        continue;
      }
      if (gain.beforeMilliseconds == 0) {
        item.evidence.push_back(evidenceOf(*kernel.forecast));
        item.evidence.push_back(
            concat("once rewritten, bound by ", describeBound(*kernel.rewritten->prediction)));
      }
      gain.beforeMilliseconds += kernel.forecast->runMilliseconds;
      gain.afterMilliseconds += kernel.rewritten->runMilliseconds;
    }
    if (gain.afterMilliseconds > 0) {
      item.gain = gain;
      item.whyUnknown.clear();
    }
  }

  void addRegrouping(const Rewrites &exact, std::vector<Opportunity> &items) const {
    if (policy_.allowed.contains(SafetyLevel::Reorder) ||
        std::ranges::count(exact.refused, SafetyLevel::Reorder, &Proposal::level) == 0)
      return;
    RewritePolicy policy = policy_;
    policy.allowed.insert(SafetyLevel::Reorder);
    for (Opportunity &item : rewritesIn(fixAndForecast(request_, policy), policy)) {
      const auto known = std::ranges::find(items, item.where, &Opportunity::where);
      item.evidence.emplace_back("it regroups floating-point sums, so their last bits may change");
      if (item.level == nameOf(SafetyLevel::Reorder) &&
          (known == items.end() ||
           (item.gain && known->gain &&
            item.gain->speedup() >= kLeastReorderGain * known->gain->speedup())))
        items.push_back(std::move(item));
    }
  }

  void addAdvice(const Rewrites &rewrites, std::vector<Opportunity> &items) const {
    const ComparingCommand compare = [&](const std::string &file) { return compareCommand(file); };
    auto applied = byKernel(rewrites.applied);
    auto refused = byKernel(rewrites.refused);
    std::map<KernelPlace, double> bestRewritten;
    for (const Opportunity &item : items)
      if (item.level == nameOf(SafetyLevel::Reorder) && item.gain)
        bestRewritten[kernelPlace(item.where)] = item.gain->afterMilliseconds;
    std::set<std::tuple<Location, Opportunity::Kind, std::string>> told;
    for (const RankedKernel &ranked : rankKernels(rewrites.analysis)) {
      const KernelPlace place = kernelPlace(ranked.kernel->model.where);
      std::set<std::string> answered;
      for (const Proposal *proposal : applied[place])
        answered.emplace(Registered<Rewriter>::find(proposal->rewrite)->check);
      for (Opportunity &item : adviseOnKernel(ranked, answered, !applied[place].empty(), compare)) {
        // Work by hand is no opportunity where a rewrite brings about as much.
        if (item.gain && bestRewritten.contains(place) &&
            bestRewritten[place] < 2 * item.gain->afterMilliseconds)
          continue;
        size_t quoted = 0;
        for (const Proposal *proposal : refused[place])
          if (item.command.ends_with(
                  concat(" ", Registered<Rewriter>::find(proposal->rewrite)->check)) &&
              quoted++ < kMaxRefusalsQuoted)
            item.evidence.push_back(concat(proposal->rewrite, " was refused at line ",
                                           proposal->refusal->where.line, ": ",
                                           proposal->refusal->text));
        // Of a template's instantiations, the first in rank speaks for all.
        if (told.emplace(item.where, item.kind, item.command).second)
          items.push_back(std::move(item));
      }
    }
    std::ranges::move(adviseOnHostCode(rewrites.analysis, compare), std::back_inserter(items));
  }

  Request request_;
  const RewritePolicy &policy_;
};

} // namespace

Plan makePlan(const Request &request, const RewritePolicy &policy) {
  return Planner(request, policy).run();
}

void forecastRewrites(Rewrites &rewrites, const Request &request) {
  if (!request.sizes || rewrites.after.empty())
    return;
  Request changed = request;
  changed.unsaved = rewrites.after;
  changed.ptxas = PtxasUse::Never;
  const Survey survey = surveyProject(changed);
  const auto applied = byKernel(rewrites.applied);
  for (KernelReport &kernel : rewrites.analysis.kernels) {
    const KernelModel &model = kernel.model;
    const auto workloads = workloadsOf(survey, model.where.file, model.instantiation);
    if (kernel.forecast && !workloads.empty() && applied.contains(kernelPlace(model.where)))
      kernel.rewritten = forecast(workloads, *kernel.forecast->gpu);
  }
}

} // namespace cuperf
