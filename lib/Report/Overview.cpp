#include "Report/Overview.h"

#include "Core/Text.h"

#include <algorithm>

namespace cuperf {
namespace {

/// Kernels in different files may share a name, so places decide among those.
int affinity(const Finding &finding, const KernelReport &kernel) {
  const KernelModel &model = kernel.model;
  const auto isNoted = [&](const Location &where) {
    return std::any_of(finding.notes.begin(), finding.notes.end(),
                       [&](const Remark &note) { return note.where == where; });
  };
  const bool sharesLaunch =
      isNoted(model.where) ||
      std::any_of(kernel.launches.begin(), kernel.launches.end(),
                  [&](const Launch &launch) { return isNoted(launch.call.where); });
  const bool isNamed =
      !finding.notes.empty() &&
      finding.notes[0].text.find("`" + model.instantiation + "`") != std::string::npos;
  return (4 * sharesLaunch) + (2 * isNamed) + (model.where.file == finding.where.file);
}

} // namespace

std::vector<RankedKernel> rankKernels(const Analysis &analysis) {
  std::vector<RankedKernel> ranked;
  std::map<std::string, std::vector<size_t>> byName;
  for (const KernelReport &kernel : analysis.kernels) {
    byName[kernel.model.name].push_back(ranked.size());
    ranked.push_back({&kernel});
  }
  for (const Finding &finding : analysis.findings) {
    RankedKernel &owner = ranked[std::ranges::max(byName.at(finding.kernel), {}, [&](size_t index) {
      return affinity(finding, *ranked[index].kernel);
    })];
    owner.findings.push_back(&finding);
    owner.estimatedWaste += finding.estimatedCost;
  }
  std::ranges::stable_sort(ranked, std::greater(), [](const RankedKernel &kernel) {
    const std::optional<Forecast> &forecast = kernel.kernel->forecast;
    return std::tuple(!kernel.findings.empty(), forecast ? forecast->runMilliseconds : 0,
                      kernel.kernel->model.blockWork().millisecondsPerThread(),
                      kernel.estimatedWaste);
  });
  return ranked;
}

std::string describeTotals(const Analysis &analysis) {
  std::set<std::string> gpus;
  for (const KernelReport &kernel : analysis.kernels)
    if (kernel.forecast && kernel.forecast->prediction)
      gpus.insert(kernel.forecast->gpu->name);
  return concat(counted(analysis.findings.size(), "finding"), " in ",
                counted(analysis.kernels.size(), "kernel"), ", from ",
                counted(analysis.units.size(), "unit"),
                analysis.hidden.empty() ? "" : concat("; ", analysis.hidden.size(), " suppressed"),
                analysis.isComplete() ? "." : ". Not all of it could be analysed.",
                gpus.empty() ? ""
                             : concat(" Times are predicted for the ",
                                      join(Strings(gpus.begin(), gpus.end()), " and the "), "."));
}

std::string describeOmissions(const Analysis &analysis) {
  std::map<std::pair<Location, AccessKind>, const Access *> unknown;
  for (const KernelReport &kernel : analysis.kernels)
    for (const Access &access : kernel.model.accesses)
      if (access.certainty == Certainty::Unknown && access.space != Space::Local)
        unknown[{access.where, access.kind}] = &access;
  const auto bySize =
      std::ranges::count_if(unknown, [](const auto &entry) { return entry.second->needsSize; });
  const auto others = std::ssize(unknown) - bySize;
  std::string text;
  if (const size_t count = analysis.minor.size())
    text +=
        concat(" ", count, " more would save little (--all shows ", count == 1 ? "it)." : "them).");
  if (unknown.empty())
    return text;
  text += concat(" The cost of ", unknown.size(), unknown.size() == 1 ? " access" : " accesses",
                 " is unknown");
  if (analysis.hasCapture)
    return text + ".";
  Strings remedies;
  if (bySize > 0)
    remedies.push_back(concat(bySize, " for want of a stride (give --set or --capture)"));
  if (others > 0)
    remedies.push_back(concat(others, " for want of the data (give --capture)"));
  return concat(text, ": ", join(remedies, ", and "), ".");
}

std::string describeLaunch(const KernelModel &model) {
  return concat("blocks of ", nameOf(model.launch.block),
                model.launch.isBlockExact() ? "" : " (assumed)", ", ",
                model.resourcesPerBlock().sharedBytes, " bytes of shared memory, ",
                model.resources ? counted(model.resources->registers, "register") + ", occupancy "
                                : "occupancy at most ",
                percent(model.occupancy().share()), " on ", model.arch.name());
}

std::string describeCost(const Access &access) {
  if (access.certainty == Certainty::Unknown)
    return "unknown";
  return concat(access.cost, " / ", access.ideal,
                access.certainty == Certainty::Assumed ? " assumed" : "");
}

std::string describeLine(const Location &where) {
  return where.line ? concat(displayPath(where.file), ":", where.line) : displayPath(where.file);
}

std::string describeNote(const Remark &note, const Finding &finding) {
  return note.where == finding.where ? note.text
                                     : concat(note.text, " (", describeLine(note.where), ")");
}

} // namespace cuperf
