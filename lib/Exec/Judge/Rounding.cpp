#include "Exec/Judge/Hearing.h"

#include <algorithm>
#include <utility>

namespace cuperf {
namespace {

constexpr const char *kNudged = "on perturbed inputs";
/// An error that nudged inputs shrink by so much was not one of rounding.
constexpr double kTieMargin = 32;
constexpr double kFarJitterSteps = 8192;

} // namespace

Outcome Judge::Hearing::playNudged(const Trial &trial, Player &player, uint64_t jitter,
                                   double steps) const {
  Inputs inputs = inputsOf(trial);
  inputs.jitter = jitter;
  inputs.jitterSteps = steps;
  inputs.keptBytes = case_.maxBytes;
  return play({Blame::Nobody, kNudged, patience()}, player, inputs, player.script().programOrder());
}

Standard Judge::Hearing::standardOf(Trial &trial) {
  Standard standard{case_.checks, case_.checks.randomInputs ? reference_.inputSize : 0,
                    trial.values == Values::Quarters};
  standard.inputEpsilon = reference_.inputEpsilon;
  // The program's own data may have values that no random inputs reach.
  if (trial.values != Values::Recorded)
    standard.addsUpAlike = [this] { return addsUpAlike(); };
  // A tolerance that the user gave is all there is for the user's own data. A nudge would move
  // the elements of a list about, and so excuse anything.
  if (!case_.checks.isExact() && reference_.inputSize > 0 && reference_.script.lists.empty() &&
      !case_.skipped.contains(kNudged) &&
      (case_.checks.tolerance == 0 || trial.values != Values::Recorded))
    standard.jittered = nudgesBy(
        [this, &trial](uint64_t jitter) { return playNudged(trial, reference_.player, jitter); },
        trial.jittered);
  return standard;
}

bool Judge::Hearing::addsUpAlike() {
  const auto exact = std::ranges::find(reference_.trials, Values::Quarters, &Trial::values);
  if (!candidate_ || exact == reference_.trials.end() || case_.skipped.contains(exact->name) ||
      !inputsOf(reference_.trials[0]).suits(candidate_->script()))
    return false;
  if (!addsUpAlike_) {
    if (!exact->outcome)
      exact->outcome = playBaseline(*exact);
    const Outcome actual = play({Blame::Candidate, exact->name}, *candidate_, inputsOf(*exact),
                                candidate_->script().programOrder());
    addsUpAlike_ = !isDegenerate(*exact->outcome) &&
                   agreementOf(*exact->outcome, actual, {{.scope = case_.checks.scope}}).holds();
  }
  return *addsUpAlike_;
}

void Judge::Hearing::checkExcuses(Trial &trial, Player &player, const Outcome &outcome,
                                  const Agreement &agreement) {
  if (differsAtTies(trial, player, outcome, agreement))
    result_.coverage.gaps.push_back(concat(
        "the results differ ", trial.name,
        ", and far less once those are slightly perturbed, as when ties are broken differently"));
  else if (agreement.undetermined > 0 && 2 * countErratic(trial) >= agreement.undetermined)
    result_.coverage.gaps.push_back(
        concat("the results differ by over 1% ", trial.name,
               ", where the smallest perturbation makes the baseline's results jump; give it "
               "inputs that are better conditioned and free of ties"));
}

bool Judge::Hearing::choosesAmongEquals(Trial &trial, Player &player) {
  const Standard strict = standardOf(trial);
  if (!strict.jittered || !inputsOf(trial).suits(player.script()) ||
      !std::ranges::all_of(result_.differences,
                           [](const Difference &each) { return each.type.starts_with("int"); }))
    return false;
  const Outcome expected = playNudged(trial, reference_.player, 1, kFarJitterSteps);
  return agreementOf(expected, playNudged(trial, player, 1, kFarJitterSteps),
                     {strict.checks, strict.inputSize})
      .holds();
}

size_t Judge::Hearing::countErratic(Trial &trial) {
  return against(trial, playNudged(trial, reference_.player, 1, kFarJitterSteps)).undetermined;
}

bool Judge::Hearing::differsAtTies(Trial &trial, Player &player, const Outcome &outcome,
                                   const Agreement &agreement) {
  Standard strict = standardOf(trial);
  const std::span<const Outcome> expected = std::exchange(strict.jittered, nullptr)(kNudges);
  strict.checks.tolerance = agreement.largestError / kTieMargin;
  const size_t differing = agreementOf(*trial.outcome, outcome, strict).differingElements;
  uint64_t jitter = 0;
  return std::ranges::all_of(expected, [&](const Outcome &nudged) {
    const Outcome actual = playNudged(trial, player, ++jitter);
    // Two equal numbers may be nudged alike.
    return 2 * agreementOf(nudged, actual, strict).differingElements < differing;
  });
}

} // namespace cuperf
