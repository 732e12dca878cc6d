#include "Exec/Replay/Inputs.h"

#include "Exec/Replay/Snapshot.h"
#include "Record/Fingerprint.h"
#include "Record/Hash.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace cuperf {
namespace {

/// Zeros this few may be an accumulator's start, not data.
constexpr size_t kAccumulatorBytes = 64;

/// Of a buffer's uploads that are still open, those that a part is looked for in.
constexpr size_t kMostWholes = 8;

/// Of `varietyOf`. A symmetric filter is repetitive.
constexpr double kMonotonous = 0.25, kRepetitive = 0.75;

using record::mix;

bool isZero(const Capture::Step &upload) {
  return upload.contents.find_first_not_of('\0') == std::string_view::npos;
}

double draw(Inputs::Values values, uint64_t bits) {
  const double unit = static_cast<double>(bits >> 11) * 0x1p-53;
  if (values == Inputs::Values::Quarters)
    return (bits & 4 ? -0.25 : 0.25) * static_cast<double>(1 + (bits & 3));
  if (values == Inputs::Values::Negative)
    return unit - 1;
  return values == Inputs::Values::Signed ? 2 * unit - 1 : 1 - unit;
}

/// The uploads at these positions in the order in which their buffers were allocated; and their
/// places in that list, in the order in which the buffers were first used.
std::pair<std::vector<size_t>, std::vector<size_t>>
byAllocationAndUse(const Script &script, std::vector<size_t> positions) {
  const auto bufferOf = [&](size_t position) {
    return script.capture.steps[script.uploads[position]].target.buffer;
  };
  std::ranges::stable_sort(positions, {}, bufferOf);
  std::vector<size_t> places(positions.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, {}, [&](size_t place) {
    return script.buffers[bufferOf(positions[place])].firstUse;
  });
  return {positions, places};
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
    const size_t bytes = uploadAt(position).contents.size();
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

double Inputs::varietyOf(size_t position) const {
  constexpr size_t kSamples = 256, kPlenty = 32;
  const std::string_view bytes = uploadAt(position).contents;
  const ElementType type = typeOf(position);
  const size_t count = type.isFloating() ? bytes.size() / type.size : 0;
  std::set<uint64_t> values;
  for (size_t index = 0; index < count; index += (count / kSamples) | 1)
    values.insert(type.bitsAt(bytes, index));
  return count == 0 ? 1 : static_cast<double>(values.size()) / std::min(count, kPlenty);
}

bool Inputs::areMonotonous() const {
  return std::ranges::any_of(std::views::iota(size_t{0}, baseline_->uploads.size()),
                             [&](size_t position) { return varietyOf(position) < kMonotonous; });
}

std::pair<std::vector<uint64_t>, bool> Inputs::coverOf(const Script &other) const {
  std::vector<uint64_t> covered(baseline_->uploads.size());
  bool areAllPaired = true;
  const std::vector<Counterpart> found = counterparts(other);
  for (size_t position = 0; position < found.size(); ++position)
    if (found[position].position == kNone)
      areAllPaired = false;
    else
      covered[found[position].position] += other.capture.steps[other.uploads[position]].data.size;
  return {covered, areAllPaired};
}

bool Inputs::suits(const Script &other) const {
  const auto [covered, areAllPaired] = coverOf(other);
  return areAllPaired && std::ranges::equal(covered, baseline_->uploads, {}, {}, [&](size_t line) {
           return baseline_->capture.steps[line].data.size;
         });
}

std::map<uint64_t, std::map<uint32_t, std::vector<size_t>>>
Inputs::byDataAndTarget(const Script &script, const std::vector<Counterpart> &parts) const {
  std::map<uint64_t, std::map<uint32_t, std::vector<size_t>>> positions;
  for (size_t position = 0; position < script.uploads.size(); ++position) {
    const size_t whole = parts.empty() ? kNone : parts[position].position;
    positions[whole == kNone ? script.uploadHashes[position] : baseline_->uploadHashes[whole]]
             [script.capture.steps[script.uploads[position]].target.buffer]
                 .push_back(position);
  }
  return positions;
}

Inputs::Shared Inputs::sharedWith(const Script &other) const {
  std::vector<Counterpart> parts(other.uploads.size());
  pairParts(other, parts);
  auto ours = byDataAndTarget(*baseline_, {}), theirs = byDataAndTarget(other, parts);
  Shared shared;
  for (size_t position = 0; position < baseline_->uploads.size(); ++position) {
    const uint64_t hash = baseline_->uploadHashes[position];
    const bool haveAsMany = ours[hash].size() == theirs[hash].size();
    if (!shared.contains(hash) && !theirs[hash].empty() &&
        (haveAsMany || !isZero(uploadAt(position))) &&
        (typeOf(position).isFloating() || typeOfZeros(position).isFloating()))
      shared[hash] = haveAsMany;
  }
  return shared;
}

bool Inputs::changesRepetitiveUpload(const Script &other) const {
  const std::vector<uint64_t> covered = coverOf(other).first;
  const Shared shared = sharedWith(other);
  for (size_t position = 0; position < covered.size(); ++position) {
    const Capture::Step &step = uploadAt(position);
    const bool isReplaced =
        covered[position] == step.data.size && shared.contains(baseline_->uploadHashes[position]);
    // Zeros beside other data are mostly an output's start, which a fill serves as well.
    const bool isStart = !shared.empty() && isZero(step);
    if (!isReplaced && !isStart && varietyOf(position) < kRepetitive)
      return true;
  }
  return false;
}

/// Of an upload into the same buffer, if it is a part of the baseline's at `position`.
std::optional<size_t> Inputs::offsetWithin(size_t position, const Capture::Step &part) const {
  const Capture::Step &whole = uploadAt(position);
  const uint64_t offset = part.target.offset - whole.target.offset;
  if (whole.rows.count > 1 || part.rows.count > 1 || offset >= whole.contents.size() ||
      part.contents.empty() || part.contents.size() >= whole.contents.size() ||
      whole.contents.substr(offset, part.contents.size()) != part.contents)
    return std::nullopt;
  const size_t size = typeOf(position).size;
  return offset % size == 0 && part.bytes % size == 0 ? std::optional(offset) : std::nullopt;
}

void Inputs::pairParts(const Script &script, std::vector<Counterpart> &found) const {
  const std::set known(baseline_->uploadHashes.begin(), baseline_->uploadHashes.end());
  // By buffer and position.
  std::map<uint32_t, std::map<size_t, uint64_t>> unclaimedBytes;
  for (size_t position = 0; position < baseline_->uploads.size(); ++position)
    unclaimedBytes[uploadAt(position).target.buffer][position] = uploadAt(position).data.size;
  for (size_t position = 0; position < found.size(); ++position) {
    if (borrowed.contains(position) || known.contains(script.uploadHashes[position]))
      continue;
    const Capture::Step &part = script.capture.steps[script.uploads[position]];
    const Script::BufferFacts &facts = script.buffers[part.target.buffer];
    // One that has been padded, or is allocated at another time, is known by its use.
    const auto &buffers = baseline_->buffers;
    const auto byTag = std::ranges::find(buffers, facts.tag, &Script::BufferFacts::tag);
    const auto byUse = std::ranges::find(buffers, facts.firstUse, &Script::BufferFacts::firstUse);
    const bool isGuess = byTag != byUse && byTag != buffers.end() && byTag->isUploaded &&
                         byUse != buffers.end() && byUse->isUploaded;
    for (const auto buffer : {byTag, byUse}) {
      std::map<size_t, uint64_t> &wholes = unclaimedBytes[buffer - buffers.begin()];
      for (auto &[whole, bytes] :
           wholes | std::views::take(found[position].position == kNone ? kMostWholes : 0))
        if (const auto offset =
                bytes >= part.data.size ? offsetWithin(whole, part) : std::nullopt) {
          found[position] = {whole, *offset, isGuess};
          bytes -= part.data.size;
          if (bytes == 0)
            wholes.erase(found[position].position);
          break;
        }
    }
  }
}

/// Equal data may go to several buffers. Those are told apart by the order in which they are
/// allocated and first used, or where the two programs differ in that, by the order of the uploads.
std::vector<Inputs::Counterpart> Inputs::counterparts(const Script &script) const {
  std::vector<Counterpart> found(script.uploads.size());
  pairParts(script, found);
  if (only) {
    auto ours = byDataAndTarget(*baseline_, {});
    for (const auto &[hash, targets] : byDataAndTarget(script, found))
      for (auto model = ours[hash].begin(); const auto &[buffer, positions] : targets) {
        const auto shared = only->find(hash);
        for (const size_t position : positions)
          found[position].position = shared == only->end() ? kNone : model->second.front();
        if (shared != only->end() && shared->second)
          ++model;
      }
    return found;
  }
  std::set<size_t> claimed;
  for (const Counterpart &counterpart : found)
    claimed.insert(counterpart.position);
  std::map<uint64_t, std::array<std::vector<size_t>, 2>> equals;
  for (size_t position = 0; position < baseline_->uploads.size(); ++position)
    if (!claimed.contains(position))
      equals[baseline_->uploadHashes[position]][0].push_back(position);
  for (size_t position = 0; position < found.size(); ++position)
    if (found[position].position == kNone)
      equals[(borrowed.contains(position) ? *baseline_ : script).uploadHashes[position]][1]
          .push_back(position);
  for (const auto &[hash, sides] : equals) {
    const auto theirs = byAllocationAndUse(*baseline_, sides[0]),
               ours = byAllocationAndUse(script, sides[1]);
    const bool agree = theirs.second == ours.second;
    const size_t count = std::min(sides[0].size(), sides[1].size());
    for (size_t index = 0; index < count; ++index)
      found[sides[1][index]] = {.position = sides[0][index], .isGuess = !agree};
    for (size_t index = 0; agree && index < count; ++index)
      if (Counterpart &own = found[ours.first[index]]; own.position != theirs.first[index])
        own = {.position = theirs.first[index], .isGuess = true};
  }
  return found;
}

bool Inputs::hidesOffsetOfPart(const Script &script) const {
  const std::vector<Counterpart> found = counterparts(script);
  // By the baseline's upload: where the host's array would begin.
  std::map<size_t, record::Address> starts;
  for (size_t position = 0; position < found.size(); ++position) {
    const auto [whole, offset, isGuess] = found[position];
    const Capture::Step &part = script.capture.steps[script.uploads[position]];
    if (whole == kNone ||
        starts.try_emplace(whole, part.address - offset).first->second == part.address - offset)
      continue;
    if (varietyOf(whole) < kRepetitive ||
        std::ranges::count(baseline_->uploadHashes, baseline_->uploadHashes[whole]) > 1 ||
        (offset > 0 && uploadAt(whole).contents.starts_with(part.contents)))
      return true;
  }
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
      baseline_->buffers[uploadAt(counterpart.position).target.buffer].type;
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
