#include "Pipeline/Survey.h"

#include "Core/Parallel.h"
#include "Core/Symbol.h"
#include "Kernel/Work/ProgramWork.h"
#include "Pipeline/Ptxas.h"
#include "Pipeline/ResultCache.h"

#include <algorithm>
#include <mutex>

namespace cuperf {
namespace {

/// A constant is followed through this many units on its way to a launch.
constexpr int kMaxUnitHops = 3;
constexpr size_t kMaxLaunchersInEditor = 8;

/// Requests are most of a model's size. Only the rewriters need them all; a report draws one.
void keepCostliestRequest(Access &access) {
  std::vector<WeightedRequest> kept;
  if (!access.requests.empty() && access.cost > access.ideal)
    kept.push_back(std::ranges::max(access.requests, {}, [](const WeightedRequest &weighted) {
      return wavefrontCount(weighted.request);
    }));
  access.requests = std::move(kept);
}

/// Where the user gave sizes, this also replaces the models by ones for those.
ProgramWork workOf(const UnitModel &unit, std::vector<KernelModel> &models, const Request &request,
                   const UnitInputs &inputs) {
  const Sizes &sizes = *request.sizes;
  CallsByKernel sized;
  ProgramWork work =
      countWork(unit, inputs.incoming, sizes,
                targetGpu(request.gpu, models.front().arch).gpu.multiprocessors, sized);
  std::map<std::string, Resources> resources;
  for (const KernelModel &model : models)
    if (model.resources)
      resources.emplace(model.mangledName, *model.resources);
  for (Workload &launch : work.launches)
    if (resources.contains(launch.mangledName))
      launch.registers = resources.at(launch.mangledName).registers;
  if (sizes.values.empty() && !sizes.grid && sizes.recorded.empty())
    return work;
  models = unit.modelsFor(sized);
  std::set<std::string> recorded;
  for (const RecordedLaunch &launch : sizes.recorded)
    recorded.insert(readableSymbol(launch.kernel));
  for (KernelModel &model : models) {
    if (resources.contains(model.mangledName))
      model.resources = resources.at(model.mangledName);
    model.isAbsentFromCapture =
        !recorded.empty() && !recorded.contains(readableSymbol(model.mangledName));
  }
  return work;
}

Survey::Unit surveyUnit(const Project::Member &member, const Request &request,
                        const UnitInputs &inputs) {
  Survey::Unit unit{.wasRun = true, .incoming = inputs.incoming};
  std::optional<std::string> noResources;
  bool countFailed = false;
  unit.run = runUnit(member.unit, request, inputs, [&](const UnitModel &model) {
    std::vector<KernelModel> models;
    for (const UnitModel::Kernel &kernel : model.kernels())
      models.insert(models.end(), kernel.models.begin(), kernel.models.end());
    if (const auto why =
            member.isWanted() ? addResources(models, member.unit, request) : std::nullopt)
      noResources = why;
    // The findings do not need the count, and outlive its failure.
    if (request.sizes && !unit.work && !models.empty())
      countFailed |= !survives([&] { unit.work = workOf(model, models, request, inputs); });
    for (KernelModel &kept : models) {
      for (Access &access : kept.accesses)
        keepCostliestRequest(access);
      unit.models.push_back(std::move(kept));
    }
    const HostCalls &calls = model.hostCalls();
    unit.outgoing.insert(calls.outgoing.begin(), calls.outgoing.end());
    unit.entryPoints.insert(unit.entryPoints.end(), calls.entryPoints.begin(),
                            calls.entryPoints.end());
    unit.definedNames.merge(model.definedNames());
    unit.undefinedNames.merge(model.undefinedNames());
  });
  if (countFailed)
    unit.run.report.notes.push_back({{member.unit.file}, "times were left out: the count crashed"});
  if (noResources) {
    unit.run.report.notes.push_back(
        {{member.unit.file}, "registers were left out: " + *noResources});
    // nvcc may have failed for a passing reason. A time-out is kept, or each run would wait again.
    if (!noResources->ends_with("timed out"))
      inputs.seen->spoil();
  }
  return unit;
}

void runMembers(Survey &survey, const std::vector<size_t> &members, const Request &request) {
  std::mutex mutex;
  size_t done = 0;
  const auto tell = [&](size_t finished, const std::string &file) {
    const std::lock_guard lock(mutex);
    if (request.onProgress)
      request.onProgress(done += finished, members.size(), file);
  };
  // The units that merely launch what is being edited keep their results between keystrokes.

  const bool followOutgoing = survey.units.size() > 1;
  parallelFor(members.size(), request.jobs, [&](size_t position) {
    const Project::Member &member = survey.project.members[members[position]];
    Survey::Unit &unit = survey.units[members[position]];
    tell(0, member.unit.file);
    const FileContents &overlay =
        member.isWanted() && !request.unsaved.empty() ? request.unsaved : request.overlay;
    const std::string question = serialize(
        std::string("survey"), describeSetting(member.unit, request), overlay, unit.incoming,
        followOutgoing, member.isWanted() ? request.ptxas : PtxasUse::Never, request.sizes);
    unit = remembered<Survey::Unit>(request, question, [&](FilesRead &seen) {
      return surveyUnit(member, request, {overlay, unit.incoming, followOutgoing, &seen});
    });
    tell(1, member.unit.file);
  });
}

/// "fill" for "kernels::fill<float> void (float *)".
std::string plainNameOf(const std::string &linkName) {
  const std::string qualified = linkName.substr(0, linkName.find_first_of("< "));
  return qualified.substr(qualified.rfind(':') + 1);
}

/// The units that were not asked for, but that name a kernel or launcher whose block is open.
std::vector<size_t> likelyLaunchers(const Survey &survey) {
  std::set<std::string> unlaunched;
  const auto isOpen = [](const HostCall &call) {
    return call.isLaunch && !call.block[0].isExact();
  };
  for (const Survey::Unit &unit : survey.units) {
    const bool launchesOpenly =
        std::any_of(unit.outgoing.begin(), unit.outgoing.end(), [&](const auto &calls) {
          return std::any_of(calls.second.begin(), calls.second.end(), isOpen);
        });
    if (launchesOpenly ||
        std::any_of(unit.models.begin(), unit.models.end(),
                    [](const KernelModel &model) { return !model.launch.isBlockExact(); }))
      for (const std::string &name : unit.entryPoints)
        unlaunched.insert(plainNameOf(name));
  }
  unlaunched.erase("main");
  std::vector<size_t> found;
  for (size_t index = 0; index < survey.units.size() && !unlaunched.empty(); ++index) {
    const std::string &file = survey.project.members[index].unit.file;
    const std::string text = survey.units[index].wasRun || !isFile(file) ? "" : readFile(file);
    if (std::any_of(unlaunched.begin(), unlaunched.end(), [&](const std::string &name) {
          return !name.empty() && findWord(text, name) != std::string::npos;
        }))
      found.push_back(index);
  }
  return found;
}

/// Hands each unit the calls that others make into it, and returns those that learnt something.
std::vector<size_t> passCallsOn(Survey &survey) {
  CallsByName all;
  for (const Survey::Unit &unit : survey.units)
    for (const auto &[name, calls] : unit.outgoing)
      all[name].insert(all[name].end(), calls.begin(), calls.end());
  const auto tellsSomething = [](const HostCall &call) {
    return call.isLaunch || !call.arguments.empty();
  };
  std::vector<size_t> changed;
  for (size_t index = 0; index < survey.units.size(); ++index) {
    CallsByName incoming;
    for (const std::string &name : survey.units[index].entryPoints)
      if (const auto calls = all.find(name);
          calls != all.end() &&
          std::any_of(calls->second.begin(), calls->second.end(), tellsSomething))
        incoming.insert(*calls);
    if (incoming != survey.units[index].incoming) {
      survey.units[index].incoming = std::move(incoming);
      changed.push_back(index);
    }
  }
  return changed;
}

} // namespace

void extendSurvey(Survey &survey, const std::vector<size_t> &members, const Request &request) {
  std::vector<size_t> pending;
  std::copy_if(members.begin(), members.end(), std::back_inserter(pending),
               [&](size_t index) { return !survey.units[index].wasRun; });
  runMembers(survey, pending, request);
}

std::vector<const Workload *> workloadsOf(const Survey &survey, const std::string &file,
                                          const std::string &instantiation) {
  std::vector<const Workload *> seen, guessed;
  for (const Survey::Unit &unit : survey.units)
    for (size_t index = 0; unit.work && index < unit.work->launches.size(); ++index)
      if (const Workload &launch = unit.work->launches[index];
          launch.instantiation == instantiation && launch.kernel.file == file)
        (launch.site.file.empty() ? guessed : seen).push_back(&launch);
  guessed.resize(std::min<size_t>(guessed.size(), 1));
  return seen.empty() ? guessed : seen;
}

Survey surveyProject(const Request &request) {
  Survey survey{loadProject(request)};
  survey.units.resize(survey.project.members.size());
  std::vector<size_t> wanted;
  for (size_t index = 0; index < survey.units.size(); ++index)
    if (survey.project.members[index].isWanted())
      wanted.push_back(index);
  runMembers(survey, wanted, request);
  for (int hop = 0; hop < kMaxUnitHops; ++hop) {
    std::vector<size_t> launchers = likelyLaunchers(survey);
    // A name that many units mention is a common word, and an editor cannot wait for them all.
    if (!request.unsaved.empty() && launchers.size() > kMaxLaunchersInEditor)
      launchers.clear();
    runMembers(survey, launchers, request);
    runMembers(survey, passCallsOn(survey), request);
  }
  return survey;
}

} // namespace cuperf
