#include "Report/HtmlReport.h"

#include "Core/Text.h"
#include "Report/AccessPicture.h"
#include "Report/Charts.h"
#include "Report/ForecastText.h"
#include "Report/Overview.h"
#include "Report/PlanReport.h"
#include "Report/SourceLines.h"

#include <algorithm>
#include <set>

namespace cuperf {
namespace {

constexpr std::pair<std::string_view, std::string_view> kAssets[] = {
#include "EmbeddedAssets.inc"
};
/// Lines shown around each one of interest.
constexpr unsigned kContext = 3;
constexpr size_t kMaxLineBytes = 400;

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : printable(text))
    safe += std::string_view("<>&\"'").find(c) == std::string_view::npos
                ? concat(c)
                : concat("&#", static_cast<int>(c), ";");
  return safe;
}

/// A message, with what it quotes in backticks as code.
std::string prose(std::string_view text) {
  std::string html;
  bool inCode = false;
  for (const char c : escaped(text))
    if (c == '`')
      html += (inCode = !inCode) ? "<code>" : "</code>";
    else
      html += c;
  return html + (inCode ? "</code>" : "");
}

std::string ranking(const std::vector<RankedKernel> &kernels, bool hasRewrites) {
  const auto runTimeOf = [](const RankedKernel &ranked) {
    return ranked.kernel->forecast ? ranked.kernel->forecast->runMilliseconds : 0;
  };
  const double longest = runTimeOf(std::ranges::max(kernels, {}, runTimeOf));
  const auto perThreadOf = [](const RankedKernel &ranked) {
    return ranked.kernel->model.blockWork().millisecondsPerThread();
  };
  const double slowest = perThreadOf(std::ranges::max(kernels, {}, perThreadOf));
  std::string html =
      concat("<table class=ranking><tr><th><th>Kernel<th>Place<th>Findings<th>Costliest"
             "<th>Predicted<th>Bound by",
             hasRewrites ? "<th>Rewritten" : "", "<th>",
             longest > 0 ? "Time in a run" : "Time a thread", "\n");
  for (size_t rank = 0; rank < kernels.size(); ++rank) {
    const auto &[kernel, findings, waste] = kernels[rank];
    Strings cells = forecastCells(*kernel);
    cells.resize(cells.size() - (hasRewrites ? 0 : 1));
    const double length =
        longest > 0 ? runTimeOf(kernels[rank]) / longest : perThreadOf(kernels[rank]) / slowest;
    html +=
        concat("<tr><td class=faint>", rank + 1, "<td><a href=#k", rank, "><code>",
               escaped(kernel->model.instantiation), "</code></a><td>",
               escaped(describeLine(kernel->model.where)), "<td>", findings.size(), "<td>",
               findings.empty() ? "" : findings[0]->check, "<td>", join(cells, "<td>"),
               "<td><div class=bar style=\"width:", length > 0 ? std::max(1.0, 100 * length) : 0.0,
               "%\"></div>\n");
  }
  return html + "</table>\n";
}

std::string forecastFigures(const KernelReport &kernel) {
  if (!kernel.forecast)
    return {};
  std::string table;
  for (const Strings &row : forecastTable(kernel)) {
    const char *cell = table.empty() ? "<th>" : "<td>";
    table += concat("<tr>", cell, join(row, cell), "\n");
  }
  return concat("<p class=faint>", prose(describeSetting(*kernel.forecast)), " ",
                prose(describeAssumptions(kernel)), "</p>\n",
                table.empty() ? "" : "<table class=figures>" + table + "</table>\n");
}

std::string planList(const Plan &plan) {
  std::string html = concat("<h2>Plan</h2>\n<p class=faint>", escaped(describeTotals(plan)),
                            "</p>\n<ol class=plan>");
  for (const Opportunity &item : plan.opportunities) {
    html += concat("<li><p>", prose(item.action), " <span class=faint>(",
                   escaped(describeLine(item.where)), ")</span><p><b>Gain:</b> ",
                   prose(describeGain(item)), "<ul class=faint>");
    for (const std::string &fact : item.evidence)
      html += "<li>" + prose(fact);
    html += concat("</ul><pre>", escaped(item.command), "</pre>\n");
  }
  return html + "</ol>\n";
}

std::string trialsTable(const Trials &results) {
  std::string html =
      concat("<h2>", escaped(results.title()), "</h2>\n<p class=faint>From ", escaped(results.file),
             ". The dashed line is the original's speed; whiskers are confidence "
             "intervals.</p>\n<table class=ranking><tr><th>Variant<th>Status"
             "<th>Speedup<th>\n");
  for (const Trials::Trial &trial : results.trials)
    html += concat("<tr", trial.isChosen ? " class=chosen" : "", "><td>", escaped(trial.name),
                   "<td>", escaped(trial.status), "<td>", trial.describe(), "<td>",
                   drawSpeedup(trial, results), "\n");
  return html + "</table>\n";
}

class KernelWriter {
public:
  KernelWriter(const RankedKernel &ranked, const Analysis &analysis, SourceLines &sources)
      : ranked_(ranked), model_(ranked.kernel->model), analysis_(analysis), sources_(sources) {}

  std::string section(size_t rank) {
    std::string html = concat("<h2 id=k", rank, ">", escaped(model_.instantiation),
                              "</h2>\n<p class=faint>", escaped(describeLine(model_.where)), ": ",
                              escaped(describeLaunch(model_)), "</p>\n", source());
    for (const Finding *finding : ranked_.findings)
      html += describe(*finding);
    return html + forecastFigures(*ranked_.kernel);
  }

private:
  using Line = std::pair<std::string, unsigned>;

