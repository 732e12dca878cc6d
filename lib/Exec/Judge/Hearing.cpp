#include "Exec/Judge/Hearing.h"

#include "Core/ScopedValue.h"
#include "Exec/Coverage/Counters.h"
#include "Exec/Coverage/Definitions.h"
#include "Exec/Coverage/Lists.h"
#include "Exec/Coverage/PtxCode.h"
#include "Exec/Judge/Exclusion.h"
#include "Exec/Judge/Timer.h"
#include "Exec/Judge/Uploads.h"
#include "Exec/Judge/Work.h"

#include <algorithm>
#include <ranges>

namespace cuperf {
namespace {

using record::kStaleByte;

/// A maximum or a minimum passes over NaN, but not over these.
constexpr uint8_t kHugeByte = 0x7F;
constexpr uint8_t kHugeNegativeByte = 0xFE;
/// The largest unsigned number, and nearly the largest and the least signed one.
const std::vector<uint8_t> kExtremeBytes = {0xFF, 0x7F, 0x80};
constexpr uint64_t kLargeBuffersInLimit = 256;
constexpr uint64_t kLeastLargeBytes = 1024;

/// Whether it has fewer launches, or fills and uploads fewer bytes.
bool initialisesLess(const Capture &candidate, const Capture &baseline) {
  using Kind = record::Event::Kind;
  const auto bytesIn = [](const Capture &capture) {
    uint64_t bytes = 0;
    for (const Capture::Step &step : capture.steps)
      if (step.kind == Kind::Fill || step.kind == Kind::Upload)
        bytes += step.bytes * step.rows.count;
    return bytes;
  };
  return bytesIn(candidate) < bytesIn(baseline) ||
         candidate.count(Kind::Launch) < baseline.count(Kind::Launch);
}

bool isWhole(const Outcome &outcome) {
  const auto holds = [](const Observation &own) { return own.contents->isWhole(); };
  return std::ranges::all_of(outcome.downloads, holds) &&
         std::ranges::all_of(outcome.buffers, holds);
}

} // namespace

std::vector<Judge::Trial> Judge::Reference::trialsFor(const Checks &checks, const Inputs &inputs) {
  using Values = Inputs::Values;
  std::vector<Trial> trials{{"on the program's inputs"}};
  if (checks.randomInputs && inputs.largestUpload() > 0) {
    trials.push_back({"on random inputs", Values::Signed, kStaleByte, kHugeByte});
    trials.push_back({"on random positive inputs", Values::Positive, 0, kHugeNegativeByte});
    trials.push_back({"on random negative inputs", Values::Negative});
    if (!checks.isExact())
      trials.push_back({"on random inputs that add up exactly", Values::Quarters});
    if (inputs.keepsZeros())
      trials.push_back({"on random inputs in place of zeros too", Values::WithoutZeros});
  }
  if (checks.randomInputs)
    trials.push_back({"with stale data in fresh memory", Values::Recorded, kStaleByte, kHugeByte});
  for (const uint8_t byte : checks.randomInputs ? kExtremeBytes : std::vector<uint8_t>())
    trials.push_back({.name = concat("with bytes of ", int{byte}, " in fresh memory"),
                      .freshByte = byte,
                      .isExtreme = true});
  return trials;
}

Judge::Hearing::Hearing(Judge &judge, const Case &given, bool keepsContents)
    : judge_(judge), case_(given), reference_(*judge.reference_), result_(ruling_.comparison),
      keepsContents_(keepsContents) {
  for (Trial &trial : reference_.trials)
    if (keepsContents && trial.outcome && !isWhole(*trial.outcome))
      trial.outcome.reset();
}

Ruling Judge::Hearing::run() {
  try {
    if (case_.counted.kernels.empty())
      checkBaseline();
    for (const std::string &kernel : reference_.excluded)
      result_.excluded.push_back(record::shortName(kernel));
    if (case_.candidate.empty())
      count(reference_.player, Blame::Baseline);
    if (!case_.counted.kernels.empty())
      readCounters();
    else if (!case_.candidate.empty())
      checkCandidate();
    else if (!reference_.excluded.empty())
      baselineRaces(reference_.race);
    conclude({Verdict::Match,
              case_.candidate.empty() ? "the replay reproduces what the program fetched"
              : result_.largestError > 0 || hasOtherBits_ ? "the results agree within the tolerance"
                                                          : "the results have the same bits"});
  } catch (const Decision &decision) {
    conclude(decision);
  }
  return ruling_;
}

void Judge::Hearing::conclude(const Decision &decision) {
  result_.verdict = decision.verdict;
  result_.reason = decision.reason;
  result_.byCapture = true;
}

void Judge::Hearing::note(const std::string &text) {
  if (std::find(result_.notes.begin(), result_.notes.end(), text) == result_.notes.end())
    result_.notes.push_back(text);
}

Inputs Judge::Hearing::inputsOf(const Trial &trial) const {
  Inputs inputs(reference_.script, trial.values,
                case_.checks.seed + static_cast<int>(trial.values));
  inputs.freshByte = trial.freshByte;
  inputs.undefinedByte = trial.undefinedByte;
  inputs.borrowed = borrowed_;
  inputs.pins = trial.pins;
  inputs.onHost = std::bind_front(&Judge::onHost, &judge_);
  inputs.largeBytes = std::max(case_.maxBytes / kLargeBuffersInLimit, kLeastLargeBytes);
  inputs.mostBytes = case_.maxBytes;
  inputs.keptBytes = keepsContents_ ? case_.maxBytes : 0;
  return inputs;
}

Outcome Judge::Hearing::play(const Step &step, Player &player, const Inputs &inputs,
                             const std::vector<size_t> &order, const Player::Effect *effect) const {
  const auto turn = judge_.begin(step);
  return player.play(inputs, order, effect);
}

Outcome Judge::Hearing::playBaseline(const Trial &trial) {
  const bool foreign = !isRecorded(trial);
  return play({foreign ? Blame::Nobody : Blame::Baseline, trial.name, foreign ? patience() : 0},
              reference_.player, inputsOf(trial), reference_.script.programOrder());
}

Agreement Judge::Hearing::against(Trial &trial, const Outcome &actual) {
  if (!trial.outcome)
    trial.outcome = playBaseline(trial);
  return judged(agreementOf(*trial.outcome, actual, standardOf(trial)));
}

Agreement Judge::Hearing::judged(Agreement agreement) const {
  if (agreement.lacksContents && !agreement.holds() && !keepsContents_)
    throw NeedsContents();
  return agreement;
}

bool Judge::Hearing::stillAgrees(Trial &trial, const Outcome &actual) {
  return agreementOf(*trial.outcome, actual, standardOf(trial)).holds();
}

bool Judge::Hearing::require(Trial &trial, const Agreement &agreement, const std::string &how) {
  for (const std::string &text : agreement.notes)
    note(text);
  if (!agreement.holds() && isRecorded(trial))
    askForSecondRun();
  if (!agreement.problem.empty()) {
    requireRepeatable(trial, kBaselineRepeats);
    result_.differences = agreement.differences;
    if (agreement.isInStructs && movesMembers(case_.changes.revisions))
      throw Decision{Verdict::Inconclusive,
                     concat(how, ", ", agreement.problem,
                            "; its bytes cannot be compared if the patch changes that struct's "
                            "layout, so make that change on its own")};
    const bool mayRelyOnZeros = trial.values == Values::WithoutZeros;
    const bool mayBeExchanged =
        trial.values != Values::Recorded && candidate_ &&
        std::ranges::any_of(inputsOf(trial).counterparts(candidate_->script()),
                            &Inputs::Counterpart::isGuess);
    throw Decision{
        agreement.isUncertain || mayRelyOnZeros || mayBeExchanged ? Verdict::Inconclusive
                                                                  : Verdict::Mismatch,
        concat(how, ", ", agreement.problem,
               mayRelyOnZeros ? "; if they are always 0, give --no-random"
               : mayBeExchanged
                   ? "; inputs with equal data may have been mixed up, so make them differ"
                   : "")};
  }
  if (!agreement.incomparable.empty()) {
    ruling_.undecidable = true;
    throw Decision{Verdict::Inconclusive,
                   "the programs cannot be compared: " + agreement.incomparable};
  }
  const bool isTelling = agreement.undetermined == 0 && !isDegenerate(*trial.outcome);
  if (!isTelling)
    note(concat(trial.name, ", the results say little: they are ",
                agreement.undetermined ? "too sensitive to rounding"
                                       : "nearly all NaN or infinite"));
  if (isTelling || isRecorded(trial)) {
    result_.largestError = std::max(result_.largestError, agreement.largestError);
    hasOtherBits_ |= agreement.hasOtherBits;
  }
  return isTelling;
}

void Judge::Hearing::checkCandidate() {
  judge_.announce_({Blame::Candidate, "while its capture was read"});
  Script script(readCapture(case_.candidate));
  adoptLists(script, reference_.script, arch());
  if (!excludeAlike(script, reference_.script) ||
      std::ranges::any_of(case_.changes.replaced, [&](const std::string &kernel) {
        return reference_.excluded.contains(kernel);
      }))
    baselineRaces(reference_.race);
  if (!reference_.excluded.empty())
    note(concat("the unchanged ", join(result_.excluded, " and "),
                " may race, so only its inputs were compared, and both replays went on from the "
                "baseline's results: ",
                reference_.race));
  if (!reference_.script.lists.empty())
    note(concat(
        "the elements that kernels append to ",
        reference_.script.buffers[reference_.script.lists.begin()->second.start.buffer].label,
        " were compared in any order, as atomics decide it"));
  Trial &recorded = reference_.trials[0];
  if (case_.isDry) {
    Player player(script, *judge_.device_);
    const ScopedValue ofCandidate(candidate_, &player);
    // The leaders are validated anyway, and a long replay would double the screening's time.
    if (!isLong() || judge_.backend_.gpu().empty())
      require(recorded,
              against(recorded, play({Blame::Candidate, recorded.name}, player, inputsOf(recorded),
                                     script.programOrder())),
              recorded.name);
    return time(player);
  }
  if (!inputsOf(recorded).suits(script) && uploadsAreShapedAlike(reference_.script, script))
    askForSecondRun();
  if (!case_.secondBaseline.empty())
    compareSecondRun(script);

  Player player(script, *judge_.device_);
  const ScopedValue ofCandidate(candidate_, &player);
  Agreed agreed{
      case_, judge_.backend_, *judge_.device_, reference_.script, player, {}, [this](Step step) {
        step.seconds = step.blame == Blame::Intended ? patience() : 0;
        return judge_.begin(step);
      }};
  // What the recorder kept only a digest of, a replay may bring back.
  const Outcome replayed = keepsContents_ && !isWhole(recordedOutcome(script))
                               ? play({Blame::Candidate, recorded.name}, player, inputsOf(recorded),
                                      script.programOrder())
                               : Outcome();
  try {
    if (borrowed_.empty())
      require(recorded, against(recorded, recordedOutcome(script)), recorded.name);
  } catch (const Decision &decision) {
    if (decision.verdict == Verdict::Mismatch && choosesAmongEquals(recorded, player))
      throw Decision{Verdict::Inconclusive,
                     decision.reason + ", and none once the inputs are slightly perturbed, as "
                                       "when ties are broken differently"};
    // The programs' own lines may yet decide, and say nothing of branches or races.
    if (ruling_.undecidable && !case_.timing.screens) {
      agreed.trials.push_back({inputsOf(recorded)});
      auditLines(agreed, result_);
      requireNoRace(player);
    }
    throw;
  }
  if (!case_.timing.screens) {
    agreed.trials = replayTrials(player);
    audit(agreed, result_);
  }
  time(player);
}

void Judge::Hearing::readCounters() {
  const Instrumented &given = case_.counted;
  const Script script(readCapture(case_.candidate, false));
  const std::vector<size_t> launches = script.launches();
  std::set<std::string> kernels, others;
  std::set<size_t> wasted;
  for (size_t number = 0; number < launches.size(); ++number) {
    if (const std::string &kernel = script.capture.steps[launches[number]].launch.kernel;
        !kernels.contains(kernel) && !others.contains(kernel))
      (given.kernels.contains(stableName(kernel)) ? kernels : others).insert(kernel);
    if (given.wastedLaunches.contains(number))
      wasted.insert(launches[number]);
  }
  Probes probes(script, {kernels.begin(), kernels.end()}, *judge_.device_, arch(),
                judge_.backend_.gpu().empty());
  const auto isComplete = [&] {
    std::map<std::string, std::vector<Site>> sites;
    for (const std::string &kernel : kernels)
      sites[kernel] = probes.sitesOf(kernel);
    ruling_.idleCounters.clear();
    for (const auto &[kernel, counters] : countersIn(sites))
      for (const auto &[counter, ran] : counters) {
        ruling_.heldCounters.insert(counter);
        if (!ran && !given.places.at(counter).empty())
          ruling_.idleCounters[stableName(kernel)].insert(counter);
      }
    return ruling_.idleCounters.empty();
  };
  // An edit that leaves a kernel's code as it was need only be in that kernel.
  if (!given.expected.empty()) {
    Probes unchanged(script, {others.begin(), others.end()}, *judge_.device_, arch(),
                     judge_.backend_.gpu().empty());
    for (const std::string &kernel : others)
      for (auto held = countersIn({{kernel, unchanged.sitesOf(kernel)}});
           const auto &[counter, ran] : held[kernel])
        ruling_.heldCounters.insert(counter);
  }
  std::set<int> open = given.inputs;
  for (auto trial = reference_.trials.begin(); !isComplete() && trial != reference_.trials.end();
       ++trial)
    if (open.erase(static_cast<int>(trial->values)) > 0) {
      const auto turn = judge_.begin({Blame::Candidate, "while its counters were read"});
      probes.play(inputsOf(*trial), wasted);
    }
}

bool Judge::Hearing::isWorthTrying(const Trial &trial) const {
  const auto hasGeneratedCode = [](const Revision &revision) {
    const RevisedText text(revision.after, revision.before);
    return std::ranges::any_of(std::views::iota(1, text.lineCount() + 1),
                               [&](int line) { return text.isGenerated(line); });
  };
  return trial.values != Values::Negative || !case_.changes.replaced.empty() ||
         std::ranges::none_of(case_.changes.revisions, hasGeneratedCode);
}

std::vector<Agreed::Trial> Judge::Hearing::replayTrials(Player &player) {
  const Script &script = player.script();
  const bool sameInputs = inputsOf(reference_.trials[0]).suits(script);
  std::vector<Agreed::Trial> agreed;
  bool sawOtherGlimpse = false, wasExcused = false, wasRounded = false;
  bool hasAnyExcuse = false;
  Trial *varied = nullptr;
  std::map<const Trial *, Outcome> outcomes;
  const std::vector<Glimpses> samples =
      case_.checks.scope == Checks::Scope::Buffers
          ? findGlimpses(reference_.script, script, case_.changes.kernels, arch())
          : std::vector<Glimpses>();
  std::set<const Glimpses *> settled;
  // A maximum or a minimum hides any one stale value from some results.
  const bool triesExtremes = initialisesLess(script.capture, reference_.script.capture) ||
                             (!case_.changes.replaced.empty() &&
                              mentionsAny(script.capture.images,
                                          {"atom.global.max", "atom.global.min", "red.global.max",
                                           "red.global.min", "atom.global.cas"},
                                          arch()));
  for (Trial &trial : reference_.trials) {
    if (case_.skipped.contains(trial.name) || (trial.values != Values::Recorded && !sameInputs) ||
        (trial.isExtreme && !triesExtremes) || !isWorthTrying(trial))
      continue;
    if (!trial.outcome)
      trial.outcome = playBaseline(trial);
    const Outcome &outcome = outcomes[&trial] =
        play({Blame::Candidate, trial.name}, player, inputsOf(trial), script.programOrder());
    const Agreement agreement = against(trial, outcome);
    const bool telling = require(trial, agreement, trial.name);
    if (isRecorded(trial) || agreement.isReordered)
      checkDownloads(script, agreement.isReordered);
    if (isRecorded(trial))
      checkUploads(player, sameInputs);
    if (isRecorded(trial) && sameInputs && agreement.needsSensitivity)
      checkExcuses(trial, player, outcome, agreement);
    wasExcused |= isRecorded(trial) && agreement.undetermined > 0;
    hasAnyExcuse |= agreement.undetermined > 0;
    wasRounded |= trial.values != Values::Recorded && agreement.largestError > 0;
    if (telling)
      agreed.push_back({inputsOf(trial),
                        [this, &trial](const Outcome &other) { return stillAgrees(trial, other); },
                        lostResults(outcome, case_.checks.scope, trial.freshByte)});
    for (const Glimpses &glimpses : samples) {
      if (!telling || settled.contains(&glimpses))
        continue;
      bool differs = false;
      auto own = compareGlimpses(trial, player, glimpses, differs);
      sawOtherGlimpse |= differs;
      if (differs || (own && !isRecorded(trial)))
        settled.insert(&glimpses);
      if (own) {
        own->lost = agreed.back().lost;
        agreed.insert(agreed.begin(), std::move(*own));
      }
    }
    result_.checked.push_back(trial.name);
    if (isRecorded(trial))
      noteShortcuts(outcome);
    if (isRecorded(trial))
      checkOrder(player);
    else if (telling && !varied)
      varied = &trial;
    else
      outcomes.erase(&trial);
  }
  // Results that differ on some input do not count as compared for agreeing on another.
  if (sawOtherGlimpse) {
    std::erase_if(agreed,
                  [](const Agreed::Trial &trial) { return !trial.inputs.glimpses.empty(); });
    std::erase(result_.checked, kGlimpsed);
  }
  if (agreed.empty())
    throw Decision{Verdict::Inconclusive, "on every input tried, the baseline's results are NaN, "
                                          "infinite or too sensitive to rounding to be compared"};
  if (wasExcused && !wasRounded && result_.coverage.gaps.empty())
    result_.coverage.gaps.emplace_back(
        "the results differ by over 1% on the program's inputs and not at all on random ones, "
        "which therefore say nothing of that change; give it inputs that are better conditioned");
  // A nudge to 16-bit inputs is so large that it excuses a missing term.
  const bool hasShortInputs = reference_.inputEpsilon > std::numeric_limits<float>::epsilon();
  if (hasAnyExcuse && (result_.largestError == 0 || (hasShortInputs && !addsUpAlike())) &&
      result_.coverage.gaps.empty())
    result_.coverage.gaps.emplace_back(
        "on some inputs the results differ by over 1%, which may be rounding or a bug");
  // Only the program's own inputs have its ties, and reach its thresholds.
  checkSchedules(reference_.trials[0], player, outcomes[reference_.trials.data()]);
  if (varied) {
    checkOrderOn(*varied, player);
    checkSchedules(*varied, player, outcomes[varied]);
  }
  result_.kernelsPrint = !reference_.trials[0].outcome->printed.empty();
  if (reference_.inputSize == 0 && case_.checks.randomInputs)
    note("no random inputs were tried, as no upload is known to hold floating-point numbers");
  return agreed;
}

std::optional<Agreed::Trial> Judge::Hearing::compareGlimpses(Trial &trial, Player &player,
                                                             const Glimpses &glimpses,
                                                             bool &differs) {
  const std::string step = trial.name + ", up to the overwritten results of the candidate";
  if (case_.skipped.contains(step))
    return std::nullopt;
  const auto playOriginal = [this, &trial, step, own = glimpses.baseline](uint64_t jitter) {
    Inputs inputs = inputsOf(trial);
    inputs.glimpses = own;
    inputs.jitter = jitter;
    return play({Blame::Nobody, step, patience()}, reference_.player, inputs,
                reference_.script.programOrder());
  };
  if (const auto known = trial.glimpsed.find(glimpses.baseline);
      known == trial.glimpsed.end() || (keepsContents_ && !isWhole(known->second.first)))
    trial.glimpsed[glimpses.baseline] = {playOriginal(0), std::make_shared<std::vector<Outcome>>()};
  const Outcome &expected = trial.glimpsed[glimpses.baseline].first;
  Standard standard = standardOf(trial);
  if (standard.jittered)
    standard.jittered = nudgesBy(playOriginal, trial.glimpsed[glimpses.baseline].second);
  Inputs inputs = inputsOf(trial);
  inputs.glimpses = glimpses.candidate;
  const Outcome actual =
      play({Blame::Nobody, step, patience()}, player, inputs, player.script().programOrder());
  const Agreement agreement = judged(agreementOf(expected, actual, standard));
  differs = !agreement.holds();
  if (differs && glimpses.areAlike && agreementOf(expected, playOriginal(0), standard).holds())
    result_.coverage.gaps.push_back(concat(
        "a changed kernel gives other results, which the program overwrites unread: ", trial.name,
        ", ", agreement.problem, "; if they do not matter, give --compare outputs"));
  if (!agreement.holds() || agreement.undetermined > 0 ||
      std::ranges::any_of(actual.downloads, [&](const Observation &own) {
        return !lostResults({actual.script, {own}}, Checks::Scope::Outputs, trial.freshByte)
                    .empty();
      }))
    return std::nullopt;
  result_.largestError = std::max(result_.largestError, agreement.largestError);
  if (std::ranges::count(result_.checked, kGlimpsed) == 0)
    result_.checked.emplace_back(kGlimpsed);
  return Agreed::Trial{inputs, [expected, standard](const Outcome &other) {
                         return agreementOf(expected, other, standard).holds();
                       }};
}

void Judge::Hearing::noteShortcuts(const Outcome &outcome) {
  if (outcome.skippedRepeats > 0)
    note(concat("replays left out ", outcome.skippedRepeats, " of ",
                outcome.script->capture.count(record::Event::Kind::Launch),
                " launches, as each repeats one that changed nothing"));
  if (!isWhole(outcome))
    note("large buffers were compared by their digests, which cover every byte");
}

void Judge::Hearing::count(Player &player, Blame blame) {
  if (!case_.timing.screens || !judge_.backend_.gpu().empty())
    return;
  const auto turn = judge_.begin({blame, "while its work was counted"});
  result_.work = countWork(player, inputsOf(reference_.trials[0]), *judge_.device_);
}

void Judge::Hearing::time(Player &player) {
  count(player, Blame::Candidate);
  auto *stopwatch =
      dynamic_cast<Stopwatch *>(judge_.backend_.gpu().empty() ? nullptr : judge_.device_.get());
  if (!case_.timing.timed || case_.timing.ownTimers || !stopwatch)
    return;
  const bool reuses = case_.timing.reuseBaseline && reference_.timings;
  const Step step{Blame::Candidate, "while it was timed"};
  const auto turn = judge_.begin(step, GpuTurn::Use::Alone);
  std::tie(result_.baseline, result_.candidate) =
      timeInTurn(reuses ? nullptr : &reference_.player, player, inputsOf(reference_.trials[0]),
                 *stopwatch, case_.timing, [&] { judge_.announce_(step); });
  if (reuses)
    result_.baseline = *reference_.timings;
  reference_.timings = result_.baseline;
  result_.timedByReplay = true;
}

} // namespace cuperf
