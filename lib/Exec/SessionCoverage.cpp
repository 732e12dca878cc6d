// The further builds and runs with which a Session shows that the changed code ran.
#include "Exec/Session.h"

#include "Core/GeneratedCode.h"
#include "Exec/Coverage/Changes.h"
#include "Exec/Coverage/Counters.h"
#include "Exec/Coverage/Functions.h"
#include "Exec/ResultLine.h"

#include <algorithm>

namespace cuperf {
namespace {

std::string firstErrorIn(std::string_view log) {
  for (const std::string_view line : splitLines(log))
    if (const size_t at = line.find(": error"); at != std::string_view::npos)
      return concat(": ", trim(line.substr(at + 2)));
  return {};
}

bool hasIdleKernels(const Recording &recording) {
  return !launches(recording) &&
         std::ranges::any_of(programsOf(recording), [](const std::string &path) {
           return fileName(path).find(".so") == std::string::npos && holdsDeviceCode(path);
         });
}

/// Whether a changed kernel that the baseline launches was not launched.
bool hasIdleOriginal(const Coverage &coverage, const Capture &baseline) {
  std::set<std::string_view> launched;
  for (const Capture::Step &step : baseline.steps)
    launched.insert(step.launch.kernel);
  return std::ranges::any_of(coverage.kernels, [&](const ChangedKernel &kernel) {
    // `restrict` may have added a `const` to its parameters.
    return kernel.launches == 0 && std::ranges::any_of(launched, [&](std::string_view symbol) {
             return record::shortName(std::string(symbol)) == record::shortName(kernel.symbol);
           });
  });
}

} // namespace

ForcedRuns Session::force(const Candidate &source, int most) const {
  // An interpreter has no cores to spare.
  return {source, most, !backend_.gpu().empty(),
          [this](const Command &command) { return recordBriefly(command); }};
}

std::future<ForcedRuns> Session::anticipate(const Candidate &source) const {
  const int most = backend_.gpu().empty() ? 0 : source.mostVariants().value_or(0);
  return most < 2 ? std::future<ForcedRuns>()
                  : std::async(
                        std::launch::async, [this, &source, most] { return force(source, most); });
}

/// Where a generated launcher chooses by speed alone, makes it take the variants that this size
/// does not. Returns whether there was one.
bool Session::tryVariants(Candidate &source, const Recording &unforced,
                          std::future<ForcedRuns> &anticipated, Comparison &result,
                          std::map<std::string, std::string> &unreached) {
  const auto isCovered = [&] {
    return unreached.empty() &&
           std::ranges::all_of(result.coverage.kernels, &ChangedKernel::isCovered);
  };
  const std::optional<int> most = isCovered() ? std::nullopt : source.mostVariants();
  if (!most || (most == 0 && !hasIdleOriginal(result.coverage, baseline_.capture)))
    return false;
  // A project's copy is built again more quickly than a new one.
  source.program = {};
  ForcedRuns runs = anticipated.valid() ? anticipated.get() : force(source, *most);
  if (!runs.program().isBuilt()) {
    result.coverage.gaps.emplace_back(
        "the program does not compile with its launchers' variants forced");
    result.log = runs.program().build.output;
    return false;
  }
  for (const int variant : runs.variants()) {
    if (isCovered())
      break;
    const Recording run = runs.take(variant);
    eraseReached(unreached, run);
    if (run.result.succeeded() && launchAlike(run.capture, unforced.capture))
      continue;
    Comparison forced = examine(run, {.timed = false}, &source);
    if (forced.verdict != Verdict::Match) {
      forced.reason = concat("with variant ", variant, " of its launchers forced, ", forced.reason);
      result = forced;
      break;
    }
    readCounters(source, forced.coverage, variant);
    addForcedRun(result.coverage, forced.coverage);
    if (forced.largestError > result.largestError)
      std::tie(result.largestError, result.reason) = std::tie(forced.largestError, forced.reason);
  }
  return true;
}

/// Builds and runs each side whose changes have counters.
void Session::readCounters(const Candidate &source, Coverage &coverage,
                           std::optional<int> variant) {
  const auto read = [&](const Program &program, const Instrumented &counted) {
    Command command = program.command;
    if (variant)
      command.environment[kForcedVariantVariable] = concat(*variant);
    Ruling ruling{{.reason = "it does not compile with them" + firstErrorIn(program.build.output)}};
    if (program.isBuilt()) {
      const Recording run = recordBriefly(command);
      const auto problem = breakdownOf(run) ? breakdownOf(run) : run.capture.obstacle();
      ruling = problem || !run.result.succeeded()
                   ? Ruling{{.reason = "it " + problem.value_or(run.result.describeEnd())}}
                   : hear({.candidate = run.folder, .counted = counted});
    }
    if (ruling.comparison.verdict != Verdict::Match)
      coverage.gaps.push_back(
          concat("the program needs counters to show that the change at ",
                 *std::ranges::max_element(counted.places, {},
                                           [](const std::string &place) { return !place.empty(); }),
                 " ran, but ", ruling.comparison.reason));
    return ruling;
  };
  const auto &[added, dropped] = std::tie(coverage.added, coverage.dropped);
  if (!added.files.empty()) {
    Ruling ruling = read(source.buildWith(added.files, variant.has_value()), added);
    for (ChangedKernel &kernel : coverage.kernels)
      for (const size_t counter :
           ruling.idleCounters[kernel.isForced ? "" : stableName(kernel.symbol)])
        addUnreached(kernel, added.places.at(counter));
    if (const auto gap = findRuledOutChange(added, ruling.heldCounters);
        gap && !variant && ruling.comparison.verdict == Verdict::Match)
      coverage.gaps.push_back(*gap);
  }
  if (dropped.files.empty() || variant || shortfallOf(coverage, {}))
    return;
  std::set<std::string> places;
  for (const auto &[kernel, idle] :
       read(source.buildOriginalWith(dropped.files), dropped).idleCounters)
    for (const size_t counter : idle)
      places.insert(dropped.places.at(counter));
  if (!places.empty())
    coverage.gaps.push_back(unreachedOriginals(places));
}

/// A checksum covers a kernel if it changes when the kernel's launches do nothing.
void Session::coverByLines(const Recording &candidate, const Changes &changes, double tolerance,
                           Comparison &result) const {
  Coverage &coverage = result.coverage;
  const bool wasFollowed = coverage.isKnown;
  if (!wasFollowed)
    coverage = {true, changes.kernels};
  if (hasIdleKernels(candidate))
    coverage.gaps.push_back(candidate.capture.processes == 0
                                ? "the candidate " + whyNothingWasSeen(candidate, backend_)
                                : "the program launches no kernel");
  if (!coverage.gaps.empty())
    result.log = candidate.result.output;
  if (const auto gap =
          wasFollowed || changes.kernels.empty() || options_.checks.scope == Checks::Scope::Line
              ? std::nullopt
              : findUnfollowedChange(changes.revisions))
    coverage.gaps.push_back(*gap);
  bool isLibraryCompared = false;
  for (ChangedKernel &kernel : coverage.kernels) {
    kernel.isCompared =
        kernel.launches > 0 &&
        !resultLinesAgree(
            candidate.result,
            record(candidate.command, GpuTurn::Use::Shared, {.omitted = kernel.symbol}).result,
            tolerance);
    isLibraryCompared |= kernel.isLibrary && kernel.isCompared;
  }
  for (ChangedKernel &kernel : coverage.kernels)
    kernel.isCompared |= kernel.isLibrary && isLibraryCompared;
}

} // namespace cuperf
