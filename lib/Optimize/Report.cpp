#include "Optimize/Report.h"

#include "Core/Diff.h"
#include "Exec/ComparisonReport.h"
#include "Markdown/MarkdownText.h"

#include <algorithm>
#include <cstdio>
#include <numeric>

namespace cuperf::optimize {
namespace {

using markdown::plain;
using markdown::row;
using markdown::tableHead;

/// The costliest first.
std::vector<size_t> ranked(const Outcome &outcome) {
  std::vector<size_t> order(outcome.kernels.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t kernel) { return outcome.kernels[kernel].share; });
  return order;
}

std::string commandOf(const Target &target) {
  return target.run.empty() ? std::string(trim(target.source + " " + join(target.arguments, " ")))
                            : target.run;
}

const char *sourceOf(const Outcome &outcome) {
  return outcome.gpu.empty() ? "predicted" : "measured";
}

std::string factor(double speedup) { return speedup > 0 ? formatNumber(speedup, 2) + "x" : ""; }

std::string describeGain(const KernelOutcome &kernel) {
  if (!kernel.gain)
    return factor(kernel.attempts[*kernel.winner].speedup) + " predicted";
  const Interval &interval = kernel.gain->interval;
  return concat(factor(kernel.gain->speedup), " (", formatNumber(interval.low, 2), " to ",
                formatNumber(interval.high, 2), ")");
}

std::string statusOf(const KernelOutcome &kernel, size_t variant) {
  return kernel.winner == variant ? "chosen" : kernel.attempts[variant].status;
}

std::string describeValidation(const Comparison &whole) {
  char error[16];
  std::snprintf(error, sizeof error, "%.1e", whole.largestError);
  std::string text = concat("- Result: ", plain(whole.reason), "\n");
  if (whole.byCapture)
    text += concat("- Inputs: ", plain(join(whole.checked, "; ")), " (seed ", whole.seed,
                   ")\n- Largest relative error: ", whole.largestError > 0 ? error : "0", "\n");
  if (whole.coverage.isKnown)
    text += concat("- Covered: ", describeCoverage(whole.coverage), "\n");
  if (whole.speedup())
    text += concat("- Time: ", formatNumber(whole.baseline.median(), 4), " ms before and ",
                   formatNumber(whole.candidate.median(), 4), " ms after, by ",
                   whole.timedByReplay ? "GPU events in replays" : "the program's own timer", "\n");
  for (const std::string &note : whole.notes)
    text += concat("- Note: ", plain(note), "\n");
  return text;
}

std::string describeKernel(const Kernel &kernel, const KernelOutcome &own, bool isMeasured) {
  std::string text = concat("\n## ", plain(kernel.name), "\n\n", plain(kernel.file), ":",
                            kernel.line, ", launched ", counted(own.launches, "time"), ".\n");
  if (own.winner) {
    const KernelVariant &winner = kernel.variants[*own.winner];
    text += "\n";
    for (const AppliedRewrite &rewrite : winner.rewrites)
      text += concat("- ", plain(rewrite.name), ": ", plain(rewrite.summary), "\n");
    for (const std::string &condition : winner.preconditions)
      text += concat("- ", plain(condition), "\n");
  }
  std::string tried;
  std::map<std::string, size_t> untried;
  for (size_t index = 0; index < kernel.variants.size(); ++index)
    if (const Attempt &attempt = own.attempts[index]; attempt.status == "untried")
      ++untried[attempt.reason];
    else
      tried += row({plain(kernel.variants[index].name), plain(kernel.variants[index].level),
                    factor(attempt.speedup), plain(statusOf(own, index)), plain(attempt.reason)});
  if (!tried.empty())
    text +=
        tableHead({"Variant", "Level", isMeasured ? "Screened at" : "Predicted", "Status", "Why"}) +
        tried;
  text += untried.empty() ? "" : "\nNot tried:\n\n";
  for (const auto &[reason, count] : untried)
    text += concat("- ", counted(count, "variant"), ": ", plain(reason), "\n");
  text += kernel.refusals.empty() ? "" : "\nRefused:\n\n";
  for (const std::string &refusal : kernel.refusals)
    text += concat("- ", plain(refusal), "\n");
  return text;
}

Json winnerJson(const KernelVariant &variant, const KernelOutcome &own, const Outcome &outcome) {
  Json json = {{"name", variant.name},
               {"rewrites", Json::array()},
               {"level", variant.level},
               {"preconditions", variant.preconditions},
               {"source", sourceOf(outcome)},
               {"speedup", own.gain ? own.gain->speedup : own.attempts[*own.winner].speedup}};
  for (const AppliedRewrite &rewrite : variant.rewrites)
    json["rewrites"].push_back({{"name", rewrite.name}, {"summary", rewrite.summary}});
  if (own.gain)
    json.update({{"interval",
                  {{"low", own.gain->interval.low},
                   {"high", own.gain->interval.high},
                   {"confidence", own.gain->interval.confidence}}},
                 {"baseline_ms", own.gain->before},
                 {"median_ms", own.gain->after}});
  return json;
}

} // namespace

