#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace cuperf {

/// What some memory held. Runs hold mostly the same data, which is kept once.
struct Snapshot {
  using Ref = std::shared_ptr<const Snapshot>;

  uint64_t size = 0;
  uint64_t fingerprint = 0;
  /// Empty where only the fingerprint was kept.
  std::string_view bytes;
  /// Pieces from all over a large range.
  std::string sample;
  /// Of `bytes`.
  std::shared_ptr<const void> owner;

  bool isWhole() const { return bytes.size() == size; }
  /// For statistics.
  std::string_view typical() const { return sample.empty() ? bytes : sample; }
  bool operator==(const Snapshot &other) const {
    return size == other.size && fingerprint == other.fingerprint;
  }
};

/// Equal contents that are still held with all their bytes, or null.
Snapshot::Ref findContents(uint64_t size, uint64_t fingerprint);
Snapshot::Ref shareContents(Snapshot contents);
Snapshot::Ref shareBytes(std::string bytes);

/// Calls `work(begin, end)` for parts of 0 to `count`, on all cores if `count` is large. Each part
/// begins at a multiple of 64.
void forParts(size_t count, const std::function<void(size_t, size_t)> &work);
/// `record::fingerprintOf`, on all cores.
uint64_t fingerprintOfAll(std::string_view bytes);
/// The same for any order of the elements.
uint64_t unorderedFingerprint(std::string_view bytes, size_t width);
/// Those of 1 to 16 bytes, into an order that follows from their bits but is not that of their
/// values: code that needs a sorted list must not be handed one.
void sortElements(char *bytes, size_t size, size_t width);

} // namespace cuperf
