#include "Tune/Evaluator.h"

#include "Core/Error.h"
#include "Exec/Build/Nvcc.h"
#include "Exec/ResultLine.h"
#include "Record/Hash.h"
#include "Tune/ProgramCache.h"

#include <filesystem>

namespace cuperf::tune {
namespace {

constexpr size_t kMaxBaselinesTried = 8;
constexpr double kScreeningSeconds = 0.5;

const Backend *backendFor(const ComparisonRequest &program) {
  if (!isFile(program.baseline) || !isSource(program.baseline))
    throw UserError(isFile(program.baseline) ? "not a CUDA source: " : "no such file: ",
                    program.baseline);
  if (isOneOf(program.backend, {"model", "mock"})) {
    if (!findModel())
      throw UserError(
          "the static model is in cuda-rewrite, which is neither beside cuda-bench nor on PATH");
    return nullptr;
  }
  const Backend &backend = findBackend(program.backend);
  if (const auto absence = backend.absence())
    throw UserError("cannot tune on the ", backend.name(), " backend: ", *absence);
  return &backend;
}

std::unique_ptr<Builder> builderFor(const ComparisonRequest &program, const Backend *backend) {
  if (const auto toolkit = findToolkit(program.cudaPath);
      !backend && (!toolkit || toolkit->nvcc.empty()))
    return nullptr;
  return fileBuilder(program.baseline, program.programArguments,
                     {backend ? backend : &cpuBackend(), program.cudaPath, program.arch,
                      program.compilerFlags, program.timeLimitSeconds});
}

FileContents sourcesOf(const ComparisonRequest &program, Builder *builder, const Space &space) {
  Strings files{program.baseline};
  if (builder) {
    try {
      files = builder->sourcesOf({});
    } catch (const UserError &) {
      // It may insist on its macros.
      Variant first;
      for (const auto &[name, value] : space.settingsOf(space.points[0]))
        if (name != kFlagsParameter)
          first.flags.push_back(concat("-D", name, "=", value));
      files = builder->sourcesOf(first);
    }
  } else {
    for (const auto &entry :
         std::filesystem::directory_iterator(parentPath(absolutePath(program.baseline))))
      if (isOneOf(extensionOf(entry.path()), {".h", ".cuh", ".hpp"}))
        files.push_back(entry.path());
  }
  FileContents sources;
  for (const std::string &file : files)
    sources[canonicalPath(file)] = readFile(file);
  return sources;
}

} // namespace

Evaluator::Evaluator(const ComparisonRequest &program, const Space &space, bool fresh)
    : program_(program), space_(space), backend_(backendFor(program)),
      builder_(builderFor(program, backend_)),
      knobs_(space, sourcesOf(program, builder_.get(), space)),
      predicts_(gpu().empty() && findModel()), fresh_(fresh), baselineDigest_(digestOf({})) {
  if (backend_)
    session_.emplace(*backend_,
                     Session::Options{static_cast<const Checks &>(program), program.cudaPath,
                                      program.plan, program.timeLimitSeconds});
}

std::optional<std::string> Evaluator::digestOf(const Variant &variant) const {
  return builder_ ? builder_->digestOf(variant) : std::nullopt;
}

std::string Evaluator::withBaseline(const std::optional<std::string> &digest) const {
  return record::digestOf(concat(baselineDigest_.value_or(""), " ", digest.value_or("")));
}

std::string Evaluator::buildOf(const Settings &settings) const {
  return withBaseline(digestOf(knobs_.variantOf(settings)));
}

Evaluator::Prepared Evaluator::prepare(const Settings &settings) const {
  Prepared prepared{settings};
  const Variant variant = knobs_.variantOf(settings);
  const auto digest = settings.empty() ? baselineDigest_ : digestOf(variant);
  prepared.build = withBaseline(digest);
  if (backend_) {
    prepared.candidate = std::make_shared<Candidate>(
        *builder_, variant, Marks::Scope::DeviceFiles, [=, this](const Variant &own) {
          return buildCached(*builder_, own, own.files == variant.files ? digest : digestOf(own),
                             program_.baseline, fresh_);
        });
    for (const auto &[name, value] : settings)
      prepared.candidate->settings.push_back(value);
  }
  if (predicts_ && (!backend_ || prepared.candidate->program.isBuilt()))
    prepared.estimate = estimate(program_, knobs_.sources(), variant);
  return prepared;
}

/// The source as it stands; if that does not build without its macros, the first variant that
/// works.
void Evaluator::startBaseline() {
  std::string problem;
  for (size_t tried = 0; tried <= std::min(kMaxBaselinesTried, space_.points.size()); ++tried) {
    Prepared prepared =
        prepare(tried == 0 ? Settings() : space_.settingsOf(space_.points[tried - 1]));
    if (backend_ ? !prepared.candidate->program.isBuilt() : prepared.estimate.cost == 0) {
      problem = backend_ ? "it does not compile:\n" + prepared.candidate->program.build.output
                         : concat(prepared.estimate.reason, "\n", prepared.estimate.log);
      continue;
    }
    if (backend_) {
      session_->setBaseline(session_->record(prepared.candidate->program.command));
      if (const ProcessResult &run = session_->baseline().result;
          tried > 0 && (!run.succeeded() || failsOwnCheck(run.output))) {
        problem = concat("it fails with ", describe(prepared.settings), ":\n", run.output);
        continue;
      }
    }
    if (tried > 0)
      notes.push_back(concat("the baseline is ", describe(prepared.settings),
                             ", as the source does not build without its macros"));
    baseline_ = std::move(prepared);
    return;
  }
  throw UserError("cannot tune ", program_.baseline, ": ", trim(problem));
}

Trial Evaluator::evaluate(const Prepared &prepared, bool confirms) {
  if (!baseline_)
    startBaseline();
  const Estimate &estimate = prepared.estimate;
  Trial trial{prepared.settings, estimate.cost > 0 ? "unvalidated" : "failed", estimate.reason,
              estimate.log};
  trial.confirms = confirms;
  if (backend_ && !prepared.candidate->program.isBuilt())
    return {prepared.settings, "failed", "the variant does not compile",
            prepared.candidate->program.build.output};
  if (backend_) {
    TimingOptions timing = static_cast<const TimingOptions &>(program_);
    timing.reuseBaseline = !confirms;
    timing.seconds = confirms ? timing.seconds : std::min(timing.seconds, kScreeningSeconds);
    const Comparison result =
        session_->evaluate(session_->record(prepared.candidate->program.command), timing,
                           prepared.candidate.get(), confirms || backend_->gpu().empty());
    if (result.verdict == Verdict::Inconclusive && result.reason.starts_with("the baseline"))
      throw UserError("no variant can be validated, as ", result.reason, "\n",
                      join(result.notes, "\n"), result.log);
    std::tie(trial.verdict, trial.reason, trial.log) =
        std::tuple(nameOf(result.verdict), result.reason, result.log);
    if (result.speedup()) {
      trial.source = "measured";
      trial.speedup = *result.speedup();
      trial.milliseconds = result.candidate.median();
      trial.baselineMilliseconds = result.baseline.median();
      trial.interval = result.interval();
      trial.timesDiffer = result.timesDiffer();
      return trial;
    }
  }
  if (trial.canWin() && estimate.cost > 0 && baseline_->estimate.cost > 0) {
    trial.source = "predicted";
    trial.speedup = estimate.speedupOver(baseline_->estimate);
  }
  return trial;
}

} // namespace cuperf::tune
