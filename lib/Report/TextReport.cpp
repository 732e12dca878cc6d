#include "Report/TextReport.h"

#include "Core/Error.h"
#include "Report/ForecastText.h"
#include "Report/Overview.h"
#include "Report/SourceLines.h"

#include <algorithm>
#include <set>

namespace cuperf {
namespace {

constexpr size_t kMaxErrorsPerUnit = 10;
constexpr size_t kMaxQuotedLine = 400;

std::string padded(std::string text, size_t width, bool alignRight = false) {
  return text.insert(alignRight ? 0 : text.size(), width - std::min(width, text.size()), ' ');
}

std::string oneLine(std::string text) {
  std::replace_if(text.begin(), text.end(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
  return printable(join(split(text, ' '), " "));
}

std::string placeOf(const Location &where) {
  const std::string file = oneLine(displayPath(where.file));
  return where.line ? concat(file, ":", where.line, ":", where.column) : file;
}

class Writer {
public:
  explicit Writer(bool colour) : colour_(colour) {}

  std::string paint(std::string_view code, const std::string &part) const {
    return colour_ ? concat("\033[", code, "m", part, "\033[0m") : part;
  }

  void diagnostic(const Location &where, std::string_view level, const std::string &message,
                  bool quoteSource) {
    const std::string_view code = level == "error"     ? "1;31"
                                  : level == "warning" ? "1;35"
                                  : level == "note"    ? "1;36"
                                                       : "1;34";
    text += concat(paint("1", placeOf(where) + ":"), " ", paint(code, concat(level, ":")), " ",
                   level == "note" ? oneLine(message) : paint("1", oneLine(message)), "\n");
    if (quoteSource)
      quote(where);
  }

  std::string text;

private:
  void quote(const Location &where) {
    const std::string_view line = sources_.lineAt(where);
    if (line.empty() || line.size() > kMaxQuotedLine)
      return;
    std::string lead;
    for (const char c : printable(line.substr(0, where.column - 1)))
      if ((c & 0xC0) != 0x80)
        lead += c == '\t' ? '\t' : ' ';
    text += concat(padded(concat(where.line), 5, true), " | ", printable(line), "\n      | ", lead,
                   paint("1;32", "^"), "\n");
  }

  bool colour_;
  SourceLines sources_;
};

std::string describeIndexing(const KernelModel &model) {
  Strings used;
  for (size_t axis = 0; axis < 3; ++axis)
    if (model.readsThreadAxis[axis] || model.readsBlockAxis[axis])
      used.emplace_back(1, "xyz"[axis]);
  return used.empty() ? "no index" : "indexed by " + join(used, ", ");
}

std::string measuredCell(const Analysis &analysis, const Access &access) {
  const MeasuredCost *measured = analysis.measuredCostOf(access);
  return analysis.measured.empty()
             ? ""
             : padded(measured ? concat(measured->cost, " / ", measured->ideal) : "-", 18) + " ";
}

} // namespace

std::string renderFindings(const Analysis &analysis, bool colour) {
  Writer out(colour);
  for (const Finding &finding : analysis.findings) {
    out.diagnostic(finding.where, finding.isError ? "error" : "warning",
                   concat(finding.message, " [", finding.check, "]"), true);
    for (const Remark &note : finding.notes)
      out.diagnostic(note.where, "note", note.text, false);
  }
  const auto incomplete =
      std::count_if(analysis.units.begin(), analysis.units.end(),
                    [](const UnitReport &unit) { return unit.status != UnitStatus::Ok; });
  if (analysis.findings.empty() && incomplete > 0)
    return concat(counted(incomplete, "unit"), " of ", analysis.units.size(),
                  " could not be fully analysed.\n");
  return concat(
      out.text, counted(analysis.findings.size(), "finding"), " in ",
      counted(analysis.kernels.size(), "kernel"),
      analysis.hidden.empty() ? "" : concat(", and ", analysis.hidden.size(), " suppressed"),
      incomplete ? concat("; ", counted(incomplete, "unit"), " could not be fully analysed") : "",
      ".", describeOmissions(analysis), "\n");
}

std::string renderKernelSummaries(const Analysis &analysis, bool colour) {
  Writer out(colour);
  for (const KernelReport &kernel : analysis.kernels) {
    const KernelModel &model = kernel.model;
    out.text +=
        concat(out.paint("1", oneLine(model.instantiation)), " (", placeOf(model.where),
               "): ", model.shape == KernelShape::Other ? "" : concat(nameOf(model.shape), ", "),
               describeIndexing(model), "\n");
    out.text += concat("  ", describeLaunch(model), "\n");
    if (!model.accesses.empty())
      out.text += out.paint("2", concat("   line  access           predicted / ideal",
                                        analysis.measured.empty() ? "" : "   measured / ideal")) +
                  "\n";
    for (const Access &access : model.accesses)
      out.text += concat(padded(concat(access.where.line), 7, true), "  ",
                         padded(concat(nameOf(access.space), " ", nameOf(access.kind)), 17),
                         padded(describeCost(access), 19), " ", measuredCell(analysis, access),
                         oneLine(access.text),
                         access.where.file == model.where.file
                             ? ""
                             : concat("  (", oneLine(fileName(access.where.file)), ")"),
                         "\n");
    out.text += "\n";
  }
  if (!analysis.measured.empty())
    out.text +=
        concat("Measured figures are for whole lines", analysis.measuredOn.empty() ? "" : ", on ",
               oneLine(analysis.measuredOn), ".\n\n");
  return out.text;
}

std::string renderForecasts(const Analysis &analysis, bool colour) {
  Writer out(colour);
  for (const KernelReport &kernel : analysis.kernels) {
    if (!kernel.forecast)
      continue;
    out.text += concat(out.paint("1", oneLine(kernel.model.instantiation)), " (",
                       placeOf(kernel.model.where),
                       "): ", oneLine(describeSetting(*kernel.forecast)), "\n");
    const std::vector<Strings> rows = forecastTable(kernel);
    size_t width = 0;
    for (const Strings &row : rows)
      width = std::max(width, row[1].size() + 3);
    for (const Strings &row : rows)
      if (&row != rows.data() || row.size() > 2)
        out.text += concat("  ", padded(row[0], 17),
                           row.size() > 2 ? padded(row[1], width) + row[2] : row[1], "\n");
    const std::string assumptions = oneLine(describeAssumptions(kernel));
    out.text += assumptions.empty() ? "\n" : concat("  ", assumptions, "\n\n");
  }
  return out.text;
}

std::string renderProblems(const Analysis &analysis, bool colour) {
  Writer out(colour);
  std::set<Remark> told;
  for (const UnitReport &unit : analysis.units) {
    for (size_t index = 0; index < std::min(unit.errors.size(), kMaxErrorsPerUnit); ++index)
      out.diagnostic(unit.errors[index].where, "error", unit.errors[index].text, true);
    if (unit.errors.size() > kMaxErrorsPerUnit)
      out.diagnostic({unit.file}, "note",
                     concat("and ", counted(unit.errors.size() - kMaxErrorsPerUnit, "more error")),
                     false);
    for (const Remark &note : unit.notes)
      if (told.insert(note).second)
        out.diagnostic(note.where, "note", note.text, false);
  }
  for (const Remark &problem : analysis.problems)
    out.diagnostic(problem.where, "note", problem.text, false);
  return out.text;
}

std::string renderDecisions(const Rewrites &rewrites, bool colour) {
  Writer out(colour);
  for (const Proposal &proposal : rewrites.applied)
    out.diagnostic(proposal.subject, "rewrite",
                   concat("`", proposal.kernel, "`: ", proposal.summary, " [", proposal.rewrite,
                          ", ", nameOf(proposal.level), "]"),
                   false);
  for (const Proposal &proposal : rewrites.refused)
    out.diagnostic(proposal.refusal->where, "refused",
                   concat("`", proposal.kernel, "`: ", proposal.refusal->text,
                          proposal.rewrite.empty() ? "" : concat(" [", proposal.rewrite, "]")),
                   true);
  for (const auto &[file, text] : rewrites.after)
    if (relativePath(file).starts_with("../"))
      out.diagnostic({file}, "note",
                     "git apply takes no path outside the working directory; run from a folder "
                     "that holds this file, or use --in-place",
                     false);
  return concat(out.text, counted(rewrites.applied.size(), "rewrite"), " in ",
                counted(rewrites.after.size(), "file"), ", ", rewrites.refused.size(),
                " refused.\n");
}

} // namespace cuperf
