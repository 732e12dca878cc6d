#pragma once

#include "Exec/Replay/Script.h"
#include <functional>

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
    /// The same, also for the zeros that the others keep, as they may be integers or padding.
    WithoutZeros,
    /// Multiples of 1/4, whose sums and products are exact in any order.
    Quarters,
    /// Uniform in [-1, 0), for a maximum that starts from zero.
    Negative
  };

  explicit Inputs(const Script &baseline, Values values = Values::Recorded, uint64_t seed = 0);

  Values values() const { return values_; }

  /// What memory holds before the program writes it.
  uint8_t freshByte = 0;
  /// The same for shared memory, and for lanes that take no part in a shuffle.
  uint8_t undefinedByte = 0xFF;
  /// If not 0, seeds a change of each number by about a rounding error.
  uint64_t jitter = 0;
  /// The size of that nudge, in ε.
  double jitterSteps = 1;
  /// The uploads, by position, that differ from run to run, and so are taken from the baseline.
  std::set<size_t> borrowed;
  /// By the hash of some data: whether each buffer that gets them has a replacement of its own.
  using Shared = std::map<uint64_t, bool>;
  /// If set, only these are replaced.
  std::optional<Shared> only;

  /// From this size on, memory gets its fingerprint on the device, and uploads are stashed there.
  uint64_t largeBytes = UINT64_MAX;
  /// Up to this size, large contents are fetched all the same.
  uint64_t keptBytes = 0;
  /// The same, for those of which a sample shows no result.
  uint64_t mostBytes = 0;

  /// Calls what takes long, and needs no GPU.
  std::function<void(const std::function<void()> &)> onHost = [](const auto &work) { work(); };

  /// By the number of a pinned launch, what it wrote in the first play of these inputs.
  using Pins = std::map<size_t, Strings>;
  std::shared_ptr<Pins> pins;

  /// A buffer to look at just after a launch, as the program overwrites it unread.
  struct Glimpse {
    size_t line = 0;
    uint32_t buffer = 0;
    /// It is filled beforehand, so that an earlier launch's results cannot stand in.
    bool isSpoilt = false;
    /// From its start. The other side's buffer may be smaller.
    uint64_t bytes = 0;

    auto operator<=>(const Glimpse &) const = default;
  };
  /// With any, a play ends after the last, and has them in place of the program's downloads.
  std::vector<Glimpse> glimpses;

  /// How many floating-point numbers the baseline's largest upload has.
  size_t largestUpload() const;
  /// The ε of the coarsest floats that it uploads, or 0.
  double coarsestEpsilon() const;
  /// Whether `WithoutZeros` replaces any that the other random inputs keep.
  bool keepsZeros() const;
  /// Whether some such upload mostly repeats itself, so that a racing store may change nothing.
  bool areMonotonous() const;
  /// Whether `other` uploads the same data, though perhaps in another order, to other places, or in
  /// smaller parts.
  bool suits(const Script &other) const;
  /// The floating-point data that both upload; zeros only if they go to as many buffers.
  Shared sharedWith(const Script &other) const;
  /// Whether it changes or drops an upload whose repeated values could hide a wrong index.
  bool changesRepetitiveUpload(const Script &other) const;

  static constexpr size_t kNone = -1;
  /// Where an upload's data are among the baseline's: in which upload, and from which byte.
  struct Counterpart {
    size_t position = kNone, offset = 0;
    /// Another upload has equal data, and may be the right one.
    bool isGuess = false;
  };
  /// For each of the script's uploads.
  std::vector<Counterpart> counterparts(const Script &script) const;
  /// Whether it uploads parts that do not come from one host array, and whose data could hide a
  /// wrong offset.
  bool hidesOffsetOfPart(const Script &script) const;

  struct Data {
    std::string_view bytes;
    const std::vector<Script::Pointer> *pointers;
  };
  /// Equal for uploads that get the same data; nothing for one that is not worth stashing.
  std::optional<uint64_t> keyFor(const Script &script, size_t position,
                                 Counterpart counterpart) const;
  /// For the upload at `position` in `script.uploads`. `storage` may be used to hold it.
  Data dataFor(const Script &script, size_t position, Counterpart counterpart,
               std::string &storage) const;

private:
  const Capture::Step &uploadAt(size_t position) const {
    return baseline_->capture.steps[baseline_->uploads[position]];
  }
  /// The positions of the uploads. One of the `parts` counts with the hash of its whole.
  std::map<uint64_t, std::map<uint32_t, std::vector<size_t>>>
  byDataAndTarget(const Script &script, const std::vector<Counterpart> &parts) const;
  void pairParts(const Script &script, std::vector<Counterpart> &found) const;
  std::optional<size_t> offsetWithin(size_t position, const Capture::Step &part) const;
  ElementType typeOf(size_t position) const;
  /// How many of up to 256 samples differ, as a part of 32 or of all; 1 if it has no numbers.
  double varietyOf(size_t position) const;
  /// For each of the baseline's uploads, how many bytes the other's pair up with; and whether all
  /// of the other's do.
  std::pair<std::vector<uint64_t>, bool> coverOf(const Script &other) const;
  ElementType typeOfZeros(size_t position) const;

  const Script *baseline_;
  Values values_;
  uint64_t seed_;
};

} // namespace cuperf
