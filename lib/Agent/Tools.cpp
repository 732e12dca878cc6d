#include "Agent/Tools.h"

#include "Agent/Draft.h"
#include "Agent/Untrusted.h"
#include "Core/Error.h"
#include "Core/LineEnds.h"
#include "Report/ForecastText.h"
#include "Report/GpuReport.h"
#include "Report/Overview.h"

#include <algorithm>
#include <cmath>

namespace cuperf::agent {
namespace {

constexpr size_t kMaxSourceBytes = 8 << 10;
constexpr size_t kMaxDiffBytes = 3 << 10;
constexpr size_t kMaxListedKernels = 40;

/// Three digits are all that a prediction is worth, and the rest cost tokens.
Json rounded(double value) {
  if (!std::isfinite(value) || value == 0)
    return value;
  const double scale = std::pow(10, std::max(0.0, 2 - std::floor(std::log10(std::abs(value)))));
  return std::round(value * scale) / scale;
}

Json placed(const Location &where, const Json &fields) {
  Json json = {{"file", displayPath(where.file)}, {"line", where.line}};
  json.update(fields);
  return json;
}

Json findingJson(const Finding &finding) {
  Json json = placed(finding.where, {{"kernel", finding.kernel},
                                     {"check", finding.check},
                                     {"message", finding.message},
                                     {"certainty", nameOf(finding.certainty)}});
  for (const Remark &note : finding.notes)
    json["notes"].push_back(describeNote(note, finding));
  return json;
}

/// The `file` and `kernel` of a call.
struct Focus {
  std::string file, kernel;

  Focus(const Workbench &workbench, const Json &arguments) : kernel(textOf(arguments, "kernel")) {
    if (arguments.contains("file"))
      file = workbench.sources().resolve(textOf(arguments, "file"));
    if (!kernel.empty() &&
        std::ranges::none_of(workbench.analysis().kernels, [&](const KernelReport &report) {
          return holds(report.model.where, report.model.name);
        }))
      throw UserError("there is no such kernel; analyze without arguments lists them");
  }

