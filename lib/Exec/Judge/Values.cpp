#include "Exec/Judge/Values.h"

#include "Exec/Judge/Sensitivity.h"
#include "Exec/Replay/Snapshot.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <mutex>
#include <optional>

namespace cuperf {
namespace {

using ElementKind = ElementType::Kind;

constexpr int kRoundBits = 8;
constexpr double kMostSpread = 256;
/// Of a struct, in numbers.
constexpr size_t kMostFields = 16;
constexpr double kFarOff = 0.01;

/// What a window of results is like.
struct Neighbours {
  double typical = 0;
  /// Some are so small that others may have underflowed.
  bool areTiny = false;
};

/// Short floats underflow in ordinary use.
double leastNormal(ElementType type) {
  return type.kind == ElementKind::Double  ? std::numeric_limits<double>::min()
         : type.kind == ElementKind::Float ? std::numeric_limits<float>::min()
                                           : 0;
}

Neighbours neighboursIn(std::string_view bytes, ElementType type, size_t begin, size_t end) {
  const double least = leastNormal(type);
  std::vector<double> magnitudes;
  Neighbours neighbours;
  for (size_t index = begin; index < end; ++index) {
    const uint64_t bits = type.bitsAt(bytes, index);
    const double magnitude = std::abs(type.valueOf(bits));
    if (!type.isNumber(bits) || !std::isfinite(magnitude))
      continue;
    magnitudes.push_back(magnitude);
    neighbours.areTiny |= magnitude >= least && magnitude < std::sqrt(least);
  }
  // A mask's huge value counts once, however much of the window it fills.
  std::ranges::sort(magnitudes);
  magnitudes.erase(std::ranges::unique(magnitudes).begin(), magnitudes.end());
  if (magnitudes.empty())
    return neighbours;
  neighbours.typical = magnitudes[(magnitudes.size() - 1) / 2];
  // An added mask leaves distinct huge values, which say nothing of the rest.
  if (const double quartile = magnitudes[(magnitudes.size() - 1) / 4];
      quartile > 0 && neighbours.typical > kMostSpread * quartile)
    neighbours.typical = quartile;
  return neighbours;
}

/// For one part of the elements.
class ValueComparer {
public:
  ValueComparer(std::string_view expected, std::string_view actual, ElementType type,
                const Allowance &allowance, const std::vector<std::string_view> &nudged)
      : expected_(expected), actual_(actual), type_(type), allowance_(allowance), nudged_(nudged) {}

