#include "Exec/Judge/Sensitivity.h"

#include <algorithm>
#include <cmath>

namespace cuperf {
namespace {

/// A few samples of the sensitivity must cover the errors of millions of elements.
constexpr double kSensitivityFactor = 16;
/// How far an element's own samples may fall short by chance, where its neighbours moved more.
constexpr double kBorrowing = 16;
constexpr double kJumpPrecision = 1e-3;
/// A jump below this share of the result may be a step in the last bit of a term that cancels.
constexpr double kSmallJump = 0.01;

} // namespace

Sensitivity::Sensitivity(std::string_view bytes, const std::vector<std::string_view> &nudged,
                         ElementType type, size_t begin) {
  size_t end = std::min(begin + kWindow, bytes.size() / type.size);
  for (const std::string_view other : nudged)
    end = std::min(end, other.size() / type.size);
  if (end <= begin || nudged.empty())
    return;
  std::vector<double> moves(nudged.size());
  for (size_t index = begin; index < end; ++index) {
    const uint64_t bits = type.bitsAt(bytes, index);
    const double value = type.valueOf(bits);
    std::ranges::transform(nudged, moves.begin(), [&](std::string_view other) {
      return type.valueOf(type.bitsAt(other, index)) - value;
    });
    const double largest = std::ranges::max(moves, {}, [](double move) { return std::abs(move); });
    if (!std::isfinite(largest) || !type.isNumber(bits))
      continue;
    // At a tie, as in `x > 0.5` or `floor`, a result either stays or makes one and the same jump.
    const bool jumps = std::ranges::all_of(moves, [&](double move) {
      return std::min(std::abs(move), std::abs(move - largest)) <=
             kJumpPrecision * std::abs(largest);
    });
    if (!jumps)
      moves_[index - begin] = std::abs(largest);
    else if (std::abs(largest) <= kSmallJump * std::abs(value))
      largestSmallJump_ = std::max(largestSmallJump_, std::abs(largest));
  }
  std::vector<double> sorted(moves_.begin(), moves_.begin() + (end - begin));
  std::ranges::sort(sorted);
  quartile_ = sorted[sorted.size() / 4];
  largest_ = sorted.back();
}

bool Sensitivity::explains(size_t index, double distance) const {
  const double own = moves_[index % kWindow];
  return distance <=
         kSensitivityFactor * std::min(largest_, kBorrowing * (own > 0 ? own : quartile_));
}

bool Sensitivity::neighbourExplains(double distance) const {
  return distance <= kSensitivityFactor * largest_;
}

bool Sensitivity::mayExplain(double distance) const {
  return distance <= kSensitivityFactor * std::max(largest_, largestSmallJump_);
}

} // namespace cuperf
