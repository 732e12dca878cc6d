#include "Core/Output.h"
#include "Frontend/CompileDatabase.h"
#include "Learn/Learn.h"
#include "tools/cuda-rewrite/Subcommand.h"

#include <algorithm>
#include <iostream>

namespace cuperf {
namespace {

class LearnCommand : public Invocation {
public:
  LearnCommand() {
    add({"-o,--output", &output_, "Where to write (default: compile_commands.json)", "FILE"});
  }

  void checkOutputs() const override { checkOutput(output_, Output::Database); }

  int run() override {
    if (trailingArguments.empty())
      throw UserError("give the build's command after --, as in: cuda-rewrite learn -- make");
    const LearnedBuild learned = learnBuild(trailingArguments);
    const std::string end = learned.build.describeEnd();
    if (learned.entries.empty())
      throw UserError(learned.build.succeeded()
                          ? "the build compiled nothing; if it is up to date, force it, as with "
                            "`make -B` or `setup.py build_ext --force`"
                          : concat("the build ", end, " before it compiled anything"));
    // A build may itself have written a database in the meantime.
    checkOutputs();
    const Json earlier = Json::parse(isFile(output_) ? readFile(output_) : "", nullptr, false);
    const Json entries =
        mergeEntries(learned.entries, earlier.is_array() ? earlier : Json::array());
    writeOutputs({{output_, toText(entries)}}, Output::Database);

    const auto cudaUnits = std::ranges::count_if(entries, [](const Json &entry) {
      return unitOfCommand(entry["directory"], entry["file"], entry["arguments"]).dialect !=
             CompileUnit::Dialect::HostOnly;
    });
    std::cerr << printable(concat("Wrote ", output_, ": ", counted(entries.size(), "command"), ", ",
                                  cudaUnits, " for CUDA.\n"));
    if (!learned.build.succeeded())
      std::cerr << "The build " << end << ", so some may be missing.\n";
    if (!learned.vanishedFolders.empty())
      std::cerr << printable(concat("pip has removed ", learned.vanishedFolders[0],
                                    "; run it again with --no-build-isolation.\n"));
    return learned.build.succeeded() && learned.vanishedFolders.empty() ? ExitDone : ExitFindings;
  }

private:
  std::string output_ = "compile_commands.json";
};

const Registered<Subcommand> command{{
    "learn",
    "Run the build that you have, and write its compile_commands.json",
    "cuda-rewrite learn -- make -B\n"
    "cuda-rewrite learn -- python setup.py build_ext --inplace --force\n"
    "cuda-rewrite learn -- pip install --no-build-isolation -e .",
    create<LearnCommand>,
}};

} // namespace
} // namespace cuperf
