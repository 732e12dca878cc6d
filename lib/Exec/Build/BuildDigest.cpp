#include "Exec/Build/BuildDigest.h"

#include "Core/Digest.h"
#include "Core/Files.h"
#include "Core/FilesRead.h"
#include "Core/ShellWords.h"

#include <algorithm>
#include <filesystem>
#include <set>

namespace cuperf {
namespace {

/// The commands among the lines of --dryrun. The others set variables, which these have expanded.
std::vector<Strings> stepsOf(std::string_view dryRun) {
  std::vector<Strings> steps;
  for (const std::string_view line : splitLines(dryRun))
    if (Strings words = line.starts_with("#$ ") ? splitWords(line.substr(3)) : Strings();
        !words.empty() && words[0].find('=') == std::string::npos)
      steps.push_back(std::move(words));
  return steps;
}

std::string environmentValue(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

/// Everything that a step's words may name. Which of a library's places the linker takes need not
/// be known.
Strings pathsNamedBy(const Strings &step) {
  Strings paths{findProgram(step[0]).value_or(step[0])};
  Strings folders = split(environmentValue("LIBRARY_PATH"), ':');
  for (const char *system : {"/usr/local/lib", "/usr/lib", "/usr/lib64",
                             "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu"})
    folders.emplace_back(system);
  Strings libraries;
  for (std::string word : step) {
    paths.push_back(word);
    std::ranges::replace_if(word, [](char c) { return c == '=' || c == '@'; }, ',');
    for (const std::string &part : split(word, ','))
      if (part.starts_with("-L"))
        folders.push_back(part.substr(2));
      else if (part.starts_with("-l:"))
        libraries.push_back(part.substr(3));
      else if (part.starts_with("-l"))
        libraries.insert(libraries.end(),
                         {"lib" + part.substr(2) + ".a", "lib" + part.substr(2) + ".so"});
      else
        paths.push_back(part);
  }
  for (const std::string &folder : folders)
    for (const std::string &library : libraries)
      paths.push_back(concat(folder, "/", library));
  return paths;
}

/// By contents, which are the same on every node of a cluster, unless it is very large.
std::string fingerprintOf(const std::string &file) {
  constexpr uintmax_t kMaxBytesRead = 16 << 20;
  return std::filesystem::file_size(file) > kMaxBytesRead ? stampOf(file).value
                                                          : digestOf(readFile(file));
}

std::string without(std::string text, const std::string &part) {
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos;)
    text.erase(at, part.size());
  return text;
}

} // namespace

std::optional<std::string> digestOfBuild(const std::function<ProcessResult(const Strings &)> &nvcc,
                                         const std::string &scratch) {
  // With --keep, the steps' files have the same names each time.
  const ProcessResult dryRun =
      nvcc({"--dryrun", "--keep", "--keep-dir", scratch, "-o", scratch + "/.program"});
  const ProcessResult headers = nvcc({"-M"});
  if (!dryRun.succeeded() || !headers.succeeded())
    return std::nullopt;
  Strings parts;
  Strings paths = splitWords(headers.output);
  for (const Strings &step : stepsOf(dryRun.output)) {
    parts.push_back(without(without(join(step, "\t"), scratch), currentDirectory() + "/"));
    std::ranges::move(pathsNamedBy(step), std::back_inserter(paths));
  }
  for (const char *variable : {"GCC_EXEC_PREFIX", "COMPILER_PATH", "LD_RUN_PATH"})
    parts.push_back(environmentValue(variable));
  std::set<std::string> seen;
  for (const std::string &path : paths)
    if (seen.insert(path).second && isFile(path))
      parts.push_back(fingerprintOf(path));
  return digestOf(join(parts, "\n"));
}

} // namespace cuperf
