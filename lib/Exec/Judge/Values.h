#pragma once

#include "Exec/Replay/Elements.h"
#include "Exec/Verdict.h"

#include <functional>

namespace cuperf {

/// How far a floating-point number may be from the expected one. By default, not at all.
struct Allowance {
  /// Relative to the number, or to its window's median if that is larger, as it is after
  /// cancellation.
  double relative = 0;
  /// In place of `relative`, where both numbers are so round that nothing can have been rounded.
  double relativeIfRound = 0;
  /// The baseline's results on inputs moved by a rounding error. They are costly, and asked for
  /// only where `relative` does not suffice.
  std::function<std::vector<std::string_view>()> nudged;
  /// The share of their moves that the arithmetic's own rounding would cause.
  double nudgeScale = 1;
};

struct ValueComparison {
  /// Its count is 0 where they agree. `where` is left empty.
  Difference difference;
  double largestError = 0;
  /// The same among those that differ, and likewise at most 1.
  double worstError = 0;
  /// Whether some passed only as the baseline is sensitive to rounding.
  bool needsSensitivity = false;
  /// Elements that passed only because the baseline is too sensitive for them to mean anything.
  size_t undetermined = 0;
  /// Those of the differing elements that rounding may be to blame for.
  size_t doubtful = 0;
  /// Those of them that differ by no more than a neighbour's own rounding.
  size_t withinNeighbours = 0;
};

/// `reorder`'s allowance for results that may each be a sum of `terms` numbers.
Allowance allowanceFor(ElementType type, double terms);

/// The two have one size. NaN agrees only with NaN, and an infinity only with itself.
ValueComparison compareValues(std::string_view expected, std::string_view actual, ElementType type,
                              const Allowance &allowance);

} // namespace cuperf
