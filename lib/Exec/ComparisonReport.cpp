#include "Exec/ComparisonReport.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace cuperf {
namespace {

constexpr size_t kMaxLogBytes = 4000;
constexpr size_t kMaxKernelRows = 8;

std::string endOf(const std::string &log) {
  return log.size() <= kMaxLogBytes ? log : "..." + log.substr(log.size() - kMaxLogBytes);
}

std::string describe(const Timings &timings) {
  std::string text =
      concat(formatNumber(timings.median(), 4), " ms (median of ",
             counted(timings.samples.size(), "run"), ", spread ", 100 * timings.spread(), "%)\n");
  for (size_t row = 0; row < std::min(timings.kernels.size(), kMaxKernelRows); ++row) {
    const KernelTime &kernel = timings.kernels[row];
    text += concat("             ", formatNumber(kernel.milliseconds, 4), " ms  ", kernel.launches,
                   " x ", kernel.name, "\n");
  }
  return text;
}

std::string describe(const Difference::Element &element) {
  return concat("[", element.index, "] is ", element.actual, ", not ", element.expected, "\n");
}

Json timingsJson(const Timings &timings) {
  Json kernels = Json::array();
  for (const KernelTime &kernel : timings.kernels)
    kernels.push_back(
        {{"name", kernel.name}, {"launches", kernel.launches}, {"median_ms", kernel.milliseconds}});
  return {{"median_ms", timings.median()},
          {"spread", timings.spread()},
          {"samples_ms", timings.samples},
          {"kernels", kernels}};
}

Json elementJson(const Difference::Element &element) {
  return {{"index", element.index}, {"expected", element.expected}, {"actual", element.actual}};
}

std::string describe(const ChangedKernel &kernel) {
  if (kernel.launches == 0)
    return "never launched";
  return concat(kernel.launches, kernel.launches == 1 ? " launch" : " launches",
                kernel.isForced ? ", forced" : "",
                kernel.lines > 0 ? concat(", ", kernel.linesRun.size(), " of ",
                                          counted(kernel.lines, "changed line"), " ran")
                                 : "",
                kernel.isCompared ? "" : ", results not compared");
}

std::string describe(Coverage coverage) {
  std::string text = concat("covered:   ", describeCoverage(coverage), "\n");
  std::ranges::stable_sort(coverage.kernels, {}, &ChangedKernel::isCovered);
  for (size_t row = 0; row < std::min(coverage.kernels.size(), kMaxKernelRows); ++row)
    text += concat("             ", coverage.kernels[row].name, ": ",
                   describe(coverage.kernels[row]), "\n");
  return text;
}

Json coverageJson(const Coverage &coverage) {
  Json kernels = Json::array();
  for (const ChangedKernel &kernel : coverage.kernels)
    kernels.push_back({{"name", kernel.name},
                       {"covered", kernel.isCovered()},
                       {"launches", kernel.launches},
                       {"forced", kernel.isForced},
                       {"compared", kernel.isCompared},
                       {"changed_lines", kernel.lines},
                       {"changed_lines_run", kernel.linesRun.size()},
                       {"unreached", kernel.unreached}});
  return coverage.isKnown ? Json{{"kernels", kernels}, {"gaps", coverage.gaps}} : Json();
}

bool isTimed(const Comparison &comparison) {
  return comparison.verdict == Verdict::Match && !comparison.candidate.samples.empty();
}

} // namespace

std::string describeCoverage(const Coverage &coverage) {
  if (coverage.kernels.empty())
    return "the two programs have the same device code";
  return concat(std::ranges::count_if(coverage.kernels, &ChangedKernel::isCovered), " of ",
                counted(coverage.kernels.size(), "changed kernel"));
}

std::string describeSpeedup(const Comparison &comparison) {
  const Interval interval = comparison.interval();
  const std::string ratio = formatNumber(*comparison.speedup(), 2) + "x";
  const std::string range =
      concat(formatNumber(interval.low, 3), " to ", formatNumber(interval.high, 3), ", ",
             std::floor(100 * interval.confidence), "% confidence");
  return concat(ratio, " (", comparison.timesDiffer() ? "" : "no difference: ", range, ")");
}

