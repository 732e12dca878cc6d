#include "Exec/Judge/Hearing.h"

#include "Core/GeneratedCode.h"
#include "Exec/Coverage/Accesses.h"
#include "Exec/Coverage/Functions.h"

#include <algorithm>

namespace cuperf {
namespace {

std::string describe(record::Hazards::Doubt kind, const std::string &doubt) {
  using Doubt = record::Hazards::Doubt;
  if (kind == Doubt::Alignment)
    return concat("the candidate may fault on a GPU: ", doubt, "; add __align__");
  if (kind == Doubt::OutOfBounds || kind == Doubt::Fault)
    return "the candidate does what CUDA leaves undefined, and the baseline does not: " + doubt;
  return concat("the candidate may race where the baseline does not: ", doubt,
                "; order the two, or if that is harmless, give --no-race-search");
}

/// Whether kernels have changed, other than by generated ones that are added.
bool editsKernels(const Changes &changes) {
  const auto addsGenerated = [](const Revision &revision) {
    return generatedRegionsIn(revision.after.text).size() >
           generatedRegionsIn(revision.before.text).size();
  };
  return !changes.replaced.empty() ||
         (!changes.kernels.empty() && std::ranges::none_of(changes.revisions, addsGenerated));
}

} // namespace

RaceSearch Judge::Hearing::findHazards(Player &player, const Trial &trial,
                                       const std::string &whose) {
  const std::string step = "in the search for races in " + whose;
  if (!case_.checks.findRaces || !judge_.inspector_ || case_.skipped.contains(step))
    return {};
  const auto turn = judge_.begin({Blame::Nobody, step});
  RaceSearch search = searchForRaces(player, inputsOf(trial), *judge_.inspector_);
  for (const std::string &gap : search.gaps)
    note(gap);
  return search;
}

void Judge::Hearing::checkOrder(Player &player) {
  Trial &recorded = reference_.trials[0];
  const auto orders = laggingOrders(player.script(), reference_.ordering);
  for (const std::vector<size_t> &order : orders)
    require(recorded,
            against(recorded, play({Blame::Candidate, kLatest}, player, inputsOf(recorded), order)),
            kLatest);
  if (!orders.empty())
    result_.checked.emplace_back(kLatest);
  requireNoRace(player);
  if (!recorded.outcome->printed.empty() && losesPrintedLines(player, Blame::Candidate) &&
      !losesPrintedLines(reference_.player, Blame::Baseline))
    throw Decision{Verdict::Mismatch, "the candidate races: it ends without waiting for a kernel "
                                      "that prints, whose lines a GPU then loses"};
}

bool Judge::Hearing::losesPrintedLines(Player &player, Blame blame) const {
  const Trial &recorded = reference_.trials[0];
  const std::vector<size_t> order = awaitedOrder(player.script());
  return order.size() < player.script().capture.steps.size() &&
         play({blame, "up to its last wait"}, player, inputsOf(recorded), order).printed !=
             recorded.outcome->printed;
}

void Judge::Hearing::requireAnyOrder(Trial &trial, Player &player) {
  const Inputs inputs = inputsOf(trial);
  const std::string how = concat(trial.name, ", ", kLatest);
  const auto findProblem = [&](Player &own, const std::string &step) -> std::optional<Outcome> {
    for (const std::vector<size_t> &order : laggingOrders(own.script(), reference_.ordering))
      if (Outcome outcome = play({Blame::Nobody, step}, own, inputs, order);
          !against(trial, outcome).holds())
        return outcome;
    return std::nullopt;
  };
  const std::string ours = how + ", in the candidate", theirs = how + ", in the baseline";
  const bool hasDied = case_.skipped.contains(ours);
  const std::optional<Outcome> problem = hasDied ? std::nullopt : findProblem(player, ours);
  if ((!hasDied && !problem) || case_.skipped.contains(theirs))
    return;
  if (findProblem(reference_.player, theirs))
    note(concat("a check was left out, as the baseline's own results change ", how));
  else if (problem)
    require(trial, against(trial, *problem), how);
  else
    result_.coverage.gaps.push_back("the candidate faults or hangs " + how);
}

bool Judge::Hearing::isScratch(Trial &trial, Outcome outcome, size_t buffer) {
  const Snapshot &contents = *outcome.buffers[buffer].contents;
  std::string spoilt(contents.bytes);
  for (char &byte : spoilt)
    byte = static_cast<char>(~byte);
  outcome.buffers[buffer].contents = contents.isWhole()
                                         ? shareBytes(std::move(spoilt))
                                         : shareContents({contents.size, ~contents.fingerprint});
  outcome.buffers[buffer].untouched = false;
  return stillAgrees(trial, outcome);
}

std::optional<Judge::Hearing::Dependence>
Judge::Hearing::findDependence(Trial &trial, Player &player, const Outcome &own,
                               const std::set<size_t> &suspects, const std::string &whose) {
  const Step step{Blame::Nobody, "with other orders of blocks in " + whose};
  if (suspects.empty() || case_.skipped.contains(step.name))
    return std::nullopt;
  const auto replay = [&](const Player::Effect *effect, uint64_t jitter = 0) {
    Inputs inputs = inputsOf(trial);
    inputs.jitter = jitter;
    return play({step.blame, step.name, patience()}, player, inputs, player.script().programOrder(),
                effect);
  };
  const VariationSearch search = [&] {
    const auto turn = judge_.begin(step);
    return searchForVariations(player, inputsOf(trial), *judge_.inspector_, suspects);
  }();
  for (const std::string &gap : search.gaps)
    note(gap);
  Standard standard = standardOf(trial);
  if (standard.jittered)
    standard.jittered = nudgesBy([&](uint64_t jitter) { return replay(nullptr, jitter); });
  for (const Perturbation &variation : search.variations) {
    const std::string where = concat(
        " (in ",
        record::shortName(player.script().capture.steps[variation.usual.line].launch.kernel), ")");
    if (variation.fault)
      return Dependence{concat(variation.how, where, ", ", *variation.fault)};
    const Outcome usual = replay(&variation.usual);
    Outcome other = replay(&variation.other);
    for (size_t buffer = 0; buffer < other.buffers.size(); ++buffer)
      if (*other.buffers[buffer].contents != *usual.buffers[buffer].contents &&
          isScratch(trial, own, buffer))
        other.buffers[buffer] = usual.buffers[buffer];
    if (const Agreement agreement = judged(agreementOf(usual, other, standard));
        !agreement.problem.empty())
      return Dependence{
          concat(variation.how, where, ", ", agreement.problem), agreement.differences,
          variation.usual.progress == record::Progress::AllBlocks && !agreement.isUncertain};
  }
  return std::nullopt;
}

std::set<size_t> Judge::Hearing::launchesOf(const Script &script, std::set<size_t> lines,
                                            const Strings &kernels, bool areAmong) {
  std::erase_if(lines, [&](size_t line) {
    return (std::ranges::count(kernels, script.capture.steps[line].launch.kernel) > 0) != areAmong;
  });
  return lines;
}

Strings Judge::Hearing::supersededKernels(const Script &candidate) const {
  std::map<std::string, int> launches;
  for (const size_t line : candidate.launches())
    ++launches[stableName(candidate.capture.steps[line].launch.kernel)];
  Strings kernels = case_.changes.replaced;
  for (const size_t line : reference_.script.launches())
    if (const std::string &kernel = reference_.script.capture.steps[line].launch.kernel;
        --launches[stableName(kernel)] == -1)
      kernels.push_back(kernel);
  return kernels;
}

void Judge::Hearing::checkSchedules(Trial &trial, Player &player, const Outcome &outcome) {
  if (suspects_.empty())
    return;
  const Strings removed = supersededKernels(player.script());
  Strings added;
  std::ranges::transform(case_.changes.kernels, std::back_inserter(added), &ChangedKernel::symbol);
  // What an unchanged kernel of the baseline does is no excuse for a changed one.
  for (const bool areChanged : {true, false}) {
    const auto found =
        findDependence(trial, player, outcome,
                       launchesOf(player.script(), suspects_, added, areChanged), "the candidate");
    if (!found)
      continue;
    const std::set<size_t> &all = reference_.hazards->suspects;
    if (findDependence(trial, reference_.player, *trial.outcome,
                       launchesOf(reference_.script, all, removed, areChanged), "the baseline")) {
      note("a check was left out, as the baseline's own results depend on the order of "
           "blocks and warps, or on unwritten shared memory");
    } else if (found->isCertain) {
      result_.differences = found->differences;
      throw Decision{Verdict::Mismatch, found->reason};
    } else {
      result_.coverage.gaps.push_back("in a sample of the candidate's blocks, " + found->reason);
    }
  }
}

void Judge::Hearing::checkOrderOn(Trial &trial, Player &player) {
  requireAnyOrder(trial, player);
  // The program's own inputs may not reach the branch in which edited code races.
  if (trial.values == Values::Recorded ||
      (!inputsOf(trial).areMonotonous() && !editsKernels(case_.changes)))
    return;
  const RaceSearch hazards = findHazards(player, trial, "other inputs of the candidate");
  if (!trial.hazards && (hazards.race || !hazards.doubts.empty()))
    trial.hazards = findHazards(reference_.player, trial, "other inputs of the baseline");
  if (trial.hazards && !trial.hazards->race)
    requireNoNew(hazards, trial.hazards->doubts);
}

void Judge::Hearing::requireNoRace(Player &player) {
  for (const auto find : {findEarlyFree, findEarlyUse})
    if (const auto early = find(player.script()); early && !find(reference_.script))
      throw Decision{Verdict::Mismatch, "the candidate races: " + *early};
  requireNoNew(findHazards(player, reference_.trials[0], "the candidate"),
               reference_.hazards->doubts);
}

void Judge::Hearing::requireNoNew(const RaceSearch &hazards,
                                  const std::map<Doubt, std::string> &known) {
  if (hazards.race)
    throw Decision{Verdict::Mismatch, "the candidate races: " + *hazards.race};
  suspects_.insert(hazards.suspects.begin(), hazards.suspects.end());
  for (const auto &[kind, doubt] : hazards.doubts)
    if (!known.contains(kind) && doubted_.insert(kind).second)
      result_.coverage.gaps.push_back(describe(kind, doubt));
}

} // namespace cuperf
