#include "Report/MarkdownReport.h"

#include "Markdown/MarkdownText.h"
#include "Report/ForecastText.h"
#include "Report/Overview.h"
#include "Report/PlanReport.h"

namespace cuperf {
namespace {

using markdown::fenced, markdown::plain, markdown::row;

std::string markdownTable(const std::vector<Strings> &rows) {
  std::string text;
  for (Strings cells : rows) {
    std::ranges::transform(cells, cells.begin(), plain);
    text += text.empty() ? markdown::tableHead(cells) : row(cells);
  }
  return text;
}

std::string forecastSection(const KernelReport &kernel) {
  if (!kernel.forecast)
    return {};
  const std::vector<Strings> rows = forecastTable(kernel);
  return concat("\n",
                trim(plain(describeSetting(*kernel.forecast) + " " + describeAssumptions(kernel))),
                "\n", rows.empty() ? "" : markdownTable(rows));
}

std::string trialsSection(const Trials &results) {
  std::vector<Strings> rows = {{"Variant", "Status", "Speedup"}};
  for (const Trials::Trial &trial : results.trials)
    rows.push_back({trial.name, trial.status, trial.describe()});
  return concat("\n## ", plain(results.title()), "\n", markdownTable(rows));
}

std::string planSection(const Plan &plan) {
  std::string text = concat("\n## Plan\n\n", plain(describeTotals(plan)), "\n");
  size_t rank = 0;
  for (const Opportunity &item : plan.opportunities) {
    text += concat("\n### ", ++rank, ". ", plain(describeLine(item.where)), "\n\n",
                   plain(item.action), ".\n\n- Gain: ", plain(describeGain(item)), "\n");
    for (const std::string &fact : item.evidence)
      text += concat("- Evidence: ", plain(fact), "\n");
    text += "\n" + fenced(item.command, "sh");
  }
  return text;
}

std::string section(const RankedKernel &ranked, const Analysis &analysis) {
  const KernelModel &model = ranked.kernel->model;
  std::string text =
      concat("\n## ", plain(model.instantiation), "\n\nAt ", plain(describeLine(model.where)), ": ",
             plain(describeLaunch(model)), ".\n");
  if (!model.accesses.empty())
    text += "\n| Line | Access | Code | Cost / ideal |\n|---|---|---|---|\n";
  for (const Access &access : model.accesses) {
    const MeasuredCost *measured = analysis.measuredCostOf(access);
    text +=
        row({access.where.file == model.where.file ? concat(access.where.line)
                                                   : plain(describeLine(access.where)),
             concat(nameOf(access.space), " ", nameOf(access.kind)), plain(access.text),
             describeCost(access) +
                 (measured ? concat("; measured ", measured->cost, " / ", measured->ideal) : "")});
  }
  text += ranked.findings.empty() ? "" : "\n";
  for (const Finding *finding : ranked.findings) {
    text += concat("- **", finding->check, "**, ", plain(describeLine(finding->where)), ": ",
                   plain(finding->message), "\n");
    for (const Remark &note : finding->notes)
      text += concat("  - ", plain(describeNote(note, *finding)), "\n");
  }
  return text + forecastSection(*ranked.kernel);
}

std::string rewritesSection(const Rewrites &rewrites) {
  std::string text = "\n## Rewrites\n\n";
  for (const Proposal &applied : rewrites.applied)
    text += concat("- **", applied.rewrite, "** (", nameOf(applied.level), ") in ",
                   plain(applied.kernel), ": ", plain(applied.summary), "\n");
  for (const Proposal &refused : rewrites.refused)
    text += concat("- Refused", refused.rewrite.empty() ? "" : " ", refused.rewrite, ", ",
                   plain(describeLine(refused.refusal->where)), ": ", plain(refused.refusal->text),
                   "\n");
  return text + (rewrites.diff.empty() ? "\nNothing was rewritten.\n"
                                       : "\n" + fenced(rewrites.diff, "diff"));
}

std::string markdownPage(const Analysis &analysis, const Rewrites *rewrites, const Plan *plan) {
  const std::vector<RankedKernel> ranked = rankKernels(analysis);
  std::string text = concat("# CUDA performance report\n\n", plain(describeTotals(analysis)),
                            "\n\n", kHowToRead, "\n");
  std::vector<Strings> rows = {
      {"Kernel", "Place", "Findings", "Costliest", "Predicted time", "Bound by", "Rewritten"}};
  for (const auto &[kernel, findings, waste] : ranked) {
    rows.push_back({kernel->model.instantiation, describeLine(kernel->model.where),
                    concat(findings.size()), findings.empty() ? "" : findings[0]->check});
    std::ranges::move(forecastCells(*kernel), std::back_inserter(rows.back()));
  }
  for (Strings &cells : rows)
    cells.resize(cells.size() - (rewrites ? 0 : 1));
  text += (ranked.empty() ? "" : markdownTable(rows)) + (plan ? planSection(*plan) : "");
  for (const Trials &results : analysis.trials)
    text += trialsSection(results);
  for (const RankedKernel &kernel : ranked)
    text += section(kernel, analysis);
  if (rewrites)
    text += rewritesSection(*rewrites);
  text += analysis.isComplete() ? "" : "\n## Errors\n\n";
  for (const UnitReport &unit : analysis.units)
    for (const Remark &error : unit.errors)
      text += concat("- In ", plain(describeLine(error.where)), ": ", plain(error.text), "\n");
  return text;
}

} // namespace

std::string renderMarkdown(const Analysis &analysis, const Rewrites *rewrites) {
  return markdownPage(analysis, rewrites, nullptr);
}

std::string renderMarkdown(const Plan &plan) {
  return markdownPage(plan.rewrites.analysis, &plan.rewrites, &plan);
}

} // namespace cuperf
