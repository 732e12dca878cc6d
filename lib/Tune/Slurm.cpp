#include "Tune/Slurm.h"

#include "Core/Error.h"
#include "Core/Output.h"
#include "Core/Process.h"
#include "Core/ShellWords.h"

#include <filesystem>

namespace cuperf::tune {
namespace {

constexpr double kYearInSeconds = 3e7;

} // namespace

Strings JobArray::journals() const {
  Strings paths;
  for (size_t shard = 1; shard <= shards; ++shard)
    paths.push_back(concat(folder, "/shard-", shard, ".jsonl"));
  return paths;
}

std::string submit(const JobArray &array) {
  if (!findProgram("sbatch"))
    throw UserError("--slurm needs sbatch, which is not on PATH");
  std::error_code error;
  std::filesystem::create_directories(array.folder, error);
  const std::string folder = canonicalPath(array.folder);
  std::string script =
      concat("#!/bin/sh\n# One shard of a search by cuda-bench tune.\n",
             // A temporary folder of the submitting machine may not be there.
             "[ -d \"$TMPDIR\" ] && [ \"${TMPDIR#*/cuperf-}\" = \"$TMPDIR\" ] || unset TMPDIR\n",
             "cd ", shellLine({currentDirectory()}), " || exit\nexec");
  for (size_t index = 0; index < array.command.size(); ++index) {
    script += " " + shellLine({array.command[index]});
    if (index == 1)
      script += concat(" --shard \"$SLURM_ARRAY_TASK_ID/", array.shards, "\" --journal ",
                       shellLine({folder + "/shard-"}), "\"$SLURM_ARRAY_TASK_ID.jsonl\"");
  }
  // Slurm replaces a task's log, which is an earlier job's only where that job's script is.
  for (size_t shard = 1; shard <= array.shards && !isFile(folder + "/job.sh"); ++shard)
    checkOutput(concat(folder, "/shard-", shard, ".log"), Output::JobScript);
  writeOutputs({{folder + "/job.sh", script + "\n"}}, Output::JobScript);
  Command command{{"sbatch", "--parsable", "--job-name=cuda-bench-tune",
                   concat("--array=1-", array.shards), "--output=shard-%a.log"},
                  folder,
                  kYearInSeconds};
  command.arguments.insert(command.arguments.end(), array.options.begin(), array.options.end());
  if (array.waits)
    command.arguments.emplace_back("--wait");
  command.arguments.emplace_back("job.sh");
  const ProcessResult result = runProcess(command);
  // With --wait, the status is the tasks' own, so the job's number is what shows that it was taken.
  for (const std::string_view line : splitLines(result.output))
    if (std::string job(trim(line.substr(0, line.find(';')))); parseInteger(job))
      return job;
  throw UserError("sbatch ", result.describeEnd(), ": ", trim(result.output));
}

} // namespace cuperf::tune
