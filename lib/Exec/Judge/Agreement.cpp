#include "Exec/Judge/Agreement.h"

#include "Exec/Judge/HostEnds.h"
#include "Exec/Judge/Values.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <set>

namespace cuperf {
namespace {

constexpr size_t kRare = 1000;
constexpr size_t kMostNudges = 8;
constexpr size_t kMaxDifferences = 5;

using List = std::vector<Observation> Outcome::*;

ElementType typeOf(const Outcome &outcome, const Observation &observation) {
  return typeOfContents(observation.contents->bytes,
                        outcome.script->buffers[observation.place.buffer].type);
}

bool isLost(const Outcome &outcome, const Observation &result, uint8_t freshByte) {
  ElementType type = outcome.script->buffers[result.place.buffer].type;
  if (type.kind == ElementType::Kind::Unknown)
    type = {ElementType::Kind::Float, 4, true};
  const std::string_view bytes = result.contents->typical();
  const size_t count = result.untouched || !type.isFloating() ? 0 : bytes.size() / type.size;
  const auto filledWith = [&](uint8_t byte) {
    return type.bitsAt(std::string(type.size, static_cast<char>(byte)), 0);
  };
  const uint64_t fresh = filledWith(freshByte), poison = filledWith(0xFF);
  std::atomic<size_t> written = 0, nans = 0, infinities = 0;
  forParts(count, [&](size_t begin, size_t end) {
    size_t ownWritten = 0, ownNans = 0, ownInfinities = 0;
    for (size_t index = begin; index < end; ++index) {
      const uint64_t bits = type.bitsAt(bytes, index);
      if (bits == 0 || bits == fresh || bits == poison)
        continue;
      const double value = type.valueOf(bits);
      ++ownWritten;
      // Without a type, a small negative integer would pass for NaN.
      ownNans += std::isnan(value) && (!type.guessed || bits >> 24 != 0xFF || bits == 0xFFC00000);
      ownInfinities += std::isinf(value);
    }
    written += ownWritten;
    nans += ownNans;
    infinities += ownInfinities;
  });
  return 10 * nans > 9 * written || (count > 0 && nans + infinities == count);
}

size_t copiesIn(const Outcome &outcome) {
  return outcome.script->capture.count(record::Event::Kind::Copy);
}

class Comparer {
public:
  Comparer(const Outcome &expected, const Outcome &actual, const Standard &standard)
      : expected_(expected), actual_(actual), standard_(standard) {}

  Agreement run() {
    compareDownloads();
    if (!expected_.isReplay || !actual_.isReplay)
      return result_;
    if (standard_.checks.scope == Checks::Scope::Buffers && result_.incomparable.empty())
      compareBuffers();
    if (expected_.given.size() != actual_.given.size())
      complain("the kernels that race are launched differently");
    for (size_t index = 0; index < std::min(expected_.given.size(), actual_.given.size()); ++index)
      take(compare(&Outcome::given, index, actual_.given[index]),
           expected_.script->buffers[expected_.given[index].place.buffer].label);
    // A baseline's own stray writes are only noted, and may be kept.
    if (actual_.strays.size() > expected_.strays.size())
      complain("it writes " + *std::find_if(actual_.strays.begin(), actual_.strays.end() - 1,
                                            [&](const std::string &stray) {
                                              return std::find(expected_.strays.begin(),
                                                               expected_.strays.end(),
                                                               stray) == expected_.strays.end();
                                            }));
    if (!expected_.strays.empty())
      result_.notes.push_back("the baseline writes " + expected_.strays[0]);
    if (expected_.printed != actual_.printed && standard_.checks.isExact())
      complain("its kernels print other lines");
    else if (expected_.printed != actual_.printed)
      result_.incomparable = "their kernels print different lines, to which no tolerance applies";
    return result_;
  }

private:
  void complain(const std::string &problem) {
    if (result_.problem.empty())
      result_.problem = problem;
  }

