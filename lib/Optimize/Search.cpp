#include "Optimize/Search.h"

#include "Core/Error.h"
#include "Optimize/Triage.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <deque>

namespace cuperf::optimize {
namespace {

constexpr double kWorthCarrying = 2;
/// Without a budget. Parameters seldom gain a fifth, and each variant costs a parse and a build.
constexpr double kLeastShareToTune = 0.05;
constexpr int kMostCandidates = 3;
constexpr int kMostExtensions = 3;
constexpr size_t kMaxReasonBytes = 400;

Attempt rejection(const Comparison &comparison) {
  std::string reason = comparison.reason;
  for (const std::string_view line : splitLines(comparison.log))
    if (line.find("error") != std::string_view::npos) {
      reason += concat(": ", trim(line));
      break;
    }
  return {nameOf(comparison.verdict), reason.substr(0, kMaxReasonBytes)};
}

/// Whether a variant that failed its validation says as much of the other.
bool isKinOf(const KernelVariant &other, const KernelVariant &fallen) {
  if (fallen.level != "approximate")
    return std::ranges::includes(other.rewriteNames(), fallen.rewriteNames());
  // With one approximation fewer, it may come within the tolerance.
  return other.level == fallen.level &&
         std::ranges::all_of(split(other.name, ' '), [&](const std::string &word) {
           return !word.ends_with("=0") || std::ranges::count(split(fallen.name, ' '), word) > 0;
         });
}

bool isFaster(const Comparison &comparison) {
  return comparison.timesDiffer() && *comparison.speedup() > 1;
}

class Search {
public:
  Search(Bundle &bundle, Lab &lab, Journal &journal, const Budget &budget, const Progress &progress,
         VariantSource *source)
      : bundle_(bundle), source_(source), lab_(lab), journal_(journal), budget_(budget),
        progress_(progress), outcome_{.gpu = lab.gpu(), .sample = lab.baseline().sample} {}

  Outcome run() {
    rank();
    if (const Comparison &fitness = lab_.baseline().comparison; fitness.verdict != Verdict::Match) {
      outcome_.obstacle = fitness.reason;
      for (const std::string &note : fitness.notes)
        outcome_.obstacle += "; " + note;
      return outcome_;
    }
    // A leader that falls makes others worth screening.
    for (int round = 0; round < kMostCandidates; ++round) {
      while (screen() || extend()) {
      }
      confirm();
    }
    Picks winners = leaders();
    std::erase_if(winners, [&](Pick pick) { return !confirmed_.contains(pick); });
    validate(winners);
    return outcome_;
  }

private:
  bool isMeasured() const { return !outcome_.gpu.empty(); }
  const KernelVariant &variantOf(Pick pick) const {
    return bundle_.kernels[pick.kernel].variants[pick.variant];
  }
  Attempt &attemptOf(Pick pick) { return outcome_.kernels[pick.kernel].attempts[pick.variant]; }
  Attribution partOf(Pick pick) const { return {bundle_, pick, lab_.baseline()}; }
  std::string describe(Pick pick) const {
    return concat(bundle_.kernels[pick.kernel].name, ": ", variantOf(pick).name);
  }

  void rank() {
    const auto &launched = lab_.baseline().kernels;
    const auto costOf = [&](const std::string &name) {
      return isMeasured() ? launched.at(name).milliseconds : predictedCost(lab_.baseline(), name);
    };
    double total = 0;
    for (const auto &[name, kernel] : launched)
      total += costOf(name);
    for (const Kernel &kernel : bundle_.kernels) {
      KernelOutcome &own = outcome_.kernels.emplace_back();
      own.attempts.resize(kernel.variants.size());
      for (const auto &[name, run] : launched)
        if (bareName(name) == bareName(kernel.name)) {
          own.launches += run.launches;
          own.warps += run.warps;
          own.milliseconds += run.milliseconds;
          own.share += costOf(name);
        }
      ranking_.push_back(ranking_.size());
    }
    for (KernelOutcome &kernel : outcome_.kernels)
      kernel.share /= total > 0 ? total : 1;
    std::ranges::stable_sort(ranking_, std::greater(),
                             [&](size_t kernel) { return outcome_.kernels[kernel].share; });
  }

