#include "Optimize/Triage.h"

#include <algorithm>

namespace cuperf::optimize {
namespace {

/// Of the time that is left once each kernel has its best variant so far.
constexpr double kLeastShare = 0.005;
/// Parameters are tried if, without any, a rewrite takes at most this many times the best time.
constexpr double kWithinReach = 1.25;
/// An edit in place does not catch up with a second kernel that gains this much.
constexpr double kOutOfReach = 8;
/// About what an empty kernel takes, with some room.
constexpr double kShortestLaunchMs = 0.004;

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
    if (kernel.milliseconds > 0 && kernel.share / best < kLeastShare * timeLeft_)
      return "the kernel takes next to none of the time that is left";
    if (kernel.milliseconds > 0 && kernel.milliseconds < kShortestLaunchMs * kernel.launches &&
        pick.variant > 0 && best < kWithinReach)
      return "each launch takes little more than an empty one";
    if (stage == Stage::InPlace && best >= kOutOfReach)
      return concat("another variant gains ", formatNumber(best, 1), "x already");
    return stage == Stage::Parameters ? whyNotTune(pick) : std::nullopt;
  }

private:
  bool isMeasured() const { return !outcome_.gpu.empty(); }

  std::optional<std::string> whyNotTune(Pick pick) const {
    const auto &variants = bundle_.kernels[pick.kernel].variants;
    const std::vector<Attempt> &attempts = outcome_.kernels[pick.kernel].attempts;
    const std::string &parentName = variants[pick.variant].parent;
    double best = 1;
    for (size_t index = 0; index < variants.size(); ++index)
      if (variants[index].parent.empty() && attempts[index].isValid())
        best = std::max(best, attempts[index].speedup);
    for (size_t index = 0; index < variants.size(); ++index)
      if (const Attempt &parent = attempts[index];
          variants[index].name == parentName &&
          (parent.status == "spills" ||
           (parent.isValid() && parent.speedup * kWithinReach >= best)))
        return std::nullopt;
    return parentName + " was not among the fastest";
  }

  const Bundle &bundle_;
  const Outcome &outcome_;
  /// As a part of the original's time.
  double timeLeft_ = 1;
};

} // namespace

Picks nextToScreen(const Bundle &bundle, const std::vector<size_t> &ranking, Outcome &outcome) {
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
