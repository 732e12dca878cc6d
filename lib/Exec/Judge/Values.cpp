#include "Exec/Judge/Values.h"

#include "Exec/Replay/Snapshot.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>

namespace cuperf {
namespace {

using ElementKind = ElementType::Kind;

/// A few samples of the sensitivity must cover the errors of millions of elements.
constexpr double kSensitivityFactor = 16;
constexpr int kRoundBits = 8;
constexpr double kJumpPrecision = 1e-3;

double medianMagnitude(std::string_view bytes, ElementType type, size_t begin, size_t end) {
  std::vector<double> magnitudes;
  for (size_t index = begin; index < end; ++index) {
    const uint64_t bits = type.bitsAt(bytes, index);
    if (type.isNumber(bits) && std::isnormal(type.valueOf(bits)))
      magnitudes.push_back(std::abs(type.valueOf(bits)));
  }
  if (magnitudes.empty())
    return 0;
  // A mask's huge value counts once, however much of the window it fills.
  std::ranges::sort(magnitudes);
  return magnitudes[(std::ranges::unique(magnitudes).begin() - magnitudes.begin() - 1) / 2];
}

/// For one part of the elements.
class ValueComparer {
public:
  ValueComparer(std::string_view expected, std::string_view actual, ElementType type,
                const Allowance &allowance, const std::vector<double> &sensitivity)
      : expected_(expected), actual_(actual), type_(type), allowance_(allowance),
        sensitivity_(sensitivity) {}

  void run(size_t first, size_t last) {
    for (size_t begin = first; begin < last; begin += kWindow) {
      const size_t end = std::min(begin + kWindow, last);
      const size_t bytes = (end - begin) * type_.size;
      if (expected_.substr(begin * type_.size, bytes) == actual_.substr(begin * type_.size, bytes))
        continue;
      typical_ = allowance_.relative > 0 ? medianMagnitude(expected_, type_, begin, end) : 0;
      for (size_t index = begin; index < end; ++index)
        judge(index);
    }
  }

  void add(const ValueComparer &part) {
    Difference &ours = result_.difference;
    const Difference &theirs = part.result_.difference;
    if (theirs.count > 0 && (ours.count == 0 || theirs.first.index < ours.first.index))
      ours.first = theirs.first;
    if (theirs.count > 0 && (ours.count == 0 || part.worst_ > worst_ ||
                             (part.worst_ == worst_ && theirs.worst.index < ours.worst.index)))
      std::tie(worst_, ours.worst) = std::tie(part.worst_, theirs.worst);
    ours.count += theirs.count;
    result_.largestError = std::max(result_.largestError, part.result_.largestError);
    result_.undetermined += part.result_.undetermined;
    wantsSensitivity |= part.wantsSensitivity;
  }

  ValueComparison result() {
    result_.difference.type = type_.name();
    result_.difference.total = expected_.size() / type_.size;
    if (result_.difference.count > 0) {
      describe(result_.difference.first);
      describe(result_.difference.worst);
    }
    return result_;
  }

  bool wantsSensitivity = false;

private:
  void judge(size_t index) {
    const uint64_t wantedBits = type_.bitsAt(expected_, index);
    const uint64_t gotBits = type_.bitsAt(actual_, index);
    if (wantedBits == gotBits)
      return;
    const double wanted = type_.valueOf(wantedBits);
    const double got = type_.valueOf(gotBits);
    const bool numbers = type_.isNumber(wantedBits) && type_.isNumber(gotBits);
    if (numbers && std::isnan(wanted) && std::isnan(got))
      return;
    const double distance = std::abs(wanted - got);
    const double scale = std::max(std::abs(wanted), typical_);
    const double error = distance == 0 ? 0 : std::isfinite(distance) ? distance / scale : INFINITY;
    const bool round = std::countr_zero(wantedBits | gotBits) >= kRoundBits;
    if (numbers && allowance_.relative > 0 && std::isfinite(distance) &&
        (error <= (round && allowance_.relativeIfRound > 0 ? allowance_.relativeIfRound
                                                           : allowance_.relative) ||
         isWithinSensitivity(index, distance, error))) {
      result_.largestError = std::max(result_.largestError, std::min(error, 1.0));
      return;
    }
    Difference &difference = result_.difference;
    if (difference.count++ == 0)
      difference.first.index = difference.worst.index = index;
    // Against an expected zero every error is infinite; the distance tells those apart.
    const std::pair rank(error, std::isfinite(distance) ? distance : INFINITY);
    if (rank > worst_) {
      worst_ = rank;
      difference.worst.index = index;
    }
  }