  std::optional<Pick> bestOf(size_t kernel) const { return leaderOf(bundle_, outcome_, kernel); }

  double elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }
  bool isOutOfTime() const { return elapsed() > budget_.seconds; }

  /// Its own, and those that it fuses with that.
  std::vector<size_t> kernelsOf(Pick pick) const {
    std::vector<size_t> kernels = {pick.kernel};
    for (size_t kernel = 0; kernel < bundle_.kernels.size(); ++kernel)
      if (std::ranges::count(variantOf(pick).followers, bundle_.kernels[kernel].name) > 0)
        kernels.push_back(kernel);
    return kernels;
  }

  bool fits(const Picks &batch, Pick pick) const {
    const std::vector<size_t> own = kernelsOf(pick);
    return std::ranges::none_of(batch, [&](Pick other) {
      return std::ranges::find_first_of(own, kernelsOf(other)) != own.end() ||
             collide(variantOf(other), variantOf(pick));
    });
  }

  /// Kernels of one name cannot be told apart in a run's times.
  bool canShareRun(const Picks &batch, Pick pick) const {
    return fits(batch, pick) && std::ranges::none_of(batch, [&](Pick other) {
             return bareName(bundle_.kernels[other.kernel].name) ==
                    bareName(bundle_.kernels[pick.kernel].name);
           });
  }

  std::deque<Picks> pack(const Picks &picks) const {
    std::deque<Picks> batches;
    for (const Pick pick : picks) {
      const auto batch =
          std::ranges::find_if(batches, [&](const Picks &some) { return canShareRun(some, pick); });
      (batch == batches.end() ? batches.emplace_back() : *batch).push_back(pick);
    }
    return batches;
  }

  /// A screening should not wait for slow originals of kernels that it says nothing about.
  Picks withLeaders(Picks batch) {
    for (const size_t kernel : ranking_)
      if (const auto best = bestOf(kernel); timesEachKernel_ && best &&
                                            attemptOf(*best).speedup >= kWorthCarrying &&
                                            canShareRun(batch, *best))
        batch.push_back(*best);
    return batch;
  }

  /// Calls `settle` for each pick, with a run that speaks for it: one that matched and has times
  /// for each kernel, or one that holds nothing else. Other runs are halved and made again.
  void runBatches(std::deque<Picks> queue, Rigour rigour,
                  const std::function<void(Pick, const Observation &)> &settle) {
    const auto goesOn = [&] { return rigour != Rigour::Screen || !isOutOfTime(); };
    while (!queue.empty() && goesOn()) {
      std::vector<Picks> batches;
      std::vector<Experiment> experiments;
      for (; !queue.empty() && batches.size() < lab_.width(); queue.pop_front()) {
        batches.push_back(queue.front());
        experiments.push_back(
            {combine(bundle_,
                     rigour == Rigour::Screen ? withLeaders(queue.front()) : queue.front()),
             [this, batch = queue.front()](const Observation &built) {
               return !allSpill(batch, built);
             }});
      }
      lab_.run(experiments, rigour, [&](size_t index, const Observation &seen) {
        const Picks &batch = batches[index];
        const Comparison &comparison = seen.comparison;
        const auto isUncompared = [&](Pick pick) { return partOf(pick).isUncompared(comparison); };
        timesEachKernel_ |= comparison.timedByReplay;
        if (rigour == Rigour::Final)
          validated_[batch] = seen;
        if (const Picks others = rigour == Rigour::Final ? pruned(batch, comparison) : batch;
            others != batch) {
          std::ranges::copy(pack(others), std::front_inserter(queue));
        } else if (batch.size() == 1 || (seen.isBuilt && allSpill(batch, seen)) ||
                   (comparison.verdict == Verdict::Match &&
                    (comparison.timedByReplay || !isMeasured()))) {
          for (const Pick pick : batch)
            settle(pick, seen);
        } else if (std::ranges::any_of(batch, isUncompared)) {
          Picks rest;
          for (const Pick pick : batch)
            if (isUncompared(pick))
              settle(pick, seen);
            else
              rest.push_back(pick);
          std::ranges::copy(pack(rest), std::front_inserter(queue));
        } else {
          const auto middle = batch.begin() + batch.size() / 2;
          queue.emplace_front(middle, batch.end());
          queue.emplace_front(batch.begin(), middle);
        }
        return goesOn();
      });
    }
  }

