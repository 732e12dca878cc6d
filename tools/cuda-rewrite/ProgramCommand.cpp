#include "tools/cuda-rewrite/ProgramCommand.h"

#include "Core/ShellWords.h"
#include "Pipeline/DatabaseSearch.h"

#include <algorithm>

namespace cuperf {
namespace {

std::string buildFolderOf(const Request &request) {
  if (request.database == "auto" && !isDirectory(request.database))
    return searchForDatabase(canonicalPath("."));
  if (request.database.empty() && !isFile("compile_commands.json") &&
      isFile("build/compile_commands.json"))
    return "build";
  return request.database;
}

} // namespace

ProgramCommand::ProgramCommand(const Strings &formats) : ProjectCommand(formats) {
  addRewriteOptions();
  add({"--run", &run_, "The command that runs the project's program", "COMMAND"});
  add({"--build", &build_, "The command that builds it, such as make (default: by -p)", "COMMAND"});
  add({"--args",
       &arguments_,
       "In place of --run, for one source with a main: its arguments, in one string",
       "TEXT",
       {},
       "--run"});
  add({"--backend",
       &lab_.backend,
       "Where programs run (default: the GPU if there is one, else cpu)",
       "NAME",
       {"cuda", "cpu"}});
  add({"--timeout", &lab_.timeLimitSeconds, "The limit for each run (default 120)", "SECONDS"});
  add({"--until-freed", &lab_.plan.untilFreed,
       "End the program once it has fetched a result and freed all its device memory"});
  add({"--ignore-output", &lab_.checks.ignoredOutput,
       "Lines that the program prints or writes, and files, that may differ", "REGEX"});
  add({"--tolerance", &lab_.checks.tolerance,
       "The relative difference allowed between floating-point results", "T"});
  add({"--no-race-search", &acceptsRaces_, "Accept races that change no result"});
}

optimize::Target ProgramCommand::target(bool mustRun) const {
  const Request wanted = request();
  optimize::Target target{.run = run_, .build = build_};
  const bool isOneSource =
      wanted.database.empty() && wanted.files.size() == 1 && !isDirectory(wanted.files[0]);
  if (run_.empty() && !isOneSource && mustRun)
    throw UserError("give --run COMMAND with a project, or one source file that has a main");
  if (run_.empty() && !build_.empty())
    throw UserError("--build needs --run");
  if (isOneSource && build_.empty()) {
    // The source is built on its own, so the command only gives its arguments.
    target.source = relativePath(canonicalPath(wanted.files[0]));
    target.arguments = splitWords(run_.empty() ? arguments_ : run_);
    if (!run_.empty() && !target.arguments.empty())
      target.arguments.erase(target.arguments.begin());
    target.run.clear();
  } else if (const std::string folder = buildFolderOf(wanted); !folder.empty()) {
    target.project = relativePath(canonicalPath(folder));
  }
  target.flags = wanted.extraFlags;
  target.arch = wanted.arch ? wanted.arch->name() : "";
  const std::set<SafetyLevel> allowed = policy().allowed;
  target.reorder =
      allowed.contains(SafetyLevel::Reorder) || allowed.contains(SafetyLevel::Approximate);
  return target;
}

optimize::LabSettings ProgramCommand::labSettings() const {
  if (!(lab_.timeLimitSeconds > 0))
    throw UserError("--timeout must be more than 0");
  if (!(lab_.checks.tolerance >= 0) || lab_.checks.tolerance > 1)
    throw UserError("--tolerance must be between 0 and 1");
  optimize::LabSettings settings = lab_;
  settings.cudaPath = request().cudaPath;
  settings.jobs = request().jobs;
  settings.checks.findRaces = !acceptsRaces_;
  return settings;
}

void ProgramCommand::requireAnalysed(const Analysis &analysis) {
  if (std::ranges::all_of(analysis.units,
                          [](const UnitReport &unit) { return unit.status == UnitStatus::Failed; }))
    throw UserError("no file could be analysed");
  requireFreshCopies(analysis);
}

} // namespace cuperf
