#include "Optimize/Optimize.h"
#include "Pipeline/Analyze.h"
#include "Report/TextReport.h"
#include "Variants/Variants.h"
#include "tools/cuda-rewrite/ProgramCommand.h"

#include <iostream>

namespace cuperf {
namespace {

class OptimizeCommand : public ProgramCommand {
public:
  OptimizeCommand() : ProgramCommand({"text", "json"}) {
    add({"--budget", &budget_, "Variants to try, such as 40, or a time, such as 90s or 10m",
         "LIMIT"});
    add({"--results", &settings_.folder,
         concat("For the patch, the reports and the journal (default ", optimize::kDefaultFolder,
                ")"),
         "DIR"});
    add({"--fresh", &settings_.fresh, "Do not resume from the journal"});
    add({"--whole-run", &runsWhole_, "Run even a long program to its end, not a sample of it"});
    add({"--export", &bundleFile_, "Run nothing, and write the variants for `cuda-bench evaluate`",
         "FILE"});
  }

  void checkOutputs() const override {
    // -o may name a file in the results folder, which is yet to be made.
    if (isDirectory(settings_.folder) || !bundleFile_.empty() ||
        parentPath(canonicalPath(outputFile())) != canonicalPath(settings_.folder))
      ProgramCommand::checkOutputs();
    if (bundleFile_.empty())
      optimize::checkResultsFolder(settings_.folder);
    else
      checkOutput(bundleFile_, Output::Bundle);
  }

  int run() override {
    const Request wanted = request();
    const RewritePolicy rules = policy();
    target_ = target(bundleFile_.empty());
    static_cast<optimize::LabSettings &>(settings_) = labSettings();
    settings_.takesSample = !runsWhole_;
    if (!budget_.empty())
      settings_.budget = optimize::parseBudget(budget_);
    const Analysis analysis = analyze(wanted);
    std::cerr << renderProblems(analysis, coloursMessages());
    requireAnalysed(analysis);
    VariantMaker maker(wanted, rules);
    const auto plainVariants = [&](const optimize::Observation *run) {
      std::cerr << "making variants\n";
      return maker.plainVariants(analysis, run);
    };
    if (!bundleFile_.empty()) {
      optimize::Bundle bundle = plainVariants(nullptr);
      optimize::Extension all;
      for (optimize::Pick pick; pick.kernel < bundle.kernels.size(); ++pick.kernel)
        for (pick.variant = 0; pick.variant < bundle.kernels[pick.kernel].variants.size();
             ++pick.variant)
          all.toTune.push_back(pick);
      maker.extend(bundle, all);
      exportTo(bundleFile_, std::move(bundle));
      return statusOf(analysis, false);
    }
    const optimize::Result result = optimize::run(
        target_, settings_,
        [&](const optimize::Observation &baseline) { return plainVariants(&baseline); }, &maker);
    emit(format == "json" ? result.json : result.patch);
    return statusOf(analysis, result.isObstructed);
  }

private:
  void exportTo(const std::string &file, optimize::Bundle bundle) const {
    bundle.target = target_;
    writeOutputs({{file, toText(bundle)}}, Output::Bundle);
    size_t variants = 0;
    for (const optimize::Kernel &kernel : bundle.kernels)
      variants += kernel.variants.size();
    std::cerr << printable(concat("wrote ", counted(variants, "variant"), " of ",
                                  counted(bundle.kernels.size(), "kernel"), " to ", file, "\n"));
  }

  optimize::Target target_;
  optimize::Settings settings_;
  bool runsWhole_ = false;
  std::string budget_, bundleFile_;
};

const Registered<Subcommand> command{{
    "optimize",
    "Try the rewrites on a running program, and print a patch of the measured wins",
    "cuda-rewrite optimize -p build --run './build/app 4096' > wins.diff\n"
    "cuda-rewrite optimize sgemm.cu --args 1024 --allow reorder --budget 2m\n"
    "cuda-rewrite optimize -p build --run ./build/app --export variants.json",
    create<OptimizeCommand>,
}};

} // namespace
} // namespace cuperf