  std::string costOf(const Access &access) const {
    const MeasuredCost *measured = analysis_.measuredCostOf(access);
    return concat(
        "<div class=",
        access.certainty == Certainty::Unknown ? "faint"
        : access.cost > access.ideal           ? "costly"
                                               : "ideal",
        " title=\"", escaped(access.caveat), "\"><code>", escaped(access.text), "</code> ",
        nameOf(access.space), " ", nameOf(access.kind), " ", describeCost(access),
        measured ? concat(", measured ", measured->cost, " / ", measured->ideal) : "", "</div>");
  }

  std::string source() {
    std::map<Line, std::string> costs = {{{model_.where.file, model_.where.line}, ""}};
    std::set<Line> flagged, shown;
    for (const Access &access : model_.accesses)
      costs[{access.where.file, access.where.line}] += costOf(access);
    for (const Finding *finding : ranked_.findings)
      costs.try_emplace(*flagged.emplace(finding->where.file, finding->where.line).first);
    for (const auto &[line, text] : costs)
      for (unsigned near = std::max(line.second, kContext + 1) - kContext;
           near <= line.second + kContext; ++near)
        // What stands just above a kernel belongs to something else.
        if (line.first != model_.where.file || near >= model_.where.line ||
            line.second < model_.where.line)
          shown.emplace(line.first, near);

    std::string html = "<table class=source>";
    Line previous{model_.where.file, 0};
    for (const Line &line : shown) {
      const std::string_view text = sources_.lineAt({line.first, line.second});
      if (!text.data())
        continue;
      if (line.first != previous.first || (previous.second && line.second != previous.second + 1))
        html +=
            concat("<tr><td>&#8942;<td class=faint>",
                   line.first == previous.first ? "" : escaped(displayPath(line.first)), "<td>");
      html += concat("<tr", flagged.contains(line) ? " class=flagged" : "", "><td>", line.second,
                     "<td>", escaped(text.substr(0, kMaxLineBytes)), "</td><td>", costs[line],
                     "</td>\n");
      previous = line;
    }
    return html + "</table>\n";
  }

  std::string describe(const Finding &finding) const {
    std::string html =
        concat("<div class=finding><p><b>", finding.check, "</b>, ",
               escaped(describeLine(finding.where)), ": ", prose(finding.message), "</p>");
    for (const Access &access : model_.accesses)
      if (const std::string picture = access.where == finding.where ? drawAccess(access) : "";
          !picture.empty()) {
        html += picture;
        break;
      }
    html += "<ul>";
    for (const Remark &note : finding.notes)
      html += "<li>" + prose(describeNote(note, finding));
    return html + "</ul></div>\n";
  }

  const RankedKernel &ranked_;
  const KernelModel &model_;
  const Analysis &analysis_;
  SourceLines &sources_;
};

std::string rewritesSection(const Rewrites &rewrites) {
  std::string html = "<h2>Rewrites</h2>\n<ul>";
  for (const Proposal &applied : rewrites.applied)
    html += concat("<li><b>", applied.rewrite, "</b> (", nameOf(applied.level), ") in <code>",
                   escaped(applied.kernel), "</code>: ", prose(applied.summary), "\n");
  for (const Proposal &refused : rewrites.refused)
    html += concat("<li class=faint>Refused", refused.rewrite.empty() ? "" : " ", refused.rewrite,
                   ", ", escaped(describeLine(refused.refusal->where)), ": ",
                   prose(refused.refusal->text), "\n");
  if (rewrites.diff.empty())
    return html + "</ul><p>Nothing was rewritten.</p>\n";
  html += "</ul><pre>";
  for (const std::string_view line : splitLines(rewrites.diff))
    html += concat("<div",
                   line[0] == '+'   ? " class=added"
                   : line[0] == '-' ? " class=removed"
                                    : "",
                   ">", escaped(line.substr(0, line.find_last_not_of("\r\n") + 1)), "</div>");
  return html + "</pre>\n";
}

std::string htmlPage(const Analysis &analysis, const Rewrites *rewrites, const Plan *plan) {
  const std::vector<RankedKernel> kernels = rankKernels(analysis);
  std::string html = concat(R"(<!doctype html>
<html lang=en>
<meta charset=utf-8>
<meta name=viewport content="width=device-width">
<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'">
<title>CUDA performance report</title>
<style>)",
                            kAssets[0].second, "</style>\n<h1>CUDA performance report</h1>\n<p>",
                            escaped(describeTotals(analysis)), "</p>\n<p class=faint>", kHowToRead,
                            "</p>\n", kernels.empty() ? "" : ranking(kernels, rewrites),
                            drawRoofline(kernels), plan ? planList(*plan) : "");
  for (const Trials &results : analysis.trials)
    html += trialsTable(results);
  SourceLines sources;
  for (size_t rank = 0; rank < kernels.size(); ++rank)
    html += KernelWriter(kernels[rank], analysis, sources).section(rank);
  if (rewrites)
    html += rewritesSection(*rewrites);
  html += analysis.isComplete() ? "" : "<h2>Errors</h2>\n";
  for (const UnitReport &unit : analysis.units)
    for (const Remark &error : unit.errors)
      html += concat("<p>", escaped(describeLine(error.where)), ": ", prose(error.text), "</p>\n");
  return html + "</html>\n";
}

} // namespace

std::string renderHtml(const Analysis &analysis, const Rewrites *rewrites) {
  return htmlPage(analysis, rewrites, nullptr);
}

std::string renderHtml(const Plan &plan) {
  return htmlPage(plan.rewrites.analysis, &plan.rewrites, &plan);
}

} // namespace cuperf
