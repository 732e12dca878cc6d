#include "Exec/Host/HostCheck.h"

#include "Exec/Coverage/PtxCode.h"
#include "Exec/Replay/Script.h"
#include "Record/Plan.h"

#include <algorithm>

namespace cuperf {
namespace {

using Kind = record::Event::Kind;

/// The first is slowed down, and the others are for the noise in times of the host's own work.
constexpr int kBaselineReruns = 3;
constexpr int kAnyArch = 90;

HostOutput outputOf(const Recording &run) { return {run.result.output, run.written, run.wasCut()}; }

std::vector<size_t> downloadsOf(const Capture &capture) {
  std::vector<size_t> lines;
  for (size_t line = 0; line < capture.steps.size(); ++line)
    if (capture.steps[line].kind == Kind::Download)
      lines.push_back(line);
  return lines;
}

/// The baseline's results, where the candidate's differ from them within the tolerance.
std::map<size_t, std::string_view> substitutesFor(const Capture &candidate,
                                                  const Capture &baseline) {
  const std::vector<size_t> ours = downloadsOf(candidate), theirs = downloadsOf(baseline);
  std::map<size_t, std::string_view> substitutes;
  const Script script(baseline);
  for (size_t index = 0; index < std::min(ours.size(), theirs.size()); ++index)
    if (const Capture::Step &wanted = baseline.steps[theirs[index]],
        &got = candidate.steps[ours[index]];
        wanted.contents.size() == got.data.size && wanted.data.hash != got.data.hash &&
        script.pointers[theirs[index]].empty())
      substitutes[index] = wanted.contents;
  return substitutes;
}

/// Whether the host can reach memory that the device may still be using.
bool sharesMemory(const Capture &capture) {
  return std::ranges::any_of(capture.steps, [](const Capture::Step &step) {
    return step.memory != record::MemoryKind::Device ||
           (step.async && (step.kind == Kind::Upload || step.kind == Kind::Download));
  });
}

/// Whether the recorder gives up keeping what kernels write to such memory from the host.
bool sharesTooMuch(const Capture &capture) {
  std::map<uint32_t, uint64_t> withheld;
  for (const Capture::Step &step : capture.steps) {
    if (step.kind == Kind::Allocate && step.memory != record::MemoryKind::Device)
      withheld[step.target.buffer] = 0;
    if (step.kind == Kind::Free)
      withheld.erase(step.target.buffer);
    if (step.kind != Kind::Launch)
      continue;
    for (auto &[buffer, bytes] : withheld)
      if (bytes += capture.buffers[buffer].bytes; bytes > record::kMaxWithheldBytes)
        return true;
  }
  return false;
}

} // namespace

HostCheck::HostCheck(const Recording &baseline, const OutputComparer &comparer, bool hasSpareCores,
                     Run run)
    : baseline_(baseline), comparer_(comparer), hasSpareCores_(hasSpareCores), run_(std::move(run)),
      expected_(outputOf(baseline)) {}

void HostCheck::start(int run) {
  if (std::ssize(started_) == run)
    started_.push_back(
        std::async(hasSpareCores_ ? std::launch::async : std::launch::deferred,
                   [this, run] { return run_(baseline_.command, {.dawdles = run == 0}); }));
}

void HostCheck::anticipate() {
  if (!trim(expected_.printed).empty())
    start(0);
}

OutputComparer::Result HostCheck::compare(const Recording &run, const Circumstances &given) {
  const HostOutput actual = outputOf(run);
  OutputComparer::Sides sides{expected_, reruns_, actual, given.settings,
                              !given.changes || given.changes->otherStatements ||
                                  given.changes->macros};
  OutputComparer::Result result = comparer_.compare(sides);
  sides.isUnordered = result.difference && given.mayKernelsPrint &&
                      mentionsAny(baseline_.capture.images, {"vprintf"}, kAnyArch);
  if (sides.isUnordered)
    result = comparer_.compare(sides);
  while (result.difference && rerunsTried_ < kBaselineReruns) {
    // Where the slowed run does not explain a difference, one plain run seldom does.
    for (int run = rerunsTried_; run < (rerunsTried_ == 0 ? 1 : kBaselineReruns); ++run)
      start(run);
    if (const Recording again = started_[rerunsTried_++].get(); again.result.succeeded())
      reruns_.push_back(outputOf(again));
    result = comparer_.compare(sides);
  }
  return result;
}

/// Runs the program again, and lets its host see results only once it has waited for them.
std::optional<std::string> HostCheck::findHaste(const Recording &first, Disturbance disturbance,
                                                const Circumstances &given) {
  disturbance.withholds = true;
  const Recording late = run_(first.command, disturbance);
  if (const Strings faults = late.capture.messages(Kind::Fault); !faults.empty())
    return faults[0];
  const std::string lead =
      "the host uses results that it has not waited for; when they come late, it ";
  if (!late.result.succeeded())
    return lead + late.result.describeEnd();
  if (const auto difference = compare(late, given).difference)
    return lead + *difference;
  if (!given.inputsVary && disturbance.substitutes.empty() &&
      Script(late.capture).uploadHashes != Script(first.capture).uploadHashes)
    return lead + "uploads other data";
  return std::nullopt;
}

/// Fresh pages hold zeros, which hides a dropped initialisation.
std::optional<std::string> HostCheck::findStaleness(const Recording &first, Disturbance disturbance,
                                                    const Circumstances &given, bool isExact) {
  disturbance.dirties = true;
  const Recording dirty = run_(first.command, disturbance);
  const auto resultsOf = [](const Capture &capture) {
    std::vector<uint64_t> hashes;
    for (const size_t line : downloadsOf(capture))
      hashes.push_back(capture.steps[line].data.hash);
    return hashes;
  };
  if (!dirty.result.succeeded())
    return dirty.result.describeEnd();
  if (const auto difference = compare(dirty, given).difference)
    return difference;
  if (isExact && resultsOf(dirty.capture) != resultsOf(first.capture))
    return "fetches other results";
  return std::nullopt;
}

void HostCheck::check(const Recording &candidate, const Circumstances &given, Comparison &result) {
  OutputComparer::Result output = compare(candidate, given);
  // Given the same results to the bit, a host that has not changed must give the same answer.
  Disturbance disturbance;
  if (output.difference && result.largestError > 0 && !given.inputsVary)
    disturbance.substitutes = substitutesFor(candidate.capture, baseline_.capture);
  if (!disturbance.substitutes.empty())
    output = compare(run_(candidate.command, disturbance), given);
  // A figure with a unit is a time that was steady by chance, or an answer of changed host code.
  if (output.difference &&
      !compare(candidate, {given.settings, false, HostChanges(), given.mayKernelsPrint})
           .difference) {
    const std::string difference = *output.difference;
    for (int run = 0; output.difference && run < kBaselineReruns; ++run)
      output = compare(run_(candidate.command, disturbance), given);
    if (std::exchange(output.difference, std::nullopt))
      result.coverage.gaps.push_back(
          concat("the candidate ", difference, "; if that is a time, give --ignore-output"));
  }
  if (output.difference) {
    result.verdict = Verdict::Mismatch;
    result.reason = "the candidate " + *output.difference;
    result.notes.emplace_back(
        "the device's results agree; if this output may differ, give --ignore-output");
    return;
  }
  if (const auto haste = sharesMemory(candidate.capture) ? findHaste(candidate, disturbance, given)
                                                         : std::nullopt) {
    if (!baselineIsHasty_)
      baselineIsHasty_ = sharesMemory(baseline_.capture) && findHaste(baseline_, {}, given);
    if (!*baselineIsHasty_) {
      result.verdict = Verdict::Mismatch;
      result.reason = "the candidate races: " + *haste;
      return;
    }
    result.notes.emplace_back(
        "the host's waits were not checked, as the baseline's run changes when results come late");
  }
  const bool isExact = result.largestError == 0;
  const bool isHostChanged = given.changes && given.changes->otherStatements;
  if (const auto stale = isHostChanged && !given.inputsVary
                             ? findStaleness(candidate, disturbance, given, isExact)
                             : std::nullopt;
      stale && !findStaleness(baseline_, {}, given, isExact))
    result.coverage.gaps.push_back(
        "when the host's new memory does not hold zeros, the candidate " + *stale);
  if (sharesTooMuch(candidate.capture))
    result.notes.emplace_back("the host's waits for kernels that write large managed or mapped "
                              "buffers were not all checked; try a smaller size");
  if (isHostChanged && !expected_.isCut)
    for (const auto &[path, contents] : expected_.files)
      if (!comparer_.ignores(displayPath(path)) &&
          std::ranges::any_of(reruns_,
                              [&](const HostOutput &rerun) { return !rerun.files.contains(path); }))
        result.coverage.gaps.push_back(concat(
            "the host's code has changed, and ", displayPath(path),
            " cannot be compared, as its name varies; fix the name, or give --ignore-output"));
  if (given.inputsVary && isHostChanged)
    result.coverage.gaps.emplace_back(
        "the host's code has changed, and its answer cannot be compared, as the program's data "
        "differ from run to run; fix their seed");
  if (!trim(expected_.printed).empty() || !expected_.files.empty())
    result.checked.push_back(
        concat("what the host prints", expected_.files.empty() ? "" : " and writes",
               output.excused > 0 ? concat(", but for ", counted(output.excused, "time"),
                                           " or other varying word", output.excused > 1 ? "s" : "")
                                  : ""));
}

} // namespace cuperf
