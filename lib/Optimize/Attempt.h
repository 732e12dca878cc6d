#pragma once

#include "Optimize/Lab.h"

namespace cuperf::optimize {

/// What became of one variant.
struct Attempt {
  /// "valid", or why it is out: "mismatch", "failed", "inconclusive", "spills", "unreached",
  /// "unconfirmed", "collides" or "untried".
  std::string status = "untried";
  std::string reason;
  /// Of the kernel alone: measured where there is a GPU, else predicted. 0 where there is none.
  double speedup = 0;

  bool isValid() const { return status == "valid"; }
};

/// A kernel's own times before and after, in milliseconds.
struct Gain {
  double before = 0;
  double after = 0;
  double speedup = 0;
  Interval interval;
};

/// Reads one variant's part from a run that may hold variants of other kernels too.
class Attribution {
public:
  Attribution(const Bundle &bundle, Pick pick, const Observation &baseline);

  /// From the build alone.
  std::optional<Attempt> spilling(const Observation &observation) const;
  /// For a run that matched.
  Attempt attempt(const Observation &observation, bool isMeasured) const;
  /// For a timed match. Where the program's own timer was all there was, it is the whole program's.
  std::optional<Gain> gain(const Comparison &comparison) const;
  /// The instantiations of the added kernel that no run of a validation launched.
  std::set<std::string> idleKernels(const Comparison &comparison) const;
  /// Whether a validation ran the kernel, and no result that it compared depends on that.
  bool isUncompared(const Comparison &comparison) const;

private:
  bool isOriginal(const std::string &kernel) const;
  bool isAdded(const std::string &kernel) const;
  std::vector<double> samplesOf(const Timings &timings) const;

  const Bundle &bundle_;
  const Kernel &kernel_;
  const KernelVariant &variant_;
  const Observation &baseline_;
  std::string name_;
};

/// Of all of a kernel's launches in a run without a GPU, from the work counted. It has no unit.
double predictedCost(const Observation &run, const std::string &kernel);

} // namespace cuperf::optimize
