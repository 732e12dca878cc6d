#include "Learn/Learn.h"

#include "Core/Error.h"
#include "Core/Files.h"
#include "Core/ShellWords.h"
#include "Learn/Witnessed.h"

#include <algorithm>
#include <filesystem>
#include <set>

namespace cuperf {
namespace {

/// By file and output, as one source may be compiled in several ways.
using Entries = std::map<std::pair<std::string, std::string>, Json>;

struct Invocation {
  std::string directory;
  Strings words;

  /// The program, past `env` and its variables.
  Strings::const_iterator program() const {
    return std::ranges::find_if(words, [](const std::string &word) {
      return word != "env" && word.find('=') == std::string::npos;
    });
  }

  std::string valueOf(std::initializer_list<std::string_view> options) const {
    for (size_t at = 0; at + 1 < words.size(); ++at)
      if (isOneOf(words[at], options))
        return words[at + 1];
    return "";
  }
};

bool isSourceAt(const Strings &words, size_t at) {
  return at > 0 && !words[at].starts_with('-') &&
         isOneOf(extensionOf(words[at]), {".cu", ".c", ".cc", ".cpp", ".cxx", ".C", ".hip"}) &&
         !isOneOf(words[at - 1], {"-o", "--output-file", "-include", "--pre-include", "-MT"});
}

void addCompilation(const Invocation &run, Entries &entries) {
  if (std::ranges::none_of(
          run.words, [](const std::string &word) { return learn::isCompiler(fileName(word)); }) ||
      std::ranges::any_of(run.words, [](const std::string &word) {
        return isOneOf(word, {"-E", "-M", "-MM", "--preprocess", "--generate-dependencies",
                              "-dryrun", "--dryrun"});
      }))
    return;
  for (size_t source = 0; source < run.words.size(); ++source) {
    if (!isSourceAt(run.words, source))
      continue;
    const std::string file = canonicalPath(run.words[source], run.directory);
    // A configuration's tests of the compiler are gone by now, but for CMake's.
    if (!isFile(file) || file.find("/CMakeFiles/") != std::string::npos)
      continue;
    Strings own;
    for (size_t at = 0; at < run.words.size(); ++at)
      if (at == source || !isSourceAt(run.words, at))
        own.push_back(run.words[at]);
    const std::string output = canonicalPath(run.valueOf({"-o", "--output-file"}), run.directory);
    entries[{file, output}] = {{"directory", run.directory}, {"file", file}, {"arguments", own}};
  }
}

/// A ninja file also has the commands for what is up to date, or was not reached.
void addNinjaFile(const Invocation &run, Entries &entries) {
  const std::string folder = canonicalPath(run.valueOf({"-C"}), run.directory);
  const std::string named = run.valueOf({"-f"});
  const std::string file = absolutePath(named.empty() ? "build.ninja" : named, folder);
  if (!isFile(file))
    return;
  const ScratchDirectory scratch;
  const std::string list = scratch.path() + "/commands.json";
  const std::string ninja = run.program()->find('/') == std::string::npos
                                ? *run.program()
                                : absolutePath(*run.program(), run.directory);
  runProcess({{"sh", "-c", R"("$0" -f "$1" -t compdb -x > "$2")", ninja, file, list}, folder});
  const Json commands = Json::parse(readFile(list), nullptr, false);
  for (const Json &entry : commands.is_array() ? commands : Json::array()) {
    std::string directory = folder;
    for (const Strings &words : splitShellCommands(entry.value("command", "")))
      if (words.size() == 2 && words[0] == "cd")
        directory = canonicalPath(words[1], directory);
      else
        addCompilation({directory, words}, entries);
  }
}

std::vector<Invocation> readLog(const std::string &folder) {
  std::set<std::pair<std::string, Strings>> distinct;
  for (const auto &file : std::filesystem::directory_iterator(folder))
    if (const Strings words = split(readFile(file.path()), '\0'); words.size() > 1)
      distinct.emplace(words[0], Strings(words.begin() + 1, words.end()));
  std::vector<Invocation> runs;
  runs.reserve(distinct.size());
  for (const auto &[directory, words] : distinct)
    runs.push_back({directory, words});
  return runs;
}

/// pip removes the environment that it builds in, and the headers with it.
Strings vanishedFoldersOf(const Json &entries) {
  std::set<std::string> folders;
  for (const Json &entry : entries)
    for (const std::string &word : entry["arguments"].get<Strings>())
      if (word.starts_with("-I") && word.find("/pip-build-env-") != std::string::npos &&
          !isDirectory(word.substr(2)))
        folders.insert(word.substr(2));
  return {folders.begin(), folders.end()};
}

} // namespace

LearnedBuild learnBuild(const Strings &command) {
  const auto witness = findInstalled("lib/libCudaLearn.so");
  if (!witness)
    throw UserError("lib/libCudaLearn.so is not installed");
  const ScratchDirectory log, link;
  // LD_PRELOAD cannot name a path with a space or a colon.
  const std::string library = link.path() + "/libCudaLearn.so";
  std::filesystem::create_symlink(*witness, library);
  const char *preloaded = std::getenv("LD_PRELOAD");
  LearnedBuild learned{runInForeground(
      {.arguments = command,
       .environment = {{learn::kLogVariable, log.path()},
                       {"LD_PRELOAD", preloaded ? concat(preloaded, ":", library) : library}}})};
  if (learned.build.end == ProcessResult::End::NotStarted)
    throw UserError(command[0], " ", learned.build.describeEnd());

  const std::vector<Invocation> runs = readLog(log.path());
  Entries entries;
  // What really ran comes last, as it knows its environment too.
  for (const bool ofNinja : {true, false})
    for (const Invocation &run : runs)
      if (run.program() != run.words.end() && learn::isNinja(fileName(*run.program())) == ofNinja)
        (ofNinja ? addNinjaFile : addCompilation)(run, entries);
  for (const auto &[key, entry] : entries)
    learned.entries.push_back(entry);
  learned.vanishedFolders = vanishedFoldersOf(learned.entries);
  return learned;
}

Json mergeEntries(const Json &entries, const Json &earlier) {
  std::multimap<std::string, Json> byFile;
  for (const Json &entry : entries)
    byFile.emplace(entry["file"], entry);
  const auto fresh = byFile;
  for (const Json &entry : earlier)
    if (const std::string file = entry.value("file", ""); !fresh.contains(file) && isFile(file))
      byFile.emplace(file, entry);
  Json merged = Json::array();
  for (const auto &[file, entry] : byFile)
    merged.push_back(entry);
  return merged;
}

} // namespace cuperf
