#include "Exec/Session.h"

#include "Core/Error.h"
#include "Core/GeneratedCode.h"
#include "Core/ShellWords.h"
#include "Exec/Coverage/Changes.h"
#include "Exec/Coverage/Counters.h"
#include "Exec/Coverage/Functions.h"
#include "Exec/Coverage/Unreached.h"
#include "Exec/GpuTurn.h"
#include "Exec/Host/WrittenFiles.h"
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

std::string firstErrorIn(std::string_view log) {
  for (const std::string_view line : splitLines(log))
    if (const size_t at = line.find(": error"); at != std::string_view::npos)
      return concat(": ", trim(line.substr(at + 2)));
  return {};
}

bool printsLines(const Recording &recording) {
  return recording.result.output.find("validation=") != std::string::npos;
}

bool launches(const Recording &recording) {
  return recording.capture.count(Kind::Launch) + recording.capture.count(Kind::Listed) > 0;
}

/// Why the run cannot serve at all, to follow "the baseline".
std::optional<std::string> breakdownOf(const Recording &recording) {
  if (recording.capture.count(Kind::CannotRun) + recording.capture.count(Kind::Fault) > 0)
    return recording.capture.obstacle();
  if (recording.result.end != ProcessResult::End::Exited)
    return recording.result.describeEnd();
  return std::nullopt;
}

/// The programs and libraries of a run, even of one in which the recorder saw nothing.
std::set<std::string> programsOf(const Recording &recording) {
  std::set<std::string> programs = recording.capture.objects;
  const Command &command = recording.command;
  const bool isShell = command.arguments.size() == 3 && command.arguments[1] == "-c";
  for (const Strings &words : isShell ? splitShellCommands(command.arguments[2])
                                      : std::vector<Strings>(1, command.arguments))
    for (const std::string &word : words)
      if (const std::string path = absolutePath(word, absolutePath(command.directory));
          recording.capture.processes == 0 && isFile(path))
        programs.insert(path);
  return programs;
}

bool hasIdleKernels(const Recording &recording) {
  return !launches(recording) &&
         std::ranges::any_of(programsOf(recording), [](const std::string &path) {
           return fileName(path).find(".so") == std::string::npos && holdsDeviceCode(path);
         });
}

bool launchAlike(const Capture &one, const Capture &other) {
  const auto shapesOf = [](const Capture &capture) {
    std::vector<std::pair<std::string, record::LaunchShape>> shapes;
    for (const Capture::Step &step : capture.steps)
      if (step.kind == Kind::Launch || step.kind == Kind::Listed)
        shapes.emplace_back(stableName(step.launch.kernel), step.launch.shape);
    return shapes;
  };
  return shapesOf(one) == shapesOf(other);
}