  bool isWithinSensitivity(size_t index, double distance, double error) {
    wantsSensitivity = true;
    if (index / kWindow >= sensitivity_.size() ||
        distance > kSensitivityFactor * sensitivity_[index / kWindow])
      return false;
    result_.undetermined += error > std::max(0.01, allowance_.relative);
    return true;
  }

  void describe(Difference::Element &element) const {
    element.expected = type_.format(type_.bitsAt(expected_, element.index));
    element.actual = type_.format(type_.bitsAt(actual_, element.index));
  }

  std::string_view expected_, actual_;
  ElementType type_;
  const Allowance &allowance_;
  const std::vector<double> &sensitivity_;
  ValueComparison result_;
  double typical_ = 0;
  std::pair<double, double> worst_;
};

} // namespace

Allowance allowanceFor(ElementType type, double terms) {
  // Sums of short floats are usually kept in float, and rounded once.
  if (type.kind == ElementKind::Half || type.kind == ElementKind::BFloat)
    return {4 * type.epsilon()};
  // The error of a running sum grows with its length where the terms are alike, and otherwise with
  // the root of that.
  const double roundings = std::max(512.0, std::min(terms / 8, 8 * std::sqrt(terms)));
  return {roundings * type.epsilon(), 128 * type.epsilon()};
}

ValueComparison compareValues(std::string_view expected, std::string_view actual, ElementType type,
                              const Allowance &allowance) {
  std::vector<double> sensitivity;
  const auto compare = [&] {
    ValueComparer all(expected, actual, type, allowance, sensitivity);
    std::mutex mutex;
    forParts(expected.size() / type.size, [&](size_t begin, size_t end) {
      ValueComparer part(expected, actual, type, allowance, sensitivity);
      part.run(begin, end);
      const std::lock_guard lock(mutex);
      all.add(part);
    });
    return all;
  };
  if (ValueComparer plain = compare(); !plain.wantsSensitivity || !allowance.sensitivity)
    return plain.result();
  sensitivity = allowance.sensitivity();
  return compare().result();
}

std::vector<double> sensitivityOf(std::string_view bytes,
                                  const std::vector<std::string_view> &nudged, ElementType type) {
  size_t total = bytes.size() / type.size;
  for (const std::string_view other : nudged)
    total = std::min(total, other.size() / type.size);
  std::vector<double> windows((total + kWindow - 1) / kWindow);
  forParts(total, [&](size_t begin, size_t end) {
    std::vector<double> moves(nudged.size());
    for (size_t index = begin; index < end; ++index) {
      const uint64_t bits = type.bitsAt(bytes, index);
      std::ranges::transform(nudged, moves.begin(), [&](std::string_view other) {
        return type.valueOf(type.bitsAt(other, index)) - type.valueOf(bits);
      });
      const double largest =
          std::ranges::max(moves, {}, [](double move) { return std::abs(move); });
      // At a tie, as in `x > 0.5` or `floor`, a result either stays or makes one and the same jump.
      const bool jumps = std::ranges::all_of(moves, [&](double move) {
        return std::min(std::abs(move), std::abs(move - largest)) <=
               kJumpPrecision * std::abs(largest);
      });
      if (std::isfinite(largest) && type.isNumber(bits) && !jumps)
        windows[index / kWindow] = std::max(windows[index / kWindow], std::abs(largest));
    }
  });
  return windows;
}

} // namespace cuperf
