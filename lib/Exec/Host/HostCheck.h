#pragma once

#include "Exec/Coverage/Unreached.h"
#include "Exec/Host/Output.h"
#include "Exec/Recording.h"
#include "Exec/Verdict.h"

#include <functional>
#include <future>

namespace cuperf {

/// Where the device did the same in both programs, the host's code may still have changed. This
/// compares what they print and write, and runs them again where that is needed to tell.
class HostCheck {
public:
  using Run = std::function<Recording(const Command &, const Disturbance &)>;

  HostCheck(const Recording &baseline, const OutputComparer &comparer, bool hasSpareCores, Run run);

  struct Circumstances {
    /// Values that the candidate was given, and may print.
    Strings settings;
    /// The program's data differ from run to run.
    bool inputsVary = false;
    /// Nothing where the sources are not known.
    std::optional<HostChanges> changes;
    bool mayKernelsPrint = true;
  };

  /// Starts the baseline's slowed run now, as nearly every program prints a time.
  void anticipate();
  /// Turns a match into a mismatch, or adds to what was checked.
  void check(const Recording &candidate, const Circumstances &given, Comparison &result);

private:
  /// Starts a further run of the baseline, counted from 0, unless it has been.
  void start(int run);
  OutputComparer::Result compare(const Recording &run, const Circumstances &given);
  std::optional<std::string> findHaste(const Recording &first, Disturbance disturbance,
                                       const Circumstances &given);

  std::optional<std::string> findStaleness(const Recording &first, Disturbance disturbance,
                                           const Circumstances &given, bool isExact);

  const Recording &baseline_;
  const OutputComparer &comparer_;
  const bool hasSpareCores_;
  Run run_;
  HostOutput expected_;
  std::vector<HostOutput> reruns_;
  int rerunsTried_ = 0;
  std::optional<bool> baselineIsHasty_;
  std::vector<std::future<Recording>> started_;
};

} // namespace cuperf
