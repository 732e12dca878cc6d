#include "Pipeline/UnitRun.h"

#include "Core/Error.h"
#include "Pipeline/ResultCache.h"

#include <algorithm>

namespace cuperf {
namespace {

/// The newest known one first: the first target of each version of the code gets analysed.
std::vector<Arch> targetsOf(const CompileUnit &unit) {
  std::vector targets(unit.architectures.rbegin(), unit.architectures.rend());
  std::stable_partition(targets.begin(), targets.end(), isKnown);
  return targets.empty() ? std::vector<Arch>(1) : targets;
}

void requireReadable(const CompileUnit &unit, const Request &request) {
  if (!unit.error.empty())
    throw UserError(unit.error);
  if (!isFile(unit.file) && !request.unsaved.contains(unit.file))
    throw UserError("no such file");
  if (request.read(unit.file).substr(0, 4096).find('\0') != std::string::npos)
    throw UserError("this is not a text file in UTF-8 or an 8-bit encoding");
}

void addOnce(std::vector<Remark> &remarks, const std::vector<Remark> &more) {
  std::set<Remark> known(remarks.begin(), remarks.end());
  std::copy_if(more.begin(), more.end(), std::back_inserter(remarks),
               [&](const Remark &remark) { return known.insert(remark).second; });
}

} // namespace

UnitRun runUnit(const CompileUnit &unit, const Request &request, const UnitInputs &inputs,
                const std::function<void(const UnitModel &)> &visit) {
  UnitRun run{{unit.file}, {unit.file}};
  bool modelledKernels = false;
  const auto analyse = [&](const ParseRequest &target) {
    const std::unique_ptr<ParsedUnit> parsed = parse(target);
    const Arch hardware = unit.hardwareOf(target.arch);
    run.report.targets.push_back(isKnown(target.arch) ? hardware : target.arch);
    if (!isKnown(target.arch))
      run.report.notes.push_back(
          {{unit.file},
           concat("the limits of ", target.arch.name(), " are not known, so those of ",
                  hardware.name(), " are assumed")});
    addOnce(run.report.errors, parsed->errors);
    run.userFiles.insert(parsed->userFiles.begin(), parsed->userFiles.end());
    run.differsFromText |= parsed->differsFromText;
    if (!parsed->sourceMap())
      return false;
    const UnitModel model(
        *parsed->sourceMap(),
        {hardware, !unit.architectures.empty() && target.arch == targetsOf(unit).front(),
         request.gpu, request.fallbackBlock, inputs.incoming, inputs.followOutgoing,
         inputs.isForRewrites, precisionOf(unit), inputs.settled});
    addOnce(parsed->errors.empty() ? run.report.errors : run.report.notes, model.brokenKernels());
    addOnce(run.report.notes, model.unusedTemplates());
    modelledKernels |= !model.kernels().empty();
    visit(model);
    return parsed->testsArchitecture;
  };
  const auto analyseTargets = [&] {
    requireReadable(unit, request);
    const std::vector<Arch> targets = targetsOf(unit);
    ParseRequest target{unit,          targets.front(), toolkitOf(unit, request), inputs.overlay,
                        request.cache, inputs.seen,     !request.unsaved.empty()};
    target.onlyForConstants =
        unit.dialect == CompileUnit::Dialect::HostOnly && !inputs.isForRewrites;
    const bool mayDiffer = analyse(target) && targets.size() > 1;
    if (!target.toolkit && !run.report.errors.empty())
      run.report.notes.push_back({{unit.file},
                                  "no CUDA Toolkit was used, and the built-in declarations cover "
                                  "only ordinary kernels; see --cuda-path"});
    std::set<size_t> versions;
    for (size_t index = 0; mayDiffer && index < targets.size(); ++index) {
      target.arch = targets[index];
      if (versions.insert(preprocess(target).fingerprint).second && index > 0)
        analyse(target);
    }
  };
  try {
    if (!survives(analyseTargets))
      throw UserError("the analysis crashed on this file");
  } catch (const std::exception &error) {
    run.report.errors.push_back({{unit.file}, error.what()});
    if (inputs.seen)
      inputs.seen->spoil();
  }
  run.report.status = run.report.errors.empty() ? UnitStatus::Ok
                      : modelledKernels         ? UnitStatus::Partial
                                                : UnitStatus::Failed;
  return run;
}

std::set<std::string> filesIncludedBy(const CompileUnit &unit, const Request &request) {
  using Files = std::set<std::string>;
  if (!unit.error.empty() || !isFile(unit.file))
    return {};
  // What is on disk: an editor asks again at every keystroke, and who includes a file seldom
  // changes.
  const Request saved{.cudaPath = request.cudaPath, .cache = request.cache};
  return remembered<Files>(saved, "includes" + describeSetting(unit, saved), [&](FilesRead &seen) {
    Files files;
    const std::vector<Arch> targets = targetsOf(unit);
    // The oldest and the newest target between them take nearly every #include.
    for (const Arch arch : std::set{std::ranges::min(targets), std::ranges::max(targets)})
      if (!survives([&] {
            files.merge(
                preprocess({unit, arch, toolkitOf(unit, saved), saved.unsaved, nullptr, &seen})
                    .userFiles);
          }))
        seen.spoil();
    return files;
  });
}

std::optional<Toolkit> toolkitOf(const CompileUnit &unit, const Request &request) {
  return findToolkit(request.cudaPath, fileName(unit.compiler) == "nvcc"
                                           ? absolutePath(unit.compiler, unit.directory)
                                           : "");
}

} // namespace cuperf
