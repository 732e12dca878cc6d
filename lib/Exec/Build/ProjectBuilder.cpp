#include "Core/Error.h"
#include "Core/NvccWords.h"
#include "Core/Patch.h"
#include "Core/ShellWords.h"
#include "Exec/Build/Recipe.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <mutex>

namespace cuperf {
namespace {

class CommandRecipe final : public Recipe {
public:
  CommandRecipe(std::string line, std::string executable, BuildOptions options)
      : line_(std::move(line)), executable_(std::move(executable)), options_(std::move(options)) {
    roots = {directory_};
    mentions = pathsInScript(line_);
  }

  ProcessResult build(const Mirror &mirror, const Strings &flags) const override {
    requireSafeNames(mirror);
    for (const auto &entry :
         std::filesystem::recursive_directory_iterator(mirror.pathOf(directory_)))
      if (entry.path().filename() == "CMakeCache.txt")
        throw UserError("a copy of a CMake build folder would still build into the original; give "
                        "it with -p, without --build");
    // The user's objects were built with other flags, and make may not know which use a header.
    std::error_code deleted;
    for (const std::string &source : mirror.sources())
      std::filesystem::last_write_time(mirror.pathOf(source),
                                       std::filesystem::file_time_type::clock::now(), deleted);
    if (!executable_.empty())
      mirror.clear(executable_);
    return runProcess(
        mirror.confined({{"sh", "-c", mirror.redirected(line_)},
                         {},
                         kCompileSeconds,
                         executable_.empty() ? buildEnvironment(mirror, flags, options_)
                                             : nvccEnvironment(flags, options_)}));
  }

private:
  std::string line_, executable_;
  BuildOptions options_;
  std::string directory_ = canonicalPath(".");
};

bool isElf(const std::string &path) {
  char magic[4] = {};
  return isFile(path) && std::ifstream(path, std::ios::binary).read(magic, sizeof magic) &&
         std::string_view(magic, 4) == "\177ELF";
}

/// The first word that is a program, or else that looks like the path of one not built yet.
/// Empty for a script or a test runner.
std::string executableIn(const std::string &line) {
  std::optional<std::string> unbuilt;
  std::string directory = currentDirectory();
  for (const Strings &words : splitShellCommands(line)) {
    if (words.size() == 2 && words[0] == "cd") {
      directory = canonicalPath(words[1], directory);
      continue;
    }
    for (const std::string &word : words) {
      std::string path = canonicalPath(word, directory);
      if (word.starts_with('-') || word.find('=') != std::string::npos ||
          path.starts_with("/usr/bin/") || fileName(path).starts_with("python"))
        continue;
      // The rest of the line is that program's business, and names no file.
      if (word.find_first_of(" \n(:") != std::string::npos && !isFile(path))
        continue;
      if (isElf(path))
        return path;
      if (!unbuilt && word.find('/') != std::string::npos && !std::filesystem::exists(path))
        unbuilt = path;
      if (unbuilt && &word == words.data())
        return *unbuilt;
    }
  }
  // An extension's tests may be told where to write a report.
  return isFile("setup.py") ? "" : unbuilt.value_or("");
}

class ProjectBuilder final : public Builder {
public:
  ProjectBuilder(const ProjectDescription &project, BuildOptions options)
      : run_(project.run), options_(std::move(options)), executable_(executableIn(run_)) {
    const std::string given =
        canonicalPath(project.buildFolder.empty() ? "." : project.buildFolder);
    const std::string folder = isFile(given) ? parentPath(given) : given;
    const std::string database = isFile(given) ? given : folder + "/compile_commands.json";
    if (!project.build.empty())
      recipe_ = commandRecipe(project.build, executable_, options_);
    else if (const std::string build = parentPath(canonicalPath(database));
             isFile(build + "/CMakeCache.txt"))
      recipe_ = cmakeRecipe(build, executable_, options_);
    else if (executable_.empty() && isFile("setup.py"))
      recipe_ = pythonRecipe(options_);
    else if (executable_.empty())
      throw UserError("--run '", run_,
                      "' names no program of the project; give its path, such as ./build/app, or "
                      "say how to build what it runs with --build");
    else if (isFile(database))
      recipe_ = databaseRecipe(database, executable_, options_);
    else
      throw UserError(displayPath(folder),
                      " holds neither CMakeCache.txt nor compile_commands.json; name the build "
                      "folder with -p, or give --build");
    const std::string home = executable_.empty() ? directory_ : parentPath(executable_);
    recipe_->roots.insert(home);
    // Sources reach one another's headers by relative paths, so their common home is copied whole.
    for (const std::string &root : std::set(recipe_->roots))
      if (isWithin(root, directory_) && !isCommonFolder(directory_))
        recipe_->roots.insert(directory_);
    recipe_->mentions.merge(pathsInScript(concat(run_, " ", join(options_.flags, " "))));
    recipe_->mentions.insert(relativePath(home));
    for (const Strings &words : splitShellCommands(run_))
      recipe_->mentions.insert(words.begin(), words.end());
  }

