#pragma once

#include "Exec/Verdict.h"
#include "Optimize/Bundle.h"
#include "Record/Device.h"

#include <functional>

namespace cuperf::optimize {

/// A kernel in one run of a program.
struct Launched {
  size_t launches = 0;
  double warps = 0;
  /// 0 without a GPU.
  double milliseconds = 0;
  /// What all its launches have in common. Sizes that differ are 0, and such arguments empty.
  record::Launch common;
};

/// What came of one version of the program. Kernels go by their names in a capture.
struct Observation {
  bool isBuilt = true;
  /// The bytes that ptxas spills, for each kernel that it compiled.
  std::map<std::string, int64_t> spills;
  std::map<std::string, Launched> kernels;
  Comparison comparison;
  /// For the baseline of a long program: "the first 2000 of its 50000 launches".
  std::string sample;
  /// Those that are launched only after that.
  Strings laterKernels;
  /// Its runs end after a number of launches, so no variant may change how many there are.
  bool countsLaunches = false;
};

struct Experiment {
  /// By their paths in the bundle.
  FileContents files;
  /// Asked, from any thread, between the build and the run.
  std::function<bool(const Observation &)> isWorthRunning;
};

enum class Rigour {
  /// What the program fetches in its own run, and a few samples against the baseline's earlier
  /// times.
  Screen,
  /// Every check, and samples in turn with the baseline until the noise is low.
  Final
};

/// Builds, runs, validates and times versions of one program.
class Lab {
public:
  virtual ~Lab() = default;

  /// Empty where nothing can be timed.
  virtual std::string gpu() const = 0;
  /// The original program. Its verdict is a match unless it is unfit to be compared with.
  virtual const Observation &baseline() const = 0;
  /// How many experiments it can build at once.
  virtual size_t width() const = 0;
  /// Reports on each experiment in order, until `onResult` returns false.
  virtual void run(const std::vector<Experiment> &experiments, Rigour rigour,
                   const std::function<bool(size_t, const Observation &)> &onResult) = 0;
};

} // namespace cuperf::optimize
