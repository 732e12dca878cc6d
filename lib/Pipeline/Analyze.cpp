#include "Pipeline/Analyze.h"

#include "Core/Error.h"
#include "Core/Symbol.h"
#include "Pipeline/KernelStrings.h"
#include "Pipeline/Suppression.h"
#include "Pipeline/Survey.h"
#include "Pipeline/TracedCosts.h"

#include <algorithm>
#include <deque>

namespace cuperf {
namespace {

using Models = std::vector<const KernelModel *>;

double wasteOf(const KernelModel &model) {
  double waste = 0;
  for (const Access &access : model.accesses)
    waste += access.waste();
  return waste;
}

double severityOf(const Access &access) {
  return access.certainty == Certainty::Unknown ? 0 : access.cost / access.ideal;
}

KernelReport combine(const Models &models) {
  KernelReport report{**std::max_element(
      models.begin(), models.end(),
      [](const KernelModel *a, const KernelModel *b) { return wasteOf(*a) < wasteOf(*b); })};
  std::map<std::tuple<Location, AccessKind, Space>, const Access *> worst;
  for (const KernelModel *model : models) {
    if (std::none_of(report.launches.begin(), report.launches.end(),
                     [&](const Launch &known) { return known.call == model->launch.call; }))
      report.launches.push_back(model->launch);
    for (const Access &access : model->accesses)
      if (const Access *&kept = worst[{access.where, access.kind, access.space}];
          !kept || severityOf(access) > severityOf(*kept))
        kept = &access;
  }
  report.model.accesses.clear();
  for (const auto &[key, access] : worst)
    report.model.accesses.push_back(*access);
  return report;
}

/// How the checks are to treat the kernels of one unit.
struct UnitRules {
  const Project::Member *member;
  TidyConfig config;
  CheckSettings settings;
  std::set<std::string_view> enabled, errors;
};

UnitRules rulesFor(const Project::Member &member, const Request &request,
                   std::set<Remark> &problems) {
  UnitRules rules{&member,
                  request.tidyConfig ? request.tidyConfig(member.unit.spelledFile) : TidyConfig(),
                  request.settings};
  problems.insert(rules.config.problems.begin(), rules.config.problems.end());
  for (const auto &[name, text] : rules.config.options)
    if (const auto value = parseOptionValue(text))
      rules.settings.emplace(name, *value);
    else
      problems.insert({{member.unit.file},
                       concat("invalid value '", text, "' for option '", name,
                              "' in .clang-tidy; expected a number")});
  for (const Check &check : Registered<Check>::all()) {
    if (rules.config.enables(check.name))
      rules.enabled.insert(check.name);
    if (rules.config.treatsAsError(check.name))
      rules.errors.insert(check.name);
  }
  return rules;
}

void addFindings(const KernelModel &model, const UnitRules &rules, const Request &request,
                 Analysis &analysis) {
  const Project::Member &member = *rules.member;
  for (Finding &finding : runChecks(model, rules.settings)) {
    const std::string &file = finding.where.file;
    if (request.disabledChecks.contains(finding.check) ||
        (!member.reportsOn(file) && !member.reportsOn(model.where.file)))
      continue;
    const bool isShown = finding.check == kStaleCopyCheck ||
                         (rules.enabled.contains(finding.check) &&
                          (file == member.unit.file || member.headers.contains(file) ||
                           rules.config.showsHeader(file)));
    finding.isError |= rules.errors.contains(finding.check);
    (isShown ? analysis.findings : analysis.hidden).push_back(std::move(finding));
  }
}

void addForecasts(const Survey &survey, const Request &request, Analysis &analysis) {
  for (KernelReport &kernel : analysis.kernels) {
    const KernelModel &model = kernel.model;
    if (const auto workloads = workloadsOf(survey, model.where.file, model.instantiation);
        !workloads.empty())
      kernel.forecast = forecast(workloads, targetGpu(request.gpu, model.arch));
  }
  std::set<std::string> used;
  bool usedRecorded = request.sizes->recorded.empty();
  for (size_t index = 0; index < survey.units.size(); ++index) {
    const std::optional<ProgramWork> &work = survey.units[index].work;
    if (!work)
      continue;
    used.insert(work->usedSizes.begin(), work->usedSizes.end());
    usedRecorded |= work->usedRecorded;
    const Project::Member &member = survey.project.members[index];
    std::ranges::copy_if(
        work->patterns.repeatedCalls, std::back_inserter(analysis.repeatedCalls),
        [&](const RepeatedCall &call) { return member.reportsOn(call.where.file); });
    std::ranges::copy(work->patterns.handovers, std::back_inserter(analysis.handovers));
  }
  if (!usedRecorded && analysis.isComplete())
    throw UserError("--capture: it holds no launch of these kernels");
  for (const auto &[name, value] : request.sizes->values)
    if (!used.contains(name) && analysis.isComplete())
      throw UserError("--set ", name,
                      ": no integer of that name is left to set; for a macro, pass -D", name, "=",
                      value, " after --");
}

void addTraces(Survey &survey, const Request &request) {
  std::set<std::string> kernels;
  UnitReport *report = nullptr;
  for (Survey::Unit &unit : survey.units)
    for (const KernelModel &model : unit.models)
      if (std::ranges::count(model.accesses, Certainty::Unknown, &Access::certainty) > 0) {
        kernels.insert(readableSymbol(model.mangledName));
        report = &unit.run.report;
      }
  if (!report)
    return;
  const Traces traces = request.trace(kernels);
  if (!traces.obstacle.empty())
    report->notes.push_back({{report->file}, "not all addresses were traced: " + traces.obstacle});
  for (Survey::Unit &unit : survey.units)
    for (KernelModel &model : unit.models)
      addTracedCosts(model, traces.accesses);
}

} // namespace

Analysis analyze(const Request &request) {
  Survey survey = surveyProject(request);
  if (request.trace)
    addTraces(survey, request);
  return analyze(survey, request);
}

Analysis analyze(const Survey &survey, const Request &request) {
  Analysis analysis;
  analysis.hasCapture = request.trace != nullptr;
  std::map<std::pair<Location, std::string>, Models> kernels;
  std::deque<UnitRules> rules;
  std::map<const KernelModel *, const UnitRules *> rulesOf;
  std::set<Remark> problems;
  for (size_t index = 0; index < survey.units.size(); ++index) {
    const Project::Member &member = survey.project.members[index];
    if (const std::string &file = member.unit.file;
        (member.isSelected || request.files.empty()) && member.unit.error.empty() &&
        (member.isHostCode() || survey.units[index].run.report.status == UnitStatus::Ok) &&
        isFile(file))
      for (Remark &kernel : kernelsInStrings(file, request.read(file)))
        problems.insert(std::move(kernel));
    if (!member.isWanted())
      continue;
    rules.push_back(rulesFor(member, request, problems));
    UnitReport &report = analysis.units.emplace_back(survey.units[index].run.report);
    std::erase_if(report.notes,
                  [&](const Remark &note) { return !member.reportsOn(note.where.file); });
    for (const KernelModel &model : survey.units[index].models)
      if (member.reportsOn(model.where.file) ||
          std::any_of(model.accesses.begin(), model.accesses.end(),
                      [&](const Access &access) { return member.reportsOn(access.where.file); })) {
        kernels[{model.where, model.instantiation}].push_back(&model);
        rulesOf[&model] = &rules.back();
      }
  }
  std::set<Location> modelled;
  for (auto &[key, models] : kernels) {
    // A guess at the launch adds nothing where another unit shows a real one.
    const auto isGuess = [](const KernelModel *model) { return !model->launch.isSeen(); };
    if (!std::all_of(models.begin(), models.end(), isGuess))
      std::erase_if(models, isGuess);
    modelled.insert(key.first);
    analysis.kernels.push_back(combine(models));
    for (const KernelModel *model : models)
      addFindings(*model, *rulesOf[model], request, analysis);
  }
  for (UnitReport &unit : analysis.units)
    std::erase_if(unit.notes, [&](const Remark &note) {
      return unit.status == UnitStatus::Ok && modelled.contains(note.where);
    });
  if (request.sizes)
    addForecasts(survey, request, analysis);
  rankFindings(analysis.findings);
  rankFindings(analysis.hidden);
  analysis.problems.assign(problems.begin(), problems.end());
  suppressFindings(analysis, request);
  std::ranges::copy_if(analysis.findings, std::back_inserter(analysis.minor), &Finding::isMinor);
  for (std::vector<Finding> *findings : {&analysis.findings, &analysis.hidden})
    std::erase_if(*findings, std::mem_fn(&Finding::isMinor));
  return analysis;
}

} // namespace cuperf
