#include "Optimize/Triage.h"

#include <algorithm>
#include <set>

namespace cuperf::optimize {
namespace {

/// Parameters are tried if, without any, a rewrite takes at most this many times the best time.
constexpr double kWithinReach = 1.25;
/// Or if it loses nothing, while no variant gains this much.
constexpr double kModestGain = 2;
/// An edit in place does not catch up with a second kernel that gains this much.
constexpr double kOutOfReach = 8;
/// About what an empty kernel takes, with some room.
constexpr double kShortestLaunchMs = 0.004;
/// More warps than a large GPU holds at once take longer than that just to start.
constexpr double kOneWave = 8192;
/// The model is trusted less than the clock.
constexpr double kLeastPredictedGain = 1.1;
/// A rewrite that loses a little alone may gain once another has removed the bottleneck.
constexpr double kWorthCombining = 0.9;

/// What the results of one stage make hopeless is left out of the later ones.
enum class Stage { Leading, InPlace, Parameters };

double bestSpeedup(const KernelOutcome &kernel) {
  double best = 1;
  for (const Attempt &attempt : kernel.attempts)
    best = attempt.isValid() ? std::max(best, attempt.speedup) : best;
  return best;
}

class Triage {
public:
  Triage(const Bundle &bundle, const Outcome &outcome) : bundle_(bundle), outcome_(outcome) {
    for (const KernelOutcome &kernel : outcome.kernels)
      timeLeft_ -= kernel.share - kernel.share / bestSpeedup(kernel);
  }

  Stage stageOf(Pick pick) const {
    const auto &variants = bundle_.kernels[pick.kernel].variants;
    if (!variants[pick.variant].parent.empty())
      return Stage::Parameters;
    // The first is what `fix` would do.
    const bool waits = isMeasured() && pick.variant > 0 && !variants[pick.variant].addsKernel &&
                       std::ranges::any_of(variants, &KernelVariant::addsKernel);
    return waits ? Stage::InPlace : Stage::Leading;
  }

  std::optional<std::string> whyNotTry(Pick pick) const {
    const KernelOutcome &kernel = outcome_.kernels[pick.kernel];
    const double best = bestSpeedup(kernel);
    const Stage stage = stageOf(pick);
    if (kernel.launches == 0)
      return "the program did not launch the kernel";
    if (!isMeasured())
      return stage == Stage::Parameters ? std::optional("only a GPU can tell parameters apart")
                                        : std::nullopt;
    if (isNegligible(kernel))
      return "the kernel takes a negligible share of the remaining time";
    if (pick.variant > 0 && isAllOverhead(kernel))
      return "the kernel's time is mostly launch overhead";
    if (stage == Stage::InPlace && best >= kOutOfReach)
      return concat("another variant gains ", formatNumber(best, 1), "x already");
    return stage == Stage::Parameters ? whyNotTune(pick) : std::nullopt;
  }

  /// Whether the variants that build on this one could be tried.
  bool isWorthExtending(Pick pick) const {
    const KernelOutcome &kernel = outcome_.kernels[pick.kernel];
    const std::vector<KernelVariant> &variants = bundle_.kernels[pick.kernel].variants;
    double best = 1;
    for (size_t index = 0; index < variants.size(); ++index)
      if (variants[index].parent.empty() && kernel.attempts[index].isValid())
        best = std::max(best, kernel.attempts[index].speedup);
    const Attempt &own = kernel.attempts[pick.variant];
    // With fewer approximations, it may come within the tolerance.
    return !isNegligible(kernel) && !isAllOverhead(kernel) &&
           (own.status == "spills" ||
            (own.status == "mismatch" && variants[pick.variant].level == "approximate") ||
            (own.isValid() &&
             (own.speedup * kWithinReach >= best || (own.speedup >= 1 && best < kModestGain))));
  }

  /// For the leader: the settings of its own rewrites that gained, and each other rewrite's best.
  std::vector<size_t> partnersOf(Pick leader) const {
    const std::vector<KernelVariant> &variants = bundle_.kernels[leader.kernel].variants;
    const std::vector<Attempt> &attempts = outcome_.kernels[leader.kernel].attempts;
    const std::set<std::string> own = variants[leader.variant].rewriteNames();
    std::vector<size_t> partners;
    std::map<std::string, size_t> bestOfRewrite;
    for (size_t index = 0; index < variants.size(); ++index) {
      const std::set<std::string> names = variants[index].rewriteNames();
      const double speedup = attempts[index].speedup;
      if (names.size() != 1 || !attempts[index].isValid() || speedup < kWorthCombining)
        continue;
      if (!own.contains(*names.begin())) {
        size_t &best = bestOfRewrite.try_emplace(*names.begin(), index).first->second;
        best = speedup > attempts[best].speedup ? index : best;
      } else if (const auto parent = parentOf({leader.kernel, index});
                 parent && speedup > attempts[parent->variant].speedup * kLeastMeasuredGain) {
        partners.push_back(index);
      }
    }
    for (const auto &[name, index] : bestOfRewrite)
      partners.push_back(index);
    return partners;
  }

