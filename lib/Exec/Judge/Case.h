#pragma once

#include "Exec/Coverage/Revision.h"
#include "Exec/Verdict.h"

#include <set>

namespace cuperf {

/// How a candidate differs from the baseline, as far as is known before a replay.
struct Changes {
  /// With the unchanged files that hold code of the kernels below.
  std::vector<Revision> revisions;
  std::vector<ChangedKernel> kernels;
  /// The mangled names of the kernels that the baseline launches, and the candidate lacks or
  /// alters.
  Strings replaced;
  /// Those that it keeps but no longer launches, if it launches no new kernel either.
  Strings dropped;
  /// The variables whose initial values differ, by their stable names here and in the baseline.
  std::set<std::pair<std::string, std::string>> variables;
  /// The text of each line that the baseline's launched kernels have no code for. A macro, a flag
  /// or another choice of kernel may bring it into use.
  std::set<std::string> unusedLines;
};

/// What a judge is asked: everything that needs a device, for one candidate.
struct Case {
  /// Folders of captures. Without a candidate, the baseline is only checked against itself.
  std::string baseline;
  std::string candidate;
  /// Another run of the baseline, if one has been made.
  std::string secondBaseline;
  bool canRunAgain = false;
  Checks checks;
  TimingOptions timing;
  Changes changes;
  /// Steps that the judge did not survive before, with nobody to blame.
  std::set<std::string> skipped;
  /// The limit of a capture. Larger contents are only ever compared by their fingerprints.
  uint64_t maxBytes = 0;
  /// If it names kernels, the candidate is a build of these sources, and only its counters are
  /// read.
  Instrumented counted;
  /// The candidate's capture is of a dry run.
  bool isDry = false;
};

/// What a judge is about to do, so that its crash or silence can be put down to something.
struct Step {
  enum class Blame {
    Baseline,
    Candidate,
    /// The step can be left out.
    Nobody,
    /// The step breaks the candidate on purpose.
    Intended
  };
  Blame blame = Blame::Baseline;
  /// "on random inputs".
  std::string name;
  /// If not 0, a limit shorter than the program's own.
  double seconds = 0;
  /// It waits for its turn on the GPU, for which there is no limit.
  bool waits = false;
};

struct Ruling {
  Comparison comparison;
  /// They differ, but the program's inputs may change from run to run: ask again with a second run.
  bool needsSecondRun = false;
  /// The captures cannot decide, though the programs' own `validation=` lines may.
  bool undecidable = false;
  /// The baseline repeats launches, and none of those changes anything.
  bool repeatsIdly = false;
  /// For `Case::counted`: the counters that never ran, by kernel.
  std::map<std::string, std::set<size_t>> idleCounters;
  /// Those that the kernels hold.
  std::set<size_t> heldCounters;
};

} // namespace cuperf
