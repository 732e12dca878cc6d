#include "Core/Error.h"
#include "Core/Json.h"
#include "Core/NvccWords.h"
#include "Core/Parallel.h"
#include "Core/ShellWords.h"
#include "Exec/Build/Recipe.h"

#include <algorithm>
#include <filesystem>

namespace cuperf {
namespace {

bool isNvcc(const std::string &word) { return fileName(word) == "nvcc"; }
std::string stemOf(const std::string &path) { return std::filesystem::path(path).stem(); }

/// One entry of the database, without its inputs and outputs.
struct Unit {
  std::string directory, file, output, compiler;
  Strings flags;
  /// What it says of linking, if it is a command that links too.
  Strings libraries;
};

Strings wordsOf(const Json &entry, std::string &directory) {
  if (entry.contains("arguments"))
    return entry.at("arguments").get<Strings>();
  const std::vector<Strings> commands = splitShellCommands(entry.at("command").get<std::string>());
  for (const Strings &words : commands) {
    if (words.size() == 2 && words[0] == "cd")
      directory = canonicalPath(words[1], directory);
    else if (&words == &commands.back() || std::any_of(words.begin(), words.end(), isNvcc))
      return words;
  }
  return {};
}

Unit unitOf(const Json &entry, const std::string &folder) {
  Unit unit{canonicalPath(entry.at("directory").get<std::string>(), folder)};
  unit.file = canonicalPath(entry.at("file").get<std::string>(), unit.directory);
  const Strings words = wordsOf(entry, unit.directory);
  auto word = std::find_if(words.begin(), words.end(), isNvcc);
  if (word == words.end())
    word = std::find_if(words.begin(), words.end(), [](const std::string &first) {
      return !isOneOf(fileName(first), {"ccache", "sccache", "env"}) &&
             first.find('=') == std::string::npos;
    });
  if (word == words.end())
    return unit;
  for (unit.compiler = *word++; word != words.end(); ++word) {
    const bool hasValue = word + 1 != words.end();
    if (isOneOf(*word, {"-o", "--output-file"}) && hasValue)
      unit.output = canonicalPath(*++word, unit.directory);
    else if (isOneOf(*word, {"-MF", "-MT", "-MQ"}) && hasValue)
      ++word;
    else if (isOneOf(*word, {"-L", "-l", "-Xlinker"}) && hasValue)
      unit.libraries.insert(unit.libraries.end(), {*word, *++word});
    else if ((word->starts_with("-l") && *word != "-lineinfo") || word->starts_with("-L") ||
             (!word->starts_with('-') && isOneOf(extensionOf(*word), {".a", ".so"})))
      unit.libraries.push_back(*word);
    else if (isOneOf(*word, {"-include", "--pre-include"}) && hasValue)
      unit.flags.insert(unit.flags.end(), {*word, *++word});
    else if (!isOneOf(*word, {"-c", "--compile", "-MD", "-MMD", "-MP"}) &&
             (word->starts_with('-') || !(isSource(*word) || extensionOf(*word) == ".o")))
      unit.flags.push_back(*word);
  }
  return unit;
}

class DatabaseRecipe final : public Recipe {
public:
  DatabaseRecipe(const std::string &database, std::string executable, BuildOptions options)
      : executable_(std::move(executable)), options_(std::move(options)),
        toolkit_(requireNvcc(options_.cudaPath)) {
    try {
      for (const Json &entry : Json::parse(readFile(database)))
        add(unitOf(entry, parentPath(database)));
    } catch (const Json::exception &) {
      throw UserError(database, " is not a compilation database");
    }
    if (units_.empty())
      throw UserError(database, " has no command that compiles a source file");
    // The likeliest to hold the program's main function come first.
    std::stable_sort(units_.begin(), units_.end(),
                     [&](const Unit &a, const Unit &b) { return kinship(a) > kinship(b); });
  }

  ProcessResult build(const Mirror &mirror, const Strings &flags) const override {
    // A database says nothing of which objects make a program, and may describe many programs.
    const ScratchDirectory objects;
    std::vector<ProcessResult> results;
    ProcessResult last{ProcessResult::End::Exited, 1,
                       "no file in the compilation database defines main()"};
    std::optional<size_t> main;
    while (results.size() < units_.size()) {
      const size_t begin = results.size();
      results.resize(std::count_if(units_.begin(), units_.end(), [&](const Unit &unit) {
        return kinship(unit) >= kinship(units_[begin]);
      }));
      parallelFor(results.size() - begin, 0, [&](size_t index) {
        results[begin + index] =
            compile(mirror, units_[begin + index], objectOf(objects, begin + index), flags);
      });
      const auto failure =
          std::find_if(results.begin(), results.end(),
                       [](const ProcessResult &result) { return !result.succeeded(); });
      if (failure != results.end() &&
          kinship(units_[failure - results.begin()]) == kinship(units_[0]))
        return *failure;
      Strings others;
      for (size_t index = 0; index < results.size(); ++index) {
        const std::string object = objectOf(objects, index);
        if (!results[index].succeeded())
          continue;
        if (!definesMain(object))
          others.push_back(object);
        else if (main && *main != index && kinship(units_[*main]) == kinship(units_[index]))
          throw UserError("both ", displayPath(units_[*main].file), " and ",
                          displayPath(units_[index].file), " could be the source of ",
                          displayPath(executable_), "; say how to build it with --build");
        else if (!main)
          main = index;
      }
      if (main)
        last = link(mirror, units_[*main], objectOf(objects, *main), others, flags);
      if (last.succeeded())
        return last;
      if (failure != results.end())
        last.output = failure->output + last.output;
    }
    last.output += "\nA database has no link command: give libraries after --, or use --build.";
    return last;
  }

private:
  void add(const Unit &unit) {
    if (unit.compiler.empty() || !isFile(unit.file) || !isSource(unit.file) ||
        std::find(unit.flags.begin(), unit.flags.end(), "-E") != unit.flags.end())
      return;
    // Bear also records the host compiler's runs that nvcc starts.
    const auto same = std::find_if(units_.begin(), units_.end(),
                                   [&](const Unit &other) { return other.file == unit.file; });
    if (same == units_.end())
      units_.push_back(unit);
    else if (std::pair(isNvcc(unit.compiler), kinship(unit)) >
             std::pair(isNvcc(same->compiler), kinship(*same)))
      *same = unit;
    // Where nothing can be linked, what is not copied is not there.
    if (Sandbox::available() == Sandbox::Kind::None) {
      mentions.insert(parentPath(unit.file));
      for (const std::string &path :
           pathsInScript(join(unit.flags, " ") + " " + join(unit.libraries, " ")))
        if (path.starts_with('/') || path.starts_with(".."))
          mentions.insert(path.starts_with('/') ? path : canonicalPath(path, unit.directory));
    }
    if (kinship(unit) > 0)
      roots.insert(parentPath(unit.file));
  }

