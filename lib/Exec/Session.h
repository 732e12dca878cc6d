#pragma once

#include "Exec/ForcedRuns.h"
#include "Exec/GpuTurn.h"
#include "Exec/Host/HostCheck.h"
#include "Exec/Judge/Worker.h"

#include <chrono>
#include <mutex>
#include <semaphore>

namespace cuperf {

/// What this process and its children may use.
uint64_t hostMemoryBytes();

/// Validates and times any number of candidates against one baseline, which is run and checked
/// once.
class Session {
public:
  struct Options {
    Checks checks;
    std::string cudaPath;
    /// Its limit and `untilFreed` apply.
    record::Plan plan;
    /// For each replay; programs have their commands' limits.
    double timeLimitSeconds = 120;
    /// Looks at the files that a candidate writes even if the baseline writes none. Its runs then
    /// take turns.
    bool watchesFiles = false;
  };

  Session(const Backend &backend, Options options);

  /// Runs the program once. Several threads may do so at a time. The launches' times
  /// hold only if it had the GPU alone.
  Recording record(const Command &command, GpuTurn::Use use = GpuTurn::Use::Shared,
                   const Disturbance &disturbance = {}) const;
  /// For `screen`, and for a forced variant, whose host has been checked already. It leaves out
  /// what the baseline shows to add nothing to the device's results.
  Recording recordBriefly(const Command &command) const;
  /// For `screen` alone, of a program that was built for `dryBackendFor`: a run that launches
  /// nothing, and so needs no turn on the GPU. Nothing if the program cannot be run so.
  std::optional<Recording> recordDry(const Command &command) const;
  /// Whether a dry run of the baseline stands for a real one.
  bool repeatsBaseline(const Recording &dry) const;
  /// A folder that `cuda-bench capture` wrote. Throws UserError.
  static Recording load(const std::string &folder);

  /// Each later run ends after that many downloads or launches, unless the number is 0.
  void endRunsAt(uint64_t lastDownload, uint64_t lastLaunch) {
    std::tie(options_.plan.lastDownload, options_.plan.lastLaunch) =
        std::tie(lastDownload, lastLaunch);
  }
  /// Needed before what follows.
  void setBaseline(Recording baseline);
  const Recording &baseline() const { return baseline_; }

  /// Whether a replay of the baseline repeats itself and reproduces the program's run.
  Comparison checkBaseline(const TimingOptions &timing = {});
  /// Starts, in the background, the second run of the baseline that `evaluate` mostly needs.
  void anticipate() { hostCheck_->anticipate(); }
  /// The same for the runs with a candidate's variants forced, where one run cannot reach them all.
  /// The candidate must outlive the result.
  std::future<ForcedRuns> anticipate(const Candidate &source) const;
  /// Calls take turns. A candidate's crash or hang is its verdict, and harms no later call.
  /// `source` is what the recording is a run of, where that was built here.
  /// Its program is gone afterwards. Counters take another build, so a search may leave them out
  /// until it confirms its leaders.
  Comparison evaluate(const Recording &candidate, const TimingOptions &timing,
                      Candidate *source = nullptr, bool readsCounters = true,
                      std::future<ForcedRuns> anticipated = {});
  /// For ranking many candidates: compares only what the two runs fetched, and times briefly. Its
  /// match is no validation.
  Comparison screen(const Recording &candidate, bool cold);

private:
  Comparison examine(const Recording &candidate, const TimingOptions &timing,
                     const Candidate *source);
  Comparison decide(const Recording &candidate, const TimingOptions &timing,
                    const Changes &changes);
  void coverByLines(const Recording &candidate, const Changes &changes, double tolerance,
                    Comparison &result) const;
  ForcedRuns force(const Candidate &source, int most) const;
  bool tryVariants(Candidate &source, const Recording &unforced,
                   std::future<ForcedRuns> &anticipated, Comparison &result,
                   std::map<std::string, std::string> &unreached);
  void readCounters(const Candidate &source, Coverage &coverage, std::optional<int> variant = {});
  /// `given` needs only what is about the candidate.
  Ruling hear(Case given);
  std::optional<Comparison> judgeEnds(const Recording &candidate) const;
  Comparison byLines(const Recording &candidate, const TimingOptions &timing,
                     double tolerance) const;
  void crossCheck(const Recording &candidate, const TimingOptions &timing,
                  Comparison &result) const;
  Comparison stamped(Comparison result) const;
  Command prepared(Command command) const;

  const Backend &backend_;
  Options options_;
  Worker worker_;
  Recording baseline_;
  std::chrono::steady_clock::time_point baselineSet_;
  std::optional<Recording> secondBaseline_;
  OutputComparer comparer_;
  bool repeatsIdly_ = false, isReplayable_ = false;
  std::mutex mutex_;
  /// Programs may share a folder, so those that write files run one at a time.
  mutable std::mutex folderMutex_;
  /// As many programs may run at once as the machine's memory holds.
  mutable std::optional<std::counting_semaphore<>> room_;
  /// Last, as its run in the background uses the others.
  std::optional<HostCheck> hostCheck_;
};

} // namespace cuperf
