#include "Pipeline/Fix.h"
#include "Pipeline/Plan.h"
#include "Report/CostReport.h"
#include "Report/ForecastText.h"
#include "Report/TextReport.h"
#include "tools/cuda-rewrite/ProjectCommand.h"

#include <cmath>
#include <iostream>

namespace cuperf {
namespace {

constexpr double kHoursInMonth = 730;
constexpr double kLargestFigure = 1e9;

double positive(std::string_view option, std::string_view text, char suffix = 0) {
  const auto value = parseReal(text.substr(0, text.size() - (suffix && text.ends_with(suffix))));
  if (!value || std::isnan(*value) || *value < 1 / kLargestFigure || *value > kLargestFigure)
    throw UserError(option, " ", text, ": expected a number above 0, up to ", kLargestFigure);
  return *value;
}

double shareIn(const std::string &text) {
  const double share = positive("--share", text, '%') / (text.ends_with('%') ? 100 : 1);
  if (share > 1)
    throw UserError("--share ", text, ": expected a share of the run, such as 0.4 or 40%");
  return share;
}

class CostCommand : public ProjectCommand {
public:
  CostCommand() : ProjectCommand({"text", "json"}) {
    add({"--speedup", &speedup_, "A speedup that you know", "FACTOR"});
    add({"--results",
         &results_,
         "Take it from the JSON of optimize, or of cuda-bench compare or tune",
         "FILE",
         {},
         "--speedup"});
    add({"--kernel", &kernel_, "Predict it for this kernel (default: for all kernels together)",
         "NAME"});
    add({"--share", &share_, "The share of the run that gets faster, such as 0.4 or 40%", "SHARE"});
    add({"--hours", &hours_, "GPU-hours a month (default: 730, one GPU all month)", "HOURS"});
    add({"--price", &price_, "Dollars a GPU-hour (default: an example)", "PRICE"});
    addRewriteOptions();
    addSizeOptions();
  }

  int run() override {
    Request wanted = request();
    const bool predicts = speedup_.empty() && results_.empty();
    const bool namesSources = !wanted.files.empty() || !wanted.database.empty();
    if (predicts ? !namesSources : namesSources || !kernel_.empty())
      throw UserError("give one source of the speedup: --speedup FACTOR, --results FILE, or the "
                      "sources (FILE or -p DIR) to predict it from");
    Saving saving;
    saving.hours = hours_.empty() ? kHoursInMonth : positive("--hours", hours_);
    const auto share = share_.empty() ? std::nullopt : std::optional(shareIn(share_));
    const auto price = price_.empty() ? std::nullopt : std::optional(positive("--price", price_));
    gpu_ = wanted.gpu ? &specOf(*wanted.gpu) : nullptr;
    int status = ExitDone;
    if (predicts) {
      wanted.sizes = sizes();
      status = predict(wanted, saving);
    } else if (!results_.empty()) {
      read(saving);
    } else {
      saving.speedup = positive("--speedup", speedup_, 'x');
      saving.source = "given";
      saving.basis = "with --speedup, and neither measured nor predicted here";
    }
    saving.share = share.value_or(saving.share);
    if (!share)
      saving.notes.emplace_back("the run is taken to be all GPU time; --share gives the real part");
    saving.gpu = gpu_ ? gpu_->name : "";
    saving.isExamplePrice = !price;
    saving.price = price.value_or(examplePrice(gpu_));
    emit(format == "json" ? renderJson(saving) : renderText(saving));
    return status;
  }

private:
  void read(Saving &saving) {
    const std::vector<Trials> groups = readTrials(results_);
    if (groups.size() != 1 || !groups[0].overall)
      throw UserError(results_, groups.size() > 1
                                    ? " holds results from several GPUs"
                                    : " holds no speedup: nothing was timed, or no variant passed");
    const Trials &trials = groups[0];
    saving.speedup = trials.overall->speedup;
    saving.interval = trials.overall->interval;
    saving.source = trials.overall->isMeasured ? "measured" : "predicted";
    saving.basis =
        concat("by ", trials.command, trials.gpu.empty() ? ", without a GPU" : " on " + trials.gpu);
    const GpuSpec *ranOn = nullptr;
    try {
      ranOn = trials.gpu.empty() ? nullptr : &specOf(findGpu(trials.gpu));
    } catch (const UserError &) {
      saving.notes.push_back(trials.gpu + " is not in the list of GPUs");
    }
    if (gpu_ && !trials.gpu.empty() && gpu_ != ranOn)
      saving.notes.emplace_back("the speedup was measured on another GPU, and may differ on this");
    gpu_ = gpu_ ? gpu_ : ranOn;
  }

  int predict(const Request &wanted, Saving &saving) {
    Rewrites rewrites = fix(wanted, policy());
    forecastRewrites(rewrites, wanted);
    std::cerr << renderProblems(rewrites.analysis, coloursMessages());
    double all = 0;
    ExpectedGain gain;
    Strings unknown;
    for (const KernelReport &kernel : rewrites.analysis.kernels) {
      if (!kernel.forecast)
        continue;
      all += kernel.forecast->runMilliseconds;
      if (!kernel_.empty() && !isOneOf(kernel_, {kernel.model.name, kernel.model.instantiation}))
        continue;
      gpu_ = kernel.forecast->gpu;
      const Forecast &after = kernel.rewritten ? *kernel.rewritten : *kernel.forecast;
      if (const Forecast &doubtful = after.prediction ? *kernel.forecast : after;
          !doubtful.prediction) {
        unknown.push_back(concat("`", kernel.model.instantiation, "`: ", doubtful.whyUnknown()));
        continue;
      }
      gain.beforeMilliseconds += kernel.forecast->runMilliseconds;
      gain.afterMilliseconds += after.runMilliseconds;
    }
    requireFreshCopies(rewrites.analysis);
    if (gain.afterMilliseconds == 0)
      throw UserError(!unknown.empty()  ? "no speedup can be predicted for " + unknown.front()
                      : kernel_.empty() ? "no kernel was found"
                                        : concat("--kernel ", kernel_, ": no such kernel"));
    if (!unknown.empty())
      saving.notes.push_back(
          concat("this leaves out ", counted(unknown.size(), "kernel"), ", such as ", unknown[0]));
    saving.speedup = gain.speedup();
    saving.share = kernel_.empty() ? 1 : gain.beforeMilliseconds / all;
    saving.source = "predicted";
    saving.basis = concat("by the model for the rewrites of ",
                          kernel_.empty() ? "all kernels" : "`" + kernel_ + "`", " (",
                          describeTime(gain.beforeMilliseconds), " to ",
                          describeTime(gain.afterMilliseconds), "); nothing was timed");
    return statusOf(rewrites.analysis, false);
  }

  std::string speedup_, results_, kernel_, share_, hours_, price_;
  const GpuSpec *gpu_ = nullptr;
};

const Registered<Subcommand> command{{
    "cost",
    "Turn a speedup into money a month",
    "cuda-rewrite cost --speedup 2.5 --share 40% --gpu H100 --hours 5000 --price 2.80\n"
    "cuda-rewrite cost --results results.json --share 0.9\n"
    "cuda-rewrite cost -p build --kernel sgemm --gpu A100 --set n=4096",
    create<CostCommand>,
}};

} // namespace
} // namespace cuperf
