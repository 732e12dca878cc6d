#include "Agent/Review.h"

#include "Agent/Prose.h"
#include "Agent/Untrusted.h"
#include "Exec/ComparisonReport.h"
#include "Http/Http.h"
#include "Markdown/MarkdownText.h"
#include "Report/ForecastText.h"
#include "Report/Overview.h"

namespace cuperf::agent {
namespace {

using markdown::row, markdown::tableHead;

constexpr size_t kMaxProfileRows = 20;

std::string cell(std::string_view text) { return markdown::plain(displayable(text)); }

std::string provenance(const Review &review) {
  if (!review.dialogue)
    return "Written with --mock, from `cuda-rewrite plan`. No language model was used, and nothing "
           "was sent anywhere.\n";
  const std::string &model = review.endpoint.model;
  std::string text =
      concat("The commentary is by ", model.empty() ? "the language model" : cell(model), " at ",
             textWithCode(publicPartOf(review.endpoint.baseUrl)), ", after ",
             counted(review.dialogue->turns, "turn"),
             review.dialogue->tokens > 0 ? " and " + counted(review.dialogue->tokens, "token") : "",
             ". All other sections are written from the tools' results.\n");
  if (!review.isComplete())
    text += concat("\n**The commentary is incomplete:** ", textWithCode(review.shortfall()), ".\n");
  return text;
}

std::string commentary(const Review &review) {
  if (!review.dialogue || trim(review.dialogue->answer).empty())
    return "";
  const std::string quotation = quotedProse(review.dialogue->answer, review.tools.figures());
  std::string text = "\n## Commentary\n\nThe model's own words, which may be wrong.";
  if (quotation.find(kRemovedFigure) != std::string::npos)
    text += " Speedups, times and rates that no tool returned are removed.";
  if (quotation.find(kUncheckedMark) != std::string::npos)
    text += concat(" A number with", kUncheckedMark, " after it came from no tool.");
  return concat(text, "\n\n", quotation);
}

std::string kernelsAndIssues(const Analysis &analysis) {
  std::string text = concat("\n## Kernels\n\n", describeTotals(analysis), "\n");
  if (!analysis.kernels.empty())
    text += tableHead({"Kernel", "Place", "Launch", "Predicted time", "Bound by", "Issues"});
  for (const auto &[kernel, findings, waste] : rankKernels(analysis)) {
    const Prediction *prediction = predictionOf(kernel->forecast);
    text += row({cell(kernel->model.instantiation), cell(describeLine(kernel->model.where)),
                 cell(describeLaunch(kernel->model)),
                 prediction ? describeTime(prediction->milliseconds) : "unknown",
                 prediction ? cell(describeBound(*prediction)) : "", concat(findings.size())});
  }
  text += concat("\n## Issues\n\n", analysis.findings.empty() ? "None was found." : kHowToRead,
                 "\n", analysis.findings.empty() ? "" : "\n");
  for (const Finding &finding : analysis.findings)
    text += concat("- **", finding.check, "** in ", cell(finding.kernel), ", ",
                   cell(describeLine(finding.where)), ": ", textWithCode(finding.message), "\n");
  text += analysis.isComplete() ? "" : "\nThese files could not be analysed in full:\n\n";
  for (const UnitReport &unit : analysis.units)
    if (!unit.errors.empty())
      text += concat("- In ", cell(describeLine(unit.errors[0].where)), ": ",
                     cell(unit.errors[0].text), "\n");
  return text;
}

std::string suggestions(const Plan &plan) {
  if (plan.opportunities.empty())
    return "\n## Suggestions\n\nThe plan has none.\n";
  std::string text = concat("\n## Suggestions\n\nIn the order of their predicted gain",
                            plan.gpu ? " on the " + cell(plan.gpu->name) : "", ".\n");
  size_t rank = 0;
  for (const Opportunity &item : plan.opportunities) {
    text +=
        concat("\n### ", ++rank, ". ", item.kernel.empty() ? "Host code" : cell(item.kernel), ", ",
               cell(describeLine(item.where)), "\n\n", textWithCode(item.action), ".\n\n");
    text += concat("- Gain: ", textWithCode(describeGain(item)), "\n");
    for (const std::string &evidence : item.evidence)
      text += concat("- Evidence: ", textWithCode(evidence), "\n");
    if (!item.command.empty())
      text += "\n" + markdown::fenced(displayable(item.command), "sh");
  }
  return text;
}

std::string verdictLines(const Change &change) {
  if (!change.comparison)
    return change.isProposal
               ? "- **Not validated.** Clang parses it, but it was neither compiled nor run. Read "
                 "it, then check it with `cuda-bench validate --patch`.\n"
               : "- **Not validated**, as no program was given to run.\n";
  const Comparison &comparison = *change.comparison;
  const Json outcome = outcomeOf(change, false);
  std::string text =
      concat("- **Verdict: ", nameOf(comparison.verdict), "**, ", cell(comparison.reason), "\n");
  if (comparison.verdict == Verdict::Match) {
    text +=
        concat("- Checked on ", comparison.gpu.empty() ? "the CPU backend" : cell(comparison.gpu),
               ": ", cell(join(comparison.checked, "; ")), "\n");
    text += comparison.speedup()
                ? concat("- Measured: ", describeTime(comparison.baseline.median()), " to ",
                         describeTime(comparison.candidate.median()), ", ",
                         describeSpeedup(comparison), "\n")
                : "- Not timed, as that needs a GPU\n";
  }
  if (!change.unlaunched.empty())
    text += concat("- Never launched, and so not checked: ",
                   cell(join({change.unlaunched.begin(), change.unlaunched.end()}, ", ")), "\n");
  for (const char *field : {"errors", "notes"})
    for (const Json &line : memberOf(outcome, field))
      text += concat("- Note: ", textWithCode(line.get<std::string>()), "\n");
  return text;
}

std::string changesSection(const Review &review) {
  if (review.workbench.changes().empty())
    return "";
  std::string text =
      "\n## Changes\n\nEach is a diff against the files as they are. None has been applied.\n";
  for (const Change &change : review.workbench.changes()) {
    text += concat("\n### ", change.id, "\n\n");
    for (const std::string &line : change.summary)
      text += change.isProposal
                  ? concat("- The model says: ", textWithCode(line, &review.tools.figures()), "\n")
                  : concat("- ", textWithCode(line), "\n");
    text += concat(verdictLines(change), "\n",
                   change.isRejected() ? "The diff is rejected, and left out.\n"
                                       : markdown::fenced(change.diff, "diff"));
  }
  return text;
}

std::string profileSection(const std::optional<Profile> &profile) {
  if (!profile)
    return "";
  const bool isTimed = !profile->gpu.empty();
  std::string text =
      concat("\n## Profile\n\n", isTimed ? "Measured on " + cell(profile->gpu) : "Emulated", ".\n",
             tableHead({"Kernel", "Launches", "Time"}));
  for (const KernelTotal &kernel : profile->kernels)
    text += row({cell(kernel.name), concat(kernel.launches),
                 isTimed ? describeTime(kernel.milliseconds) : "not timed"});
  if (!profile->uses.empty())
    text += tableHead({"First launch", "Compute", "Memory", "Occupancy", "Registers"});
  for (const KernelUse &use : profile->uses)
    text += row({cell(use.kernel), concat(use.compute, "%"), concat(use.memory, "%"),
                 concat(use.occupancy, "%"), concat(use.registers)});
  if (!profile->lines.empty())
    text += tableHead({"Line", "Access", "Measured cost / ideal"});
  for (const MeasuredLine &line :
       std::span(profile->lines).first(std::min(profile->lines.size(), kMaxProfileRows)))
    text += row({concat(cell(line.file), ":", line.line), concat(line.space, " ", line.kind),
                 concat(line.cost, " / ", line.ideal)});
  text += profile->notes.empty() ? "" : "\n";
  for (const std::string &note : profile->notes)
    text += concat("- Note: ", cell(note), "\n");
  return text;
}

std::string callsSection(const Review &review) {
  if (!review.dialogue)
    return "";
  if (review.tools.calls().empty())
    return "\n## Tool calls\n\nThe model called no tool.\n";
  std::string text = "\n## Tool calls\n" + tableHead({"Tool", "About", "Outcome"});
  for (const auto &[name, arguments, result] : review.tools.calls()) {
    Strings subjects;
    for (const char *field : {"kernel", "file", "name", "rewrite", "change"})
      if (const std::string subject = textOf(arguments, field); !subject.empty())
        subjects.push_back(shortened(subject, 80));
    const std::string error = textOf(result, "error");
    const std::string change = textOf(result, "change");
    const std::string outcome =
        change.empty() ? "done" : concat(change, " ", textOf(result, "verdict"));
    const auto checked = [&](const std::string &words) {
      return textWithCode(review.tools.figures().checked(words, false));
    };
    text += row({checked(name), checked(join(subjects, ", ")),
                 checked(error.empty() ? outcome : "refused: " + shortened(error, 300))});
  }
  return text;
}

} // namespace

std::string Review::shortfall() const {
  using enum Dialogue::Ending;
  switch (dialogue ? dialogue->ending : Answered) {
  case OutOfTurns:
    return concat("the model had not answered after ", counted(dialogue->turns, "turn"),
                  "; see --max-turns");
  case CutOff:
    return "the model's answer was cut off at the limit on its length";
  case Refused:
    return "the model or its content filter refused to answer";
  case Silent:
    return "the model's answers were empty";
  case ServerFailed:
    return dialogue->failure;
  case Answered:
    break;
  }
  return "";
}

std::string renderMarkdown(const Review &review) {
  return concat("# CUDA performance review\n\n", provenance(review), commentary(review),
                kernelsAndIssues(review.workbench.analysis()), suggestions(review.plan),
                changesSection(review), profileSection(review.workbench.profile()),
                callsSection(review));
}

Json toJson(const Review &review) {
  const Dialogue dialogue = review.dialogue.value_or(Dialogue());
  const Figures &figures = review.tools.figures();
  Json json = {{"schema", kJsonSchema},
               {"mock", !review.dialogue},
               {"model", review.endpoint.model},
               {"turns", dialogue.turns},
               {"tokens", dialogue.tokens},
               {"incomplete", review.isComplete() ? Json() : Json(review.shortfall())},
               {"commentary", quotedProse(dialogue.answer, figures)},
               {"changes", Json::array()},
               {"calls", Json::array()}};
  for (const Change &change : review.workbench.changes())
    json["changes"].push_back({{"id", change.id},
                               {"summary", figures.checked(join(change.summary, "\n"), false)},
                               {"kernels", change.kernels},
                               {"validation", outcomeOf(change, true)},
                               {"diff", change.isRejected() ? Json() : Json(change.diff)}});
  for (const auto &[name, arguments, result] : review.tools.calls())
    json["calls"].push_back({{"tool", name}, {"arguments", arguments}, {"result", result}});
  return json;
}

} // namespace cuperf::agent