  /// A launcher may have variants for sizes that this program never has, such as aligned ones.
  /// Those cannot be validated, so a pick gives way to one without them.
  Picks pruned(Picks batch, const Comparison &comparison) {
    if (!source_ || comparison.verdict != Verdict::Inconclusive)
      return batch;
    for (Pick &pick : batch)
      if (const std::set<std::string> idle = partOf(pick).idleKernels(comparison);
          !idle.empty() && source_->prune(bundle_, pick, idle)) {
        std::vector<Attempt> &attempts = outcome_.kernels[pick.kernel].attempts;
        attempts.push_back(attemptOf(pick));
        drop(pick, {"inconclusive", concat("the program cannot reach ",
                                           join(Strings(idle.begin(), idle.end()), " or "))});
        pick.variant = attempts.size() - 1;
      }
    return batch;
  }

  bool allSpill(const Picks &batch, const Observation &built) const {
    return std::ranges::all_of(batch,
                               [&](Pick pick) { return partOf(pick).spilling(built).has_value(); });
  }

  Attempt judge(Pick pick, const Observation &seen) const {
    const Attribution part = partOf(pick);
    if (const auto spilling = part.spilling(seen); spilling && seen.isBuilt)
      return *spilling;
    return seen.comparison.verdict == Verdict::Match ? part.attempt(seen, isMeasured())
                                                     : rejection(seen.comparison);
  }

  /// Screens one stage of each kernel. Returns whether there was anything to screen.
  bool screen() {
    const size_t trialsBefore = outcome_.trials;
    Picks picks;
    for (const Pick pick : nextToScreen(bundle_, ranking_, lab_.width(), outcome_))
      if (const Attempt *known = journal_.find(variantOf(pick))) {
        attemptOf(pick) = *known;
        ++outcome_.trials;
        ++outcome_.resumed;
      } else {
        picks.push_back(pick);
      }
    picks.resize(
        std::min(picks.size(), budget_.trials - std::min(budget_.trials, outcome_.trials)));
    const size_t total = outcome_.trials + picks.size();
    const double start = elapsed();
    const std::deque<Picks> batches = pack(picks);
    runBatches(batches, Rigour::Screen, [&](Pick pick, const Observation &seen) {
      const Attempt &attempt = attemptOf(pick) = judge(pick, seen);
      journal_.add(variantOf(pick), attempt);
      const auto best = bestOf(pick.kernel);
      progress_(concat("[", ++outcome_.trials, "/", total, "] ", describe(pick), ": ",
                       attempt.isValid() ? concat(formatNumber(attempt.speedup, 2), "x",
                                                  isMeasured() ? "" : " predicted")
                                         : attempt.status,
                       "; best so far: ", best ? variantOf(*best).name : "the original"));
    });
    if (!batches.empty())
      roundSeconds_ =
          (elapsed() - start) / std::ceil(static_cast<double>(batches.size()) / lab_.width());
    return outcome_.trials > trialsBefore;
  }