  ValueComparison compare(List list, size_t index, const Observation &actual) {
    const Observation &expected = (expected_.*list)[index];
    const Snapshot &wanted = *expected.contents, &got = *actual.contents;
    if (wanted == got)
      return {};
    const Script::BufferFacts &facts = expected_.script->buffers[expected.place.buffer];
    const bool isRecorded = expected_.isRecorded || actual_.isRecorded;
    if ((standard_.hasTies && facts.type.kind == ElementType::Kind::Integer) ||
        (facts.isRacy && isRecorded))
      return {};
    if (!wanted.isWhole() || !got.isWhole()) {
      result_.lacksContents = true;
      return {.difference = {.type = facts.type.name(), .count = 1},
              .undetermined =
                  !standard_.checks.isExact() &&
                  (facts.type.kind != ElementType::Kind::Integer || facts.listWidth > 0)};
    }
    // Only a replay has its lists sorted.
    if (facts.listWidth > 0 && unorderedFingerprint(wanted.bytes, facts.listWidth) ==
                                   unorderedFingerprint(got.bytes, facts.listWidth)) {
      if (isRecorded)
        return {};
      // The two may have been sorted by different values.
      result_.isUncertain |= result_.problem.empty();
    }
    const ElementType type = typeOf(expected_, expected);
    if (standard_.hasTies && !type.isFloating())
      return {};
    Allowance allowance{standard_.checks.tolerance};
    if (standard_.checks.reorder && standard_.checks.tolerance == 0)
      allowance =
          allowanceFor(type, static_cast<double>(standard_.inputSize * type.size) / wanted.size);
    size_t nudges = kNudges;
    if (standard_.jittered)
      allowance.nudged = [&] {
        std::vector<std::string_view> nudged;
        for (const Outcome &moved : standard_.jittered(nudges))
          nudged.push_back((moved.*list)[index].contents->bytes);
        return nudged;
      };
    // Results that are kept in full were not computed in the precision of shorter inputs.
    if (type.isFloating() && type.size > 2 && standard_.inputEpsilon > type.epsilon())
      allowance.nudgeScale = type.epsilon() / standard_.inputEpsilon;
    ValueComparison values = compareValues(wanted.bytes, got.bytes, type, allowance);
    result_.hasOtherBits |=
        !standard_.checks.isExact() && values.difference.count == 0 && values.undetermined == 0;
    if (result_.problem.empty())
      result_.isInStructs = facts.type.kind == ElementType::Kind::Unknown;
    // Among many results, a few nudges may all miss one by chance.
    if (standard_.jittered && values.needsSensitivity && values.difference.count > 0 &&
        values.difference.count <= values.difference.total / kRare) {
      nudges = kMostNudges;
      values = compareValues(wanted.bytes, got.bytes, type, allowance);
    }
    // In the tail of an activation such as GELU, a result is far smaller than the sum that it is
    // of.
    if (Difference &difference = values.difference;
        difference.count > 0 && difference.count == values.withinNeighbours &&
        difference.count <= difference.total / kRare && standard_.addsUpAlike &&
        standard_.addsUpAlike()) {
      result_.notes.push_back("on random inputs, a few small results differ by as much as rounding "
                              "moves their larger neighbours");
      values.largestError = std::max(values.largestError, values.worstError);
      difference.count = 0;
    }
    // Nothing tells how far 16-bit sums may drift, if their inputs were not recognised.
    if (type.guessed && type.size == 2 && standard_.checks.reorder && standard_.inputSize == 0)
      values.doubtful = values.difference.count;
    return values;
  }

  void take(ValueComparison values, const std::string &where) {
    result_.largestError = std::max(result_.largestError, values.largestError);
    result_.differingElements += values.difference.count;
    result_.undetermined += values.undetermined;
    result_.needsSensitivity |= values.needsSensitivity;
    if (values.difference.count == 0)
      return;
    if (values.difference.total == 0) {
      result_.isUncertain |= result_.problem.empty() && values.undetermined > 0;
      return complain(concat("the digests of ", where,
                             " differ; with a larger --max-size, its numbers are compared"));
    }
    values.difference.where = where;
    const bool isDoubtful = values.doubtful == values.difference.count;
    result_.isUncertain |= result_.problem.empty() && isDoubtful;
    complain(concat(values.difference.count, " of ", counted(values.difference.total, "element"),
                    values.difference.count == 1 ? " differs in " : " differ in ", where,
                    isDoubtful ? ", perhaps only by rounding" : ""));
    if (result_.differences.size() < kMaxDifferences)
      result_.differences.push_back(values.difference);
  }

  bool agreesInOtherOrder() {
    const std::vector<size_t> order = expected_.isGlimpse
                                          ? std::vector<size_t>()
                                          : reorderedDownloads(*expected_.script, *actual_.script);
    if (order.size() != expected_.downloads.size() || order.size() != actual_.downloads.size() ||
        std::ranges::equal(expected_.downloads, actual_.downloads,
                           [](auto &one, auto &other) { return *one.contents == *other.contents; }))
      return false;
    std::vector<ValueComparison> all;
    for (size_t index = 0; index < order.size(); ++index) {
      const Observation &actual = actual_.downloads[order[index]];
      if (actual.contents->size != expected_.downloads[index].contents->size ||
          all.emplace_back(compare(&Outcome::downloads, index, actual)).difference.count > 0)
        return false;
    }
    for (const ValueComparison &values : all)
      take(values, {});
    return true;
  }

