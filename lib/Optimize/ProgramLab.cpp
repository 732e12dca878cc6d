#include "Optimize/ProgramLab.h"

#include "Core/Error.h"
#include "Core/Parallel.h"
#include "Core/PtxasReport.h"
#include "Core/ScratchRoot.h"
#include "Exec/Coverage/DeviceCode.h"
#include "Exec/Session.h"
#include "Optimize/Sample.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <future>
#include <thread>

namespace cuperf::optimize {
namespace {

/// Each program in a round holds a capture on disk, and its own memory on the GPU.
constexpr unsigned kMostAtOnce = 16;
/// Dry runs, and builds side by side, cost a project further whole builds.
constexpr std::chrono::seconds kQuickBuild{15};

std::map<std::string, int64_t> spillsOf(std::string_view report) {
  std::map<std::string, int64_t> spills;
  for (const auto &[function, resources] : parsePtxasReport(report))
    spills[record::shortName(function)] = resources.spillBytes;
  return spills;
}

double volumeOf(const std::array<uint32_t, 3> &extent) {
  return static_cast<double>(extent[0]) * extent[1] * extent[2];
}

void keepCommon(record::Launch &common, const record::Launch &launch) {
  const auto keepEqual = [](auto &values, const auto &others) {
    for (size_t index = 0; index < std::min(values.size(), others.size()); ++index)
      if (values[index] != others[index])
        values[index] = {};
  };
  if (common.kernel.empty())
    common = launch;
  // A launch may be listed without its arguments.
  if (common.arguments.empty())
    common.arguments = launch.arguments;
  keepEqual(common.shape.grid, launch.shape.grid);
  keepEqual(common.shape.block, launch.shape.block);
  keepEqual(common.arguments, launch.arguments);
}

std::map<std::string, Launched> kernelsOf(const Capture &capture) {
  std::map<std::string, Launched> kernels;
  std::map<std::string, Launched *> bySymbol;
  for (const Capture::Step &step : capture.steps) {
    if (step.kind != record::Event::Kind::Launch && step.kind != record::Event::Kind::Listed)
      continue;
    Launched *&kernel = bySymbol[step.launch.kernel];
    if (!kernel)
      kernel = &kernels[record::shortName(step.launch.kernel)];
    keepCommon(kernel->common, step.launch);
    ++kernel->launches;
    kernel->warps +=
        volumeOf(step.launch.shape.grid) * std::ceil(volumeOf(step.launch.shape.block) / 32);
    kernel->milliseconds += step.nanoseconds / 1e6;
  }
  return kernels;
}

size_t launchCountOf(const Capture &capture) {
  return capture.count(record::Event::Kind::Launch) + capture.count(record::Event::Kind::Listed);
}

std::unique_ptr<Builder> builderWith(const Target &target, const LabSettings &settings,
                                     const Backend &backend) {
  BuildOptions options{&backend, settings.cudaPath,
                       target.arch.empty() ? std::nullopt : std::optional(parseArch(target.arch)),
                       target.flags, settings.timeLimitSeconds};
  options.flags.emplace_back("-Xptxas=-v");
  return target.run.empty() ? fileBuilder(target.source, target.arguments, options)
                            : projectBuilder({target.project, target.run, target.build}, options);
}

/// The CPU backend's runtime links such code itself, into nothing that a GPU could load.
bool hasRelocatableCode(const Recording &run) {
  return std::ranges::any_of(run.capture.objects, [](const std::string &path) {
    return !sectionOfFile(path, "__nv_relfatbin").empty();
  });
}

/// The CPU backend's runtime cannot stand in under these.
bool usesLibraries(const Recording &run) {
  return std::ranges::any_of(run.capture.objects, [](const std::string &path) {
    const std::string name = fileName(path);
    return name.starts_with("libtorch") ||
           (name.starts_with("libcu") && !name.starts_with("libcuda") &&
            !name.starts_with("libcupti"));
  });
}

class ProgramLab final : public Lab {
public:
  ProgramLab(const Target &target, const LabSettings &settings)
      : settings_(settings), backend_(findBackend(settings.backend)),
        builder_(builderFor(target, settings)), session_(backend_, optionsFor(target)) {
    const auto start = std::chrono::steady_clock::now();
    original_ = builder_->build({});
    buildsQuickly_ = target.run.empty() || std::chrono::steady_clock::now() - start < kQuickBuild;
    if (const auto absence = backend_.absence())
      throw UserError("nothing can be run: ", *absence);
    if (!original_.isBuilt())
      throw UserError(target.run.empty() ? target.source : "the project",
                      " does not compile: the build ", original_.build.describeEnd(), "\n",
                      original_.build.output);
    const Recording recording = recordOriginal();
    if (recording.capture.processes == 0)
      throw UserError("the program ", whyNothingWasSeen(recording, backend_), "\n",
                      recording.result.output);
    if (!recording.result.succeeded())
      throw UserError("the program ", recording.result.describeEnd(),
                      recording.result.end == ProcessResult::End::TimedOut
                          ? "; give it less work, or a longer --timeout, or --until-freed to skip "
                            "a check on the host"
                          : "",
                      "\n", recording.result.output);
    session_.setBaseline(recording);
    baseline_.spills = spillsOf(original_.build.output);
    baseline_.comparison = session_.checkBaseline({.screens = true});
    // What cannot be replayed may still be judged by the program's own lines.
    if (!baseline_.comparison.excluded.empty() ||
        (!baseline_.comparison.baselineRaces &&
         recording.result.output.find("validation=") != std::string::npos))
      baseline_.comparison.verdict = Verdict::Match;
    if (buildsQuickly_ && !usesLibraries(recording) && !cpuBackend().absence() &&
        (gpu().empty() || !hasRelocatableCode(recording)))
      tryDryRun(target);
  }

