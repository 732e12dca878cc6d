#include "Exec/Judge/Judge.h"
#include "Core/ScopedValue.h"

#include "Exec/Coverage/Accesses.h"
#include "Exec/Coverage/Functions.h"
#include "Exec/Coverage/Lists.h"
#include "Exec/Coverage/PtxCode.h"
#include "Exec/Judge/Agreement.h"
#include "Exec/Judge/Audit.h"
#include "Exec/Judge/Exclusion.h"
#include "Exec/Judge/Glimpses.h"
#include "Exec/Judge/Races.h"
#include "Exec/Judge/Schedules.h"
#include "Exec/Judge/Timer.h"
#include "Exec/Judge/Uploads.h"
#include "Exec/Replay/Orders.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace cuperf {
namespace {

using Blame = Step::Blame;
using Doubt = record::Hazards::Doubt;
using Values = Inputs::Values;

constexpr const char *kNudged = "on perturbed inputs";
constexpr int kJitteredRuns = 3;
/// An error that nudged inputs shrink by so much was not one of rounding.
constexpr double kTieMargin = 32;
constexpr double kFarJitterSteps = 8192;
/// Before a difference is put down to the candidate.
constexpr int kBaselineRepeats = 3;
/// 48.6 as a float: above the random inputs in every floating-point type, yet a plausible number.
constexpr uint8_t kStaleByte = 0x42;
/// A maximum or a minimum passes over NaN, but not over these.
constexpr uint8_t kHugeByte = 0x7F;
constexpr uint8_t kHugeNegativeByte = 0xFE;

constexpr uint64_t kLargeBuffersInLimit = 256;
constexpr uint64_t kLeastLargeBytes = 1024;

/// One set of inputs, and what the baseline makes of it.
struct Trial {
  std::string name;
  Values values = Values::Recorded;
  uint8_t freshByte = 0;
  uint8_t undefinedByte = 0xFF;
  std::optional<Outcome> outcome;
  std::optional<std::vector<Outcome>> jittered;
  bool repeated = false;
  /// Where it has been searched for races on inputs other than its own.
  std::optional<RaceSearch> hazards;
  std::shared_ptr<Inputs::Pins> pins = std::make_shared<Inputs::Pins>();
};

std::vector<Trial> trialsFor(const Checks &checks, const Inputs &inputs) {
  std::vector<Trial> trials{{"on the program's inputs"}};
  if (checks.randomInputs && inputs.largestUpload() > 0) {
    trials.push_back({"on random inputs", Values::Signed, kStaleByte, kHugeByte});
    trials.push_back({"on random positive inputs", Values::Positive, 0, kHugeNegativeByte});
    if (!checks.isExact())
      trials.push_back({"on random inputs that add up exactly", Values::Quarters});
    if (inputs.keepsZeros())
      trials.push_back({"on random inputs in place of zeros too", Values::WithoutZeros});
  }
  if (checks.randomInputs)
    trials.push_back({"with stale data in fresh memory", Values::Recorded, kStaleByte, kHugeByte});
  return trials;
}

std::string describe(Doubt kind, const std::string &doubt) {
  if (kind == Doubt::Alignment)
    return concat("the candidate may fault on a GPU: ", doubt, "; add __align__");
  if (kind == Doubt::OutOfBounds || kind == Doubt::Fault)
    return "the candidate does what CUDA leaves undefined, and the baseline does not: " + doubt;
  return concat("the candidate may race where the baseline does not: ", doubt,
                "; order the two, or if that is harmless, give --no-race-search");
}

/// Ends a hearing.
struct Decision {
  Verdict verdict;
  std::string reason;
};

/// Starts a hearing again, with the contents of large buffers in place of their fingerprints.
struct NeedsContents {};

bool isWhole(const Outcome &outcome) {
  const auto holds = [](const Observation &own) { return own.contents->isWhole(); };
  return std::ranges::all_of(outcome.downloads, holds) &&
         std::ranges::all_of(outcome.buffers, holds);
}

} // namespace

struct Judge::Reference {
  Reference(const Case &given, record::Device &device)
      : folder(given.baseline), checks(given.checks), script(readCapture(folder)),
        player(script, device), inputSize(Inputs(script).largestUpload()),
        inputEpsilon(checks.isExact() ? 0 : Inputs(script).coarsestEpsilon()),
        trials(trialsFor(checks, Inputs(script))) {}

