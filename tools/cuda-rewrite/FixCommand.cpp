#include "Pipeline/Fix.h"
#include "Pipeline/Plan.h"
#include "Report/FixesReport.h"
#include "Report/HtmlReport.h"
#include "Report/JsonReport.h"
#include "Report/MarkdownReport.h"
#include "Report/TextReport.h"
#include "tools/cuda-rewrite/ProjectCommand.h"

#include <iostream>

namespace cuperf {
namespace {

/// As `fix` is the default, a mistyped command arrives as its first file.
void rejectMistypedCommand(const Strings &files) {
  if (!files.empty() && files[0].find_first_of("./") == std::string::npos && !isFile(files[0]) &&
      !isDirectory(files[0]))
    throw UserError("'", files[0], "' is neither a file nor a command; the commands are ",
                    join(registeredNames<Subcommand>(), ", "));
}

class FixCommand : public ProjectCommand {
public:
  FixCommand() : ProjectCommand({"text", "json", "markdown", "html"}) {
    addRewriteOptions();
    addSizeOptions();
    addResultsOption();
    add({"-i,--in-place", &inPlace_, "Also apply the diff"});
    add({"--export-fixes",
         &fixesFile_,
         "Also write the diff for clang-apply-replacements",
         "FILE",
         {},
         "--in-place"});
    add({"--check", &check_, "Exit with 1 if there is a diff"});
  }

  void checkOutputs() const override {
    ProjectCommand::checkOutputs();
    if (!fixesFile_.empty())
      checkOutput(fixesFile_, Output::Fixes);
  }

  int run() override {
    Request wanted = request();
    rejectMistypedCommand(wanted.files);
    RewritePolicy rules = policy();
    if (!fixesFile_.empty() && rules.only.empty())
      rules.veto = [isSuppressed = rules.veto](const Proposal &proposal) {
        return addsFile(proposal) ? "" : isSuppressed(proposal);
      };
    const Sizes given = sizes();
    if (rules.only.contains(std::string(kSpecialise)))
      rules.recorded = given.recorded;
    if (isOneOf(format, {"markdown", "html"}))
      wanted.sizes = given;
    else if (hasSizes() && (rules.recorded.empty() || given.grid || !given.values.empty()))
      throw UserError("--set and --capture need --format markdown or html; see also `plan`");
    std::vector<Trials> results = trials();
    Rewrites rewrites = regenerateAndFix(wanted, rules);
    forecastRewrites(rewrites, wanted);
    rewrites.analysis.trials = std::move(results);
    // Rendered first, as they quote lines that are about to move.
    const std::string result = format == "json"       ? renderJson(rewrites)
                               : format == "markdown" ? renderMarkdown(rewrites.analysis, &rewrites)
                               : format == "html"     ? renderHtml(rewrites.analysis, &rewrites)
                                                      : rewrites.diff;
    const std::string messages = renderProblems(rewrites.analysis, coloursMessages()) +
                                 renderDecisions(rewrites, coloursMessages());
    if (!fixesFile_.empty())
      writeOutputs({{fixesFile_, renderFixesYaml(rewrites)}}, Output::Fixes);
    if (inPlace_)
      applyInPlace(rewrites);
    emit(result);
    std::cerr << messages;
    return statusOf(rewrites.analysis, check_ && !rewrites.diff.empty());
  }

private:
  std::string fixesFile_;
  bool inPlace_ = false, check_ = false;
};

const Registered<Subcommand> command{{
    "fix",
    "Print the rewrites as a diff (the default command)",
    "cuda-rewrite -p build > fix.diff\n"
    "cuda-rewrite kernel.cu --in-place -- -Iinclude",
    create<FixCommand>,
}};

} // namespace
} // namespace cuperf
