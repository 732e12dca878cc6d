#include "Exec/Session.h"

#include "Core/Error.h"
#include "Exec/GpuTurn.h"
#include "Exec/ResultLine.h"
#include "Exec/Sanitizer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <thread>

namespace cuperf {
namespace {

using Kind = record::Event::Kind;

/// Long enough for `time(nullptr)` to move on.
constexpr std::chrono::milliseconds kClockTick{1050};

/// The tolerance of `reorder` where there is only a checksum.
constexpr double kRegroupedChecksum = 1e-5;

constexpr int kScreeningRuns = 3;

constexpr std::array kTimingWords = {"time", "elapsed", " ms", " us", "sec", "/s", "flop", "speed"};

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

/// The first line that only the candidate prints, other than times and rates.
std::optional<std::string> changedLine(const std::string &expected, const std::string &actual) {
  const std::vector<std::string_view> lines = splitLines(expected);
  const std::set<std::string_view> known(lines.begin(), lines.end());
  bool isAboutTime = false;
  for (const std::string_view line : splitLines(actual)) {
    const std::string text = lowerCase(line);
    // A bare number belongs to the heading above it.
    if (!parseReal(trim(line)))
      isAboutTime = std::ranges::any_of(
          kTimingWords, [&](const char *word) { return text.find(word) != std::string::npos; });
    if (!isAboutTime && !known.contains(line) && line.find("/cuperf-") == std::string::npos)
      return std::string(trim(line).substr(0, 200));
  }
  return std::nullopt;
}

} // namespace

Session::Session(const Backend &backend, Options options)
    : backend_(backend), options_(std::move(options)), worker_(backend, options_.timeLimitSeconds) {
  if (options_.checks.seed == 0)
    options_.checks.seed = std::random_device()() | 1;
  if (!options_.checks.sanitizers.empty())
    requireSanitizer(backend, options_.cudaPath);
}

Command Session::prepared(Command command) const {
  backend_.prepare(command, false, options_.cudaPath);
  return command;
}

Recording Session::record(const Command &command, GpuTurn::Use use) const {
  Recording recording{.command = command, .scratch = std::make_shared<ScratchDirectory>()};
  record::Plan plan = options_.plan;
  if (options_.checks.scope == Checks::Scope::Line)
    plan.choice = {.count = 0};
  recording.folder = plan.directory = recording.scratch->path();
  const GpuTurn turn(backend_, use);
  recording.result = recordProgram(command, plan, backend_, options_.cudaPath);
  recording.capture = readCapture(recording.folder, false);
  return recording;
}

Recording Session::load(const std::string &folder) {
  Capture capture = readCapture(folder);
  return {{}, capture.end, absolutePath(folder), std::move(capture)};
}

void Session::setBaseline(Recording baseline) {
  const std::lock_guard lock(mutex_);
  baseline_ = std::move(baseline);
  baselineSet_ = std::chrono::steady_clock::now();
  secondBaseline_.reset();
}

Ruling Session::hear(const std::string &candidate, const TimingOptions &timing) {
  if (const auto absence = backend_.absence())
    return {{Verdict::Inconclusive, "nothing can be replayed: " + *absence}};
  while (true) {
    Ruling ruling =
        worker_.rule({baseline_.folder, candidate, secondBaseline_ ? secondBaseline_->folder : "",
                      !baseline_.command.arguments.empty(), options_.checks, timing});
    if (!ruling.needsSecondRun)
      return ruling;
    std::this_thread::sleep_until(baselineSet_ + kClockTick);
    secondBaseline_ = record(baseline_.command);
  }
}

Comparison Session::stamped(Comparison result) const {
  result.gpu = backend_.gpu();
  result.backend = backend_.name();
  result.seed = options_.checks.seed;
  return result;
}

Comparison Session::checkBaseline() {
  const std::lock_guard lock(mutex_);
  const auto problem =
      breakdownOf(baseline_) ? breakdownOf(baseline_) : baseline_.capture.obstacle();
  if (problem || baseline_.capture.count(Kind::Launch) == 0)
    return stamped({Verdict::Inconclusive,
                    "the program " + problem.value_or("has no captured launch"),
                    baseline_.result.output});
  return stamped(hear({}, {}).comparison);
}

Comparison Session::evaluate(const Recording &candidate, const TimingOptions &timing) {
  const std::lock_guard lock(mutex_);
  Comparison result = decide(candidate, timing);
  if (result.verdict == Verdict::Match && !candidate.command.arguments.empty() &&
      !options_.checks.sanitizers.empty()) {
    const GpuTurn turn(backend_, GpuTurn::Use::Shared);
    sanitize(baseline_.command, candidate.command, options_.checks.sanitizers, options_.cudaPath,
             result);
  }
  return stamped(result);
}

Comparison Session::screen(const Recording &candidate, bool cold) {
  const std::lock_guard lock(mutex_);
  return stamped(decide(
      candidate, {.runs = kScreeningRuns, .cold = cold, .reuseBaseline = true, .screens = true}));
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

Comparison Session::decide(const Recording &candidate, const TimingOptions &timing) {
  const bool canRun = !baseline_.command.arguments.empty() && !candidate.command.arguments.empty();
  const bool hasLines = canRun && printsLines(baseline_);
  const double tolerance = options_.checks.reorder && options_.checks.tolerance == 0
                               ? kRegroupedChecksum
                               : options_.checks.tolerance;
  if (options_.checks.scope == Checks::Scope::Line && !canRun)
    throw UserError("a capture holds no validation= line");
  if ((!launches(baseline_) && hasLines) || options_.checks.scope == Checks::Scope::Line)
    return byLines(candidate, timing, tolerance);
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
    ruling.comparison.reason = "the baseline launches no kernel";
  else if (candidate.capture.processes == 0)
    ruling.comparison.reason = "the candidate " + whyNothingWasSeen(candidate, backend_);
  else
    ruling = hear(candidate.folder, timing);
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
    result = byLines(candidate, timing, tolerance);
    result.notes.push_back("only the validation= lines were compared: " + ruling.comparison.reason);
  } else if (result.verdict == Verdict::Match && canRun) {
    crossCheck(candidate, timing, result);
  }
  return result;
}

/// The device did the same in both, but the host's code may have changed as well.
void Session::crossCheck(const Recording &candidate, const TimingOptions &timing,
                         Comparison &result) const {
  if (const auto line = changedLine(baseline_.result.output, candidate.result.output))
    result.notes.push_back(concat("only the candidate prints '", *line, "'"));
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