  bool holds(const Location &where, const std::string &name) const {
    return (file.empty() || where.file == file) &&
           (kernel.empty() || optimize::bareName(name) == optimize::bareName(kernel));
  }
};

Json analyzeTool(Workbench &workbench, const Json &arguments) {
  const Focus focus(workbench, arguments);
  Json result = {{"source", "predicted"}, {"kernels", Json::array()}, {"findings", Json::array()}};
  for (const RankedKernel &ranked : rankKernels(workbench.analysis())) {
    const KernelModel &model = ranked.kernel->model;
    if (!focus.holds(model.where, model.name))
      continue;
    Json &kernel =
        result["kernels"].emplace_back(placed(model.where, {{"name", model.instantiation},
                                                            {"shape", nameOf(model.shape)},
                                                            {"launch", describeLaunch(model)}}));
    if (const Prediction *prediction = predictionOf(ranked.kernel->forecast))
      kernel.update({{"launch_ms", rounded(prediction->milliseconds)},
                     {"bound_by", describeBound(*prediction)},
                     {"setting", describeSetting(*ranked.kernel->forecast)}});
    for (const Finding *finding : ranked.findings)
      result["findings"].push_back(findingJson(*finding));
    if (focus.kernel.empty())
      continue;
    for (const Access &access : model.accesses) {
      const bool isKnown = access.certainty != Certainty::Unknown;
      kernel["accesses"].push_back(
          {{"line", access.where.line},
           {"text", access.text},
           {"kind", concat(nameOf(access.space), " ", nameOf(access.kind))},
           {"cost", isKnown ? rounded(access.cost) : Json()},
           {"ideal", isKnown ? rounded(access.ideal) : Json()},
           {"certainty", nameOf(access.certainty)}});
    }
  }
  for (const UnitReport &unit : workbench.analysis().units)
    if (!unit.errors.empty() && (focus.file.empty() || focus.file == unit.file))
      result["not_analysed"].push_back(
          placed(unit.errors[0].where, {{"text", unit.errors[0].text}}));
  return result;
}

Json planTool(Workbench &workbench, const Json &arguments) {
  const Focus focus(workbench, arguments);
  const Plan &plan = workbench.plan();
  Json result = {{"source", "predicted"},
                 {"gpu", plan.gpu ? plan.gpu->name : ""},
                 {"opportunities", Json::array()}};
  for (const Opportunity &item : plan.opportunities) {
    if (!focus.holds(item.where, item.kernel))
      continue;
    Json &json =
        result["opportunities"].emplace_back(placed(item.where, {{"kind", nameOf(item.kind)},
                                                                 {"kernel", item.kernel},
                                                                 {"action", item.action},
                                                                 {"evidence", item.evidence}}));
    if (item.gain)
      json.update({{"before_ms", rounded(item.gain->beforeMilliseconds)},
                   {"after_ms", rounded(item.gain->afterMilliseconds)},
                   {item.gain->isUpperBound ? "at_most_speedup" : "speedup",
                    rounded(item.gain->speedup())}});
    else
      json["no_estimate"] = item.whyUnknown;
  }
  return result;
}

Json gpuTool(Workbench &workbench, const Json &arguments) {
  const Gpu *target = workbench.terms().request.gpu;
  const GpuSpec *spec = arguments.contains("name")
                            ? &specOf(findGpu(shortened(textOf(arguments, "name"), 100)))
                        : target ? &specOf(*target)
                                 : workbench.plan().gpu;
  if (!spec)
    throw UserError("name a GPU");
  Json result = toJson(*spec);
  result.erase("sources");
  result["source"] = "published peaks";
  return result;
}

Json readSourceTool(Workbench &workbench, const Json &arguments) {
  if (!arguments.contains("file")) {
    Strings files;
    std::ranges::transform(workbench.sources().files(), std::back_inserter(files), displayPath);
    return {{"files", files}};
  }
  const std::string file = workbench.sources().resolve(textOf(arguments, "file"));
  std::string contents = withLineFeeds(readFile(file));
  std::erase(contents, '\r');
  const std::vector<std::string_view> lines = splitLines(contents);
  const size_t first = std::max<size_t>(arguments.value("first_line", size_t{1}), 1);
  const size_t last = std::min(arguments.value("last_line", lines.size()), lines.size());
  if (first > last)
    throw UserError("there are no such lines; the file has ", lines.size());
  std::string text;
  size_t line = first;
  for (; line <= last && text.size() < kMaxSourceBytes; ++line)
    text += shortened(lines[line - 1], kMaxSourceBytes / 4);
  return {{"file", displayPath(file)},
          {"first_line", first},
          {"last_line", line - 1},
          {"lines_in_file", lines.size()},
          {"text", text}};
}

Json rewriteTool(Workbench &workbench, const Json &arguments) {
  const Focus focus(workbench, arguments);
  const auto [change, refused] =
      workbench.rewrite(focus.file, focus.kernel, textOf(arguments, "rewrite"));
  Json result = {{"change", change ? Json(change->id) : Json()}, {"refusals", Json::array()}};
  for (const Proposal &proposal : refused)
    result["refusals"].push_back(
        placed(proposal.refusal->where, {{"rewrite", proposal.rewrite},
                                         {"kernel", proposal.kernel},
                                         {"reason", proposal.refusal->text}}));
  if (change)
    result.update({{"steps", change->summary}, {"diff", shortened(change->diff, kMaxDiffBytes)}});
  else if (refused.empty())
    result["note"] = "no rewrite applies; files that could not be analysed are never changed";
  return result;
}

Json proposeTool(Workbench &workbench, const Json &arguments) {
  const bool isEdit = arguments.contains("old_text");
  if (isEdit ? !arguments.contains("file") || arguments.contains("diff")
             : !arguments.contains("diff"))
    throw UserError("give either diff, or file with old_text and new_text");
  const auto [change, findings] = workbench.propose(
      textOf(arguments, "summary"),
      isEdit ? applyDraftEdit(workbench.sources(), textOf(arguments, "file"),
                              textOf(arguments, "old_text"), textOf(arguments, "new_text"))
             : applyDraftDiff(workbench.sources(), textOf(arguments, "diff")));
  Json result = {{"change", change.id}, {"predicted_findings", Json::array()}};
  std::ranges::transform(findings, std::back_inserter(result["predicted_findings"]), findingJson);
  if (workbench.mayRun(change))
    workbench.validate(change.id);
  result.update(outcomeOf(change, false));
  return result;
}

Json verdictOn(Workbench &workbench, const Json &arguments, bool withTimes) {
  const Change &change = workbench.validate(textOf(arguments, "change"));
  Json result = {{"change", change.id}};
  result.update(outcomeOf(change, withTimes));
  return result;
}

Json validateTool(Workbench &workbench, const Json &arguments) {
  return verdictOn(workbench, arguments, false);
}

Json timeTool(Workbench &workbench, const Json &arguments) {
  const optimize::Lab &lab = *workbench.lab();
  if (lab.gpu().empty())
    throw UserError("nothing can be timed, as there is no GPU here");
  if (arguments.contains("change"))
    return verdictOn(workbench, arguments, true);
  Json result = {{"source", "measured"}, {"gpu", lab.gpu()}, {"kernels", Json::array()}};
  for (const auto &[name, kernel] : lab.baseline().kernels)
    result["kernels"].push_back({{"name", name},
                                 {"launches", kernel.launches},
                                 {"total_ms", rounded(kernel.milliseconds)}});
  return result;
}

Json profileTool(Workbench &workbench, const Json &) {
  Json result = Json::parse(renderJson(*workbench.profile()));
  for (const char *field : {"schema", "format", "command"})
    result.erase(field);
  return result;
}

} // namespace

std::vector<Tool> toolsFor(const Terms &terms) {
  const Tool::Parameter kernel{"kernel", "Only this kernel"};
  const Tool::Parameter file{"file", "Only this file"};
  Strings rewrites;
  for (const Rewriter &rewriter : Registered<Rewriter>::all())
    if (terms.policy.uses(rewriter))
      rewrites.emplace_back(rewriter.name);
  std::vector<Tool> tools{
      {"analyze",
       "List the kernels and their findings, the most wasteful first. For one kernel, also the "
       "predicted sectors or wavefronts of each access, beside the ideal.",
       {kernel, file},
       analyzeTool},
      {"plan", "List what could be made faster, by predicted gain.", {kernel, file}, planTool},
      {"gpu",
       "Look up a GPU's limits, peak rates and tuning advice.",
       {{"name", "Such as H100; by default the target"}},
       gpuTool},
      {"read_source",
       "Read one of the project's sources, or with no file, list them.",
       {{"file", "Its path"},
        {"first_line", "From 1", Tool::Integer},
        {"last_line", "Inclusive", Tool::Integer}},
       readSourceTool},
      {"rewrite",
       "Make a diff with the toolchain's own rewrites, or learn why they are refused.",
       {kernel,
        file,
        {"rewrite", "Only this rewrite; by default all that pay", Tool::Text, rewrites}},
       rewriteTool},
      {"propose",
       "Offer your own change to the original files, as diff or as file, old_text and new_text. It "
       "may alter only device functions, launches and constants that only they use, and must give "
       "the same results.",
       {{"summary", "What it does, in a sentence", Tool::RequiredText},
        {"diff", "A unified diff"},
        {"file", "The path"},
        {"old_text", "Exact text that is in the file once"},
        {"new_text", "What replaces it"}},
       proposeTool}};
  if (terms.target) {
    tools.push_back({"validate",
                     "Build and run the program with a change, and compare its results.",
                     {{"change", "As rewrite or propose named it", Tool::RequiredText}},
                     validateTool});
    tools.push_back({"time",
                     "Measure the original's kernels on the GPU, or a change's speedup.",
                     {{"change", "As rewrite or propose named it"}},
                     timeTool});
  }
  if (terms.profiles)
    tools.push_back(
        {"profile", "Get the profiler's figures for the original program.", {}, profileTool});
  return tools;
}

Json schemaOf(const Tool &tool) {
  Json schema = {{"type", "object"}, {"properties", Json::object()}, {"required", Json::array()}};
  for (const Tool::Parameter &parameter : tool.parameters) {
    Json &property = schema["properties"][parameter.name];
    property = {{"type", parameter.kind == Tool::Integer ? "integer" : "string"},
                {"description", parameter.description}};
    if (!parameter.choices.empty())
      property["enum"] = parameter.choices;
    if (parameter.kind == Tool::RequiredText)
      schema["required"].push_back(parameter.name);
  }
  return schema;
}

Json overviewOf(const Workbench &workbench) {
  const Terms &terms = workbench.terms();
  Json json = {{"totals", describeTotals(workbench.analysis())},
               {"sums_may_be_regrouped", terms.policy.allowed.contains(SafetyLevel::Reorder)},
               {"proposals_are_run", terms.runsProposals},
               {"kernels", Json::array()}};
  for (const RankedKernel &ranked : rankKernels(workbench.analysis()))
    if (json["kernels"].size() < kMaxListedKernels)
      json["kernels"].push_back(
          placed(ranked.kernel->model.where, {{"name", ranked.kernel->model.instantiation}}));
  return json;
}

} // namespace cuperf::agent