  void compareDownloads() {
    result_.isReordered = agreesInOtherOrder();
    if (result_.isReordered)
      return;
    const size_t count = std::min(expected_.downloads.size(), actual_.downloads.size());
    size_t alike = 0;
    while (alike < count &&
           expected_.downloads[alike].contents->size == actual_.downloads[alike].contents->size)
      ++alike;
    if (expected_.downloads.size() != actual_.downloads.size()) {
      result_.incomparable =
          concat("the host fetches results ", counted(actual_.downloads.size(), "time"),
                 ", against ", expected_.downloads.size());
      return compareCommonDownloads();
    }
    if (alike < count)
      result_.incomparable =
          concat("the host fetches ", counted(actual_.downloads[alike].contents->size, "byte"),
                 " in copy ", alike + 1, ", against ", expected_.downloads[alike].contents->size);
    for (size_t index = 0; index < alike; ++index) {
      const uint32_t buffer = expected_.downloads[index].place.buffer;
      const ValueComparison values = compare(&Outcome::downloads, index, actual_.downloads[index]);
      if (values.difference.count > 0 && !reported_.insert(buffer).second)
        continue;
      take(values, concat(count > 1 && !expected_.isGlimpse
                              ? concat("copy ", index + 1, " to the host, from ")
                              : "",
                          expected_.script->buffers[buffer].label));
    }
    if (alike < count)
      compareCommonDownloads();
  }

  /// Where the two fetch different things, what both fetch must still agree, or a weak checksum
  /// would hide the difference.
  void compareCommonDownloads() {
    const auto byRange = [](const Outcome &outcome) {
      std::map<std::tuple<size_t, size_t, size_t, std::string>, std::vector<size_t>> groups;
      for (size_t index = 0; index < outcome.downloads.size(); ++index) {
        const auto &[buffer, offset] = outcome.downloads[index].place;
        groups[{outcome.script->capture.buffers[buffer].bytes, offset,
                outcome.downloads[index].contents->size,
                outcome.script->buffers[buffer].type.name()}]
            .push_back(index);
      }
      return groups;
    };
    auto theirs = byRange(actual_);
    for (const auto &[range, ours] : byRange(expected_)) {
      const std::vector<size_t> &others = theirs[range];
      auto next = others.begin();
      for (size_t index = 0; index < ours.size() && ours.size() <= others.size(); ++index) {
        const auto against = [&](size_t other) {
          return compare(&Outcome::downloads, ours[index], actual_.downloads[other]);
        };
        next = std::find_if(next, others.end(),
                            [&](size_t other) { return against(other).difference.count == 0; });
        if (next == others.end())
          next = std::find_if(others.begin(), others.end(),
                              [&](size_t other) { return against(other).difference.count == 0; });
        if (next == others.end())
          return take(
              against(others[index]),
              expected_.script->buffers[expected_.downloads[ours[index]].place.buffer].label);
      }
    }
  }

  /// Buffers that may correspond have one key.
  static std::map<std::string, std::vector<uint32_t>> grouped(const Outcome &outcome) {
    std::map<std::string, std::vector<uint32_t>> groups;
    const std::vector<Capture::Buffer> &buffers = outcome.script->capture.buffers;
    for (uint32_t number = 0; number < buffers.size(); ++number)
      groups[concat(variableName(buffers[number]), " ", buffers[number].bytes)].push_back(number);
    return groups;
  }

  /// A candidate may allocate in another order, and add or drop scratch buffers. Each of the
  /// baseline's buffers needs a partner of its size that agrees with it.
  void compareBuffers() {
    auto theirs = grouped(actual_);
    for (const auto &[key, ours] : grouped(expected_)) {
      std::vector<uint32_t> &free = theirs[key];
      std::vector<uint32_t> unpaired;
      for (const uint32_t buffer : ours)
        if (!takePartner(buffer, free))
          unpaired.push_back(buffer);
      for (size_t index = 0; index < unpaired.size(); ++index) {
        const uint32_t buffer = unpaired[index];
        const std::string &label = expected_.script->buffers[buffer].label;
        if (unpaired.size() > free.size() && !expected_.buffers[buffer].untouched)
          excuse(buffer, !free.empty());
        if (unpaired.size() > free.size() || reported_.contains(buffer))
          continue;
        // Inputs may be laid out differently, or be unused now; only what kernels wrote counts.
        const Observation &partner = actual_.buffers[free[index]];
        const Script::BufferFacts &facts = expected_.script->buffers[buffer];
        if ((expected_.buffers[buffer].untouched && partner.untouched) ||
            (facts.isUploaded && facts.isOnlyRead &&
             !actual_.script->buffers[free[index]].isUploaded))
          continue;
        const bool wasAgreed = result_.problem.empty();
        take(compare(&Outcome::buffers, buffer, partner), label);
        // As when two buffers now take turns, or an input passes through a part of its buffer.
        if (wasAgreed && !result_.problem.empty() &&
            facts.role == Script::BufferFacts::Role::Other &&
            (!keptPlaceOf(buffer) || copiesIn(actual_) < copiesIn(expected_) ||
             (facts.isOnlyRead &&
              actual_.script->uploads.size() > expected_.script->uploads.size()))) {
          result_.isUncertain = true;
          result_.problem += "; if that is only scratch memory, give --compare outputs";
        }
      }
    }
  }