  /// Of the time that remains with the best variants so far.
  double shareLeftOf(const KernelOutcome &kernel) const {
    return kernel.milliseconds > 0 ? kernel.share / bestSpeedup(kernel) / timeLeft_ : 1;
  }

private:
  bool isMeasured() const { return !outcome_.gpu.empty(); }
  bool isNegligible(const KernelOutcome &kernel) const { return shareLeftOf(kernel) < kLeastShare; }
  static bool isAllOverhead(const KernelOutcome &kernel) {
    return kernel.milliseconds > 0 && kernel.milliseconds < kShortestLaunchMs * kernel.launches &&
           kernel.warps < kOneWave * kernel.launches && bestSpeedup(kernel) < kWithinReach;
  }

  std::optional<Pick> parentOf(Pick pick) const {
    const std::vector<KernelVariant> &variants = bundle_.kernels[pick.kernel].variants;
    const auto parent =
        std::ranges::find(variants, variants[pick.variant].parent, &KernelVariant::name);
    return parent == variants.end()
               ? std::nullopt
               : std::optional(Pick{pick.kernel, static_cast<size_t>(parent - variants.begin())});
  }

  std::optional<std::string> whyNotTune(Pick pick) const {
    if (const auto parent = parentOf(pick); parent && isWorthExtending(*parent))
      return std::nullopt;
    return bundle_.kernels[pick.kernel].variants[pick.variant].parent +
           " was not among the fastest";
  }

  const Bundle &bundle_;
  const Outcome &outcome_;
  /// As a part of the original's time.
  double timeLeft_ = 1;
};

} // namespace

std::optional<Pick> leaderOf(const Bundle &bundle, const Outcome &outcome, size_t kernel) {
  std::optional<Pick> leader;
  const std::vector<Attempt> &attempts = outcome.kernels[kernel].attempts;
  const double least = outcome.gpu.empty() ? kLeastPredictedGain : kLeastScreenedGain;
  double best = 0;
  for (Pick pick{kernel}; pick.variant < attempts.size(); ++pick.variant) {
    const Attempt &attempt = attempts[pick.variant];
    const double worth =
        attempt.speedup /
        std::pow(kLeastMeasuredGain,
                 bundle.kernels[kernel].variants[pick.variant].rewriteNames().size());
    if (attempt.isValid() && attempt.speedup > least && worth > best) {
      leader = pick;
      best = worth;
    }
  }
  return leader;
}

Extension nextToMake(const Bundle &bundle, const Outcome &outcome, double leastShare,
                     Extension &asked) {
  const Triage triage(bundle, outcome);
  Extension next;
  const auto addOnce = [](const auto &wish, auto &known, auto &wishes) {
    if (std::ranges::count(known, wish) == 0)
      wishes.push_back(known.emplace_back(wish));
  };
  for (size_t kernel = 0; kernel < bundle.kernels.size(); ++kernel) {
    if (triage.shareLeftOf(outcome.kernels[kernel]) < leastShare)
      continue;
    const std::vector<KernelVariant> &variants = bundle.kernels[kernel].variants;
    for (Pick pick{kernel}; pick.variant < variants.size(); ++pick.variant)
      if (variants[pick.variant].parent.empty() && triage.isWorthExtending(pick))
        addOnce(pick, asked.toTune, next.toTune);
    if (const auto leader = leaderOf(bundle, outcome, kernel);
        leader && triage.isWorthExtending(*leader))
      for (const size_t other : triage.partnersOf(*leader))
        addOnce(std::pair(*leader, other), asked.toCombine, next.toCombine);
  }
  return next;
}

Picks nextToScreen(const Bundle &bundle, const std::vector<size_t> &ranking, size_t width,
                   Outcome &outcome) {
  const Triage triage(bundle, outcome);
  std::multimap<size_t, Pick> byTurn;
  for (const size_t kernel : ranking) {
    std::map<Stage, Picks> byStage;
    std::vector<Attempt> &attempts = outcome.kernels[kernel].attempts;
    for (Pick pick{kernel}; pick.variant < attempts.size(); ++pick.variant) {
      if (attempts[pick.variant].status != "untried")
        continue;
      const auto excuse = triage.whyNotTry(pick);
      attempts[pick.variant].reason = excuse.value_or("the budget ran out");
      if (!excuse)
        byStage[triage.stageOf(pick)].push_back(pick);
    }
    // Idle cores cost less than another round, for which the program runs again.
    if (byStage.contains(Stage::Leading) &&
        byStage[Stage::Leading].size() + byStage[Stage::InPlace].size() < width)
      std::ranges::copy(byStage[Stage::InPlace], std::back_inserter(byStage[Stage::Leading]));
    size_t turn = 0;
    for (const Pick pick : byStage.empty() ? Picks() : byStage.begin()->second)
      byTurn.emplace(turn++, pick);
  }
  Picks picks;
  for (const auto &[turn, pick] : byTurn)
    picks.push_back(pick);
  return picks;
}

} // namespace cuperf::optimize
