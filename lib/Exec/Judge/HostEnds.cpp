#include "Exec/Judge/HostEnds.h"

#include <algorithm>
#include <set>
#include <utility>

namespace cuperf {
namespace {

/// Results this small are mostly on the stack, which the compiler may lay out anew.
constexpr uint64_t kScalarsBytes = 64;
/// The earlier downloads that each is set beside.
constexpr size_t kNeighbours = 8;

const Capture::Step &firstPartOf(const Script &script, size_t download) {
  return script.capture.steps[script.downloads[download].front()];
}

/// The downloads whose parts adjoin on the device, but not on the host.
size_t countScattered(const Script &script) {
  return std::ranges::count_if(script.downloads, [&](const std::vector<size_t> &lines) {
    return std::ranges::adjacent_find(lines, [&](size_t line, size_t next) {
             const Capture::Step &one = script.capture.steps[line];
             const Capture::Step &other = script.capture.steps[next];
             return one.address != 0 && one.rows.count == 1 &&
                    other.address != one.address + one.bytes;
           }) != lines.end();
  });
}

/// How far on the host a download lands from another.
int64_t distanceIn(const Script &script, size_t from, size_t to) {
  return static_cast<int64_t>(firstPartOf(script, to).address - firstPartOf(script, from).address);
}

bool overlap(const Script &script, size_t one, size_t other) {
  const int64_t distance = distanceIn(script, one, other);
  return std::cmp_less(std::abs(distance), firstPartOf(script, distance > 0 ? one : other).bytes);
}

} // namespace

std::vector<size_t> reorderedDownloads(const Script &baseline, const Script &candidate) {
  const auto bySource = [](const Script &script) {
    std::vector<std::pair<uint64_t, size_t>> sources;
    sources.reserve(script.downloads.size());
    for (size_t index = 0; index < script.downloads.size(); ++index)
      sources.emplace_back(script.neutral(firstPartOf(script, index).source), index);
    std::ranges::sort(sources);
    return sources;
  };
  const auto ours = bySource(baseline), theirs = bySource(candidate);
  if (ours.size() != theirs.size() || ours == theirs)
    return {};
  std::vector<size_t> order(ours.size());
  for (size_t index = 0; index < ours.size(); ++index) {
    if (ours[index].first != theirs[index].first)
      return {};
    order[ours[index].second] = theirs[index].second;
  }
  return order;
}

std::optional<std::string> doubtAboutDownloads(const Script &baseline, const Script &candidate,
                                               bool isReordered) {
  const size_t count = std::min(baseline.downloads.size(), candidate.downloads.size());
  if (count == 0 || firstPartOf(baseline, 0).address == 0 || firstPartOf(candidate, 0).address == 0)
    return std::nullopt;
  if (countScattered(candidate) > countScattered(baseline))
    return "the parts of a result are copied to places on the host that do not adjoin, so nothing "
           "shows that each ends up where it belongs; copy them straight to their places";
  const std::vector<size_t> order =
      isReordered ? reorderedDownloads(baseline, candidate) : std::vector<size_t>();
  const auto own = [&](size_t index) { return order.empty() ? index : order[index]; };
  for (size_t to = 1; to < count; ++to)
    for (size_t from = to - std::min(to, kNeighbours); from < to; ++from) {
      const int64_t before = distanceIn(baseline, from, to);
      const int64_t after = distanceIn(candidate, own(from), own(to));
      const bool isLarge = firstPartOf(baseline, to).bytes > kScalarsBytes;
      const std::string copies = concat("copies ", from + 1, " and ", to + 1, " to the host ");
      if (isLarge && overlap(candidate, own(from), own(to)) && !overlap(baseline, from, to))
        return copies + "now overlap there, so nothing shows that both results are kept; copy "
                        "them straight to their places";
      if (own(from) > own(to) ? before == 0 || after == 0 || (before > 0) != (after > 0)
                              : before != 0 && after == -before && isLarge)
        return copies + "may go into each other's arrays; if they do not, keep the order of the "
                        "copies and of the arrays' allocations";
    }
  return std::nullopt;
}

bool movesEqualInputs(const Script &baseline, const Script &candidate,
                      const std::vector<Inputs::Counterpart> &counterparts) {
  // By the baseline's data: where their host arrays begin.
  std::map<uint64_t, std::set<record::Address>> before, after;
  std::map<uint64_t, uint64_t> sizes;
  for (size_t position = 0; position < baseline.uploads.size(); ++position)
    if (const Capture::Step &step = baseline.capture.steps[baseline.uploads[position]];
        step.contents.find_first_not_of('\0') != std::string_view::npos) {
      before[baseline.uploadHashes[position]].insert(step.address);
      sizes[baseline.uploadHashes[position]] = step.bytes;
    }
  for (size_t position = 0; position < counterparts.size(); ++position)
    if (const record::Address address =
            candidate.capture.steps[candidate.uploads[position]].address;
        address != 0 && counterparts[position].position != Inputs::kNone)
      after[baseline.uploadHashes[counterparts[position].position]].insert(
          address - counterparts[position].offset);
  return std::ranges::any_of(after, [&](const auto &own) {
    const auto haveOverlap = [&](const std::set<record::Address> &starts) {
      return std::ranges::adjacent_find(starts, [&](record::Address one, record::Address next) {
               return next - one < sizes[own.first];
             }) != starts.end();
    };
    const std::set<record::Address> &old = before[own.first];
    return own.second.size() < old.size() ||
           (!old.empty() && haveOverlap(own.second) && !haveOverlap(old));
  });
}

} // namespace cuperf
