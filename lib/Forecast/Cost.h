#pragma once

#include "Gpus/GpuSpec.h"

namespace cuperf {

/// What a speedup is worth on rented GPUs, where the hours shrink with the run.
struct Saving {
  double speedup = 1;
  /// "measured", "predicted" or "given", and a phrase that says where and how.
  std::string source, basis;
  /// Of the run, that the speedup applies to.
  double share = 1;
  /// GPU-hours a month, and the price of one.
  double hours = 0;
  double price = 0;
  bool isExamplePrice = false;
  std::string gpu;
  /// The speedup's confidence interval, where it was measured.
  std::optional<std::pair<double, double>> interval;
  Strings notes;

  double timeLeft(double factor) const { return 1 - share + share / factor; }
  double hoursSaved(double factor) const { return hours * (1 - timeLeft(factor)); }
  double moneySaved(double factor) const { return price * hoursSaved(factor); }
};

/// A round figure in dollars an hour, which stands in for the user's own price.
double examplePrice(const GpuSpec *gpu);

} // namespace cuperf
