#include "Exec/Coverage/Unreached.h"
#include "Exec/Judge/Hearing.h"
#include "Exec/Judge/HostEnds.h"

#include <algorithm>

namespace cuperf {

namespace {

/// Then addresses differ only by chance, and uploads only by results that are fed back.
bool keepsHostCode(const std::vector<Revision> &revisions) {
  const HostChanges host = hostChangesIn(revisions);
  return !host.otherStatements && !host.macros &&
         std::ranges::any_of(
             revisions, [](const Revision &each) { return each.before.text != each.after.text; });
}

} // namespace

void Judge::Hearing::checkDownloads(const Script &script, bool isReordered) {
  Strings &gaps = result_.coverage.gaps;
  if (const auto doubt = doubtAboutDownloads(reference_.script, script, isReordered);
      doubt && std::ranges::count(gaps, *doubt) == 0 &&
      (isReordered || !keepsHostCode(case_.changes.revisions)))
    gaps.push_back(*doubt);
}

void Judge::Hearing::checkUploads(Player &player, bool hasSameInputs) {
  const Script &script = player.script();
  Strings &gaps = result_.coverage.gaps;
  const bool isSameHost = keepsHostCode(case_.changes.revisions);
  if (!case_.checks.randomInputs)
    return;
  const Inputs inputs = inputsOf(reference_.trials[0]);
  if (inputs.hidesOffsetOfPart(script))
    gaps.emplace_back(
        "an upload is split into parts with equal data, so nothing shows that each comes from the "
        "right place; vary the data, or give --no-random");
  if (!isSameHost && movesEqualInputs(reference_.script, script, inputs.counterparts(script)))
    gaps.emplace_back("inputs with equal data now come from other places on the host; make them "
                      "differ, or give --no-random");
  if (hasSameInputs || reference_.inputSize == 0)
    return;
  const Inputs::Shared shared = inputs.sharedWith(script);
  const std::string text = concat(shared.empty() ? "no random inputs were tried"
                                                 : "only some inputs were replaced by random ones",
                                  ", as the two programs upload different data");
  if (!isSameHost && inputs.changesRepetitiveUpload(script))
    gaps.push_back(text + ", and the program's own repeat a few values; vary them, or give "
                          "--no-random");
  else
    note(text);
  for (const Trial &trial : reference_.trials)
    if (!shared.empty() && gaps.empty() && trial.values != Values::Recorded &&
        trial.values != Values::Quarters && isWorthTrying(trial))
      trySharedUploads(player, trial, shared);
}

void Judge::Hearing::trySharedUploads(Player &player, const Trial &trial,
                                      const Inputs::Shared &shared) {
  const std::string step = trial.name + " (only for the uploads that both programs make)";
  if (case_.skipped.contains(step))
    return;
  Trial own{step, trial.values, trial.freshByte, trial.undefinedByte};
  const auto playWith = [&](Player &side, uint64_t jitter) {
    Inputs inputs = inputsOf(own);
    inputs.only = shared;
    inputs.jitter = jitter;
    return play({Blame::Nobody, step, patience()}, side, inputs, side.script().programOrder());
  };
  const auto playOriginal = std::bind_front(playWith, std::ref(reference_.player));
  const Outcome expected = playOriginal(0);
  Standard standard = standardOf(own);
  if (standard.jittered)
    standard.jittered = nudgesBy(playOriginal, own.jittered);
  const Agreement agreement = judged(agreementOf(expected, playWith(player, 0), standard));
  if (agreement.isReordered)
    checkDownloads(player.script(), true);
  // No mismatch, as the host may have computed its other uploads from the data that were replaced.
  if (agreement.holds())
    result_.checked.push_back(step);
  else if (agreementOf(expected, playOriginal(0), standard).holds())
    result_.coverage.gaps.push_back(
        concat(step, ", ", agreement.problem,
               "; if the host derives its other uploads from those, give --no-random"));
}

} // namespace cuperf
