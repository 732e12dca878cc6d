#include "Exec/Judge/Glimpses.h"

#include "Exec/Coverage/Accesses.h"
#include "Exec/Coverage/Functions.h"

#include <algorithm>
#include <ranges>

namespace cuperf {
namespace {

using Kind = record::Event::Kind;

constexpr size_t kMaxGlimpsedLaunches = 4;
/// Kinds of launches of one kernel that are looked into.
constexpr size_t kMaxConsidered = 16;

bool isOverwritten(const Script &script, Accesses &accesses, size_t line, uint32_t buffer) {
  while (++line < script.capture.steps.size()) {
    const Capture::Step &step = script.capture.steps[line];
    if (script.onlyPeeks(line) || std::ranges::count(script.buffersOf(line), buffer) == 0)
      continue;
    if (step.kind != Kind::Launch)
      return step.kind != Kind::Download && step.target.buffer == buffer;
    const Footprint footprint = accesses.of(line);
    if (footprint.read.contains(buffer) || footprint.written.contains(buffer))
      return !footprint.read.contains(buffer);
  }
  return false;
}

/// The baseline's launches and the candidate's that stand for them. Where launches were added or
/// dropped, such as a warm-up, those of each kernel are paired from the end.
std::pair<std::vector<size_t>, std::vector<size_t>> pairedLaunches(const Script &baseline,
                                                                   const Script &candidate) {
  std::vector<size_t> theirs = baseline.launches(), ours = candidate.launches();
  if (theirs.size() == ours.size())
    return {theirs, ours};
  std::map<std::string, std::vector<size_t>> byKernel;
  for (const size_t line : std::exchange(theirs, {}))
    byKernel[stableName(baseline.capture.steps[line].launch.kernel)].push_back(line);
  for (const size_t line : std::exchange(ours, {}) | std::views::reverse)
    if (auto &lines = byKernel[stableName(candidate.capture.steps[line].launch.kernel)];
        !lines.empty()) {
      theirs.push_back(lines.back());
      ours.push_back(line);
      lines.pop_back();
    }
  std::ranges::reverse(theirs);
  std::ranges::reverse(ours);
  return {theirs, ours};
}

} // namespace

std::vector<Glimpses> findGlimpses(const Script &baseline, const Script &candidate,
                                   const std::vector<ChangedKernel> &kernels, int arch) {
  const auto [theirs, ours] = pairedLaunches(baseline, candidate);
  std::vector<Glimpses> samples = {{.areAlike = true}, {.areAlike = false}};
  Accesses accesses(baseline, arch);
  std::map<std::string_view, std::set<std::pair<Strings, std::string>>> seen;
  std::map<std::string_view, size_t> taken;
  // From the end, as a launch that is repeated is seen in its last turn.
  for (size_t index = ours.size(); index-- > 0;) {
    const std::string &kernel = candidate.capture.steps[ours[index]].launch.kernel;
    if (taken[kernel] == kMaxGlimpsedLaunches || seen[kernel].size() == kMaxConsidered)
      continue;
    const record::Launch &before = baseline.capture.steps[theirs[index]].launch;
    const Strings arguments = candidate.neutralArguments(ours[index]),
                  original = baseline.neutralArguments(theirs[index]);
    const bool isChanged = std::ranges::count(kernels, kernel, &ChangedKernel::symbol) > 0;
    const bool isLaunchedAnew =
        !isChanged &&
        (before.shape != candidate.capture.steps[ours[index]].launch.shape ||
         arguments != original) &&
        stableName(before.kernel) == stableName(kernel);
    if ((!isChanged && !isLaunchedAnew) ||
        !seen[kernel].emplace(arguments, baseline.settingsOf(theirs[index])).second)
      continue;
    Glimpses &glimpses =
        samples[isLaunchedAnew || std::ranges::mismatch(original, arguments).in1 == original.end()
                    ? 0
                    : 1];
    const Footprint footprint = accesses.of(theirs[index]);
    const size_t known = glimpses.baseline.size();
    for (const uint32_t buffer : footprint.written)
      if (const auto own = candidate.counterpartOf(baseline, buffer);
          own && std::ranges::count(candidate.buffersOf(ours[index]), *own) > 0 &&
          isOverwritten(baseline, accesses, theirs[index], buffer)) {
        const bool isSpoilt = !footprint.read.contains(buffer) && !footprint.readsElsewhere;
        glimpses.baseline.push_back({theirs[index], buffer, isSpoilt});
        glimpses.candidate.push_back({ours[index], *own, isSpoilt});
      }
    taken[kernel] += glimpses.baseline.size() > known;
  }
  std::erase_if(samples, [](const Glimpses &each) { return each.baseline.empty(); });
  return samples;
}

} // namespace cuperf
