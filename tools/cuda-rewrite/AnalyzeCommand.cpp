#include "Exec/Profile/Profile.h"
#include "Exec/Profile/Tracing.h"
#include "Http/Download.h"
#include "Pipeline/Analyze.h"
#include "Pipeline/Baseline.h"
#include "Pipeline/DumpIr.h"
#include "Pipeline/FixIts.h"
#include "Report/FixesReport.h"
#include "Report/HtmlReport.h"
#include "Report/JsonReport.h"
#include "Report/MarkdownReport.h"
#include "Report/SarifReport.h"
#include "Report/TextReport.h"
#include "tools/cuda-rewrite/ProjectCommand.h"

#include <iostream>

namespace cuperf {
namespace {

void applySetting(const std::string &setting, CheckSettings &settings) {
  const size_t dot = setting.find('.');
  const size_t equals = setting.find('=');
  const Check *check = dot < equals && equals != std::string::npos
                           ? Registered<Check>::find(setting.substr(0, dot))
                           : nullptr;
  const auto value = check ? parseOptionValue(setting.substr(equals + 1)) : std::nullopt;
  if (!value ||
      std::none_of(check->options.begin(), check->options.end(), [&](const CheckOption &option) {
        return option.name == setting.substr(dot + 1, equals - dot - 1);
      }))
    throw UserError(
        "--option ", setting,
        ": expected CHECK.OPTION=NUMBER; `cuda-rewrite explain CHECK` lists the options");
  settings[setting.substr(0, equals)] = *value;
}

void addMeasurements(Analysis &analysis, const MeasuredLines &profile) {
  analysis.measuredOn = profile.gpu;
  for (const KernelReport &kernel : analysis.kernels)
    for (const Access &access : kernel.model.accesses)
      if (const MeasuredLine *line = profile.find(access.where.file, access.where.line,
                                                  nameOf(access.space), nameOf(access.kind)))
        analysis.measured[{access.where, access.space, access.kind}] = {line->cost, line->ideal,
                                                                        line->requests};
  if (analysis.measured.empty())
    analysis.problems.push_back(
        {{analysis.units.front().file}, "the profile has no counters for these lines"});
}

class AnalyzeCommand : public ProjectCommand {
public:
  AnalyzeCommand() : ProjectCommand({"text", "json", "sarif", "markdown", "html"}) {
    add({"--disable", &disabled_, "Leave out these checks", "CHECK", registeredNames<Check>()});
    add({"--option", &settings_, "Set a check's option", "CHECK.OPTION=VALUE"});
    add({"--all", &showsAll_, "Also show findings whose fix would save little"});
    add({"--ptxas",
         &ptxas_,
         "When to compile with nvcc for registers and spills",
         "WHEN",
         {"auto", "always", "never"}});
    add({"--export-fixes", &fixesFile_,
         "Also write the findings and their fix-its, for clang-apply-replacements", "FILE"});
    add({"--write-baseline",
         &newBaseline_,
         "Record the findings in this file, for --baseline",
         "FILE",
         {},
         "--baseline"});
    add({"--profile", &profile_, "Show the costs that `cuda-bench profile -o` measured", "FILE"});
    add({"--roofline", &roofline_, "Also print each kernel's roofline and predicted time"});
    addSizeOptions();
    addResultsOption();
    add({"--brief", &brief_, "Findings only, without the kernels' summaries"});
    add({"--dump-ir", &dumpsIr_,
         "Print the kernels as the rewrites see them, in place of findings"});
    add({"--check", &check_, "Exit with 1 if there are findings"});
  }

  void checkOutputs() const override {
    ProjectCommand::checkOutputs();
    if (!fixesFile_.empty())
      checkOutput(fixesFile_, Output::Fixes);
    if (!newBaseline_.empty())
      checkWritable(newBaseline_);
    // A baseline is merged with the one before it, so that must be one.
    if (isFile(newBaseline_) && !readFile(newBaseline_).empty())
      Baseline::read(newBaseline_);
  }

  int run() override {
    Request wanted = request();
    wanted.ptxas = ptxas_ == "auto"     ? PtxasUse::WhereRegistersMayMatter
                   : ptxas_ == "always" ? PtxasUse::Always
                                        : PtxasUse::Never;
    wanted.disabledChecks.insert(disabled_.begin(), disabled_.end());
    for (const Check &check : Registered<Check>::all())
      if (showsAll_)
        wanted.settings[concat(check.name, ".", minSaving().name)] = 0;
    for (const std::string &setting : settings_)
      applySetting(setting, wanted.settings);
    if (wanted.changes && !newBaseline_.empty())
      throw UserError("--write-baseline excludes --diff-base");
    const auto profile =
        profile_.empty() ? std::nullopt : std::optional(readMeasuredLines(profile_));
    if (roofline_ || hasSizes() || isOneOf(format, {"json", "markdown", "html"}))
      wanted.sizes = sizes();
    if (!capture().empty())
      wanted.trace = std::bind_front(traceCapture, capture());
    std::vector<Trials> results = trials();
    const Downloads downloads(wanted.files);
    // No compiler is started on code from elsewhere.
    if (!downloads.isEmpty())
      wanted.ptxas = PtxasUse::Never;
    Analysis analysis = analyze(wanted);
    if (dumpsIr_) {
      std::cerr << renderProblems(analysis, coloursMessages());
      emit(dumpIr(wanted));
      return statusOf(analysis, false);
    }
    analysis.trials = std::move(results);
    if (profile)
      addMeasurements(analysis, *profile);
    if (format == "sarif" || !fixesFile_.empty())
      addFixIts(analysis, wanted);
    std::cerr << renderProblems(analysis, coloursMessages());
    emit(render(analysis));
    if (!fixesFile_.empty())
      writeOutputs({{fixesFile_, renderFixesYaml(analysis)}}, Output::Fixes);
    if (!newBaseline_.empty())
      Baseline::write(newBaseline_, analysis);
    return statusOf(analysis,
                    std::any_of(analysis.findings.begin(), analysis.findings.end(),
                                [&](const Finding &finding) { return check_ || finding.isError; }));
  }

private:
  std::string render(const Analysis &analysis) const {
    if (format == "json")
      return renderJson(analysis);
    if (format == "markdown")
      return renderMarkdown(analysis);
    if (format == "html")
      return renderHtml(analysis);
    if (format == "sarif")
      return renderSarif(analysis, CUPERF_VERSION);
    return (brief_ ? "" : renderKernelSummaries(analysis, coloursResult())) +
           (brief_ && !roofline_ ? "" : renderForecasts(analysis, coloursResult())) +
           renderFindings(analysis, coloursResult());
  }

  Strings disabled_, settings_;
  std::string ptxas_ = "auto", fixesFile_, newBaseline_, profile_;
  bool brief_ = false, roofline_ = false, check_ = false, dumpsIr_ = false, showsAll_ = false;
};

const Registered<Subcommand> command{{
    "analyze",
    "Summarise the kernels and report findings",
    "cuda-rewrite analyze -p build\n"
    "cuda-rewrite analyze kernel.cu --gpu H100 -- -Iinclude\n"
    "cuda-rewrite analyze kernel.cu --gpu H100 --roofline --set n=4096\n"
    "cuda-rewrite analyze -p build --diff-base origin/main --check\n"
    "cuda-rewrite analyze src --format html -o report.html\n"
    "cuda-rewrite analyze -p build --format sarif -o findings.sarif",
    create<AnalyzeCommand>,
}};

} // namespace
} // namespace cuperf