  Program build(const Variant &variant) override {
    Strings flags = options_.flags;
    flags.insert(flags.end(), variant.flags.begin(), variant.flags.end());
    const std::shared_ptr<Tree> tree = takeTree(variant, flags);
    tree->mirror.change(variant.files, variant.renamedFrom);
    Program program{commandIn(tree->mirror), recipe_->build(tree->mirror, flags), tree};
    if (program.isBuilt() && !executable_.empty() &&
        !std::filesystem::is_regular_file(
            std::filesystem::symlink_status(tree->mirror.pathOf(executable_))))
      throw UserError("the project's build does not make ", displayPath(executable_));
    if (program.isBuilt())
      tree->mirror.addInputs();
    return program;
  }

  Variant changesOf(const std::string &patchFile) override {
    Variant patched;
    for (const FilePatch &patch : parsePatch(readFile(patchFile))) {
      const std::string &old = patch.oldPath.empty() ? patch.path : patch.oldPath;
      if (!patch.createsFile && !isFile(old))
        throw UserError(patchFile, " changes ", old,
                        ", which is not there; its paths are taken from the working directory");
      patched.apply(patch, canonicalPath(patch.path), canonicalPath(old));
    }
    if (patched.files.empty())
      throw UserError(patchFile, " holds no diff");
    return patched;
  }

private:
  struct Tree {
    Tree(const std::set<std::string> &roots, const Recipe &recipe, Strings flags)
        : mirror(roots, recipe.leftOut, Mirror::Trial{canonicalPath("."), recipe.mentions}),
          roots(roots), flags(std::move(flags)) {}
    Mirror mirror;
    std::set<std::string> roots;
    Strings flags;
  };

  /// A copy that no program uses any more is built again, which is quicker than a first build.
  std::shared_ptr<Tree> takeTree(const Variant &variant, const Strings &flags) {
    std::set<std::string> roots = recipe_->roots;
    for (const auto &[file, text] : variant.files)
      if (std::none_of(roots.begin(), roots.end(),
                       [&](const std::string &root) { return isWithin(file, root); }))
        roots.insert(parentPath(file));
    const std::lock_guard lock(mutex_);
    for (const std::shared_ptr<Tree> &tree : trees_)
      if (tree.use_count() == 1 && tree->flags == flags && tree->roots == roots)
        return tree;
    std::erase_if(trees_, [](const std::shared_ptr<Tree> &tree) { return tree.use_count() == 1; });
    const std::shared_ptr<Tree> &tree =
        trees_.emplace_back(std::make_shared<Tree>(roots, *recipe_, flags));
    // The copy of the user's own program must never be taken for a build's.
    if (!executable_.empty())
      tree->mirror.clear(executable_);
    return tree;
  }

  Command commandIn(const Mirror &mirror) const {
    const std::string line = mirror.redirected(run_);
    Strings words = splitWords(line);
    if (line.find_first_of("|&;<>$`*?~(") != std::string::npos ||
        words[0].find('=') != std::string::npos)
      words = {"sh", "-c", line};
    else if (canonicalPath(splitWords(run_)[0]) == executable_)
      words[0] = mirror.pathOf(executable_);
    Command command{words, {}, options_.timeLimitSeconds};
    if (executable_.empty())
      command.environment = pythonEnvironment(mirror);
    return mirror.confined(command);
  }

  std::string run_;
  BuildOptions options_;
  std::string executable_;
  std::string directory_ = canonicalPath(".");
  std::unique_ptr<Recipe> recipe_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Tree>> trees_;
};

} // namespace

void requireSafeNames(const Mirror &mirror) {
  for (const std::string &source : mirror.sources())
    if (!isSafePathForNvcc(source))
      throw UserError("nvcc would pass '", source, "' to a shell; rename it");
}

std::map<std::string, std::string> nvccEnvironment(const Strings &flags,
                                                   const BuildOptions &options) {
  requireSafeForNvcc(flags, currentDirectory());
  std::map<std::string, std::string> environment;
  const auto add = [&](const char *variable, const Strings &words) {
    if (!environment.contains(variable))
      environment[variable] = std::getenv(variable) ? std::getenv(variable) : "";
    for (const std::string &word : words) {
      if (word.find_first_of(" \t\n") != std::string::npos)
        throw UserError("'", word,
                        "' holds a space, which cannot reach nvcc through a project's own build");
      environment[variable] += " " + word;
    }
  };
  add("NVCC_PREPEND_FLAGS", options.backend->linkerFlags());
  add("NVCC_APPEND_FLAGS", flags);
  add("NVCC_APPEND_FLAGS", options.backend->compilerFlags());
  // A compiler cache does not see these variables, and would return objects built without them.
  environment["CCACHE_DISABLE"] = "1";
  return environment;
}

std::unique_ptr<Recipe> commandRecipe(const std::string &line, const std::string &executable,
                                      const BuildOptions &options) {
  return std::make_unique<CommandRecipe>(line, executable, options);
}

std::unique_ptr<Builder> projectBuilder(const ProjectDescription &project, BuildOptions options) {
  return std::make_unique<ProjectBuilder>(project, std::move(options));
}

} // namespace cuperf
