// The inside of Judge: one baseline, and one candidate against it.
#pragma once

#include "Exec/Judge/Agreement.h"
#include "Exec/Judge/Audit.h"
#include "Exec/Judge/Glimpses.h"
#include "Exec/Judge/Judge.h"
#include "Exec/Judge/Races.h"
#include "Exec/Judge/Schedules.h"
#include "Exec/Replay/Orders.h"

namespace cuperf {

/// One set of inputs, and what the baseline makes of it.
struct Judge::Trial {
  std::string name;
  Inputs::Values values = Inputs::Values::Recorded;
  uint8_t freshByte = 0;
  uint8_t undefinedByte = 0xFF;
  bool isExtreme = false;
  std::optional<Outcome> outcome;
  std::shared_ptr<std::vector<Outcome>> jittered = std::make_shared<std::vector<Outcome>>();
  /// The same two for results that it overwrites, which each forced variant is compared with.
  std::map<std::vector<Inputs::Glimpse>, std::pair<Outcome, std::shared_ptr<std::vector<Outcome>>>>
      glimpsed;
  bool repeated = false;
  /// Where it has been searched for races on inputs other than its own.
  std::optional<RaceSearch> hazards;
  std::shared_ptr<Inputs::Pins> pins = std::make_shared<Inputs::Pins>();
};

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

  static std::vector<Trial> trialsFor(const Checks &checks, const Inputs &inputs);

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
  /// Digests did not suffice for an earlier candidate, which the later ones mostly resemble.
  bool needsContents = false;
};

class Judge::Hearing {
public:
  /// Starts a hearing again, with the contents of large buffers in place of their fingerprints.
  struct NeedsContents {};

  Hearing(Judge &judge, const Case &given, bool keepsContents);
  Ruling run();

private:
  using Blame = Step::Blame;
  using Doubt = record::Hazards::Doubt;
  using Values = Inputs::Values;

  /// Ends a hearing.
  struct Decision {
    Verdict verdict;
    std::string reason;
  };

  /// A variation of a launch that reaches the program's results.
  struct Dependence {
    std::string reason;
    std::vector<Difference> differences;
    /// Blocks that were left out may have set it right.
    bool isCertain = false;
  };

  /// Before a difference is put down to the candidate.
  static constexpr int kBaselineRepeats = 3;
  static constexpr std::string_view kGlimpsed =
      "a sample of the results that the program overwrites";
  static constexpr const char *kLatest = "when its streams run in another order that CUDA allows";

  // Transfers.cpp
  /// These add a gap for a changed copy that no replay can vouch for.
  void checkDownloads(const Script &script, bool isReordered);
  void checkUploads(Player &player, bool hasSameInputs);
  /// On random data in place of the uploads that the two programs have in common.
  void trySharedUploads(Player &player, const Trial &trial, const Inputs::Shared &shared);

  // Hearing.cpp
  void conclude(const Decision &decision);
  void note(const std::string &text);
  Inputs inputsOf(const Trial &trial) const;
  /// The seconds for a replay with data that the program never had, on which a kernel may hang.
  double patience() const { return 10 + 10 * reference_.seconds; }
  /// A replay of the baseline takes so long that only the needed ones are made.
  bool isLong() const { return reference_.seconds > 1; }
  int arch() const { return judge_.backend_.arch().value_or(Arch{}).number; }
  bool isRecorded(const Trial &trial) const { return &trial == reference_.trials.data(); }
  Outcome play(const Step &step, Player &player, const Inputs &inputs,
               const std::vector<size_t> &order, const Player::Effect *effect = nullptr) const;
  /// The baseline need not survive inputs that its program never gave it.
  Outcome playBaseline(const Trial &trial);
  Agreement against(Trial &trial, const Outcome &actual);
  Agreement judged(Agreement agreement) const;
  /// For a candidate that was broken on purpose, for which fingerprints say enough.
  bool stillAgrees(Trial &trial, const Outcome &actual);
  /// Returns whether the agreement says anything.
  bool require(Trial &trial, const Agreement &agreement, const std::string &how);
  void checkCandidate();
  void readCounters();
  /// Negative inputs are not for a patch that only adds generated kernels.
  bool isWorthTrying(const Trial &trial) const;
  /// Returns those that say something.
  std::vector<Agreed::Trial> replayTrials(Player &player);
  /// Returns them as a trial of their own, if they agree and that says something.
  std::optional<Agreed::Trial> compareGlimpses(Trial &trial, Player &player,
                                               const Glimpses &glimpses, bool &differs);
  void noteShortcuts(const Outcome &outcome);
  void count(Player &player, Blame blame);
  void time(Player &player);