std::string renderText(const Comparison &comparison, bool withTimes) {
  std::string text =
      concat("verdict:   ", nameOf(comparison.verdict), " (", comparison.reason, ")\n");
  for (const Difference &difference : comparison.differences)
    text +=
        concat("differs:   ", difference.where, ": ", difference.count, " of ", difference.total,
               " ", difference.type, "\n             first: ", describe(difference.first),
               "             worst: ", describe(difference.worst));
  if (comparison.verdict == Verdict::Match && !comparison.checked.empty())
    text += concat("checked:   ", join(comparison.checked, "; "), "\n");
  if (comparison.coverage.isKnown &&
      (comparison.byCapture || !comparison.coverage.kernels.empty()) &&
      (comparison.verdict == Verdict::Match || comparison.verdict == Verdict::Inconclusive))
    text += describe(comparison.coverage);
  if (comparison.verdict == Verdict::Match && comparison.largestError > 0) {
    char error[16];
    std::snprintf(error, sizeof error, "%.1e", comparison.largestError);
    text += concat("error:     at most ", error, ", relative\n");
  }
  if (comparison.byCapture)
    text +=
        concat("ran on:    ", comparison.gpu.empty() ? "the CPU backend, emulated" : comparison.gpu,
               ", with --seed ", comparison.seed, "\n");
  if (withTimes && isTimed(comparison)) {
    text += concat("baseline:  ", describe(comparison.baseline),
                   "candidate: ", describe(comparison.candidate));
    if (comparison.speedup())
      text += concat("speedup:   ", describeSpeedup(comparison), "\n");
    text += concat("measured:  ",
                   comparison.timedByReplay ? "by GPU events in replays, "
                                            : "by the programs' own timers, ",
                   comparison.gpu.empty() ? "without a GPU" : "on " + comparison.gpu, "\n");
  } else if (withTimes && comparison.verdict == Verdict::Match) {
    text += "measured:  nothing, as timing needs a GPU\n";
  }
  for (const std::string &note : comparison.notes)
    text += concat("note:      ", note, "\n");
  if (!trim(comparison.log).empty())
    text += concat("log:\n", trim(endOf(comparison.log)), "\n");
  return printable(text);
}

Json toJson(const Comparison &comparison, bool withTimes) {
  Json json = {{"schema", kJsonSchema},
               {"verdict", nameOf(comparison.verdict)},
               {"reason", comparison.reason},
               {"gpu", comparison.gpu.empty() ? Json() : Json(comparison.gpu)},
               {"backend", comparison.backend},
               {"evidence", comparison.byCapture                      ? Json("capture")
                            : comparison.verdict <= Verdict::Mismatch ? Json("line")
                                                                      : Json()},
               {"baseline_races", comparison.baselineRaces},
               {"checked", comparison.checked},
               {"coverage", coverageJson(comparison.coverage)},
               {"largest_error", comparison.largestError},
               {"seed", comparison.seed},
               {"differences", Json::array()},
               {"notes", comparison.notes}};
  for (const Difference &difference : comparison.differences)
    json["differences"].push_back({{"where", difference.where},
                                   {"type", difference.type},
                                   {"count", difference.count},
                                   {"total", difference.total},
                                   {"first", elementJson(difference.first)},
                                   {"worst", elementJson(difference.worst)}});
  if (withTimes && isTimed(comparison)) {
    json.update({{"source", "measured"},
                 {"timer", comparison.timedByReplay ? "replay" : "program"},
                 {"baseline", timingsJson(comparison.baseline)},
                 {"candidate", timingsJson(comparison.candidate)},
                 {"speedup", comparison.speedup() ? Json(*comparison.speedup()) : Json()},
                 {"times_differ", comparison.timesDiffer()}});
    if (comparison.speedup()) {
      const Interval interval = comparison.interval();
      json["interval"] = {
          {"low", interval.low}, {"high", interval.high}, {"confidence", interval.confidence}};
    }
  } else if (comparison.backend == "cpu" && comparison.verdict == Verdict::Match) {
    json.update({{"source", "emulated"}, {"speedup", Json()}});
  }
  if (!comparison.log.empty())
    json["log"] = endOf(comparison.log);
  return json;
}

std::string renderJson(const Comparison &comparison, bool withTimes) {
  return toText(toJson(comparison, withTimes));
}

} // namespace cuperf
