#pragma once

#include "Agent/Workbench.h"
#include "tools/cuda-rewrite/ProgramCommand.h"

#include <filesystem>

namespace cuperf {

/// A command that hands the tools to a language model, and the bounds that the user sets on them.
class WorkbenchCommand : public ProgramCommand {
public:
  void checkOutputs() const override {
    ProgramCommand::checkOutputs();
    std::error_code absent;
    for (const auto &entry : std::filesystem::directory_iterator(patchFolder, absent))
      if (const std::string name = entry.path().stem();
          entry.path().extension() == ".diff" &&
          (name.starts_with("proposal-") || name.starts_with("rewrite-")) &&
          parseInteger(name.substr(name.find('-') + 1)))
        checkOutput(entry.path(), Output::Report);
  }

protected:
  explicit WorkbenchCommand(const Strings &formats) : ProgramCommand(formats) {
    addSizeOptions();
    add({"--profile", &profiles_, "Run the program under the profilers, and use their figures"});
    add({"--run-proposals", &runsProposals_,
         "Compile and run the model's code, with your rights, to validate it"});
    add({"--patches", &patchFolder, "Also write each diff to a file in this folder", "DIR"});
    add({"--root", &root_, "The model sees no file outside this folder (default: the project's)",
         "DIR"});
  }

  agent::Terms terms() const {
    agent::Terms terms{request(), policy(), root_};
    terms.request.sizes = sizes();
    terms.lab = labSettings();
    terms.runsProposals = runsProposals_;
    terms.profiles = profiles_;
    if (namesProgram() || runsProposals_ || profiles_)
      terms.target = target();
    return terms;
  }

  /// Before any token is paid for.
  void makePatchFolder() const {
    std::error_code error;
    if (!patchFolder.empty() && (std::filesystem::create_directories(patchFolder, error), error))
      throw UserError("cannot make the folder ", patchFolder, ": ", error.message());
  }

  std::string patchFolder;

private:
  std::string root_;
  bool profiles_ = false, runsProposals_ = false;
};

} // namespace cuperf
