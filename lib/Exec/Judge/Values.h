#pragma once

#include "Exec/Replay/Elements.h"
#include "Exec/Verdict.h"

#include <functional>

namespace cuperf {

/// Elements are judged in windows of this many, by what is typical of their neighbours.
constexpr size_t kWindow = 64;

/// How far a floating-point number may be from the expected one. By default, not at all.
struct Allowance {
  /// Relative to the number, or to its window's median if that is larger, as it is after
  /// cancellation.
  double relative = 0;
  /// In place of `relative`, where both numbers are so round that nothing can have been rounded.
  double relativeIfRound = 0;
  /// For each window, how far rounding errors in the inputs move the baseline's own result. It is
  /// costly, and asked for only where `relative` does not suffice.
  std::function<std::vector<double>()> sensitivity;
};

struct ValueComparison {
  /// Its count is 0 where they agree. `where` is left empty.
  Difference difference;
  double largestError = 0;
  /// Elements that passed only because the baseline is too sensitive for them to mean anything.
  size_t undetermined = 0;
};

/// `reorder`'s allowance for results that may each be a sum of `terms` numbers.
Allowance allowanceFor(ElementType type, double terms);

/// The two have one size. NaN agrees only with NaN, and an infinity only with itself.
ValueComparison compareValues(std::string_view expected, std::string_view actual, ElementType type,
                              const Allowance &allowance);

/// For each window, how far its elements have moved in replays on nudged inputs.
std::vector<double> sensitivityOf(std::string_view bytes,
                                  const std::vector<std::string_view> &nudged, ElementType type);

} // namespace cuperf
