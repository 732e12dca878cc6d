#include "Report/JsonReport.h"

#include "Report/ForecastJson.h"

#include <cmath>

namespace cuperf {
namespace {

/// Whole numbers print as integers.
Json number(double value) {
  constexpr double kLargest = 9e15;
  value = std::isfinite(value) ? std::min(value, kLargest) : kLargest;
  return value == std::round(value) ? Json(static_cast<int64_t>(value))
                                    : Json(std::round(value * 100) / 100);
}

Json at(const Location &where, const Json &fields) {
  Json object = {{"file", displayPath(where.file)}, {"line", where.line}, {"column", where.column}};
  object.update(fields);
  return object;
}

template <class Items, class Convert> Json listOf(const Items &items, Convert convert) {
  Json list = Json::array();
  for (const auto &item : items)
    list.push_back(convert(item));
  return list;
}

Json remarkJson(const Remark &remark) { return at(remark.where, {{"message", remark.text}}); }
Json exactOrNull(const HostValue &value) { return value.isExact() ? Json(value.value) : Json(); }

Json unitJson(const UnitReport &unit) {
  Json json = {{"file", displayPath(unit.file)},
               {"status", nameOf(unit.status)},
               {"targets", listOf(unit.targets, [](Arch arch) { return arch.name(); })}};
  if (!unit.errors.empty())
    json["errors"] = listOf(unit.errors, remarkJson);
  if (!unit.notes.empty())
    json["notes"] = listOf(unit.notes, remarkJson);
  return json;
}

Json accessJson(const Access &access, const Launch &launch, const MeasuredCost *measured) {
  const bool known = access.certainty != Certainty::Unknown;
  Json json = at(access.where, {{"space", nameOf(access.space)},
                                {"kind", nameOf(access.kind)},
                                {"cost", known ? number(access.cost) : Json()},
                                {"ideal", known ? number(access.ideal) : Json()},
                                {"certainty", nameOf(access.certainty)},
                                {"text", access.text},
                                {"bytes", access.bytes},
                                {"estimated_executions", number(access.executions)}});
  if (measured)
    json["measured"] = {{"cost", number(measured->cost)},
                        {"ideal", number(measured->ideal)},
                        {"requests", measured->requests}};
  if (!known)
    json["reason"] = access.caveat;
  else if (access.certainty == Certainty::Assumed)
    json["assumption"] =
        access.caveat.empty() ? "blocks are " + nameOf(launch.block) + " threads" : access.caveat;
  return json;
}

Json launchJson(const Launch &launch) {
  Json json = {{"block", launch.block},
               {"certainty", launch.isBlockExact() ? "exact" : "assumed"},
               {"grid", listOf(launch.call.grid, exactOrNull)},
               {"dynamic_shared_bytes", exactOrNull(launch.call.dynamicSharedBytes)}};
  return launch.isSeen() ? at(launch.call.where, json) : json;
}

Json axesJson(const std::array<bool, 3> &read) {
  Json axes = Json::array();
  for (size_t axis = 0; axis < 3; ++axis)
    if (read[axis])
      axes.push_back(std::string(1, "xyz"[axis]));
  return axes;
}

Json kernelJson(const KernelReport &kernel, const Analysis &analysis) {
  const KernelModel &model = kernel.model;
  const Occupancy occupancy = model.occupancy();
  Json json = {{"name", model.name}};
  json.update(at(model.where,
                 {
                     {"instantiation", model.instantiation},
                     {"arch", model.arch.name()},
                     {"shape", nameOf(model.shape)},
                     {"indexing",
                      {{"threadIdx", axesJson(model.readsThreadAxis)},
                       {"blockIdx", axesJson(model.readsBlockAxis)}}},
                     {"launches", listOf(kernel.launches, launchJson)},
                     {"shared_bytes", model.resourcesPerBlock().sharedBytes},
                     {"registers", model.resources ? Json(model.resources->registers) : Json()},
                     {"spill_bytes", model.resources ? Json(model.resources->spillBytes) : Json()},
                     {"occupancy",
                      {{"blocks_per_sm", occupancy.blocksPerSm},
                       {"warps_per_sm", occupancy.warpsPerSm},
                       {"max_warps_per_sm", occupancy.maxWarpsPerSm},
                       {"limiter", nameOf(occupancy.limiter)}}},
                     {"exceeded_budget", model.exceededBudget},
                     {"accesses", listOf(model.accesses,
                                         [&](const Access &access) {
                                           return accessJson(access, model.launch,
                                                             analysis.measuredCostOf(access));
                                         })},
                 }));
  if (kernel.forecast)
    json["roofline"] = toJson(kernel.forecast);
  return json;
}

Json findingJson(const Finding &finding) {
  Json json = {{"check", finding.check}};
  json.update(
      at(finding.where,
         {{"message", finding.message},
          {"kernel", finding.kernel},
          {"level", finding.isError ? "error" : "warning"},
          {"certainty", nameOf(finding.certainty)},
          {"estimated_cost", number(finding.estimatedCost)},
          {"predicted_saving", finding.saving ? number(*finding.saving) : Json()},
          {"related", listOf(finding.related,
                             [](const Location &where) { return at(where, Json::object()); })},
          {"notes", listOf(finding.notes, remarkJson)}}));
  return json;
}

Json proposalJson(const Proposal &proposal) {
  Json json = at(proposal.subject, {{"rewrite", proposal.rewrite}, {"kernel", proposal.kernel}});
  json.update(proposal.refusal
                  ? Json{{"reason", remarkJson(*proposal.refusal)}}
                  : Json{{"level", nameOf(proposal.level)}, {"summary", proposal.summary}});
  return json;
}

} // namespace

std::string renderJson(const Analysis &analysis) {
  return toText({{"schema", kJsonSchema},
                 {"source", "predicted"},
                 {"units", listOf(analysis.units, unitJson)},
                 {"kernels",
                  listOf(analysis.kernels,
                         [&](const KernelReport &kernel) { return kernelJson(kernel, analysis); })},
                 {"findings", listOf(analysis.findings, findingJson)},
                 {"minor", analysis.minor.size()},
                 {"suppressed", analysis.hidden.size()}});
}

std::string renderJson(const Rewrites &rewrites) {
  return toText({{"schema", kJsonSchema},
                 {"units", listOf(rewrites.analysis.units, unitJson)},
                 {"rewrites", listOf(rewrites.applied, proposalJson)},
                 {"refusals", listOf(rewrites.refused, proposalJson)},
                 {"diff", rewrites.diff}});
}

} // namespace cuperf
