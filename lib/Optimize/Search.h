#pragma once

#include "Optimize/Journal.h"

#include <cmath>

namespace cuperf::optimize {

/// For the screening. The winners are measured and validated whatever is left.
struct Budget {
  size_t trials = SIZE_MAX;
  double seconds = INFINITY;
  /// A round of parameters and combinations is left out if it would end later than this.
  double tuningSeconds = 60;
};

/// "40", "90s", "10m" or "1h". Throws UserError.
Budget parseBudget(const std::string &text);

struct KernelOutcome {
  size_t launches = 0;
  /// Of all those launches; 0 without a GPU.
  double milliseconds = 0;
  double warps = 0;
  /// Of the original's time in kernels: measured where there is a GPU, else predicted.
  double share = 0;
  /// One for each variant.
  std::vector<Attempt> attempts;
  /// The variant in the patch.
  std::optional<size_t> winner;
  /// The winner's, where there is a GPU.
  std::optional<Gain> gain;
};

struct Outcome {
  /// Empty: nothing was timed, and the gains are predictions.
  std::string gpu;
  /// One for each kernel of the bundle.
  std::vector<KernelOutcome> kernels;
  Picks winners;
  /// Of the whole patched program, where there are winners.
  Comparison whole;
  /// Why the original cannot be compared with anything, or empty.
  std::string obstacle;
  size_t trials = 0;
  size_t resumed = 0;
  /// See `Observation`.
  std::string sample;
};

/// Further variants that the results so far make worth having.
struct Extension {
  /// Each of these with one parameter changed.
  Picks toTune;
  /// The rewrites and parameters of the first, with those of another variant of its kernel.
  std::vector<std::pair<Pick, size_t>> toCombine;
};

/// Makes variants during a search, which takes Clang.
class VariantSource {
public:
  virtual ~VariantSource() = default;
  /// Appends them to their kernels, as far as they can be made and are new.
  virtual void extend(Bundle &bundle, const Extension &extension) = 0;
  /// Appends the pick without these instantiations of its added kernel. Returns whether it could.
  virtual bool prune(Bundle &bundle, Pick pick, const std::set<std::string> &instantiations) = 0;
};

using Progress = std::function<void(const std::string &line)>;

/// Screens the variants, measures each kernel's best afresh, and validates them together.
Outcome search(Bundle &bundle, Lab &lab, Journal &journal, const Budget &budget,
               const Progress &progress, VariantSource *source = nullptr);

} // namespace cuperf::optimize
