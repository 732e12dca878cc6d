#pragma once

#include "Warp/Lanes.h"
#include "Warp/Symbols.h"

#include <memory>
#include <optional>

namespace cuperf {

/// An integer for each lane, stored once where they are all equal.
class Coefficient {
public:
  Coefficient(int64_t value = 0) : shared_(value) {}
  explicit Coefficient(const LaneInts &values);

  int64_t operator[](int lane) const { return lanes_ ? (*lanes_)[lane] : shared_; }
  bool isZero() const { return !lanes_ && shared_ == 0; }
  bool isUniform(Mask lanes) const;
  bool isMultipleOf(int64_t divisor, Mask lanes) const;

  template <class Operation>
  static Coefficient zip(const Coefficient &a, const Coefficient &b, Operation operation) {
    if (!a.lanes_ && !b.lanes_)
      return operation(a.shared_, b.shared_);
    LaneInts values;
    for (int lane = 0; lane < kWarpSize; ++lane)
      values[lane] = operation(a[lane], b[lane]);
    return Coefficient(values);
  }

private:
  int64_t shared_ = 0;
  std::shared_ptr<const LaneInts> lanes_;
};

/// Why a condition could not be decided, from the mildest on.
enum class Doubt : uint8_t {
  None,
  /// All lanes agree, one way or the other.
  Uniform,
  /// A bound that splits only the warps at an edge.
  Guard,
  /// Each lane goes by data of its own.
  Data,
};

/// A truth value for each lane. A lane in doubt is in both `mayHold` and `mayFail`.
struct Condition {
  Mask mayHold = kAllLanes;
  Mask mayFail = 0;
  /// Where it holds for the symbols' sample values.
  Mask typically = kAllLanes;
  Doubt doubt = Doubt::None;

  static Condition holdsFor(Mask lanes) { return {lanes, ~lanes, lanes}; }
  Mask inDoubt() const { return mayHold & mayFail; }
  Condition operator!() const { return {mayFail, mayHold, ~typically, doubt}; }
  Condition operator&&(const Condition &other) const;
  Condition operator||(const Condition &other) const { return !(!*this && !other); }
};

/// What a value was computed from. A value with no origin is a compile-time constant.
enum Origin : uint16_t {
  FromThreadX = 1 << 0,
  FromThreadY = 1 << 1,
  FromThreadZ = 1 << 2,
  FromBlockX = 1 << 3,
  FromBlockY = 1 << 4,
  FromBlockZ = 1 << 5,
  FromLaunch = 1 << 6,
  FromMemory = 1 << 7,
  /// The counter of a loop whose length the compiler cannot know.
  FromLoop = 1 << 8,
  /// Passed between lanes, which may have made it uniform.
  FromOtherLanes = 1 << 9,
  /// The remainder of an index by a size: a coordinate.
  FromRemainder = 1 << 10,
  /// Assigned under a condition on the thread, so that other warps may hold another value.
  FromThreadCondition = 1 << 11,
  FromThread = FromThreadX | FromThreadY | FromThreadZ,
  FromBlock = FromBlockX | FromBlockY | FromBlockZ,
};

constexpr bool isOfArgumentsAlone(unsigned origins) {
  return (origins & ~FromThreadCondition) == FromLaunch;
}

/// The thing that a pointer points into. 0 for numbers.
using ObjectId = uint32_t;

/// One scalar across a warp: a polynomial over uniform symbols, with a coefficient for each lane.
struct LaneValue {
  struct Term {
    Monomial monomial;
    Coefficient coefficient;
  };

  Coefficient constant;
  /// Ordered by monomial, and none is zero.
  std::vector<Term> terms;
  ObjectId base = 0;
  /// Lanes where the polynomial means nothing, for `reason`.
  Mask unknown = 0;
  NoteId reason = 0;
  NoteId assumption = 0;
  uint16_t origins = 0;
  /// The low bits that a compiler knows to be zero in the part that has origins.
  uint8_t runTimeZeroBits = 0;
  /// The variable that last multiplied a lane-dependent value, and its value, to name strides.
  NoteId strideName = 0;
  int64_t strideValue = 0;
  /// A floating-point number, where it is known and uniform.
  std::optional<double> real;
  /// A truth value that is in doubt. The polynomial then holds its value as a number.
  std::optional<Condition> condition;
  /// What the compared values rested on, as opposed to the choice of the number above.
  NoteId conditionAssumption = 0;

  LaneValue() = default;
  LaneValue(int64_t value) : constant(value) {}
  explicit LaneValue(Coefficient lanes) : constant(std::move(lanes)) {}
  static LaneValue ofSymbol(Monomial monomial);
  static LaneValue ofUnknown(NoteId reason);
  static LaneValue ofReal(double value);
  static LaneValue pointerTo(ObjectId object);

  bool isKnown(Mask lanes) const { return !(unknown & lanes); }
  /// Known, and free of symbols.
  bool isConcrete(Mask lanes) const;
  bool isUniform(Mask lanes) const;
  /// The one number that all of the lanes hold.
  std::optional<int64_t> asInteger(Mask lanes) const;
  /// The polynomial's value for the symbols' samples.
  Coefficient sample(const Symbols &symbols) const;
  /// Whether the sample is the value's default or usual one, and no mere stand-in.
  bool isLikely(const Symbols &symbols, Mask lanes) const;
  /// Equal for values that are equal in the lanes.
  uint64_t hash(Mask lanes) const;

  int knownZeroBits() const { return origins ? runTimeZeroBits : 63; }

  /// Takes on the other value's origins, assumption and unknown lanes.
  LaneValue &dependOn(const LaneValue &other);
  LaneValue &assume(NoteId note);
};

LaneValue operator+(const LaneValue &a, const LaneValue &b);
LaneValue operator-(const LaneValue &a, const LaneValue &b);
LaneValue scale(LaneValue value, const Coefficient &factor);
/// `chosen` in `lanes`, `other` elsewhere.
LaneValue blend(Mask lanes, const LaneValue &chosen, const LaneValue &other);
/// Each lane takes the value of the lane that `sources` names for it.
LaneValue permute(LaneValue value, const Coefficient &sources);

} // namespace cuperf
