#include "Exec/Replay/Snapshot.h"

#include "Core/Parallel.h"
#include "Record/Fingerprint.h"

#include <algorithm>
#include <atomic>
#include <map>

namespace cuperf {
namespace {

constexpr size_t kPartSize = size_t{1} << 20;

std::weak_ptr<const Snapshot> &entryFor(uint64_t size, uint64_t fingerprint) {
  static thread_local std::map<std::pair<uint64_t, uint64_t>, std::weak_ptr<const Snapshot>> known;
  return known[{size, fingerprint}];
}

using Wide = std::pair<uint64_t, uint64_t>;

/// Each step can be undone, so no two elements have one key.
template <class Element> Element keyOf(Element element) {
  if constexpr (std::is_same_v<Element, Wide>)
    return {keyOf(element.first), element.second};
  else
    return static_cast<Element>((element + uint64_t{1}) * record::kGoldenRatio);
}

template <class Element> void sortAs(char *bytes, size_t size) {
  auto *const first = reinterpret_cast<Element *>(bytes);
  const size_t count = size / sizeof(Element);
  const auto precedes = [](Element one, Element other) { return keyOf(one) < keyOf(other); };
  forParts(count,
           [&](size_t begin, size_t end) { std::sort(first + begin, first + end, precedes); });
  for (size_t run = kPartSize; run < count; run *= 2)
    parallelFor((count + 2 * run - 1) / (2 * run), 0, [&](size_t pair) {
      const auto at = [&](size_t part) { return first + std::min(count, (2 * pair + part) * run); };
      std::inplace_merge(at(0), at(1), at(2), precedes);
    });
}

} // namespace

Snapshot::Ref findContents(uint64_t size, uint64_t fingerprint) {
  return entryFor(size, fingerprint).lock();
}

Snapshot::Ref shareContents(Snapshot contents) {
  if (Snapshot::Ref known = findContents(contents.size, contents.fingerprint))
    return known;
  auto shared = std::make_shared<const Snapshot>(std::move(contents));
  if (shared->isWhole())
    entryFor(shared->size, shared->fingerprint) = shared;
  return shared;
}

Snapshot::Ref shareBytes(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return shareContents({owner->size(), fingerprintOfAll(*owner), *owner, {}, owner});
}

void forParts(size_t count, const std::function<void(size_t, size_t)> &work) {
  if (count <= kPartSize)
    return work(0, count);
  parallelFor((count + kPartSize - 1) / kPartSize, 0, [&](size_t part) {
    work(part * kPartSize, std::min(count, (part + 1) * kPartSize));
  });
}

uint64_t fingerprintOfAll(std::string_view bytes) {
  std::atomic<uint64_t> sum = 0;
  forParts((bytes.size() + 7) / 8, [&](size_t begin, size_t end) {
    sum += record::fingerprintOf(bytes.substr(8 * begin, 8 * (end - begin)), begin);
  });
  return sum;
}

uint64_t unorderedFingerprint(std::string_view bytes, size_t width) {
  std::atomic<uint64_t> sum = 0;
  forParts((bytes.size() + width - 1) / width, [&](size_t begin, size_t end) {
    uint64_t part = 0;
    for (size_t index = begin; index < end; ++index)
      part += record::mix(record::fingerprintOf(bytes.substr(index * width, width)));
    sum += part;
  });
  return sum;
}

void sortElements(char *bytes, size_t size, size_t width) {
  (width == 1   ? sortAs<uint8_t>
   : width == 2 ? sortAs<uint16_t>
   : width == 4 ? sortAs<uint32_t>
   : width == 8 ? sortAs<uint64_t>
                : sortAs<Wide>)(bytes, size);
}

} // namespace cuperf