  std::string gpu() const override { return backend_.gpu(); }
  const Observation &baseline() const override { return baseline_; }
  size_t width() const override {
    return settings_.jobs > 0 ? settings_.jobs
                              : std::clamp(std::thread::hardware_concurrency(), 1U, kMostAtOnce);
  }

  void run(const std::vector<Experiment> &experiments, Rigour rigour,
           const std::function<bool(size_t, const Observation &)> &onResult) override {
    std::vector<Prepared> all(experiments.size());
    if (!gpu().empty())
      session_.anticipate();
    parallelFor(all.size(), width(),
                [&](size_t index) { prepare(experiments[index], rigour, all[index]); });
    for (size_t index = 0; index < all.size(); ++index) {
      auto &[candidate, recording, observation, forced] = all[index];
      // It may only have found the GPU's memory taken by others.
      if (recording && !recording->isDry && !gpu().empty() &&
          (!recording->result.succeeded() ||
           recording->capture.count(record::Event::Kind::Fault) > 0))
        recording = session_.record(candidate->program.command, GpuTurn::Use::Alone);
      if (recording) {
        observation.kernels = kernelsOf(recording->capture);
        observation.comparison = rigour == Rigour::Screen
                                     ? session_.screen(*recording, settings_.timing.cold)
                                     : session_.evaluate(*recording, settings_.timing,
                                                         candidate.get(), true, std::move(forced));
        recording.reset();
      }
      if (!onResult(index, observation))
        return;
    }
  }

private:
  struct Prepared {
    std::unique_ptr<Candidate> candidate;
    std::optional<Recording> recording;
    Observation observation;
    std::future<ForcedRuns> forced;
  };

  Session::Options optionsFor(const Target &target) const {
    Checks checks = settings_.checks;
    checks.reorder |= target.reorder;
    record::Plan plan = settings_.plan;
    std::error_code unknown;
    if (const uint64_t free = std::filesystem::space(scratchRoot(), unknown).available;
        !unknown && plan.maxBytes == record::Plan().maxBytes)
      plan.spareBytes = std::min(hostMemoryBytes(), free) / 4;
    return {checks, settings_.cudaPath, plan, settings_.timeLimitSeconds};
  }

