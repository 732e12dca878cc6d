#pragma once

#include "Core/Text.h"

#include <map>
#include <set>

namespace cuperf {

/// What a candidate must agree with the baseline in, and how hard to look.
struct Checks {
  enum class Scope {
    /// All device memory.
    Buffers,
    /// What the host fetches.
    Outputs,
    /// The program's own `validation=` lines alone.
    Line
  };

  /// Floating-point sums may be regrouped. Otherwise every bit must be the same.
  bool reorder = false;
  /// If not 0, the relative difference allowed, in place of one suited to the type.
  double tolerance = 0;
  Scope scope = Scope::Buffers;
  bool randomInputs = true;
  /// 0: a fresh one.
  uint64_t seed = 0;
  bool findRaces = true;
  /// Tools of compute-sanitizer to run the candidate under.
  Strings sanitizers;
  /// Regular expressions for lines of output, and names of files, that may differ.
  Strings ignoredOutput;

  bool isExact() const { return !reorder && tolerance == 0; }
};

struct TimingOptions {
  bool timed = true;
  /// Samples of each program. 0: until the noise is low, or `seconds` are up.
  int runs = 0;
  double seconds = 3;
  /// Whether each launch starts with a cold L2 cache, or with what the program left there.
  bool cold = true;
  /// Takes the times from the programs' `validation=` lines.
  bool ownTimers = false;
  /// For screening many candidates: the baseline is timed only once in a session.
  bool reuseBaseline = false;
  /// Nothing is replayed but to be timed, and a long replay only once.
  bool screens = false;
};

enum class Verdict { Match, Mismatch, Inconclusive, Failed };

constexpr const char *nameOf(Verdict verdict) {
  constexpr const char *kNames[] = {"match", "mismatch", "inconclusive", "failed"};
  return kNames[static_cast<int>(verdict)];
}

/// How two versions of one buffer differ.
struct Difference {
  struct Element {
    uint64_t index = 0;
    std::string expected;
    std::string actual;
  };

  std::string where;
  std::string type;
  uint64_t count = 0;
  uint64_t total = 0;
  Element first;
  Element worst;
};

struct KernelTime {
  /// A kernel, or "(fills)" or "(copies)" within the device.
  std::string name;
  uint64_t launches = 0;
  /// Of all its launches in one run; the median over the samples.
  double milliseconds = 0;
  std::vector<double> samples;
};

/// The times of one program's runs, in milliseconds.
struct Timings {
  std::vector<double> samples;
  std::vector<KernelTime> kernels;

  double median() const;
  double fastest() const;
  double slowest() const;
  /// Slowest minus fastest, as a share of the median.
  double spread() const { return median() > 0 ? (slowest() - fastest()) / median() : 0; }
};

struct Interval {
  double low = 0;
  double high = 0;
  /// The chance that it holds the true median.
  double confidence = 0;
};

/// A kernel that the baseline lacks, or has with other code.
struct ChangedKernel {
  /// Mangled, and as the user knows it.
  std::string symbol, name;
  /// It is written in one of the toolkit's headers.
  bool isLibrary = false;
  size_t launches = 0;
  /// It ran only once a launcher was made to choose it.
  bool isForced = false;
  /// The comparison depends on what it writes.
  bool isCompared = false;
  /// Its changed lines, and the places of those that ran; none where they are not known.
  size_t lines = 0;
  std::set<std::string> linesRun;
  /// The places of changes that must run, and did not.
  Strings unreached;

  bool isCovered() const { return launches > 0 && isCompared && unreached.empty(); }
};

/// One side's sources with a counter in each change that must run, and how to read those.
struct Instrumented {
  /// New contents, by the canonical path of the user's file.
  std::map<std::string, std::string> files;
  /// Of each counter, as in "app.cu:12". Empty for one that need not run.
  Strings places;
  /// The counters of new code that constants must not rule out, unless another is gone too.
  std::map<size_t, std::set<size_t>> expected;
  /// By their stable names.
  std::set<std::string> kernels;
  /// The `Inputs::Values` on which the results were compared.
  std::set<int> inputs;
  /// Those whose results were not, counted from 0.
  std::set<size_t> wastedLaunches;
};

struct Coverage {
  /// False where the verdict came before it was looked at.
  bool isKnown = false;
  std::vector<ChangedKernel> kernels;
  /// What else stands in the way of a match, a clause each.
  Strings gaps;
  /// What is left to find out, of the code that the change brings and of the code that it drops.
  Instrumented added, dropped;
};

struct Comparison {
  Verdict verdict = Verdict::Inconclusive;
  std::string reason;
  /// The output of the step that went wrong.
  std::string log;
  /// Empty where there is none.
  std::string gpu;
  Timings baseline;
  Timings candidate;
  /// In a screening without a GPU, in place of the times: see `countWork`.
  std::map<std::string, double> work;

  std::string backend;
  /// The verdict rests on device memory, not only on `validation=` lines.
  bool byCapture = false;
  /// The times come from the GPU's events, not from the programs.
  bool timedByReplay = false;
  /// Its kernels print, so that lines may come in any order. Taken as so until a replay tells.
  bool kernelsPrint = true;
  /// The baseline has a data race, or does not repeat its own result.
  bool baselineRaces = false;
  /// The kernels to blame for that, if a change to the others can be validated all the same.
  Strings excluded;
  /// What was checked, and found to agree.
  Strings checked;
  /// What could not be checked, and what else the user should know.
  Strings notes;
  std::vector<Difference> differences;
  /// The largest relative difference that was allowed to pass.
  double largestError = 0;
  uint64_t seed = 0;
  Coverage coverage;

  /// Only for a timed match: a wrong program's speed means nothing.
  std::optional<double> speedup() const;
  /// Only with a speedup.
  Interval interval() const;
  /// Whether the interval leaves out 1.
  bool timesDiffer() const;
};

} // namespace cuperf
