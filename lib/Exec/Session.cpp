#include "Exec/Session.h"

#include "Core/Error.h"
#include "Exec/Coverage/Changes.h"
#include "Exec/Coverage/Unreached.h"
#include "Exec/GpuTurn.h"
#include "Exec/LibraryWork.h"
#include "Exec/Registers.h"
#include "Exec/Replay/Script.h"
#include "Exec/ResultLine.h"
#include "Exec/Sanitizer.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <future>
#include <random>
#include <thread>
#include <unistd.h>

namespace cuperf {
namespace {

using Kind = record::Event::Kind;

/// Long enough for `time(nullptr)` to move on.
constexpr std::chrono::milliseconds kClockTick{1050};

/// The tolerance of `reorder` where there is only a checksum.
constexpr double kRegroupedChecksum = 1e-5;

constexpr int kScreeningRuns = 3;

/// A program mostly has its data, its results and a reference on the host too.
ptrdiff_t runsThatFit(const Capture &capture) {
  return std::clamp<uint64_t>(hostMemoryBytes() / (3 * peakBytesOf(capture) + 1), 1, 1024);
}

bool uploadAlike(const Recording &one, const Recording &other) {
  return Script(one.capture).uploadHashes == Script(other.capture).uploadHashes;
}

bool usesPerThreadStreams(const Recording &run) {
  return std::ranges::any_of(run.capture.objects, [](const std::string &path) {
    return fileName(path).find(".so") == std::string::npos &&
           sectionOfFile(path, ".dynstr").find("LaunchKernel_ptsz") != std::string::npos;
  });
}

/// Device code names its sources where they were built: in a copy that is gone once it is read.
void shortenPaths(std::string &text) {
  const std::string own = canonicalPath(".") + "/";
  for (size_t at = 0; (at = text.find(own, at)) != std::string::npos;) {
    const size_t word = text.find_last_of(" (", at) + 1;
    const bool isPath = text[word] == '/';
    if (isPath)
      text.erase(word, at + own.size() - word);
    at = isPath ? word : at + own.size();
  }
}

uint64_t defaultSeed() {
  const char *text = std::getenv("CUDA_BENCH_SEED");
  if (!text || !*text)
    return std::random_device()() | 1;
  const auto seed = parseInteger(text);
  if (!seed || *seed < 1)
    throw UserError("CUDA_BENCH_SEED is '", text, "'; expected a whole number from 1 up");
  return *seed;
}

/// Why the patch may not be what ran.
std::optional<std::string> doubtAboutBuild(const Candidate &source, const Recording &run,
                                           bool isDeviceCodeChanged) {
  const auto missing = source.marks.missingFrom(programsOf(run), source.program.build.output);
  if (missing && !missing->empty())
    return concat(
        "the change to ", join(*missing, ", "),
        " was not compiled into the program; if it is for another program, validate each with "
        "its own part of the patch; otherwise the build leaves it out, or reaches the original "
        "by an absolute path, a link or a variable such as CPATH");
  if (!missing && source.marks.needsProof() && !isDeviceCodeChanged)
    return "nothing shows that the patch reached the program, whose device code is the same";
  return std::nullopt;
}

} // namespace

uint64_t hostMemoryBytes() {
  const uint64_t memory = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  uint64_t allowed = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> allowed ? std::min(memory, allowed) : memory;
}

Session::Session(const Backend &backend, Options options)
    : backend_(backend), options_(std::move(options)), worker_(backend, options_.timeLimitSeconds),
      comparer_(options_.checks.ignoredOutput) {
  if (options_.checks.seed == 0)
    options_.checks.seed = defaultSeed();
  if (!options_.checks.sanitizers.empty())
    requireSanitizer(backend, options_.cudaPath);
}

Command Session::prepared(Command command) const {
  backend_.prepare(command, false, options_.cudaPath);
  return command;
}

void Session::setBaseline(Recording baseline) {
  const std::lock_guard lock(mutex_);
  hostCheck_.reset();
  baseline_ = std::move(baseline);
  room_.emplace(runsThatFit(baseline_.capture));
  repeatsIdly_ = isReplayable_ = false;
  baselineSet_ = std::chrono::steady_clock::now();
  secondBaseline_.reset();
  hostCheck_.emplace(baseline_, comparer_, !backend_.gpu().empty(),
                     [this](const Command &command, Disturbance disturbance) {
                       disturbance.skipsRepeats = disturbance.dawdles && repeatsIdly_;
                       return record(command, GpuTurn::Use::Shared, disturbance);
                     });
}

Ruling Session::hear(Case given) {
  if (const auto absence = backend_.absence())
    return {{Verdict::Inconclusive, "nothing can be replayed: " + *absence}};
  given.baseline = baseline_.folder;
  given.canRunAgain = baseline_.canRunAgain() && !given.isDry;
  given.checks = options_.checks;
  given.maxBytes = options_.plan.maxBytes;
  while (true) {
    given.secondBaseline = secondBaseline_ ? secondBaseline_->folder : "";
    Ruling ruling = worker_.rule(given);
    if (!ruling.needsSecondRun)
      return ruling;
    std::this_thread::sleep_until(baselineSet_ + kClockTick);
    secondBaseline_ = record(baseline_.command);
  }
}

Comparison Session::stamped(Comparison result) const {
  shortenPaths(result.reason);
  std::ranges::for_each(result.coverage.gaps, shortenPaths);
  result.gpu = backend_.gpu();
  result.backend = backend_.name();
  result.seed = options_.checks.seed;
  return result;
}

Comparison Session::checkBaseline(const TimingOptions &timing) {
  const std::lock_guard lock(mutex_);
  const auto problem =
      breakdownOf(baseline_) ? breakdownOf(baseline_) : baseline_.capture.obstacle();
  if (problem || baseline_.capture.count(Kind::Launch) == 0)
    return stamped({Verdict::Inconclusive,
                    "the program " + problem.value_or("has no captured launch"),
                    baseline_.result.output});
  const Ruling ruling = hear({.timing = timing});
  repeatsIdly_ = ruling.repeatsIdly;
  isReplayable_ =
      ruling.comparison.verdict == Verdict::Match || !ruling.comparison.excluded.empty();
  return stamped(ruling.comparison);
}

Comparison Session::evaluate(const Recording &candidate, const TimingOptions &timing,
                             Candidate *source, bool readsCounters,
                             std::future<ForcedRuns> anticipated) {
  const std::lock_guard lock(mutex_);
  Comparison result = examine(candidate, timing, source);
  if (result.verdict != Verdict::Match)
    return stamped(result);
  Coverage &coverage = result.coverage;
  if (const auto doubt =
          source ? doubtAboutBuild(*source, candidate, !coverage.kernels.empty()) : std::nullopt)
    coverage.gaps = {*doubt};
  const HostChanges host = source ? hostChangesIn(source->revisions) : HostChanges();
  const bool showsHostChanges = !launchAlike(baseline_.capture, candidate.capture);
  // A stored capture may have been cut, whatever this session's options are.
  const bool isSample = options_.plan.lastDownload > 0 || options_.plan.lastLaunch > 0;
  const bool wasFreed = candidate.wasCut() && (options_.plan.untilFreed || !isSample);
  if (wasFreed)
    result.notes.emplace_back(
        "--until-freed ended the program, so nothing that it does later was compared");
  if (host.launches && !showsHostChanges && coverage.kernels.empty())
    result.notes.emplace_back(
        "a launch has changed, but this run launches the same kernels in the same shapes");
  if (backend_.gpu().empty() && usesPerThreadStreams(candidate) &&
      (!usesPerThreadStreams(baseline_) ||
       (host.otherStatements &&
        std::ranges::any_of(candidate.capture.steps, &Capture::Step::stream))))
    coverage.gaps.emplace_back("the CPU backend cannot show the waits that per-thread default "
                               "streams call for; validate on a GPU");
  if (const auto doubt =
          doubtAboutLibraries(baseline_, candidate, host.otherStatements || host.macros))
    coverage.gaps.push_back(*doubt);
  std::map<std::string, std::string> unreached;
  if (source && coverage.gaps.empty())
    unreached = source->marks.launches();
  eraseReached(unreached, candidate);
  // Also beside a gap, or kernels that only forcing reaches would be called idle.
  const bool wasForced = source && tryVariants(*source, candidate, anticipated, result, unreached);
  if (source && result.verdict == Verdict::Match && readsCounters) {
    // A project's copy is built again more quickly than a new one.
    source->program = {};
    readCounters(*source, coverage);
  }
  // A launcher that fell back shows no change either, and forcing has shown that it is reached.
  if (wasFreed && (host.launches || host.otherStatements) && !showsHostChanges &&
      std::ranges::none_of(coverage.kernels, &ChangedKernel::isForced))
    coverage.gaps.emplace_back("the host's changed code may come after --until-freed ended the "
                               "program; leave that option out");
  const char *advice = wasFreed
                           ? "leave out --until-freed, or give the program arguments that reach it"
                       : wasForced ? "give the program arguments that reach it, with the sizes, "
                                     "alignment and distinct buffers that its launcher asks for"
                                   : "give the program arguments that reach it";
  if (!unreached.empty())
    coverage.gaps.push_back(
        concat("the changed launch at ", unreached.begin()->second, " never ran; ", advice));
  if (const auto shortfall = shortfallOf(coverage, advice);
      shortfall && result.verdict == Verdict::Match)
    std::tie(result.verdict, result.reason) = std::pair(Verdict::Inconclusive, *shortfall);
  return stamped(result);
}

/// Every check of one run. Its match does not yet depend on the coverage.
Comparison Session::examine(const Recording &candidate, const TimingOptions &timing,
                            const Candidate *source) {
  const std::vector<Revision> revisions = source ? source->revisions : std::vector<Revision>();
  const int arch = backend_.arch().value_or(Arch()).number;
  const DeviceCodes codes = readDeviceCode(baseline_.capture, candidate.capture, arch);
  const Changes changes = changesBetween(codes, revisions);
  Comparison result = decide(candidate, timing, changes);
  for (const std::string &warning : candidate.capture.messages(Kind::Warning))
    if (result.verdict == Verdict::Match &&
        std::ranges::count(baseline_.capture.messages(Kind::Warning), warning) == 0)
      return {Verdict::Mismatch,
              "the candidate does what CUDA leaves undefined, and the baseline does not: " +
                  warning};
  // Without results to hand over, a host's answer cannot be told from their rounding.
  const bool isExactByLines = options_.checks.isExact() &&
                              options_.checks.scope != Checks::Scope::Line && launches(baseline_);
  if (result.verdict == Verdict::Match && (result.byCapture || isExactByLines) &&
      baseline_.canRunAgain() && candidate.canRunAgain() && !candidate.isBrief && hostCheck_)
    hostCheck_->check(candidate,
                      {source ? source->settings : Strings(),
                       secondBaseline_ && !uploadAlike(baseline_, *secondBaseline_),
                       revisions.empty() ? std::nullopt : std::optional(hostChangesIn(revisions)),
                       result.kernelsPrint},
                      result);
  if (result.verdict != Verdict::Match)
    return result;
  for (const std::string &gap : gapsIn(codes, changes.revisions, result.largestError > 0))
    if (std::ranges::count(result.coverage.gaps, gap) == 0)
      result.coverage.gaps.push_back(gap);
  if (const auto gap = backend_.gpu().empty() && options_.checks.isExact()
                           ? findChangedApproximation(codes)
                           : std::nullopt)
    result.coverage.gaps.push_back(*gap);
  if (const auto gap = backend_.gpu().empty()
                           ? findOversizedBlock(baseline_.capture, candidate.capture,
                                                changes.kernels, arch, options_.cudaPath)
                           : std::nullopt)
    result.coverage.gaps.push_back(*gap);
  if (!codes.isComplete)
    result.notes.emplace_back("a captured program has changed or is gone, so only the modules that "
                              "ran were searched for changed kernels");
  if (candidate.canRunAgain() && !options_.checks.sanitizers.empty()) {
    const GpuTurn turn(backend_, GpuTurn::Use::Shared);
    sanitize(baseline_.command, candidate.command, options_.checks.sanitizers, options_.cudaPath,
             result);
  }
  return result;
}

Comparison Session::screen(const Recording &candidate, bool cold) {
  const std::lock_guard lock(mutex_);
  const TimingOptions timing{
      .runs = kScreeningRuns, .cold = cold, .reuseBaseline = true, .screens = true};
  return stamped(
      candidate.isDry
          ? hear({.candidate = candidate.folder, .timing = timing, .isDry = true}).comparison
          : decide(candidate, timing, {}));
}

Comparison Session::byLines(const Recording &candidate, const TimingOptions &timing,
                            double tolerance) const {
  // An interpreter's time is no GPU's.
  const bool timed = timing.timed && (!backend_.gpu().empty() || !launches(baseline_));
  const int runs = timing.runs > 0 ? timing.runs : kDefaultLineRuns;
  const GpuTurn turn(backend_, timed ? GpuTurn::Use::Alone : GpuTurn::Use::Shared);
  return compareResultLines({prepared(baseline_.command), baseline_.result},
                            {prepared(candidate.command), candidate.result}, tolerance,
                            timed ? runs : 0);
}

std::optional<Comparison> Session::judgeEnds(const Recording &candidate) const {
  if (const auto problem = breakdownOf(baseline_))
    return Comparison{Verdict::Inconclusive, "the baseline " + *problem, baseline_.result.output};
  if (const auto problem = breakdownOf(candidate))
    return Comparison{candidate.capture.count(Kind::CannotRun) ? Verdict::Inconclusive
                                                               : Verdict::Failed,
                      "the candidate " + *problem, candidate.result.output};
  if (failsOwnCheck(baseline_.result.output))
    return Comparison{Verdict::Inconclusive, "the baseline failed its own validation",
                      baseline_.result.output};
  if (!baseline_.result.succeeded())
    return Comparison{Verdict::Inconclusive, "the baseline " + baseline_.result.describeEnd(),
                      baseline_.result.output};
  return std::nullopt;
}

Comparison Session::decide(const Recording &candidate, const TimingOptions &timing,
                           const Changes &changes) {
  const bool canRun = baseline_.canRunAgain() && candidate.canRunAgain();
  const bool hasLines = canRun && printsLines(baseline_);
  const double tolerance = options_.checks.reorder && options_.checks.tolerance == 0
                               ? kRegroupedChecksum
                               : options_.checks.tolerance;
  if (options_.checks.scope == Checks::Scope::Line && !canRun)
    throw UserError("a capture holds no validation= line");
  const auto judgeLines = [&](const Coverage &followed) {
    Comparison result = byLines(candidate, timing, tolerance);
    result.coverage = followed;
    if (result.verdict == Verdict::Match && !timing.screens)
      coverByLines(candidate, changes, tolerance, result);
    return result;
  };
  if (baseline_.capture.count(Kind::CannotRun) + candidate.capture.count(Kind::CannotRun) > 0)
    return judgeEnds(candidate).value_or(Comparison());
  if ((!launches(baseline_) && hasLines) || options_.checks.scope == Checks::Scope::Line)
    return judgeLines({});
  if (baseline_.capture.processes == 0 && !breakdownOf(baseline_))
    return {Verdict::Inconclusive, "the baseline " + whyNothingWasSeen(baseline_, backend_),
            baseline_.result.output};
  if (auto result = judgeEnds(candidate))
    return *result;

  Ruling ruling{.undecidable = true};
  if (const auto obstacle = baseline_.capture.obstacle())
    ruling.comparison.reason = "the baseline " + *obstacle;
  else if (const auto its = candidate.capture.obstacle())
    ruling.comparison.reason = "the candidate " + *its;
  else if (baseline_.capture.count(Kind::Launch) == 0)
    ruling.comparison.reason =
        baseline_.capture.count(Kind::Listed) > 0
            ? "the baseline launches only installed packages' kernels; make the command import the "
              "extension from this folder"
            : "the baseline launches no kernel";
  else if (candidate.capture.processes == 0)
    ruling.comparison.reason = "the candidate " + whyNothingWasSeen(candidate, backend_);
  else
    ruling = hear({.candidate = candidate.folder, .timing = timing, .changes = changes});
  Comparison result = ruling.comparison;
  if (result.verdict == Verdict::Mismatch || result.verdict == Verdict::Failed ||
      result.baselineRaces)
    return result;

  if (failsOwnCheck(candidate.result.output))
    return {Verdict::Mismatch, "the candidate failed its own validation", candidate.result.output};
  if (!candidate.result.succeeded())
    return {Verdict::Failed, "the candidate " + candidate.result.describeEnd(),
            candidate.result.output};
  if (ruling.undecidable && hasLines) {
    result = judgeLines(ruling.comparison.coverage);
    result.notes.push_back("only the validation= lines were compared: " + ruling.comparison.reason);
  } else if (result.verdict == Verdict::Match && canRun) {
    crossCheck(candidate, timing, result);
  }
  return result;
}

/// Sets the programs' result lines beside a verdict on their captures.
void Session::crossCheck(const Recording &candidate, const TimingOptions &timing,
                         Comparison &result) const {
  if (!printsLines(baseline_) && timing.timed && timing.ownTimers)
    throw UserError("the program prints no validation= line to take its own times from");
  // A checksum may be a hash, to which no tolerance applies; the buffers have had theirs.
  const bool isStable =
      !secondBaseline_ || resultLinesAgree(baseline_.result, secondBaseline_->result, 0);
  const double tolerance = options_.checks.isExact() && isStable ? 0 : INFINITY;
  const bool ownTimes = timing.timed && timing.ownTimers && !backend_.gpu().empty();
  if (!printsLines(baseline_) ||
      (!ownTimes && resultLinesAgree(baseline_.result, candidate.result, tolerance)))
    return;
  const Comparison lines = byLines(candidate, {.timed = ownTimes, .runs = timing.runs}, tolerance);
  if (lines.verdict != Verdict::Match)
    std::tie(result.verdict, result.reason, result.log) =
        std::tie(lines.verdict, lines.reason, lines.log);
  std::tie(result.baseline, result.candidate) = std::tie(lines.baseline, lines.candidate);
  result.timedByReplay = false;
}

} // namespace cuperf
