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

std::string kernelAt(const Script &script, size_t line) {
  return stableName(script.capture.steps[line].launch.kernel);
}

std::set<std::string> kernelsOf(const Script &script) {
  std::set<std::string> kernels;
  for (const size_t line : script.launches())
    kernels.insert(kernelAt(script, line));
  return kernels;
}

/// The buffers that a launch is given, by names that hold in both programs.
std::set<uint64_t> tagsAt(const Script &script, size_t line) {
  std::set<uint64_t> tags;
  for (const uint32_t buffer : script.buffersOf(line))
    tags.insert(script.buffers[buffer].tag);
  return tags;
}

/// The baseline's launches and the candidate's that stand for them. Where launches were added,
/// dropped or moved, such as a warm-up, they are paired from the end: those of each kernel, and
/// those of a new kernel with those of one that is gone and had the same buffers.
std::pair<std::vector<size_t>, std::vector<size_t>> pairedLaunches(const Script &baseline,
                                                                   const Script &candidate) {
  std::vector<size_t> theirs = baseline.launches(), ours = candidate.launches();
  const std::set<std::string> before = kernelsOf(baseline), after = kernelsOf(candidate);
  if (std::ranges::equal(theirs, ours, [&](size_t their, size_t our) {
        const std::string kernel = kernelAt(candidate, our);
        return kernel == kernelAt(baseline, their) || !before.contains(kernel) ||
               !after.contains(kernelAt(baseline, their));
      }))
    return {theirs, ours};
  using Key = std::pair<std::string, std::set<uint64_t>>;
  const auto keyOf = [](const Script &script, size_t line, const std::set<std::string> &others) {
    const std::string kernel = kernelAt(script, line);
    return others.contains(kernel) ? Key(kernel, {}) : Key({}, tagsAt(script, line));
  };
  std::map<Key, std::vector<size_t>> unpaired;
  for (const size_t line : std::exchange(theirs, {}))
    unpaired[keyOf(baseline, line, after)].push_back(line);
  for (const size_t line : std::exchange(ours, {}) | std::views::reverse)
    if (auto &lines = unpaired[keyOf(candidate, line, before)]; !lines.empty()) {
      theirs.push_back(lines.back());
      ours.push_back(line);
      lines.pop_back();
    }
  std::ranges::reverse(theirs);
  std::ranges::reverse(ours);
  return {theirs, ours};
}

/// The candidate's buffer that its launch is given for one of the baseline's. One whose size has
/// changed is known by its place among the arguments.
std::optional<uint32_t> counterpartAt(const Script &baseline, size_t theirs, uint32_t buffer,
                                      const Script &candidate, size_t ours) {
  const std::vector<uint32_t> before = baseline.buffersOf(theirs),
                              after = candidate.buffersOf(ours);
  if (const auto own = candidate.counterpartOf(baseline, buffer);
      own && std::ranges::count(after, *own) > 0)
    return own;
  const size_t place = std::ranges::find(before, buffer) - before.begin();
  if (before.size() != after.size() || place == before.size() ||
      baseline.buffers[buffer].type != candidate.buffers[after[place]].type)
    return std::nullopt;
  return after[place];
}

/// A launch's arguments, with each pointer's offset but not its buffer.
Strings argumentsWithoutBuffers(const Script &script, size_t line) {
  Strings arguments = script.capture.steps[line].launch.arguments;
  for (const Script::Pointer &pointer : script.pointers[line])
    std::memcpy(&arguments[pointer.argument][pointer.at], &pointer.place.offset, sizeof(uint64_t));
  return arguments;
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
    const Strings arguments = argumentsWithoutBuffers(candidate, ours[index]),
                  original = argumentsWithoutBuffers(baseline, theirs[index]);
    const bool isChanged = std::ranges::count(kernels, kernel, &ChangedKernel::symbol) > 0;
    const bool isLaunchedAnew =
        !isChanged &&
        (before.shape != candidate.capture.steps[ours[index]].launch.shape ||
         candidate.neutralArguments(ours[index]) != baseline.neutralArguments(theirs[index])) &&
        stableName(before.kernel) == stableName(kernel);
    if ((!isChanged && !isLaunchedAnew) ||
        !seen[kernel]
             .emplace(candidate.neutralArguments(ours[index]), baseline.settingsOf(theirs[index]))
             .second)
      continue;
    Glimpses &glimpses =
        samples[isLaunchedAnew || std::ranges::mismatch(original, arguments).in1 == original.end()
                    ? 0
                    : 1];
    const Footprint footprint = accesses.of(theirs[index]);
    const size_t known = glimpses.baseline.size();
    for (const uint32_t buffer : footprint.written)
      if (const auto own = counterpartAt(baseline, theirs[index], buffer, candidate, ours[index]);
          own && isOverwritten(baseline, accesses, theirs[index], buffer)) {
        const bool isSpoilt = !footprint.read.contains(buffer) && !footprint.readsElsewhere;
        const uint64_t bytes =
            std::min(baseline.capture.buffers[buffer].bytes, candidate.capture.buffers[*own].bytes);
        glimpses.baseline.push_back({theirs[index], buffer, isSpoilt, bytes});
        glimpses.candidate.push_back({ours[index], *own, isSpoilt, bytes});
      }
    taken[kernel] += glimpses.baseline.size() > known;
  }
  std::erase_if(samples, [](const Glimpses &each) { return each.baseline.empty(); });
  return samples;
}

} // namespace cuperf
