#include "Exec/Judge/Hearing.h"

#include "Exec/Coverage/Lists.h"
#include "Exec/Judge/Exclusion.h"
#include "Exec/Judge/Uploads.h"

#include <algorithm>
#include <chrono>

namespace cuperf {

void Judge::Hearing::baselineRaces(const std::string &reason, const Agreement &agreement) {
  result_.baselineRaces = true;
  result_.differences = agreement.differences;
  throw Decision{Verdict::Inconclusive, "the baseline races: " + reason};
}

void Judge::Hearing::requireRepeatable(Trial &trial, int repeats) {
  for (int run = 0; run < repeats && !trial.repeated; ++run) {
    const Outcome again = playBaseline(trial);
    const Agreement agreement = against(trial, again);
    if (agreement.holds())
      continue;
    if (case_.checks.isExact())
      note("if the baseline adds floating-point numbers or appends to a list with atomics, use "
           "--level reorder");
    baselineRaces(concat("it does not agree with itself ", trial.name, "; ", agreement.problem,
                         agreement.incomparable),
                  agreement);
  }
  trial.repeated |= repeats >= kBaselineRepeats;
}

void Judge::Hearing::checkBaseline() {
  if (reference_.isSound)
    return;
  if (case_.checks.reorder)
    findLists(reference_.script, arch());
  markResults(reference_.script, arch());
  reference_.script.pinned.clear();
  reference_.excluded.clear();
  Trial &trial = reference_.trials[0];
  const auto start = std::chrono::steady_clock::now() - judge_.waited_;
  trial.outcome = playBaseline(trial);
  reference_.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - judge_.waited_ - start)
          .count();
  if (!reference_.hazards)
    reference_.hazards = findHazards(reference_.player, trial, "the baseline");
  RaceSearch hazards = *reference_.hazards;
  if (hazards.race && !exclude(hazards.racing, *hazards.race))
    baselineRaces(*hazards.race);
  try {
    requireReproducible();
  } catch (const Decision &) {
    // What some programs live with may be to blame here.
    hazards.racing.merge(hazards.doubtful);
    if (!result_.baselineRaces || hazards.doubts.empty() ||
        !exclude(hazards.racing, hazards.race.value_or(hazards.doubts.begin()->second)))
      throw;
    result_ = {};
    requireReproducible();
  }
}

bool Judge::Hearing::exclude(const std::set<std::string> &kernels, const std::string &race) {
  if (!excludeKernels(reference_.script, kernels, arch(), case_.maxBytes / 4))
    return false;
  std::tie(reference_.excluded, reference_.race) = std::tie(kernels, race);
  reference_.trials = Reference::trialsFor(case_.checks, Inputs(reference_.script));
  reference_.trials[0].outcome = playBaseline(reference_.trials[0]);
  return true;
}

void Judge::Hearing::requireReproducible() {
  const Script &script = reference_.script;
  Trial &trial = reference_.trials[0];
  // The program's own run is a second one already.
  requireRepeatable(trial, judge_.backend_.gpu().empty() || isLong() ? 0 : 2);
  if (findDisorder()) {
    reference_.ordering = Ordering::Lenient;
    if (const auto agreement = findDisorder())
      baselineRaces(concat("its result changes ", kLatest, "; ", agreement->problem), *agreement);
  }
  if (const Agreement agreement = against(trial, recordedOutcome(script)); !agreement.holds()) {
    requireRepeatable(trial, kBaselineRepeats);
    result_.differences = agreement.differences;
    ruling_.undecidable = true;
    throw Decision{
        Verdict::Inconclusive,
        "the baseline races, or depends on something that a capture does not hold: its replay "
        "does not reproduce the program's run; " +
            agreement.problem};
  }
  reference_.isSound = true;
  ruling_.repeatsIdly = trial.outcome->skippedRepeats > 0 && !trial.outcome->ranRepeats;
}

std::optional<Agreement> Judge::Hearing::findDisorder() {
  Trial &trial = reference_.trials[0];
  for (const std::vector<size_t> &order : laggingOrders(reference_.script, reference_.ordering))
    if (Agreement agreement = against(
            trial, play({Blame::Baseline, kLatest}, reference_.player, inputsOf(trial), order));
        !agreement.holds())
      return agreement;
  return std::nullopt;
}

void Judge::Hearing::compareSecondRun(const Script &candidate) {
  Script second(readCapture(case_.secondBaseline));
  const Script &first = reference_.script;
  adoptLists(second, first, arch());
  excludeAlike(second, first);
  Trial &trial = reference_.trials[0];
  const bool alike = uploadsAreShapedAlike(first, second) && !second.capture.obstacle();
  const std::set<size_t> varying = alike ? differingUploads(first, second) : std::set<size_t>();
  for (const size_t position :
       uploadsAreShapedAlike(first, candidate) ? varying : std::set<size_t>())
    if (variesAlike(first, second, candidate, position))
      borrowed_.insert(position);
  bool agrees = alike && against(trial, recordedOutcome(second)).holds();
  if (alike && !agrees && borrowed_ == varying) {
    Player player(second, *judge_.device_);
    agrees = against(trial, play({Blame::Baseline, trial.name}, player, inputsOf(trial),
                                 second.programOrder()))
                 .holds();
  }
  if (!agrees)
    throw Decision{Verdict::Inconclusive,
                   "the baseline does not agree with itself from run to run; "
                   "if it seeds its data with the time, fix the seed"};
  if (!borrowed_.empty())
    note("some inputs change from run to run, so both replays were given those of the first");
}

void Judge::Hearing::askForSecondRun() {
  ruling_.needsSecondRun = case_.canRunAgain && case_.secondBaseline.empty();
  if (ruling_.needsSecondRun)
    throw Decision{Verdict::Inconclusive, {}};
}

} // namespace cuperf
