#pragma once

#include "Exec/Replay/Script.h"

#include <set>

namespace cuperf {

/// The data that a replay starts from. It is defined by the baseline's uploads, so that the
/// baseline and a candidate which uploads the same data receive the same replacements.
class Inputs {
public:
  enum class Values {
    Recorded,
    /// Uniform in [-1, 1).
    Signed,
    /// Uniform in (0, 1], for kernels that take roots and logarithms.
    Positive,
    /// Multiples of 1/4, whose sums and products are exact in any order.
    Quarters
  };

  explicit Inputs(const Script &baseline, Values values = Values::Recorded, uint64_t seed = 0);

  /// What memory holds before the program writes it.
  uint8_t freshByte = 0;
  /// The same for shared memory, and for lanes that take no part in a shuffle.
  uint8_t undefinedByte = 0xFF;
  /// If not 0, seeds a change of each number by about a rounding error.
  uint64_t jitter = 0;
  /// The uploads, by position, that differ from run to run, and so are taken from the baseline.
  std::set<size_t> borrowed;

  /// How many floating-point numbers the baseline's largest upload has.
  size_t largestUpload() const;
  /// Whether some such upload mostly repeats itself, so that a racing store may change nothing.
  bool areMonotonous() const;
  /// Whether `other` uploads the same data, though perhaps in another order or to other places.
  bool suits(const Script &other) const;

  /// For each of the script's uploads, the position of the baseline's equal one.
  std::vector<size_t> counterparts(const Script &script) const;

  struct Data {
    std::string_view bytes;
    const std::vector<Script::Pointer> *pointers;
  };
  /// For the upload at `position` in `script.uploads`. `storage` may be used to hold it.
  Data dataFor(const Script &script, size_t position, size_t counterpart,
               std::string &storage) const;

private:
  static constexpr size_t kNone = -1;

  std::vector<uint64_t> hashesOf(const Script &script) const;
  ElementType typeOf(size_t position) const;

  const Script *baseline_;
  Values values_;
  uint64_t seed_;
};

} // namespace cuperf
