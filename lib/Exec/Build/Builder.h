#pragma once

#include "Core/Files.h"
#include "Core/Patch.h"
#include "Exec/Backend.h"

namespace cuperf {

struct BuildOptions {
  const Backend *backend = nullptr;
  /// The value of --cuda-path.
  std::string cudaPath;
  /// By default the backend's, unless the flags name one.
  std::optional<Arch> arch;
  Strings flags;
  /// For the program's runs.
  double timeLimitSeconds = 120;
};

/// How one build differs from the user's own.
struct Variant {
  /// New contents, by the canonical path of the user's file.
  FileContents files;
  /// More arguments for nvcc.
  Strings flags;
  /// Those of `files` that take the place of another, which is gone.
  std::map<std::string, std::string> renamedFrom;

  /// Adds one file's part of a diff. `file` is what that changes, and `old` what it starts from.
  void apply(const FilePatch &patch, const std::string &file, const std::string &old) {
    files[file] = patch.applyTo(patch.createsFile                     ? ""
                                : old == file && files.contains(file) ? files[file]
                                                                      : readFile(old));
    if (patch.removesOld)
      renamedFrom[file] = old;
  }
  /// The name that the variant has for one of the user's files.
  std::string nameOf(const std::string &file) const {
    for (const auto &[name, old] : renamedFrom)
      if (old == file)
        return name;
    return file;
  }
};

struct Program {
  Command command;
  /// The step that failed, or else the last one.
  ProcessResult build;
  /// Its files last as long as this does.
  std::shared_ptr<void> files;

  bool isBuilt() const { return build.succeeded(); }
};

/// Builds variants of one program in scratch folders. Builds and the programs' commands
/// only read the user's files. Several
/// threads may build at a time; the programs must not outlive the builder.
class Builder {
public:
  virtual ~Builder() = default;
  virtual Program build(const Variant &variant) = 0;
  /// What a unified diff makes of the program's files. Throws UserError where it does not apply, or
  /// changes none of them.
  virtual Variant changesOf(const std::string &patchFile) = 0;
  /// The command for a kept copy of a program that has a digest.
  virtual Command commandFor(const std::string &executable) { return {{executable}}; }
  /// The sources and headers that it is built from, where that is known. Throws UserError.
  virtual Strings sourcesOf(const Variant &) { return {}; }
  /// A digest of all that the variant is built from, where that is known.
  virtual std::optional<std::string> digestOf(const Variant &) { return std::nullopt; }
};

/// For one source file and its headers. Any other file is taken to be a program already.
std::unique_ptr<Builder> fileBuilder(const std::string &file, Strings arguments,
                                     BuildOptions options);

struct ProjectDescription {
  /// Holds CMakeCache.txt or compile_commands.json.
  std::string buildFolder;
  /// A command line that names the project's program, as the user runs it from here.
  std::string run;
  /// If given, a shell command line that builds the project from here.
  std::string build;
};

/// For a project, with its own flags. Throws UserError where it cannot tell how to build it.
std::unique_ptr<Builder> projectBuilder(const ProjectDescription &project, BuildOptions options);

} // namespace cuperf
