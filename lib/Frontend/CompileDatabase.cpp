#include "Frontend/CompileDatabase.h"

#include "Core/Error.h"
#include "Core/Files.h"
#include "Core/Process.h"
#include "Core/ShellWords.h"
#include "Frontend/WindowsCommand.h"

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <set>

namespace cuperf {
namespace {

using Json = nlohmann::json;
using Dialect = CompileUnit::Dialect;

bool isHipcc(const std::string &word) {
  return isOneOf(fileName(word), {"hipcc", "hipcc.pl", "hipcc.bin"});
}
/// Or a wrapper that takes its options.
bool isNvcc(const std::string &word) {
  return isOneOf(fileName(word), {"nvcc", "nvcc.exe", "nvcc_wrapper"}) || isHipcc(word);
}
bool isClang(const std::string &word) {
  return fileName(word).starts_with("clang") && extensionOf(word) != ".cu";
}

/// The compiler's place among launchers such as ccache, env and `cmake -E env`.
Strings::const_iterator findCompiler(const Strings &words) {
  for (auto word = words.begin(); word != words.end() && *word != "-c"; ++word)
    if (!word->starts_with('-') && word->find('=') == std::string::npos &&
        (isNvcc(*word) || isClang(*word) || fileName(*word) == "nvc++"))
      return word;
  return words.begin();
}

/// The command that compiles, out of a line that may also change directory or run other tools.
Strings compilingCommand(const std::vector<Strings> &commands, CompileUnit &unit) {
  for (const Strings &words : commands) {
    if (words.size() >= 2 && words[0] == "cd") {
      unit.directory = absolutePath(words[1], unit.directory);
    } else if (words.size() >= 3 && isOneOf(fileName(words[0]), {"sh", "bash", "dash"}) &&
               words[1] == "-c") {
      return compilingCommand(splitShellCommands(words[2]), unit);
    } else if (!words.empty() && (isNvcc(*findCompiler(words)) || isClang(*findCompiler(words)) ||
                                  &words == &commands.back())) {
      return words;
    }
  }
  return {};
}

/// A variable as the words in front of the compiler set it, or else as the environment has it.
std::string variableFor(const Strings &words, const std::string &name) {
  for (auto word = words.begin(); word != findCompiler(words); ++word)
    if (word->starts_with(name + "="))
      return word->substr(name.size() + 1);
  const char *value = std::getenv(name.c_str());
  return value ? value : "";
}

/// Whether hipcc runs AMD's compiler, and not nvcc.
bool targetsAmd(const Strings &words) {
  const auto mentions = [&](std::string_view part) {
    return std::ranges::any_of(
        words, [&](const std::string &word) { return word.find(part) != std::string::npos; });
  };
  return !mentions("__HIP_PLATFORM_NV") &&
         (mentions("__HIP_PLATFORM_AMD__") || mentions("__HIP_PLATFORM_HCC__") ||
          mentions("=gfx") || isOneOf(variableFor(words, "HIP_PLATFORM"), {"amd", "hcc"}));
}

/// Whether the command compiles a file as CUDA, whatever its extension.
bool forcesCuda(const Strings &words, const CompileUnit &unit) {
  // The wrappers of HIP and Kokkos pass -x cu themselves.
  if (isHipcc(unit.compiler) || fileName(unit.compiler) == "nvcc_wrapper")
    return isOneOf(extensionOf(unit.spelledFile), {".cpp", ".cxx", ".cc", ".C", ".hip"});
  // No other compiler has a language of this name, so this is a wrapper of nvcc too.
  for (size_t i = 1; i < words.size(); ++i)
    if (isOneOf(words[i], {"-x=cu", "--x=cu"}) ||
        (words[i] == "cu" && isOneOf(words[i - 1], {"-x", "--x"})))
      return true;
  return false;
}

/// What hipcc adds to the arguments that it passes to nvcc.
Strings hipArguments(const Strings &words, const CompileUnit &unit) {
  Strings arguments = splitWords(variableFor(words, "HIPCC_COMPILE_FLAGS_APPEND"));
  std::string root = variableFor(words, "HIP_PATH");
  const auto program =
      unit.compiler.find('/') == std::string::npos ? findProgram(unit.compiler) : unit.compiler;
  if (root.empty() && program)
    root = parentPath(parentPath(canonicalPath(*program, unit.directory)));
  if (isDirectory(root + "/include/hip") && root != "/usr")
    arguments.insert(arguments.end(), {"-isystem", root + "/include"});
  arguments.emplace_back("-D__HIP_PLATFORM_NVIDIA__");
  return arguments;
}

void readCommand(const std::vector<Strings> &commands, CompileUnit &unit) {
  const Strings words = compilingCommand(commands, unit);
  if (words.empty()) {
    unit.dialect = Dialect::HostOnly;
    return;
  }
  unit.compiler = *findCompiler(words);
  if (isClang(unit.compiler) && unit.dialect == Dialect::Nvcc)
    unit.dialect = Dialect::Clang;
  if (isHipcc(unit.compiler) && targetsAmd(words)) {
    unit.error = "hipcc compiles this file for AMD's GPUs, and not as CUDA";
    return;
  }
  if (forcesCuda(words, unit))
    unit.dialect = Dialect::Nvcc;
  Strings arguments =
      isNvcc(unit.compiler) ? splitWords(variableFor(words, "NVCC_PREPEND_FLAGS")) : Strings();
  arguments.insert(arguments.end(), findCompiler(words) + 1, words.end());
  for (const std::string &flag :
       isNvcc(unit.compiler) ? splitWords(variableFor(words, "NVCC_APPEND_FLAGS")) : Strings())
    arguments.push_back(flag);
  for (const std::string &flag : isHipcc(unit.compiler) ? hipArguments(words, unit) : Strings())
    arguments.push_back(flag);
  for (const std::string &folder : split(variableFor(words, "CPATH"), ':'))
    arguments.push_back("-I" + folder);
  applyCompilerArguments(arguments, unit);
}

CompileUnit readUnit(const std::string &directory, const std::string &file,
                     const std::function<std::vector<Strings>()> &commands) {
  CompileUnit unit;
  unit.directory = directory;
  unit.spelledFile = absolutePath(file, unit.directory);
  unit.dialect = extensionOf(file) == ".cu" ? Dialect::Nvcc : Dialect::HostOnly;
  try {
    readCommand(commands(), unit);
  } catch (const UserError &error) {
    unit.error = error.what();
    // What could not be read may have held -x cu, and the errors of host code are not shown.
    if (isNvcc(unit.compiler))
      unit.dialect = Dialect::Nvcc;
  }
  if (!isFile(unit.spelledFile) && isFile(absolutePath(file, unit.directory)))
    unit.spelledFile = absolutePath(file, unit.directory);
  unit.file = canonicalPath(unit.spelledFile);
  return unit;
}

CompileUnit readEntry(const Json &entry, const std::string &databaseFolder) {
  const std::string directory = entry.at("directory"), file = entry.at("file");
  const bool isSplit = entry.contains("arguments");
  const Strings words = isSplit ? entry.at("arguments").get<Strings>() : Strings();
  const std::string line = isSplit ? "" : entry.at("command").get<std::string>();
  if (isWindowsCommand(words.empty() ? line : concat('"', words[0], '"')))
    return readUnit(
        absolutePath(pathFromWindows(directory), databaseFolder), pathFromWindows(file), [&] {
          return std::vector<Strings>{wordsFromWindows(isSplit ? words : splitWindowsWords(line))};
        });
  return readUnit(absolutePath(directory, databaseFolder), file,
                  [&] { return isSplit ? std::vector<Strings>{words} : splitShellCommands(line); });
}

} // namespace

CompileUnit unitOfCommand(const std::string &directory, const std::string &file,
                          const Strings &words) {
  std::vector<Strings> commands(1);
  for (const std::string &word : words)
    if (isOneOf(word, {"&&", ";"}))
      commands.emplace_back();
    else
      commands.back().push_back(word);
  return readUnit(absolutePath(directory), file, [&] { return commands; });
}

std::vector<CompileUnit> withoutRepeats(std::vector<CompileUnit> entries) {
  // Bear also records the preprocessor runs that nvcc starts on the same file.
  std::set<std::string> compiledByNvcc;
  for (const CompileUnit &unit : entries)
    if (isNvcc(unit.compiler))
      compiledByNvcc.insert(unit.file);
  std::vector<CompileUnit> units;
  std::multimap<std::string, size_t> byFile;
  for (CompileUnit &unit : entries) {
    const auto [first, last] = byFile.equal_range(unit.file);
    if ((isNvcc(unit.compiler) || !compiledByNvcc.contains(unit.file)) &&
        std::none_of(first, last, [&](const auto &other) { return units[other.second] == unit; })) {
      byFile.emplace(unit.file, units.size());
      units.push_back(std::move(unit));
    }
  }
  return units;
}

std::vector<CompileUnit> readCompileDatabase(const std::string &path) {
  const std::string file = isDirectory(path) ? path + "/compile_commands.json" : path;
  if (!isFile(file))
    throw UserError("no compilation database at ", file,
                    "; CMake writes one with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON, and "
                    "`cuda-rewrite learn` for any other build");
  std::vector<CompileUnit> units;
  Json entries;
  try {
    entries = Json::parse(readFile(file));
  } catch (const Json::exception &error) {
    const std::string_view message = error.what();
    throw UserError(file, " is not valid JSON: ", message.substr(message.find("] ") + 2));
  }
  if (!entries.is_array())
    throw UserError(file, " is not a compilation database: it must hold a list of commands");
  for (size_t index = 0; index < entries.size(); ++index) {
    try {
      units.push_back(readEntry(entries[index], parentPath(absolutePath(file))));
    } catch (const Json::exception &) {
      units.push_back(looseUnit(file));
      units.back().error = concat(
          "entry ", index + 1,
          R"( needs the strings "directory" and "file", and a "command" string or an "arguments" list)");
    }
  }
  return withoutRepeats(std::move(units));
}

CompileUnit looseUnit(const std::string &file) {
  return {canonicalPath(file), absolutePath(file), currentDirectory()};
}

} // namespace cuperf
