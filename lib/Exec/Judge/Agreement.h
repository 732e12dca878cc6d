#pragma once

#include "Exec/Replay/Outcome.h"
#include "Exec/Verdict.h"

#include <functional>
#include <set>
#include <span>

namespace cuperf {

/// Gives so many outcomes on inputs that were moved by a rounding error. They last until the next
/// call.
using Nudges = std::function<std::span<const Outcome>(size_t count)>;
constexpr size_t kNudges = 3;

/// Each is played once.
Nudges
nudgesBy(std::function<Outcome(uint64_t jitter)> play,
         std::shared_ptr<std::vector<Outcome>> known = std::make_shared<std::vector<Outcome>>());

/// What one outcome is held to against another.
struct Standard {
  Checks checks;
  /// How many numbers the largest input has, which bounds the length of a sum; 0 if unknown.
  size_t inputSize = 0;
  /// The inputs hold many equal numbers, so a choice between equals may fall either way.
  bool hasTies = false;
  /// Of the baseline.
  Nudges jittered;
  /// The largest error by which they move an input.
  double inputEpsilon = 0;
  /// Whether the two give the same bits on inputs whose sums are exact in any order.
  std::function<bool()> addsUpAlike;
};

struct Agreement {
  /// The first way in which they differ, for a sentence; empty if in none.
  std::string problem;
  /// Why they cannot be set side by side; it counts only if there is no problem.
  std::string incomparable;
  std::vector<Difference> differences;
  Strings notes;
  double largestError = 0;
  size_t differingElements = 0;
  size_t undetermined = 0;
  bool needsSensitivity = false;
  /// Fingerprints differ where the bytes were not kept.
  bool lacksContents = false;
  /// The problem may be within the tolerance.
  bool isUncertain = false;
  /// It is in a buffer of structs, or of an unknown type.
  bool isInStructs = false;
  /// The downloads agree once they are paired by their sources.
  bool isReordered = false;
  /// Some results passed without an error, though with other bits, as -0 does for 0.
  bool hasOtherBits = false;

  bool holds() const { return problem.empty() && incomparable.empty(); }
};

/// Buffers, guard zones and printed lines are compared only where both outcomes have them.
Agreement agreementOf(const Outcome &expected, const Outcome &actual, const Standard &standard);

/// Whether nearly all of the results are NaN or infinite, and so say nothing of the computation.
bool isDegenerate(const Outcome &outcome);
/// The buffers of which that holds on their own, in what the host last fetched or kernels left.
std::set<uint32_t> lostResults(const Outcome &outcome, Checks::Scope scope, uint8_t freshByte);

} // namespace cuperf