  /// Has the variants made that build on the best so far. Returns whether any were asked for.
  bool extend() {
    if (!source_ || !isMeasured() || isOutOfTime() || outcome_.trials >= budget_.trials ||
        extensions_ == kMostExtensions)
      return false;
    const Extension next = nextToMake(
        bundle_, outcome_, std::isfinite(budget_.tuningSeconds) ? kLeastShareToTune : 0, asked_);
    if (next.toTune.empty() && next.toCombine.empty())
      return false;
    if (elapsed() + roundSeconds_ > budget_.tuningSeconds) {
      extensions_ = kMostExtensions;
      progress_(concat("leaving out further parameters and combinations, as a round takes ",
                       formatNumber(roundSeconds_, 0), " s; --budget 10m would try them"));
      return false;
    }
    ++extensions_;
    source_->extend(bundle_, next);
    for (size_t kernel = 0; kernel < bundle_.kernels.size(); ++kernel)
      outcome_.kernels[kernel].attempts.resize(bundle_.kernels[kernel].variants.size());
    return true;
  }

  /// Whether the kernel's best is a fusion that gains more than the best of each kernel in it.
  bool fusesBest(size_t kernel) {
    const auto best = bestOf(kernel);
    return best && !variantOf(*best).followers.empty() &&
           std::ranges::none_of(kernelsOf(*best), [&](size_t other) {
             return bestOf(other) && attemptOf(*bestOf(other)).speedup > attemptOf(*best).speedup;
           });
  }

  /// Each kernel's best that can go with the fusions, and with those of the costlier kernels.
  Picks leaders() {
    Picks picks;
    std::vector<size_t> inTurn = ranking_;
    std::ranges::stable_partition(inTurn, [&](size_t kernel) { return fusesBest(kernel); });
    for (const size_t kernel : inTurn)
      while (const auto best = bestOf(kernel)) {
        if (fits(picks, *best)) {
          picks.push_back(*best);
          break;
        }
        drop(*best, {"collides", "it conflicts with the best variant of a slower kernel"});
      }
    return picks;
  }

  void drop(Pick pick, Attempt why) {
    why.speedup = attemptOf(pick).speedup;
    attemptOf(pick) = why;
    progress_(concat(describe(pick), ": dropped, as ", why.reason));
  }

  /// Why a run that was timed in turn with the baseline does not show the variant to be faster.
  std::optional<Attempt> doubtAbout(Pick pick, const Observation &seen) const {
    if (Attempt attempt = judge(pick, seen); !attempt.isValid())
      return attempt;
    const auto gain = partOf(pick).gain(seen.comparison);
    if (!isMeasured() || (gain->speedup > kLeastMeasuredGain && gain->interval.low > 1))
      return std::nullopt;
    return Attempt{"unconfirmed", concat("it measured ", formatNumber(gain->speedup, 2), "x (",
                                         formatNumber(gain->interval.low, 2), " to ",
                                         formatNumber(gain->interval.high, 2), ") afresh")};
  }

  /// The best of many noisy figures flatters, so it only names who is measured again.
  void confirm() {
    Picks open = leaders();
    std::erase_if(open, [&](Pick pick) { return confirmed_.contains(pick); });
    if (!open.empty())
      progress_(concat(isMeasured() ? "validating and measuring " : "validating ",
                       counted(open.size(), "leader"), " afresh"));
    runBatches(pack(open), Rigour::Final, [&](Pick pick, const Observation &seen) {
      if (const auto doubt = doubtAbout(pick, seen)) {
        drop(pick, *doubt);
        reviveColliders();
        if (isOneOf(doubt->status, {"mismatch", "inconclusive"}))
          dropKin(pick, partOf(pick).isUncompared(seen.comparison));
      } else {
        confirmed_[pick] = partOf(pick).gain(seen.comparison);
      }
    });
  }

  /// What they collided with may be gone.
  void reviveColliders() {
    for (KernelOutcome &kernel : outcome_.kernels)
      for (Attempt &attempt : kernel.attempts)
        if (attempt.status == "collides")
          attempt = {"valid", {}, attempt.speedup};
  }