std::string renderPatch(const Bundle &bundle, const Outcome &outcome) {
  std::string patch;
  for (const auto &[file, text] : combine(bundle, outcome.winners))
    patch += unifiedDiff(file, bundle.originals.at(file), text);
  return patch;
}

std::string renderConclusion(const Outcome &outcome) {
  size_t unreached = 0;
  for (const KernelOutcome &kernel : outcome.kernels)
    unreached += std::ranges::count(kernel.attempts, "unreached", &Attempt::status);
  const std::string tried =
      concat(counted(outcome.trials, "variant"), " tried",
             unreached > 0 ? concat(", of which ", unreached, " fell back to the original") : "");
  if (!outcome.obstacle.empty())
    return concat("Nothing was tried, as nothing could be validated: ", outcome.obstacle, ".");
  if (outcome.winners.empty())
    return outcome.gpu.empty() ? concat("No valid variant is predicted to be faster (", tried,
                                        "); nothing was timed, as there is no GPU.")
                               : concat("Nothing was faster on ", outcome.gpu, " (", tried, ").");
  const std::string done =
      concat(counted(outcome.winners.size(), "kernel"), " rewritten (", tried, "). ");
  const std::string limit =
      outcome.sample.empty() ? ""
                             : concat(" Only ", outcome.sample, " were run; --whole-run runs all.");
  if (outcome.gpu.empty())
    return concat(done,
                  "The patched program was validated on the CPU backend. Nothing was timed: the "
                  "gains are the model's predictions.",
                  limit);
  return concat(done, "The patched program was validated on ", outcome.gpu,
                ", and measured faster in GPU time by ", describeSpeedup(outcome.whole), ".",
                limit);
}

std::string renderSummary(const Bundle &bundle, const Outcome &outcome) {
  const bool isMeasured = !outcome.gpu.empty();
  std::string text = concat("# Optimising ", plain(commandOf(bundle.target)), "\n\n",
                            plain(renderConclusion(outcome)), "\n");
  if (!outcome.winners.empty())
    text += "\n" + describeValidation(outcome.whole);
  text += tableHead(
      {"Kernel", isMeasured ? "Share of time" : "Predicted share", "Chosen", "Level", "Speedup"});
  std::string details;
  for (const size_t index : ranked(outcome)) {
    const Kernel &kernel = bundle.kernels[index];
    const KernelOutcome &own = outcome.kernels[index];
    const KernelVariant *winner = own.winner ? &kernel.variants[*own.winner] : nullptr;
    text +=
        row({plain(kernel.name), percent(own.share), winner ? plain(winner->name) : "the original",
             winner ? plain(winner->level) : "", winner ? describeGain(own) : ""});
    details += describeKernel(kernel, own, isMeasured);
  }
  return text + details;
}

std::string renderResults(const Bundle &bundle, const Outcome &outcome) {
  const bool hasWinners = !outcome.winners.empty();
  Json json = {{"schema", kJsonSchema},
               {"command", commandOf(bundle.target)},
               {"gpu", outcome.gpu.empty() ? Json() : Json(outcome.gpu)},
               {"source", sourceOf(outcome)},
               {"conclusion", renderConclusion(outcome)},
               {"obstacle", outcome.obstacle.empty() ? Json() : Json(outcome.obstacle)},
               {"speedup", outcome.whole.speedup() ? Json(*outcome.whole.speedup()) : Json()},
               {"validation", hasWinners ? toJson(outcome.whole, true) : Json()},
               {"sample", outcome.sample.empty() ? Json() : Json(outcome.sample)},
               {"trials", outcome.trials},
               {"resumed", outcome.resumed},
               {"kernels", Json::array()},
               {"diff", renderPatch(bundle, outcome)}};
  for (const size_t index : ranked(outcome)) {
    const Kernel &kernel = bundle.kernels[index];
    const KernelOutcome &own = outcome.kernels[index];
    Json variants = Json::array();
    for (size_t at = 0; at < kernel.variants.size(); ++at) {
      const Attempt &attempt = own.attempts[at];
      variants.push_back({{"name", kernel.variants[at].name},
                          {"level", kernel.variants[at].level},
                          {"status", statusOf(own, at)},
                          {"reason", attempt.reason},
                          {"speedup", attempt.speedup > 0 ? Json(attempt.speedup) : Json()}});
    }
    json["kernels"].push_back(
        {{"name", kernel.name},
         {"file", kernel.file},
         {"line", kernel.line},
         {"launches", own.launches},
         {"share", own.share},
         {"winner", own.winner ? winnerJson(kernel.variants[*own.winner], own, outcome) : Json()},
         {"variants", variants},
         {"refusals", kernel.refusals}});
  }
  return cuperf::toText(json);
}

} // namespace cuperf::optimize