  bool serves(const Case &given) const {
    const auto key = [](const Checks &c) {
      return std::tie(c.reorder, c.tolerance, c.scope, c.randomInputs, c.seed, c.findRaces);
    };
    return folder == given.baseline && key(checks) == key(given.checks);
  }

  std::string folder;
  Checks checks;
  Script script;
  Player player;
  size_t inputSize;
  double inputEpsilon;
  std::vector<Trial> trials;
  bool isSound = false;
  /// A candidate may take for granted what the baseline does.
  Ordering ordering = Ordering::Strict;
  std::optional<RaceSearch> hazards;
  /// The kernels whose launches are pinned, and why.
  std::set<std::string> excluded;
  std::string race;
  /// What its first replay took.
  double seconds = 0;
  std::optional<Timings> timings;
};

class Judge::Hearing {
public:
  Hearing(Judge &judge, const Case &given, bool keepsContents)
      : judge_(judge), case_(given), reference_(*judge.reference_), result_(ruling_.comparison),
        keepsContents_(keepsContents) {
    for (Trial &trial : reference_.trials)
      if (keepsContents && trial.outcome && !isWhole(*trial.outcome))
        trial.outcome.reset();
  }

  Ruling run() {
    try {
      checkBaseline();
      for (const std::string &kernel : reference_.excluded)
        result_.excluded.push_back(record::shortName(kernel));
      if (!case_.candidate.empty())
        checkCandidate();
      else if (!reference_.excluded.empty())
        baselineRaces(reference_.race);
      conclude({Verdict::Match,
                case_.candidate.empty()    ? "the replay reproduces what the program fetched"
                : result_.largestError > 0 ? "the results agree within the tolerance"
                                           : "the results have the same bits"});
    } catch (const Decision &decision) {
      conclude(decision);
    }
    return ruling_;
  }

private:
  void conclude(const Decision &decision) {
    result_.verdict = decision.verdict;
    result_.reason = decision.reason;
    result_.byCapture = true;
  }

  void note(const std::string &text) {
    if (std::find(result_.notes.begin(), result_.notes.end(), text) == result_.notes.end())
      result_.notes.push_back(text);
  }