  int kinship(const Unit &unit) const {
    const std::string name = lowerCase(stemOf(executable_));
    const bool isNear = parentPath(executable_) == parentPath(unit.file) ||
                        parentPath(executable_) == unit.directory;
    const bool isNamed =
        lowerCase(stemOf(unit.file)) == name || lowerCase(stemOf(unit.output)) == name ||
        unit.output.find("/" + fileName(executable_) + ".dir/") != std::string::npos;
    return unit.output == executable_ ? 4 : 2 * isNamed + isNear;
  }

  static std::string objectOf(const ScratchDirectory &objects, size_t index) {
    return concat(objects.path(), "/", index, ".o");
  }

  static bool definesMain(const std::string &object) {
    const std::string symbols =
        runProcess({{"nm", "--defined-only", "--extern-only", object}}).output;
    return symbols.find(" T main\n") != std::string::npos;
  }

  ProcessResult run(const Mirror &mirror, const Unit &unit, Strings arguments) const {
    const std::string directory = parentPath(mirror.clear(unit.directory + "/.cuda-bench"));
    return runProcess(mirror.confined({std::move(arguments), directory, kCompileSeconds}));
  }

  void addNvccFlags(Strings &arguments, const Strings &flags) const {

    arguments.insert(arguments.end(), flags.begin(), flags.end());
    if (options_.arch && !namesTarget(arguments))
      arguments.push_back("-arch=" + options_.arch->name());
    includePtx(arguments, *options_.backend);
    for (const std::string &flag : options_.backend->compilerFlags())
      arguments.push_back(flag);
  }

  ProcessResult compile(const Mirror &mirror, const Unit &unit, const std::string &object,
                        const Strings &flags) const {
    const bool keepsCompiler =
        !isNvcc(unit.compiler) || (isFile(unit.compiler) && options_.cudaPath.empty());
    Strings arguments{keepsCompiler ? unit.compiler : toolkit_.nvcc};
    for (const std::string &flag : unit.flags)
      arguments.push_back(mirror.redirected(flag));
    if (isNvcc(unit.compiler))
      addNvccFlags(arguments, flags);
    for (const std::string &flag : flags)
      if (!isNvcc(unit.compiler) && flag.starts_with("-D"))
        arguments.push_back(flag);
    if (isNvcc(unit.compiler)) {
      Strings words = unit.flags;
      words.insert(words.end(), flags.begin(), flags.end());
      words.push_back(mirror.nameOf(unit.file));
      requireSafeForNvcc(words, unit.directory);
    }
    arguments.insert(arguments.end(),
                     {"-c", mirror.pathOf(mirror.nameOf(unit.file)), "-o", object});
    return run(mirror, unit, arguments);
  }

  ProcessResult link(const Mirror &mirror, const Unit &main, const std::string &object,
                     const Strings &others, const Strings &flags) const {
    Strings arguments = linkFlags(toolkit_, *options_.backend);
    arguments.insert(arguments.begin(), {toolkit_.nvcc, object, "-o", mirror.clear(executable_)});
    // From an archive, the linker takes only what the program needs.
    if (Strings archiver{"ar", "rcs", object + ".a"}; !others.empty()) {
      archiver.insert(archiver.end(), others.begin(), others.end());
      runProcess({archiver});
      arguments.push_back(object + ".a");
    }
    const auto device = std::find_if(units_.begin(), units_.end(),
                                     [](const Unit &unit) { return isNvcc(unit.compiler); });
    for (size_t index = 0; device != units_.end() && index < device->flags.size(); ++index) {
      const std::string &flag = device->flags[index];
      if (isOneOf(flag, {"-arch", "-gencode", "--generate-code", "--gpu-architecture", "-code",
                         "-ccbin", "-Xcompiler"}) &&
          index + 1 < device->flags.size())
        arguments.insert(arguments.end(), {flag, device->flags[++index]});
      else if (namesTarget({flag}) || flag.starts_with("-Xcompiler=") ||
               flag.starts_with("-ccbin="))
        arguments.push_back(flag);
    }
    arguments.insert(arguments.end(), main.libraries.begin(), main.libraries.end());
    addNvccFlags(arguments, flags);
    requireSafeForNvcc(arguments, main.directory);
    return run(mirror, main, arguments);
  }

  std::string executable_;
  BuildOptions options_;
  Toolkit toolkit_;
  std::vector<Unit> units_;
};

} // namespace

std::unique_ptr<Recipe> databaseRecipe(const std::string &database, const std::string &executable,
                                       const BuildOptions &options) {
  return std::make_unique<DatabaseRecipe>(database, executable, options);
}

} // namespace cuperf