  /// The same rewrites with other parameters, or with more rewrites, would only use up the
  /// candidates' turns. So would any variant of a kernel whose results are not compared.
  void dropKin(Pick fallen, bool areAllKin) {
    for (Pick pick{fallen.kernel}; pick.variant < bundle_.kernels[pick.kernel].variants.size();
         ++pick.variant)
      if (attemptOf(pick).isValid() && (areAllKin || isKinOf(variantOf(pick), variantOf(fallen))))
        attemptOf(pick) = {"inconclusive", variantOf(fallen).name + " did not pass the validation",
                           attemptOf(pick).speedup};
  }

  /// Makes `picks` the winners if the program with all of them is right, and faster.
  std::optional<Attempt> tryTogether(const Picks &picks) {
    if (!validated_.contains(picks)) {
      progress_(concat("validating the whole program with ", counted(picks.size(), "kernel"),
                       " rewritten"));
      lab_.run({{combine(bundle_, picks)}}, Rigour::Final, [&](size_t, const Observation &result) {
        validated_[picks] = result;
        return true;
      });
    }
    const Observation &seen = validated_[picks];
    if (seen.comparison.verdict != Verdict::Match)
      return rejection(seen.comparison);
    for (const Pick pick : picks)
      if (auto doubt = doubtAbout(pick, seen))
        return doubt;
    if (isMeasured() && !isFaster(seen.comparison))
      return Attempt{"unconfirmed", "the whole program was no faster with it"};
    outcome_.winners = picks;
    outcome_.whole = seen.comparison;
    return std::nullopt;
  }

  void validate(const Picks &picks) {
    const auto problem = picks.empty() ? std::nullopt : tryTogether(picks);
    for (const Pick pick : problem ? picks : Picks()) {
      Picks more = outcome_.winners;
      more.push_back(pick);
      if (const auto own = more == picks ? problem : tryTogether(more))
        drop(pick, *own);
    }
    for (const Pick pick : outcome_.winners) {
      outcome_.kernels[pick.kernel].winner = pick.variant;
      // A program's own timer tells of one kernel only in a run that changes no other.
      if (isMeasured())
        outcome_.kernels[pick.kernel].gain =
            outcome_.whole.timedByReplay ? partOf(pick).gain(outcome_.whole) : confirmed_.at(pick);
    }
  }

  Bundle &bundle_;
  VariantSource *source_;
  /// What has been asked of the source, and how often.
  Extension asked_;
  int extensions_ = 0;
  /// What it last took to screen as many variants as are built at once.
  double roundSeconds_ = 0;
  Lab &lab_;
  Journal &journal_;
  Budget budget_;
  const Progress &progress_;
  Outcome outcome_;
  std::vector<size_t> ranking_;
  /// With their gains, where there is a GPU.
  std::map<Pick, std::optional<Gain>> confirmed_;
  /// The runs with every check, which need not be made twice.
  std::map<Picks, Observation> validated_;
  bool timesEachKernel_ = false;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

} // namespace

Budget parseBudget(const std::string &text) {
  if (const auto trials = parseInteger(text); trials && *trials > 0)
    return {.trials = static_cast<size_t>(*trials), .tuningSeconds = INFINITY};
  for (const auto &[unit, seconds] : {std::pair('s', 1), {'m', 60}, {'h', 3600}})
    if (const auto count =
            text.ends_with(unit) ? parseReal(text.substr(0, text.size() - 1)) : std::nullopt;
        count && *count > 0)
      return {.seconds = *count * seconds, .tuningSeconds = INFINITY};
  throw UserError("'", text, "' is not a budget; give trials, such as 40, or a time: 90s, 10m, 1h");
}

Outcome search(Bundle &bundle, Lab &lab, Journal &journal, const Budget &budget,
               const Progress &progress, VariantSource *source) {
  return Search(bundle, lab, journal, budget, progress, source).run();
}

} // namespace cuperf::optimize
