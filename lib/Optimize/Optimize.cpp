#include "Optimize/Optimize.h"

#include "Core/Error.h"
#include "Core/Json.h"
#include "Core/Output.h"
#include "Optimize/Report.h"
#include "Record/Hash.h"

#include <algorithm>
#include <filesystem>
#include <iostream>

namespace cuperf::optimize {
namespace {

constexpr const char *kPatchFile = "/optimize.diff";
constexpr const char *kResultsFile = "/results.json";
constexpr const char *kSummaryFile = "/summary.md";
constexpr const char *kJournalFile = "/journal.jsonl";

void say(const std::string &line) { std::cerr << printable(line) << "\n"; }

/// All that a screening's result depends on, as far as it shows. A change that does not show can
/// only misdirect the search: the winners are always measured and validated anew.
std::string identityOf(const Bundle &bundle, const Settings &settings, const Lab &lab) {
  const Checks &checks = settings.checks;
  std::string all = concat(toText({bundle.target, bundle.originals}), lab.gpu(), checks.reorder,
                           std::to_string(std::log(checks.tolerance)),
                           static_cast<int>(checks.scope), checks.randomInputs, checks.seed,
                           settings.timing.cold, settings.plan.untilFreed, lab.baseline().sample);
  for (const auto &[name, kernel] : lab.baseline().kernels)
    all += concat("\n", name, " ", kernel.launches, " ", kernel.warps);
  return record::digestOf(concat(all, "\n", settings.timeLimitSeconds));
}

/// Only a project's own build system knows what that reads.
std::string buildOf(const Target &target, const Settings &settings) {
  return target.run.empty() ? builderFor(target, settings)->digestOf({}).value_or("") : "";
}

void leaveOutRacing(Bundle &bundle, const Comparison &baseline) {
  for (Kernel &kernel : bundle.kernels)
    if (std::ranges::count(baseline.excluded, bareName(kernel.name), bareName) > 0) {
      say(concat(kernel.name, " is left as it is, as ", baseline.reason));
      kernel.variants.clear();
      kernel.refusals.push_back("no rewrite can be validated, as " + baseline.reason);
    }
}

void leaveOutFusions(Bundle &bundle) {
  for (Kernel &kernel : bundle.kernels)
    if (std::erase_if(kernel.variants, [](const KernelVariant &variant) {
          return !variant.followers.empty() || variant.rewriteNames().contains("fold-launches");
        }) > 0)
      kernel.refusals.emplace_back(
          "launches were not fused or folded, as the sample counts them; --whole-run tries that");
}

/// A patch that has lost its mark, as in a copy of the folder, is known by the results beside it.
bool isPatchOfResults(const std::string &folder) {
  if (!isFile(folder + kPatchFile) || !isFile(folder + kResultsFile))
    return false;
  const Json results = Json::parse(readFile(folder + kResultsFile), nullptr, false);
  return results.contains("diff") && results["diff"] == readFile(folder + kPatchFile);
}

} // namespace

void checkResultsFolder(const std::string &folder) {
  if (!isDirectory(folder)) {
    std::string first = canonicalPath(folder);
    while (!std::filesystem::exists(parentPath(first)))
      first = parentPath(first);
    if (std::filesystem::exists(first))
      throw UserError("cannot make the folder ", folder, ": it is a file");
    checkWritable(displayPath(first));
    return;
  }
  checkOutput(folder + kResultsFile, Output::Report);
  checkOutput(folder + kSummaryFile, Output::Report);
  if (!isPatchOfResults(folder))
    checkOutput(folder + kPatchFile, Output::Report);
  Journal::check(folder + kJournalFile);
}

Result run(const Target &target, const Settings &settings,
           const std::function<Bundle(const Observation &baseline)> &makeBundle,
           VariantSource *source) {
  checkResultsFolder(settings.folder);
  say("building and capturing the original");
  const std::unique_ptr<Lab> lab = openLab(target, settings);
  std::error_code error;
  if (std::filesystem::create_directories(settings.folder, error); error)
    throw UserError("cannot make the folder ", settings.folder, ": ", error.message());
  Bundle bundle = makeBundle(lab->baseline());
  bundle.target = target;
  leaveOutRacing(bundle, lab->baseline().comparison);
  if (lab->baseline().countsLaunches)
    leaveOutFusions(bundle);
  if (!lab->baseline().sample.empty())
    say(concat("the program is long, so each run ends after ", lab->baseline().sample));
  if (const Strings &later = lab->baseline().laterKernels; !later.empty())
    say(concat("that leaves out ", join(later, ", ")));
  Journal journal(settings.folder + kJournalFile, identityOf(bundle, settings, *lab),
                  buildOf(target, settings), settings.fresh);
  const Outcome outcome = search(bundle, *lab, journal, settings.budget, say, source);

  Result result{renderPatch(bundle, outcome), renderResults(bundle, outcome),
                !outcome.obstacle.empty()};
  const std::string &folder = settings.folder;
  if (isPatchOfResults(folder))
    std::filesystem::remove(folder + kPatchFile);
  writeOutputs({{folder + kPatchFile, result.patch},
                {folder + kResultsFile, result.json},
                {folder + kSummaryFile, renderSummary(bundle, outcome)}},
               Output::Report);
  if (outcome.resumed > 0)
    say(counted(outcome.resumed, "trial") + " came from the journal");
  say(renderConclusion(outcome));
  if (lab->baseline().comparison.baselineRaces && settings.checks.findRaces)
    say("--no-race-search accepts races that change no result.");
  say(concat("The details are in ", settings.folder, "/summary.md."));
  return result;
}

} // namespace cuperf::optimize