  // Baseline.cpp
  [[noreturn]] void baselineRaces(const std::string &reason, const Agreement &agreement = {});
  void requireRepeatable(Trial &trial, int repeats);
  void checkBaseline();
  bool exclude(const std::set<std::string> &kernels, const std::string &race);
  void requireReproducible();
  std::optional<Agreement> findDisorder();
  /// A program seeded by the clock differs from itself. Then every replay gets the first run's
  /// data.
  void compareSecondRun(const Script &candidate);
  void askForSecondRun();

  // Rounding.cpp
  Outcome playNudged(const Trial &trial, Player &player, uint64_t jitter, double steps = 1) const;
  Standard standardOf(Trial &trial);
  bool addsUpAlike();
  /// Ties look like sensitivity to rounding, and random inputs have none.
  void checkExcuses(Trial &trial, Player &player, const Outcome &outcome,
                    const Agreement &agreement);
  /// Whether only integers differ, such as the indexes of nearest points, and a nudge mends them.
  bool choosesAmongEquals(Trial &trial, Player &player);
  /// The results that a far larger nudge moves no further, unlike those of a sum that cancels.
  size_t countErratic(Trial &trial);
  /// A nudge breaks most ties, while the errors of rounding stay as large.
  bool differsAtTies(Trial &trial, Player &player, const Outcome &outcome,
                     const Agreement &agreement);

  // Ordering.cpp
  RaceSearch findHazards(Player &player, const Trial &trial, const std::string &whose);
  void checkOrder(Player &player);
  bool losesPrintedLines(Player &player, Blame blame) const;
  /// Plays the trial with lagging streams, which counts only if the baseline withstands it.
  void requireAnyOrder(Trial &trial, Player &player);
  /// Whether the buffer takes no part in the comparison with the baseline.
  bool isScratch(Trial &trial, Outcome outcome, size_t buffer);
  /// The interpreter's bits need not be the device's, so two of its runs are set side by side, once
  /// the rest of the program has worked on each. `own` is the player's outcome without either.
  std::optional<Dependence> findDependence(Trial &trial, Player &player, const Outcome &own,
                                           const std::set<size_t> &suspects,
                                           const std::string &whose);
  /// Those of the launches whose kernels are among `kernels`, or those whose kernels are not.
  static std::set<size_t> launchesOf(const Script &script, std::set<size_t> lines,
                                     const Strings &kernels, bool areAmong);
  /// The baseline's kernels that the candidate alters, or launches less often.
  Strings supersededKernels(const Script &candidate) const;
  void checkSchedules(Trial &trial, Player &player, const Outcome &outcome);
  /// The program's own data may hide an order: zeros in fresh memory, or one number throughout.
  void checkOrderOn(Trial &trial, Player &player);
  void requireNoRace(Player &player);
  void requireNoNew(const RaceSearch &hazards, const std::map<Doubt, std::string> &known);

  Judge &judge_;
  const Case &case_;
  Reference &reference_;
  Ruling ruling_;
  Comparison &result_;
  bool keepsContents_;
  Player *candidate_ = nullptr;
  std::optional<bool> addsUpAlike_;
  bool hasOtherBits_ = false;
  std::set<size_t> borrowed_;
  std::set<Doubt> doubted_;
  /// The candidate's launches whose results may vary.
  std::set<size_t> suspects_;
};

} // namespace cuperf