  /// Only scratch memory may be gone. `hasRival`: some buffer of its size has other contents.
  void excuse(uint32_t buffer, bool hasRival) {
    using Role = Script::BufferFacts::Role;
    const Script::BufferFacts &facts = expected_.script->buffers[buffer];
    const std::string text = concat("the candidate has no counterpart of ", facts.label);
    if (facts.role == Role::Other || (facts.role == Role::Updated && !hasRival))
      return result_.notes.push_back(text);
    result_.isUncertain |= result_.problem.empty();
    result_.lacksContents |= hasRival && !expected_.buffers[buffer].contents->isWhole();
    complain(text + ", which holds a result; if that does not matter, give --compare outputs");
  }

  /// The candidate's own, if its last launch with that is given the same buffers.
  std::optional<uint32_t> keptPlaceOf(uint32_t buffer) const {
    const auto own = actual_.script->counterpartOf(*expected_.script, buffer);
    return own && actual_.script->buffers[*own].lastCompany ==
                       expected_.script->buffers[buffer].lastCompany
               ? own
               : std::nullopt;
  }

  bool takePartner(uint32_t buffer, std::vector<uint32_t> &free) {
    constexpr size_t kMaxTried = 8;
    // Two results may have been swapped.
    const auto place = expected_.script->buffers[buffer].role == Script::BufferFacts::Role::Other
                           ? std::nullopt
                           : keptPlaceOf(buffer);
    const auto mayStandIn = [&](uint32_t other) { return other == place.value_or(other); };
    auto partner = std::find_if(free.begin(), free.end(), [&](uint32_t other) {
      return mayStandIn(other) &&
             *actual_.buffers[other].contents == *expected_.buffers[buffer].contents;
    });
    for (size_t index = 0, tried = 0;
         partner == free.end() && index < free.size() && tried < kMaxTried; ++index) {
      if (!mayStandIn(free[index]))
        continue;
      ++tried;
      const Observation &other = actual_.buffers[free[index]];
      if (other.untouched != expected_.buffers[buffer].untouched)
        continue;
      if (const ValueComparison values = compare(&Outcome::buffers, buffer, other);
          values.difference.count == 0) {
        take(values, {});
        partner = free.begin() + index;
        break;
      }
    }
    if (partner == free.end())
      return false;
    free.erase(partner);
    return true;
  }

  const Outcome &expected_;
  const Outcome &actual_;
  const Standard &standard_;
  Agreement result_;
  std::set<uint32_t> reported_;
};

} // namespace

Nudges nudgesBy(std::function<Outcome(uint64_t jitter)> play,
                std::shared_ptr<std::vector<Outcome>> known) {
  return [play = std::move(play), known = std::move(known)](size_t count) {
    while (known->size() < count)
      known->push_back(play(known->size() + 1));
    return std::span<const Outcome>(*known).first(count);
  };
}

Agreement agreementOf(const Outcome &expected, const Outcome &actual, const Standard &standard) {
  return Comparer(expected, actual, standard).run();
}

bool isDegenerate(const Outcome &outcome) {
  constexpr size_t kSamples = 4096;
  double total = 0;
  double lost = 0;
  for (const Observation &result :
       outcome.downloads.empty() ? outcome.buffers : outcome.downloads) {
    ElementType type = outcome.script->buffers[result.place.buffer].type;
    if (type.kind == ElementType::Kind::Unknown && isLost(outcome, result, 0))
      type = {ElementType::Kind::Float, 4, true};
    const std::string_view bytes = result.contents->typical();
    const size_t count = result.untouched ? 0 : bytes.size() / type.size;
    const size_t stride = (count / kSamples) | 1;
    const double weight = count > 0 ? static_cast<double>(result.contents->size) / bytes.size() : 0;
    total += weight * count;
    for (size_t index = 0; type.isFloating() && index < count; index += stride)
      lost += std::isfinite(type.valueOf(type.bitsAt(bytes, index))) ? 0 : weight * stride;
  }
  return lost > 0.9 * total;
}

std::set<uint32_t> lostResults(const Outcome &outcome, Checks::Scope scope, uint8_t freshByte) {
  std::set<uint32_t> lost;
  for (const Observation &result : outcome.downloads)
    if (isLost(outcome, result, freshByte))
      lost.insert(result.place.buffer);
    else
      lost.erase(result.place.buffer);
  for (const Observation &result : outcome.buffers)
    if (scope == Checks::Scope::Buffers && result.contents && isLost(outcome, result, freshByte))
      lost.insert(result.place.buffer);
  return lost;
}

} // namespace cuperf
