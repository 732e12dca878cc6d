#include "Exec/Judge/HostEnds.h"

#include <algorithm>
#include <set>

namespace cuperf {
namespace {

/// Results this small are mostly on the stack, which the compiler may lay out anew.
constexpr uint64_t kScalarsBytes = 64;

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

} // namespace

std::vector<size_t> reorderedDownloads(const Script &baseline, const Script &candidate) {
  const auto bySource = [](const Script &script) {
    std::vector<std::pair<uint64_t, size_t>> sources;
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
  for (size_t index = 0; index < order.size(); ++index)
    if (const size_t other = order[index];
        other != index && (distanceIn(baseline, index, other) == 0 ||
                           (distanceIn(baseline, index, other) > 0) !=
                               (distanceIn(candidate, other, order[other]) > 0)))
      return {};
  return order;
}

std::optional<std::string> doubtAboutDownloads(const Script &baseline, const Script &candidate) {
  const size_t count = std::min(baseline.downloads.size(), candidate.downloads.size());
  if (count == 0 || firstPartOf(baseline, 0).address == 0)
    return std::nullopt;
  if (countScattered(candidate) > countScattered(baseline))
    return "the parts of a result are copied to places on the host that do not adjoin, so nothing "
           "shows that each ends up where it belongs; copy them straight to their places";
  if (!reorderedDownloads(baseline, candidate).empty())
    return std::nullopt;
  for (size_t index = 1; index < count; ++index)
    if (const int64_t distance = distanceIn(baseline, index - 1, index);
        distance != 0 && firstPartOf(baseline, index).bytes > kScalarsBytes &&
        distanceIn(candidate, index - 1, index) == -distance)
      return concat("copies ", index, " and ", index + 1,
                    " to the host seem to go into each other's arrays; if only the arrays' "
                    "allocations were exchanged, keep their order");
  return std::nullopt;
}

bool mergesEqualInputs(const Script &baseline, const Script &candidate) {
  // By the data: the host arrays that they come from, each for another buffer.
  const auto originsIn = [](const Script &script) {
    std::map<uint64_t, std::pair<std::set<record::Address>, std::set<uint32_t>>> ends;
    for (size_t position = 0; position < script.uploads.size(); ++position)
      if (const Capture::Step &step = script.capture.steps[script.uploads[position]];
          step.address != 0 && step.contents.find_first_not_of('\0') != std::string_view::npos) {
        ends[script.uploadHashes[position]].first.insert(step.address);
        ends[script.uploadHashes[position]].second.insert(step.target.buffer);
      }
    std::map<uint64_t, size_t> counts;
    for (const auto &[hash, own] : ends)
      counts[hash] = std::min(own.first.size(), own.second.size());
    return counts;
  };
  const std::map<uint64_t, size_t> before = originsIn(baseline);
  return std::ranges::any_of(originsIn(candidate), [&](const auto &own) {
    return before.contains(own.first) && own.second < before.at(own.first);
  });
}

} // namespace cuperf
