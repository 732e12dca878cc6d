#pragma once

#include "Exec/Build/Mentions.h"
#include "Exec/Build/Mirror.h"
#include "Exec/Build/Nvcc.h"

namespace cuperf {

/// One way of building a project's program in a copy of its folders.
class Recipe {
public:
  virtual ~Recipe() = default;

  /// The folders that the copy needs, and those of them that it makes afresh.
  std::set<std::string> roots;
  std::set<std::string> leftOut;
  /// What its commands and settings say that may be paths.
  std::set<std::string> mentions;

  /// Leaves the program at the copy's path for it. `flags` go to nvcc. The copy may hold an earlier
  /// build with the same flags.
  virtual ProcessResult build(const Mirror &mirror, const Strings &flags) const = 0;
};

/// `executable` is the canonical path of the user's own program, which need not exist yet. It is
/// empty where the command that runs the project names none.
/// Configures the copy with the settings in the folder's CMakeCache.txt.
std::unique_ptr<Recipe> cmakeRecipe(const std::string &buildFolder, const std::string &executable,
                                    const BuildOptions &options);
/// Runs the commands of compile_commands.json, and links with nvcc.
std::unique_ptr<Recipe> databaseRecipe(const std::string &database, const std::string &executable,
                                       const BuildOptions &options);
/// Runs the user's command line.
std::unique_ptr<Recipe> commandRecipe(const std::string &line, const std::string &executable,
                                      const BuildOptions &options);

/// Builds the extensions of the working directory's setup.py in place.
std::unique_ptr<Recipe> pythonRecipe(const BuildOptions &options);

/// For a build whose commands are not known. Throws UserError for a source or folder whose name
/// nvcc would pass to a shell.
void requireSafeNames(const Mirror &mirror);

/// The environment that passes `flags` to every nvcc of a build. Throws UserError for a flag that
/// cannot travel so.
std::map<std::string, std::string> nvccEnvironment(const Strings &flags,
                                                   const BuildOptions &options);

/// The environment that keeps Python and PyTorch to the copy, in a build and in a run.
std::map<std::string, std::string> pythonEnvironment(const Mirror &mirror);
/// Both of those.
std::map<std::string, std::string> buildEnvironment(const Mirror &mirror, const Strings &flags,
                                                    const BuildOptions &options);

} // namespace cuperf
