#include "Pipeline/Plan.h"
#include "Report/HtmlReport.h"
#include "Report/TextReport.h"
#include "tools/cuda-rewrite/ProjectCommand.h"

#include <iostream>

namespace cuperf {
namespace {

class PlanCommand : public ProjectCommand {
public:
  PlanCommand() : ProjectCommand({"text", "json", "markdown", "html"}) {
    addRewriteOptions();
    addSizeOptions();
    addResultsOption();
    add({"--roofline", &roofline_, "Also print each kernel's roofline, before and after"});
  }

  int run() override {
    Request wanted = request();
    wanted.sizes = sizes();
    std::vector<Trials> results = trials();
    Plan plan = makePlan(wanted, policy());
    Analysis &analysis = plan.rewrites.analysis;
    requireFreshCopies(analysis);
    analysis.trials = std::move(results);
    std::cerr << renderProblems(analysis, coloursMessages());
    emit(format == "json"       ? renderJson(plan)
         : format == "markdown" ? renderMarkdown(plan)
         : format == "html"
             ? renderHtml(plan)
             : (roofline_ ? renderForecasts(analysis, coloursResult()) : "") + renderText(plan));
    return statusOf(analysis, false);
  }

private:
  bool roofline_ = false;
};

const Registered<Subcommand> command{{
    "plan",
    "Order what could be made faster by its predicted gain",
    "cuda-rewrite plan -p build --gpu H100\n"
    "cuda-rewrite plan kernel.cu --gpu L4 --set n=4096 --roofline\n"
    "cuda-rewrite plan -p build --capture run --format html -o plan.html",
    create<PlanCommand>,
}};

} // namespace
} // namespace cuperf