  Inputs inputsOf(const Trial &trial) const {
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

  /// The seconds for a replay with data that the program never had, on which a kernel may hang.
  double patience() const { return 10 + 10 * reference_.seconds; }
  int arch() const { return judge_.backend_.arch().value_or(Arch{}).number; }
  bool isRecorded(const Trial &trial) const { return &trial == reference_.trials.data(); }

  Outcome play(const Step &step, Player &player, const Inputs &inputs,
               const std::vector<size_t> &order, const Player::Effect *effect = nullptr) const {
    const auto turn = judge_.begin(step);
    return player.play(inputs, order, effect);
  }

  /// The baseline need not survive inputs that its program never gave it.
  Outcome playBaseline(const Trial &trial) {
    const bool foreign = !isRecorded(trial);
    return play({foreign ? Blame::Nobody : Blame::Baseline, trial.name, foreign ? patience() : 0},
                reference_.player, inputsOf(trial), reference_.script.programOrder());
  }

  Outcome playNudged(const Trial &trial, Player &player, uint64_t jitter, double steps = 1) const {
    Inputs inputs = inputsOf(trial);
    inputs.jitter = jitter;
    inputs.jitterSteps = steps;
    inputs.keptBytes = case_.maxBytes;
    return play({Blame::Nobody, kNudged, patience()}, player, inputs,
                player.script().programOrder());
  }

  Standard standardOf(Trial &trial) {
    Standard standard{case_.checks, case_.checks.randomInputs ? reference_.inputSize : 0,
                      trial.values == Values::Quarters};
    standard.inputEpsilon = reference_.inputEpsilon;
    standard.addsUpAlike = [this] { return addsUpAlike(); };
    // A tolerance that the user gave is all there is for the user's own data. A nudge would move
    // the elements of a list about, and so excuse anything.
    if (!case_.checks.isExact() && reference_.inputSize > 0 && reference_.script.lists.empty() &&
        !case_.skipped.contains(kNudged) &&
        (case_.checks.tolerance == 0 || trial.values != Values::Recorded))
      standard.jittered = [this, &trial]() -> const std::vector<Outcome> & {
        if (!trial.jittered) {
          std::vector<Outcome> outcomes;
          for (int run = 1; run <= kJitteredRuns; ++run)
            outcomes.push_back(playNudged(trial, reference_.player, run));
          trial.jittered = std::move(outcomes);
        }
        return *trial.jittered;
      };
    return standard;
  }

  bool addsUpAlike() {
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

  Agreement against(Trial &trial, const Outcome &actual) {
    if (!trial.outcome)
      trial.outcome = playBaseline(trial);
    return judged(agreementOf(*trial.outcome, actual, standardOf(trial)));
  }

  Agreement judged(Agreement agreement) const {
    if (agreement.lacksContents && !agreement.holds() && !keepsContents_)
      throw NeedsContents();
    return agreement;
  }

  /// For a candidate that was broken on purpose, for which fingerprints say enough.
  bool stillAgrees(Trial &trial, const Outcome &actual) {
    return agreementOf(*trial.outcome, actual, standardOf(trial)).holds();
  }

  [[noreturn]] void baselineRaces(const std::string &reason, const Agreement &agreement = {}) {
    result_.baselineRaces = true;
    result_.differences = agreement.differences;
    throw Decision{Verdict::Inconclusive, "the baseline races: " + reason};
  }

  void requireRepeatable(Trial &trial, int repeats) {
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

  void checkBaseline() {
    if (reference_.isSound)
      return;
    if (case_.checks.reorder)
      findLists(reference_.script, arch());
    markResults(reference_.script, arch());
    reference_.script.pinned.clear();
    reference_.excluded.clear();
    Trial &trial = reference_.trials[0];
    const auto start = std::chrono::steady_clock::now();
    trial.outcome = playBaseline(trial);
    reference_.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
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

  bool exclude(const std::set<std::string> &kernels, const std::string &race) {
    if (!excludeKernels(reference_.script, kernels, arch(), case_.maxBytes / 4))
      return false;
    std::tie(reference_.excluded, reference_.race) = std::tie(kernels, race);
    reference_.trials = trialsFor(case_.checks, Inputs(reference_.script));
    reference_.trials[0].outcome = playBaseline(reference_.trials[0]);
    return true;
  }

  void requireReproducible() {
    const Script &script = reference_.script;
    Trial &trial = reference_.trials[0];
    // An interpreter's runs are slow, and the program's own is a second one already.
    requireRepeatable(trial, judge_.backend_.gpu().empty() ? 0 : 2);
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

  std::optional<Agreement> findDisorder() {
    Trial &trial = reference_.trials[0];
    for (const std::vector<size_t> &order : laggingOrders(reference_.script, reference_.ordering))
      if (Agreement agreement = against(
              trial, play({Blame::Baseline, kLatest}, reference_.player, inputsOf(trial), order));
          !agreement.holds())
        return agreement;
    return std::nullopt;
  }

  RaceSearch findHazards(Player &player, const Trial &trial, const std::string &whose) {
    const std::string step = "in the search for races in " + whose;
    if (!case_.checks.findRaces || !judge_.inspector_ || case_.skipped.contains(step))
      return {};
    const auto turn = judge_.begin({Blame::Nobody, step});
    RaceSearch search = searchForRaces(player, inputsOf(trial), *judge_.inspector_);
    for (const std::string &gap : search.gaps)
      note(gap);
    return search;
  }

  /// A program seeded by the clock differs from itself. Then every replay gets the first run's
  /// data.
  void compareSecondRun(const Script &candidate) {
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

  void askForSecondRun() {
    ruling_.needsSecondRun = case_.canRunAgain && case_.secondBaseline.empty();
    if (ruling_.needsSecondRun)
      throw Decision{Verdict::Inconclusive, {}};
  }

  /// Returns whether the agreement says anything.
  bool require(Trial &trial, const Agreement &agreement, const std::string &how) {
    for (const std::string &text : agreement.notes)
      note(text);
    if (!agreement.holds() && isRecorded(trial))
      askForSecondRun();
    if (!agreement.problem.empty()) {
      requireRepeatable(trial, kBaselineRepeats);
      result_.differences = agreement.differences;
      const bool mayRelyOnZeros = trial.values == Values::WithoutZeros;
      throw Decision{agreement.isUncertain || mayRelyOnZeros ? Verdict::Inconclusive
                                                             : Verdict::Mismatch,
                     concat(how, ", ", agreement.problem,
                            mayRelyOnZeros ? "; if they are always 0, give --no-random" : "")};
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
    if (isTelling || isRecorded(trial))
      result_.largestError = std::max(result_.largestError, agreement.largestError);
    return isTelling;
  }

  void checkCandidate() {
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
                                 ? play({Blame::Candidate, recorded.name}, player,
                                        inputsOf(recorded), script.programOrder())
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

  /// Returns those that say something.
  std::vector<Agreed::Trial> replayTrials(Player &player) {
    const Script &script = player.script();
    const bool sameInputs = inputsOf(reference_.trials[0]).suits(script);
    if (!sameInputs && case_.checks.randomInputs && reference_.inputSize > 0)
      note("no random inputs were tried, as the two programs upload different data");
    std::vector<Agreed::Trial> agreed;
    bool triedStale = false, sawOtherGlimpse = false, wasExcused = false, wasRounded = false;
    bool hasAnyExcuse = false;
    Trial *varied = nullptr;
    std::map<const Trial *, Outcome> outcomes;
    const std::vector<Glimpses> samples =
        case_.checks.scope == Checks::Scope::Buffers
            ? findGlimpses(reference_.script, script, case_.changes.kernels, arch())
            : std::vector<Glimpses>();
    std::set<const Glimpses *> settled;
    for (Trial &trial : reference_.trials) {
      if (case_.skipped.contains(trial.name) || (trial.values != Values::Recorded && !sameInputs) ||
          (triedStale && trial.values == Values::Recorded))
        continue;
      if (!trial.outcome)
        trial.outcome = playBaseline(trial);
      const Outcome &outcome = outcomes[&trial] =
          play({Blame::Candidate, trial.name}, player, inputsOf(trial), script.programOrder());
      const Agreement agreement = against(trial, outcome);
      const bool telling = require(trial, agreement, trial.name);
      if (isRecorded(trial) && sameInputs && agreement.needsSensitivity)
        checkExcuses(trial, player, outcome, agreement);
      wasExcused |= isRecorded(trial) && agreement.undetermined > 0;
      hasAnyExcuse |= agreement.undetermined > 0;
      wasRounded |= trial.values != Values::Recorded && agreement.largestError > 0;
      if (telling)
        agreed.push_back(
            {inputsOf(trial),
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
      triedStale |= telling && trial.freshByte != 0;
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
    if (varied)
      checkOrderOn(*varied, player);
    Trial &scheduled = varied ? *varied : reference_.trials[0];
    checkSchedules(scheduled, player, outcomes[&scheduled]);
    if (reference_.inputSize == 0 && case_.checks.randomInputs)
      note("no random inputs were tried, as no upload is known to hold floating-point numbers");
    return agreed;
  }

  /// Ties look like sensitivity to rounding, and random inputs have none.
  void checkExcuses(Trial &trial, Player &player, const Outcome &outcome,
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

  /// Whether only integers differ, such as the indexes of nearest points, and a nudge mends them.
  bool choosesAmongEquals(Trial &trial, Player &player) {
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

  /// The results that a far larger nudge moves no further, unlike those of a sum that cancels.
  size_t countErratic(Trial &trial) {
    return against(trial, playNudged(trial, reference_.player, 1, kFarJitterSteps)).undetermined;
  }

  /// A nudge breaks most ties, while the errors of rounding stay as large.
  bool differsAtTies(Trial &trial, Player &player, const Outcome &outcome,
                     const Agreement &agreement) {
    Standard strict = standardOf(trial);
    const std::vector<Outcome> &expected = std::exchange(strict.jittered, nullptr)();
    strict.checks.tolerance = agreement.largestError / kTieMargin;
    const size_t differing = agreementOf(*trial.outcome, outcome, strict).differingElements;
    uint64_t jitter = 0;
    return std::ranges::all_of(expected, [&](const Outcome &nudged) {
      const Outcome actual = playNudged(trial, player, ++jitter);
      // Two equal numbers may be nudged alike.
      return 2 * agreementOf(nudged, actual, strict).differingElements < differing;
    });
  }

  /// Returns them as a trial of their own, if they agree and that says something.
  std::optional<Agreed::Trial> compareGlimpses(Trial &trial, Player &player,
                                               const Glimpses &glimpses, bool &differs) {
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
    Standard standard = standardOf(trial);
    if (standard.jittered)
      standard.jittered =
          [playOriginal,
           outcomes = std::make_shared<std::vector<Outcome>>()]() -> const std::vector<Outcome> & {
        while (std::ssize(*outcomes) < kJitteredRuns)
          outcomes->push_back(playOriginal(outcomes->size() + 1));
        return *outcomes;
      };
    const Outcome expected = playOriginal(0);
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

  void noteShortcuts(const Outcome &outcome) {
    if (outcome.skippedRepeats > 0)
      note(concat("replays left out ", outcome.skippedRepeats, " of ",
                  outcome.script->capture.count(record::Event::Kind::Launch),
                  " launches, as each repeats one that changed nothing"));
    if (!isWhole(outcome))
      note("large buffers were compared by their digests, which cover every byte");
  }

  void checkOrder(Player &player) {
    Trial &recorded = reference_.trials[0];
    const auto orders = laggingOrders(player.script(), reference_.ordering);
    for (const std::vector<size_t> &order : orders)
      require(
          recorded,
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

  bool losesPrintedLines(Player &player, Blame blame) const {
    const Trial &recorded = reference_.trials[0];
    const std::vector<size_t> order = awaitedOrder(player.script());
    return order.size() < player.script().capture.steps.size() &&
           play({blame, "up to its last wait"}, player, inputsOf(recorded), order).printed !=
               recorded.outcome->printed;
  }

  /// Plays the trial with lagging streams, which counts only if the baseline withstands it.
  void requireAnyOrder(Trial &trial, Player &player) {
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

  /// A variation of a launch that reaches the program's results.
  struct Dependence {
    std::string reason;
    std::vector<Difference> differences;
    /// Blocks that were left out may have set it right.
    bool isCertain = false;
  };

  /// Whether the buffer takes no part in the comparison with the baseline.
  bool isScratch(Trial &trial, Outcome outcome, size_t buffer) {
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

  /// The interpreter's bits need not be the device's, so two of its runs are set side by side, once
  /// the rest of the program has worked on each. `own` is the player's outcome without either.
  std::optional<Dependence> findDependence(Trial &trial, Player &player, const Outcome &own,
                                           const std::set<size_t> &suspects,
                                           const std::string &whose) {
    const Step step{Blame::Nobody, "with other orders of blocks in " + whose};
    if (suspects.empty() || case_.skipped.contains(step.name))
      return std::nullopt;
    const auto replay = [&](const Player::Effect *effect, uint64_t jitter = 0) {
      Inputs inputs = inputsOf(trial);
      inputs.jitter = jitter;
      return play({step.blame, step.name, patience()}, player, inputs,
                  player.script().programOrder(), effect);
    };
    const VariationSearch search = [&] {
      const auto turn = judge_.begin(step);
      return searchForVariations(player, inputsOf(trial), *judge_.inspector_, suspects);
    }();
    for (const std::string &gap : search.gaps)
      note(gap);
    std::vector<Outcome> jittered;
    Standard standard = standardOf(trial);
    if (standard.jittered)
      standard.jittered = [&]() -> const std::vector<Outcome> & {
        while (std::ssize(jittered) < kJitteredRuns)
          jittered.push_back(replay(nullptr, jittered.size() + 1));
        return jittered;
      };
    for (const Perturbation &variation : search.variations) {
      const std::string where = concat(
          " (in ",
          record::shortName(player.script().capture.steps[variation.usual.line].launch.kernel),
          ")");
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

  /// Those of the launches whose kernels are among `kernels`, or those whose kernels are not.
  static std::set<size_t> launchesOf(const Script &script, std::set<size_t> lines,
                                     const Strings &kernels, bool areAmong) {
    std::erase_if(lines, [&](size_t line) {
      return (std::ranges::count(kernels, script.capture.steps[line].launch.kernel) > 0) !=
             areAmong;
    });
    return lines;
  }

  /// The baseline's kernels that the candidate alters, or launches less often.
  Strings supersededKernels(const Script &candidate) const {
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

  void checkSchedules(Trial &trial, Player &player, const Outcome &outcome) {
    if (suspects_.empty())
      return;
    const Strings removed = supersededKernels(player.script());
    Strings added;
    std::ranges::transform(case_.changes.kernels, std::back_inserter(added),
                           &ChangedKernel::symbol);
    // What an unchanged kernel of the baseline does is no excuse for a changed one.
    for (const bool areChanged : {true, false}) {
      const auto found = findDependence(trial, player, outcome,
                                        launchesOf(player.script(), suspects_, added, areChanged),
                                        "the candidate");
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

  /// The program's own data may hide an order: zeros in fresh memory, or one number throughout.
  void checkOrderOn(Trial &trial, Player &player) {
    requireAnyOrder(trial, player);
    if (trial.values == Values::Recorded || !inputsOf(trial).areMonotonous())
      return;
    const RaceSearch hazards = findHazards(player, trial, "other inputs of the candidate");
    if (!trial.hazards && (hazards.race || !hazards.doubts.empty()))
      trial.hazards = findHazards(reference_.player, trial, "other inputs of the baseline");
    if (trial.hazards && !trial.hazards->race)
      requireNoNew(hazards, trial.hazards->doubts);
  }

  void requireNoRace(Player &player) {
    for (const auto find : {findEarlyFree, findEarlyUse})
      if (const auto early = find(player.script()); early && !find(reference_.script))
        throw Decision{Verdict::Mismatch, "the candidate races: " + *early};
    requireNoNew(findHazards(player, reference_.trials[0], "the candidate"),
                 reference_.hazards->doubts);
  }

  void requireNoNew(const RaceSearch &hazards, const std::map<Doubt, std::string> &known) {
    if (hazards.race)
      throw Decision{Verdict::Mismatch, "the candidate races: " + *hazards.race};
    suspects_.insert(hazards.suspects.begin(), hazards.suspects.end());
    for (const auto &[kind, doubt] : hazards.doubts)
      if (!known.contains(kind) && doubted_.insert(kind).second)
        result_.coverage.gaps.push_back(describe(kind, doubt));
  }

  void time(Player &player) {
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

  static constexpr std::string_view kGlimpsed =
      "a sample of the results that the program overwrites";
  static constexpr const char *kLatest = "when its streams run in another order that CUDA allows";

  Judge &judge_;
  const Case &case_;
  Reference &reference_;
  Ruling ruling_;
  Comparison &result_;
  bool keepsContents_;
  Player *candidate_ = nullptr;
  std::optional<bool> addsUpAlike_;
  std::set<size_t> borrowed_;
  std::set<Doubt> doubted_;
  /// The candidate's launches whose results may vary.
  std::set<size_t> suspects_;
};

Judge::Judge(const Backend &backend, Announce announce)
    : backend_(backend), announce_(std::move(announce)) {}
Judge::~Judge() = default;

std::shared_ptr<GpuTurn> Judge::begin(const Step &step, GpuTurn::Use use) {
  announce_({.blame = step.blame, .name = step.name, .waits = true});
  auto turn = std::make_shared<GpuTurn>(backend_, use);
  turn_ = turn;
  announce_(step_ = step);
  return turn;
}

void Judge::onHost(const std::function<void()> &work) {
  const auto turn = turn_.lock();
  if (!turn || !turn->isShared())
    return work();
  const auto resume = [&] {
    announce_({.blame = step_.blame, .name = step_.name, .waits = true});
    turn->resume();
    announce_(step_);
  };
  device_->synchronize();
  turn->leave();
  try {
    work();
  } catch (...) {
    resume();
    throw;
  }
  resume();
}

Ruling Judge::rule(const Case &given) {
  const Step reading{Blame::Baseline, "while its capture was read"};
  announce_(reading);
  if (!device_) {
    const auto turn = begin(reading);
    device_ = backend_.openDevice();
  }
  if (!inspector_ && given.checks.findRaces && !cpuBackend().absence())
    inspector_ = cpuBackend().openDevice();
  if (!reference_ || !reference_->serves(given)) {
    reference_.reset();
    reference_ = std::make_unique<Reference>(given, *device_);
  }
  Ruling ruling;
  try {
    ruling = Hearing(*this, given, false).run();
  } catch (const NeedsContents &) {
    ruling = Hearing(*this, given, true).run();
  }
  if (given.checks.findRaces && !inspector_)
    ruling.comparison.notes.emplace_back(
        "no search for races was made, as the CPU backend is not installed");
  return ruling;
}

} // namespace cuperf