  void run(size_t first, size_t last) {
    for (size_t begin = first; begin < last; begin += kWindow) {
      const size_t end = std::min(begin + kWindow, last);
      const size_t bytes = (end - begin) * type_.size;
      if (expected_.substr(begin * type_.size, bytes) == actual_.substr(begin * type_.size, bytes))
        continue;
      if (allowance_.relative > 0)
        neighbours_ = neighboursIn(expected_, type_, begin, end);
      // A tolerance that the user gave may well leave that much of small results.
      farFields_ =
          allowance_.relativeIfRound > 0 && allowance_.nudged ? findFarFields(begin, end) : 0;
      sensitivity_.reset();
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
    result_.needsSensitivity |= part.result_.needsSensitivity;
    result_.doubtful += part.result_.doubtful;
    result_.withinNeighbours += part.result_.withinNeighbours;
    wantsSensitivity |= part.wantsSensitivity;
  }

  ValueComparison result() {
    result_.difference.type = type_.name();
    result_.difference.total = expected_.size() / type_.size;
    if (result_.difference.count > 0) {
      result_.worstError = std::min(worst_.first, 1.0);
      describe(result_.difference.first);
      describe(result_.difference.worst);
    }
    return result_;
  }

  bool wantsSensitivity = false;

private:
  /// Rounding leaves a result far off where its terms cancel, but not in each element of an array
  /// of structs. Returns a bit for each result of such a field.
  uint64_t findFarFields(size_t begin, size_t end) const {
    static_assert(kWindow == 64);
    uint64_t far = 0, fields = 0;
    for (size_t index = begin; index < end; ++index) {
      const double wanted = type_.valueOf(type_.bitsAt(expected_, index));
      const double distance = std::abs(wanted - type_.valueOf(type_.bitsAt(actual_, index)));
      far |= uint64_t{distance > kFarOff * std::abs(wanted)} << (index - begin);
    }
    for (size_t period = 2; far != 0 && period <= std::min(kMostFields, (end - begin) / 4);
         ++period)
      for (size_t offset = 0; offset < period; ++offset) {
        uint64_t field = 0;
        for (size_t at = offset; at < end - begin; at += period)
          field |= uint64_t{1} << at;
        fields |= (far & field) == field ? field : 0;
      }
    return fields;
  }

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
    // An integer that is kept among floats looks like a subnormal one.
    const bool mayBeInteger =
        std::max(std::abs(wanted), std::abs(got)) < leastNormal(type_) && !neighbours_.areTiny;
    const double scale = std::max(std::abs(wanted), neighbours_.typical);
    const double error = distance == 0 ? 0 : std::isfinite(distance) ? distance / scale : INFINITY;
    const bool round = std::countr_zero(wantedBits | gotBits) >= kRoundBits;
    if (numbers && allowance_.relative > 0 && std::isfinite(distance)) {
      const double allowed = round && allowance_.relativeIfRound > 0 ? allowance_.relativeIfRound
                                                                     : allowance_.relative;
      const bool needsEvidence = mayBeInteger || (farFields_ >> index % kWindow & 1);
      if ((error <= allowed && (!needsEvidence || distance == 0)) ||
          isWithinSensitivity(index, distance, error)) {
        result_.largestError = std::max(result_.largestError, std::min(error, 1.0));
        return;
      }
      result_.doubtful += error <= allowed || sensitivityAt(index).mayExplain(distance);
      result_.withinNeighbours +=
          !mayBeInteger && sensitivityAt(index).neighbourExplains(distance / allowance_.nudgeScale);
    } else if (allowance_.relative > 0 && (type_.guessed || type_.kind == ElementKind::Unknown)) {
      result_.doubtful += mayBeRounded(index * type_.size);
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

  /// Whether a word of unknown type is part of a float or a double that differs little.
  bool mayBeRounded(size_t offset) const {
    constexpr double kNear = 0.01;
    return std::ranges::any_of(
        std::array<ElementType, 2>{{{ElementKind::Float, 4}, {ElementKind::Double, 8}}},
        [&](ElementType type) {
          const size_t index = offset / type.size;
          if (type.size < type_.size || index >= expected_.size() / type.size)
            return false;
          const double wanted = type.valueOf(type.bitsAt(expected_, index));
          const double got = type.valueOf(type.bitsAt(actual_, index));
          // An integer beside a float would pass for the last bits of a double.
          return std::abs(wanted) >= leastNormal(type) &&
                 (type.size == 4 || !type_.guessed || type_.size == 8) &&
                 std::abs(wanted - got) <= kNear * std::abs(wanted);
        });
  }

  const Sensitivity &sensitivityAt(size_t index) {
    wantsSensitivity = true;
    return sensitivity_
               ? *sensitivity_
               : sensitivity_.emplace(expected_, nudged_, type_, index / kWindow * kWindow);
  }

  bool isWithinSensitivity(size_t index, double distance, double error) {
    if (!sensitivityAt(index).explains(index, distance / allowance_.nudgeScale))
      return false;
    result_.needsSensitivity = true;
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
  const std::vector<std::string_view> &nudged_;
  ValueComparison result_;
  Neighbours neighbours_;
  uint64_t farFields_ = 0;
  std::optional<Sensitivity> sensitivity_;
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
  std::vector<std::string_view> nudged;
  const auto compare = [&] {
    ValueComparer all(expected, actual, type, allowance, nudged);
    std::mutex mutex;
    forParts(expected.size() / type.size, [&](size_t begin, size_t end) {
      ValueComparer part(expected, actual, type, allowance, nudged);
      part.run(begin, end);
      const std::lock_guard lock(mutex);
      all.add(part);
    });
    return all;
  };
  if (ValueComparer plain = compare(); !plain.wantsSensitivity || !allowance.nudged)
    return plain.result();
  nudged = allowance.nudged();
  return compare().result();
}

} // namespace cuperf