  /// Its whole run, or a sample of that. The kernels' figures are from all that was seen.
  Recording recordOriginal() {
    const auto start = std::chrono::steady_clock::now();
    session_.endRunsAt(0, settings_.takesSample ? kMostLaunchesSeen : 0);
    Recording whole = session_.record(original_.command, GpuTurn::Use::Alone);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    const size_t seen = launchCountOf(whole.capture);
    const bool isUnfinished = settings_.takesSample && seen >= kMostLaunchesSeen && whole.wasCut();
    const bool isStopped = isUnfinished || whole.result.end == ProcessResult::End::TimedOut;
    std::optional<Cut> cut;
    if (settings_.takesSample && (isStopped || whole.result.succeeded()))
      cut = chooseCut(whole.capture, time.count(), isStopped);
    session_.endRunsAt(cut.value_or(Cut()).lastDownload, cut.value_or(Cut()).lastLaunch);
    if (!cut && isUnfinished)
      whole = session_.record(original_.command, GpuTurn::Use::Alone);
    baseline_.kernels = kernelsOf(whole.capture);
    if (!cut)
      return whole;
    Recording sample = session_.record(original_.command, GpuTurn::Use::Alone);
    const std::map<std::string, Launched> sampled = kernelsOf(sample.capture);
    std::erase_if(baseline_.kernels, [&](const auto &kernel) {
      if (!sampled.contains(kernel.first))
        baseline_.laterKernels.push_back(kernel.first);
      return !sampled.contains(kernel.first);
    });
    if (sample.wasCut())
      baseline_.sample =
          concat("the first ", launchCountOf(sample.capture), " of its ", seen,
                 isStopped || whole.capture.obstacle() ? " or more" : "", " launches");
    baseline_.countsLaunches = cut->lastLaunch > 0;
    return sample;
  }

  /// Dry runs serve if the original's launches the same in one. The first builds need not wait.
  void tryDryRun(const Target &target) {
    const Backend &dry = dryBackendFor(backend_);
    dryBuilder_ = &dry == &backend_ ? builder_ : builderWith(target, settings_, dry);
    runsDry_ = std::async(std::launch::async, [this] {
      const Program program = dryBuilder_ == builder_ ? original_ : dryBuilder_->build({});
      const auto run = program.isBuilt() ? session_.recordDry(program.command) : std::nullopt;
      return run && session_.repeatsBaseline(*run);
    });
  }

  bool mayRunDry() const {
    return runsDry_.valid() &&
           (runsDry_.wait_for(std::chrono::seconds(0)) != std::future_status::ready ||
            runsDry_.get());
  }

  /// Returns whether it is to be run.
  bool build(const Experiment &experiment, Builder &builder, Prepared &prepared) {
    Variant variant;
    for (const auto &[file, text] : experiment.files)
      variant.files[canonicalPath(file)] = text;
    auto &[candidate, recording, observation, forced] = prepared;
    candidate.reset();
    candidate = std::make_unique<Candidate>(builder, variant, Marks::Scope::DeviceFiles);
    const Program &program = candidate->program;
    observation = {program.isBuilt(), spillsOf(program.build.output)};
    if (!program.isBuilt())
      observation.comparison = {Verdict::Failed, "it does not compile", program.build.output};
    return program.isBuilt() &&
           (!experiment.isWorthRunning || experiment.isWorthRunning(observation));
  }

  void prepare(const Experiment &experiment, Rigour rigour, Prepared &prepared) {
    auto &[candidate, recording, observation, forced] = prepared;
    if (rigour == Rigour::Screen && mayRunDry()) {
      const bool isToRun = build(experiment, *dryBuilder_, prepared);
      if (isToRun)
        recording = session_.recordDry(candidate->program.command);
      if (runsDry_.get() && (recording || !isToRun))
        return;
      recording.reset();
    }
    if (!build(experiment, *builder_, prepared))
      return;
    if (rigour == Rigour::Final && buildsQuickly_)
      forced = session_.anticipate(*candidate);
    recording = rigour == Rigour::Screen ? session_.recordBriefly(candidate->program.command)
                                         : session_.record(candidate->program.command);
  }

  LabSettings settings_;
  const Backend &backend_;
  std::shared_ptr<Builder> builder_, dryBuilder_;
  Session session_;
  Program original_;
  bool buildsQuickly_ = false;
  Observation baseline_;
  /// Last, as it uses the others.
  std::shared_future<bool> runsDry_;
};

} // namespace

std::unique_ptr<Builder> builderFor(const Target &target, const LabSettings &settings) {
  return builderWith(target, settings, findBackend(settings.backend));
}

std::unique_ptr<Lab> openLab(const Target &target, const LabSettings &settings) {
  return std::make_unique<ProgramLab>(target, settings);
}

} // namespace cuperf::optimize
