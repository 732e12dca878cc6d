#include "Exec/Replay/Inputs.h"

#include "Exec/Replay/Snapshot.h"
#include "Record/Fingerprint.h"
#include "Record/Hash.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <ranges>

namespace cuperf {
namespace {

/// Zeros this few may be an accumulator's start, not data.
constexpr size_t kAccumulatorBytes = 64;

/// Of a buffer's uploads that are still open, those that a part is looked for in.
constexpr size_t kMostWholes = 8;

using record::mix;

double draw(Inputs::Values values, uint64_t bits) {
  const double unit = static_cast<double>(bits >> 11) * 0x1p-53;
  if (values == Inputs::Values::Quarters)
    return (bits & 4 ? -0.25 : 0.25) * static_cast<double>(1 + (bits & 3));
  return values == Inputs::Values::Signed ? 2 * unit - 1 : 1 - unit;
}

} // namespace

Inputs::Inputs(const Script &baseline, Values values, uint64_t seed)
    : baseline_(&baseline), values_(values), seed_(seed) {}

ElementType Inputs::typeOf(size_t position) const {
  const size_t line = baseline_->uploads[position];
  const Capture::Step &step = baseline_->capture.steps[line];
  const bool isAccumulator = step.contents.size() <= kAccumulatorBytes &&
                             step.contents.find_first_not_of('\0') == std::string_view::npos;
  return isAccumulator || !baseline_->pointers[line].empty()
             ? ElementType()
             : typeOfContents(step.contents, baseline_->buffers[step.target.buffer].type);
}

/// Not floating where the upload has no zeros that are kept, or they are unlikely to be data.
ElementType Inputs::typeOfZeros(size_t position) const {
  const size_t line = baseline_->uploads[position];
  const Capture::Step &step = baseline_->capture.steps[line];
  const std::string_view bytes = step.contents;
  const ElementType declared = baseline_->buffers[step.target.buffer].type;
  if (!baseline_->pointers[line].empty() || declared.kind == ElementType::Kind::Integer)
    return {};
  if (bytes.find_first_not_of('\0') == std::string_view::npos) {
    // One zero is a sum's start, and a few of unknown type are counters.
    if (declared.isFloating())
      return bytes.size() > declared.size && bytes.size() <= kAccumulatorBytes
                 ? typeOfContents(bytes, declared)
                 : ElementType();
    return bytes.size() > kAccumulatorBytes && bytes.size() % 4 == 0
               ? ElementType{ElementType::Kind::Float, 4, true}
               : ElementType();
  }
  const ElementType type = typeOf(position);
  bool hasZeros = false;
  for (size_t index = 0; type.guessed && index < bytes.size() / type.size; ++index) {
    const uint64_t bits = type.bitsAt(bytes, index);
    if (!type.isNumber(bits) && type.valueOf(bits) != 0)
      return {};
    hasZeros |= bits == 0;
  }
  return hasZeros ? type : ElementType();
}

bool Inputs::keepsZeros() const {
  for (size_t position = 0; position < baseline_->uploads.size(); ++position)
    if (typeOfZeros(position).isFloating())
      return true;
  return false;
}

size_t Inputs::largestUpload() const {
  size_t largest = 0;
  for (size_t position = 0; position < baseline_->uploads.size(); ++position) {
    const size_t bytes = baseline_->capture.steps[baseline_->uploads[position]].contents.size();
    if (const ElementType type = bytes > 2 * largest ? typeOf(position) : ElementType();
        type.isFloating())
      largest = std::max(largest, bytes / type.size);
  }
  return largest;
}

double Inputs::coarsestEpsilon() const {
  double epsilon = 0;
  for (size_t position = 0; position < baseline_->uploads.size(); ++position)
    if (const ElementType type = typeOf(position); type.isFloating())
      epsilon = std::max(epsilon, type.epsilon());
  return epsilon;
}

bool Inputs::isMonotonous(size_t position) const {
  constexpr size_t kSamples = 256;
  const std::string_view bytes = baseline_->capture.steps[baseline_->uploads[position]].contents;
  const ElementType type = typeOf(position);
  const size_t count = type.isFloating() ? bytes.size() / type.size : 0;
  std::vector<uint64_t> values;
  for (size_t index = 0; index < count; index += (count / kSamples) | 1)
    values.push_back(type.bitsAt(bytes, index));
  return 4 * std::set(values.begin(), values.end()).size() < std::min<size_t>(values.size(), 32);
}

bool Inputs::areMonotonous() const {
  return std::ranges::any_of(std::views::iota(size_t{0}, baseline_->uploads.size()),
                             [&](size_t position) { return isMonotonous(position); });
}

bool Inputs::areAllMonotonous() const {
  const size_t largest = largestUpload();
  return std::ranges::all_of(
      std::views::iota(size_t{0}, baseline_->uploads.size()), [&](size_t position) {
        const ElementType type = typeOf(position);
        return !type.isFloating() || isMonotonous(position) ||
               baseline_->capture.steps[baseline_->uploads[position]].contents.size() / type.size <
                   largest;
      });
}

bool Inputs::suits(const Script &other) const {
  std::vector<uint64_t> covered(baseline_->uploads.size());
  const std::vector<Counterpart> found = counterparts(other);
  for (size_t position = 0; position < found.size(); ++position) {
    if (found[position].position == kNone)
      return false;
    covered[found[position].position] += other.capture.steps[other.uploads[position]].data.size;
  }
  return std::ranges::equal(covered, baseline_->uploads, {}, {},
                            [&](size_t line) { return baseline_->capture.steps[line].data.size; });
}

/// Of an upload into the same buffer, if it is a part of the baseline's at `position`.
std::optional<size_t> Inputs::offsetWithin(size_t position, const Capture::Step &part) const {
  const Capture::Step &whole = baseline_->capture.steps[baseline_->uploads[position]];
  const uint64_t offset = part.target.offset - whole.target.offset;
  if (whole.rows.count > 1 || part.rows.count > 1 || offset >= whole.contents.size() ||
      part.contents.empty() || part.contents.size() >= whole.contents.size() ||
      whole.contents.substr(offset, part.contents.size()) != part.contents)
    return std::nullopt;
  const size_t size = typeOf(position).size;
  return offset % size == 0 && part.bytes % size == 0 ? std::optional(offset) : std::nullopt;
}

/// Equal data may go to several buffers. So an upload first takes the one with its target and use,
/// then one that it is a part of, and last the next that is left.
std::vector<Inputs::Counterpart> Inputs::counterparts(const Script &script) const {
  std::vector<Counterpart> found(script.uploads.size());
  std::map<size_t, uint64_t> unclaimedBytes;
  for (size_t position = 0; position < baseline_->uploads.size(); ++position)
    unclaimedBytes[position] = baseline_->capture.steps[baseline_->uploads[position]].data.size;
  const auto pairEqual = [&](bool byTarget) {
    const auto keyOf = [&](const Script &owner, size_t position) {
      const record::Place target = owner.capture.steps[owner.uploads[position]].target;
      return std::tuple(owner.uploadHashes[position], byTarget ? owner.neutral(target) : 0,
                        byTarget ? owner.buffers[target.buffer].firstUse : std::nullopt);
    };
    std::map<decltype(keyOf(script, 0)), std::deque<size_t>> positions;
    for (const auto &[position, bytes] : unclaimedBytes)
      if (bytes == baseline_->capture.steps[baseline_->uploads[position]].data.size)
        positions[keyOf(*baseline_, position)].push_back(position);
    for (size_t position = 0; position < found.size(); ++position)
      if (auto &equal =
              positions[keyOf(borrowed.contains(position) ? *baseline_ : script, position)];
          found[position].position == kNone && !equal.empty()) {
        found[position] = {equal.front()};
        unclaimedBytes.erase(equal.front());
        equal.pop_front();
      }
  };
  if (std::ranges::equal(script.buffers, baseline_->buffers, {}, &Script::BufferFacts::tag,
                         &Script::BufferFacts::tag))
    pairEqual(true);
  std::map<uint64_t, std::set<size_t>> byTag;
  for (const auto &[position, bytes] : unclaimedBytes)
    byTag[baseline_->buffers[baseline_->capture.steps[baseline_->uploads[position]].target.buffer]
              .tag]
        .insert(position);
  for (size_t position = 0; position < found.size(); ++position) {
    const Capture::Step &part = script.capture.steps[script.uploads[position]];
    std::set<size_t> &wholes = byTag[script.buffers[part.target.buffer].tag];
    for (const size_t whole :
         wholes | std::views::take(found[position].position == kNone ? kMostWholes : 0))
      if (const auto offset =
              unclaimedBytes[whole] >= part.data.size ? offsetWithin(whole, part) : std::nullopt) {
        found[position] = {whole, *offset};
        if ((unclaimedBytes[whole] -= part.data.size) == 0)
          wholes.erase(whole);
        break;
      }
  }
  pairEqual(false);
  return found;
}

bool Inputs::hidesOffsetOfPart(const Script &script) const {
  const std::vector<Counterpart> found = counterparts(script);
  for (size_t position = 0; position < found.size(); ++position)
    if (const auto [whole, offset] = found[position];
        offset > 0 && typeOf(whole).isFloating() &&
        baseline_->capture.steps[baseline_->uploads[whole]].contents.starts_with(
            script.capture.steps[script.uploads[position]].contents))
      return true;
  return false;
}

std::optional<uint64_t> Inputs::keyFor(const Script &script, size_t position,
                                       Counterpart counterpart) const {
  const size_t line = script.uploads[position];
  const Capture::Step &step = script.capture.steps[line];
  if (step.bytes < largeBytes / 16 || step.rows.count > 1 || jitter != 0 ||
      borrowed.contains(position) || !script.pointers[line].empty())
    return std::nullopt;
  if (values_ == Values::Recorded || counterpart.position == kNone)
    return step.data.hash;
  const ElementType declared =
      baseline_
          ->buffers[baseline_->capture.steps[baseline_->uploads[counterpart.position]]
                        .target.buffer]
          .type;
  return declared.kind == ElementType::Kind::Integer
             ? step.data.hash
             : record::hashOf(concat(step.data.hash, " ", static_cast<int>(values_), " ", seed_,
                                     " ", counterpart.position, " ", counterpart.offset, " ",
                                     declared.name()));
}

Inputs::Data Inputs::dataFor(const Script &script, size_t position, Counterpart counterpart,
                             std::string &storage) const {
  const Script &owner = borrowed.contains(position) ? *baseline_ : script;
  const size_t line = owner.uploads[position];
  const Data recorded{owner.capture.steps[line].contents, &owner.pointers[line]};
  if ((values_ == Values::Recorded && jitter == 0) || counterpart.position == kNone)
    return recorded;
  const ElementType zeros =
      values_ == Values::WithoutZeros ? typeOfZeros(counterpart.position) : ElementType();
  const ElementType type = zeros.isFloating() ? zeros : typeOf(counterpart.position);
  if (!type.isFloating())
    return recorded;
  storage = recorded.bytes;
  const uint64_t stream = mix(seed_ + mix(counterpart.position + 1)) +
                          counterpart.offset / type.size * record::kGoldenRatio;
  const double step = std::min(jitterSteps * type.epsilon(), 0.125);
  forParts(storage.size() / type.size, [&](size_t begin, size_t end) {
    for (size_t index = begin; index < end; ++index) {
      uint64_t bits = type.bitsAt(storage, index);
      if (type.guessed && !zeros.isFloating() && (bits == 0 || !type.isNumber(bits)))
        continue;
      const uint64_t random = mix(stream + index * record::kGoldenRatio);
      if (values_ != Values::Recorded)
        bits = type.bitsOf(draw(values_, random));
      if (jitter != 0 && std::isfinite(type.valueOf(bits))) {
        // By at least one step, so that no number stays on a threshold.
        const double nudge = draw(Values::Signed, mix(random + jitter));
        bits = type.bitsOf(type.valueOf(bits) * (1 + step * (nudge + std::copysign(1, nudge))));
      }
      std::memcpy(&storage[index * type.size], &bits, type.size);
    }
  });
  return {storage, recorded.pointers};
}

} // namespace cuperf