/// Its number, counted from 1; or 0 if device memory is written after it.
uint64_t lastDownloadOf(const Capture &capture) {
  uint64_t downloads = 0, last = 0;
  for (const Capture::Step &step : capture.steps)
    if (step.kind == Kind::Download)
      last = ++downloads;
    else if (step.kind == Kind::Launch || step.kind == Kind::Upload || step.kind == Kind::Copy ||
             step.kind == Kind::Fill)
      last = 0;
  return last;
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

void eraseReached(std::map<std::string, std::string> &launches, const Recording &run) {
  std::erase_if(launches, [&](const auto &launch) {
    return isFile(record::siteFile(run.folder, launch.first));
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
    options_.checks.seed = std::random_device()() | 1;
  if (!options_.checks.sanitizers.empty())
    requireSanitizer(backend, options_.cudaPath);
}

Command Session::prepared(Command command) const {
  backend_.prepare(command, false, options_.cudaPath);
  return command;
}

Recording Session::record(const Command &command, GpuTurn::Use use,
                          const Disturbance &disturbance) const {
  Recording recording{.command = command, .scratch = std::make_shared<ScratchDirectory>()};
  record::Plan plan = options_.plan;
  if (options_.checks.scope == Checks::Scope::Line)
    plan.choice = {.count = 0};
  plan.keepsOnlyOwnKernels = command.environment.contains("PYTORCH_NO_CUDA_MEMORY_CACHING");
  // Once it is there, a launch can set it while other threads read the environment.
  recording.command.environment[record::kSiteVariable];
  recording.folder = plan.directory = recording.scratch->path();
  std::tie(plan.dawdles, plan.withholds, plan.omitted, plan.skipsRepeats, plan.lastDownload) =
      std::tie(disturbance.dawdles, disturbance.withholds, disturbance.omitted,
               disturbance.skipsRepeats, disturbance.lastDownload);
  lendData(baseline_.capture, baseline_.folder, plan.directory);
  if (disturbance.isDry)
    lendCopies(baseline_.capture, plan.directory);
  recording.isDry = plan.isDry = disturbance.isDry;
  const Backend &backend = plan.isDry ? dryBackendFor(backend_) : backend_;
  for (const auto &[download, data] : disturbance.substitutes)
    recording.scratch->write(fileName(record::substituteFile(plan.directory, download)),
                             std::string(data));
  std::unique_lock folder(folderMutex_, std::defer_lock);
  std::optional<WrittenFiles> files;
  if (!hostCheck_ || !baseline_.written.empty() || options_.watchesFiles) {
    folder.lock();
    files.emplace(command);
  }
  {
    if (room_)
      room_->acquire();
    const auto leave = [](std::counting_semaphore<> *room) { room->release(); };
    const std::unique_ptr<std::counting_semaphore<>, decltype(leave)> place(room_ ? &*room_
                                                                                  : nullptr);
    const TurnKeeper turn(backend, use, plan.directory);
    Command patient = recording.command;
    patient.isKeptWaiting = [&] { return turn.isWaiting(); };
    recording.result = recordProgram(patient, plan, backend, options_.cudaPath);
  }
  if (files)
    recording.written = files->take();
  recording.capture = readCapture(recording.folder, false);
  return recording;
}

Recording Session::recordBriefly(const Command &command) const {
  if (printsLines(baseline_) || baseline_.capture.obstacle())
    return record(command);
  const Disturbance brief{.skipsRepeats = repeatsIdly_,
                          .lastDownload = lastDownloadOf(baseline_.capture)};
  Recording recording = record(command, GpuTurn::Use::Shared, brief);
  recording.isBrief = brief.lastDownload > 0 && recording.wasCut();
  // A script may miss what the program would have gone on to write.
  return recording.isBrief && !recording.result.succeeded() ? record(command) : recording;
}

std::optional<Recording> Session::recordDry(const Command &command) const {
  if (baseline_.capture.obstacle() || baseline_.capture.processes != 1 || !isReplayable_)
    return std::nullopt;
  try {
    Recording run = record(command, GpuTurn::Use::Shared,
                           {.lastDownload = lastDownloadOf(baseline_.capture), .isDry = true});
    // Its exit status may come from results that it never got.
    if (!breakdownOf(run) && !run.capture.obstacle() && launches(run) &&
        run.capture.count(Kind::Download) == baseline_.capture.count(Kind::Download))
      return run;
  } catch (const UserError &) { // NOLINT(bugprone-empty-catch): the data could not be lent.
  }
  return std::nullopt;
}

bool Session::repeatsBaseline(const Recording &dry) const {
  const Script ours(dry.capture), theirs(baseline_.capture);
  // A struct may have padding.
  const auto scalarsIn = [](const Script &script) {
    return [&script](size_t line) {
      Strings scalars = script.neutralArguments(line);
      std::erase_if(scalars, [](const std::string &own) { return own.size() > sizeof(double); });
      return scalars;
    };
  };
  // Stored pointers would be those of the other run.
  return launchAlike(ours.capture, theirs.capture) &&
         std::ranges::equal(ours.launches(), theirs.launches(), {}, scalarsIn(ours),
                            scalarsIn(theirs)) &&
         std::ranges::all_of(theirs.uploads,
                             [&](size_t line) { return theirs.pointers[line].empty(); });
}

Recording Session::load(const std::string &folder) {
  Capture capture = readCapture(folder);
  return {{}, capture.end, absolutePath(folder), std::move(capture)};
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
  if (candidate.wasCut())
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
  if (candidate.wasCut() && (host.launches || host.otherStatements) && !showsHostChanges &&
      std::ranges::none_of(coverage.kernels, &ChangedKernel::isForced))
    coverage.gaps.emplace_back("the host's changed code may come after --until-freed ended the "
                               "program; leave that option out");
  const char *advice = candidate.wasCut()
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

std::string whyNothingWasSeen(const Recording &recording, const Backend &backend) {
  const std::string what = recording.result.succeeded() ? "made no CUDA call that was seen"
                                                        : recording.result.describeEnd();
  if (const auto absence = backend.absence())
    return concat(what, "; ", *absence);
  if (backend.gpu().empty())
    return what + "; there is no GPU here, and the CPU backend runs only programs linked with "
                  "--cudart shared";
  return findInstalled("lib/libCudaCapture.so") ? what
                                                : what + "; lib/libCudaCapture.so is not installed";
}

} // namespace cuperf
