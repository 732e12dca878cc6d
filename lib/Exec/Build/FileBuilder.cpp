#include "Core/Error.h"
#include "Core/NvccWords.h"
#include "Core/Patch.h"
#include "Core/ShellWords.h"
#include "Exec/Build/BuildDigest.h"
#include "Exec/Build/Mentions.h"
#include "Exec/Build/Mirror.h"
#include "Exec/Build/Nvcc.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <set>
#include <unistd.h>
#include <utility>

namespace cuperf {
namespace {

/// A copy of the working directory, in which the programs of one builder run.
class RunFolder {
public:
  /// `strings` are those in the program's sources.
  RunFolder(Strings arguments, std::set<std::string> strings, double timeLimitSeconds)
      : mirror_({}, {}, trialOf(arguments, std::move(strings))),
        command_(mirror_.confined({std::move(arguments), {}, timeLimitSeconds})) {
    for (std::string &argument : command_.arguments)
      argument = mirror_.redirected(argument);
  }

  Command commandFor(const std::string &executable) const {
    Command command = command_;
    command.arguments.insert(command.arguments.begin(), executable);
    return command;
  }

private:
  static Mirror::Trial trialOf(const Strings &arguments, std::set<std::string> strings) {
    std::set<std::string> mentions = strings;
    for (const std::string &argument : arguments) {
      mentions.insert(argument);
      mentions.merge(pathsInScript(argument));
    }
    return {canonicalPath("."), std::move(mentions), std::move(strings)};
  }

  Mirror mirror_;
  Command command_;
};

/// A program that is built already.
class Prebuilt final : public Builder {
public:
  Prebuilt(std::string file, Strings arguments, double timeLimitSeconds)
      : file_(std::move(file)), folder_(std::move(arguments), mentions(), timeLimitSeconds) {}

  Program build(const Variant &) override {
    // A script may go to its own folder, so its copy is run.
    return {folder_.commandFor(isScript() ? "./" + relativePath(canonicalPath(file_))
                                          : absolutePath(file_)),
            {ProcessResult::End::Exited}};
  }
  Variant changesOf(const std::string &) override {
    throw UserError("a patch needs a source file as its baseline, and ", file_, " is none");
  }

private:
  bool isScript() const { return std::ifstream(file_).get() == '#'; }

  std::set<std::string> mentions() const {
    if (!isScript())
      return {};
    std::set<std::string> paths = pathsInScript(readFile(file_));
    paths.insert(relativePath(canonicalPath(file_)));
    return paths;
  }

  std::string file_;
  RunFolder folder_;
};

class FileBuilder final : public Builder {
public:
  FileBuilder(std::string source, Strings arguments, BuildOptions options)
      : source_(std::move(source)), arguments_(std::move(arguments)), options_(std::move(options)),
        toolkit_(requireNvcc(options_.cudaPath)) {}

  Program build(const Variant &variant) override {
    const auto scratch = std::make_shared<ScratchDirectory>();
    std::string source = absolutePath(source_);
    Strings flags = flagsFor(variant);
    if (!variant.files.empty())
      source = mirror(*scratch, variant, flags);
    const std::string executable =
        concat(scratch->path(), "/", std::filesystem::path(source_).stem().string());
    Strings arguments = linkFlags(toolkit_, *options_.backend);
    arguments.insert(arguments.end(), {source, "-o", executable});
    const ProcessResult result = runNvcc(arguments, flags);
    return {commandFor(executable), result, scratch};
  }

  Command commandFor(const std::string &executable) override {
    const std::lock_guard lock(mutex_);
    if (!folder_)
      folder_.emplace(arguments_, stringsInSources(), options_.timeLimitSeconds);
    return folder_->commandFor(executable);
  }

  Variant changesOf(const std::string &patchFile) override {
    const std::vector<FilePatch> patches = parsePatch(readFile(patchFile));
    if (patches.empty())
      throw UserError(patchFile, " holds no diff");
    std::set<std::string> used;
    for (const std::string &file : dependenciesOf(flagsFor({})))
      used.insert(canonicalPath(file));
    Variant patched;
    bool changesProgram = false;
    for (const FilePatch &patch : patches) {
      const std::string &name = patch.oldPath.empty() ? patch.path : patch.oldPath;
      const std::string beside = parentPath(absolutePath(source_));
      const std::string base =
          !isFile(name) && used.contains(canonicalPath(name, beside)) ? beside : currentDirectory();
      const std::string old = canonicalPath(name, base);
      changesProgram |= used.contains(old) && (!patch.hunks.empty() || patch.removesOld);
      if (patch.createsFile || used.contains(old))
        patched.apply(patch, canonicalPath(patch.path, base), old);
    }
    if (!changesProgram)
      throw UserError(patchFile, " changes no file that ", source_,
                      " is built from; its paths are taken from the working directory");
    return patched;
  }

  Strings sourcesOf(const Variant &variant) override { return dependenciesOf(flagsFor(variant)); }

  std::optional<std::string> digestOf(const Variant &variant) override {
    const ScratchDirectory scratch;
    Strings flags = flagsFor(variant);
    try {
      Strings build = linkFlags(toolkit_, *options_.backend);
      build.push_back(variant.files.empty() ? absolutePath(source_)
                                            : mirror(scratch, variant, flags));
      return digestOfBuild(
          [&](Strings arguments) {
            arguments.insert(arguments.end(), build.begin(), build.end());
            return runNvcc(arguments, flags);
          },
          scratch.path());
    } catch (const UserError &) {
      return std::nullopt;
    }
  }

private:
  Strings flagsFor(const Variant &variant) const {
    Strings flags = options_.flags;
    flags.insert(flags.end(), variant.flags.begin(), variant.flags.end());
    const auto arch = options_.arch ? options_.arch : options_.backend->arch();
    // Machine code would only cost the CPU backend's builds time.
    if (arch && !namesTarget(flags))
      flags.push_back("-arch=" + (options_.backend->name() == "cpu"
                                      ? "compute" + arch->name().substr(2)
                                      : arch->name()));
    includePtx(flags, *options_.backend);
    for (const std::string &flag : options_.backend->compilerFlags())
      flags.push_back(flag);
    if (std::none_of(flags.begin(), flags.end(), [](const std::string &flag) {
          return flag.starts_with("-O") || flag.starts_with("--optimize");
        }))
      flags.emplace_back("-O3");
    return flags;
  }

  ProcessResult runNvcc(Strings arguments, const Strings &flags) const {
    // The user's --keep would leave its files in the working directory.
    const ScratchDirectory kept;
    if (std::ranges::find(arguments, "--keep-dir") == arguments.end())
      arguments.insert(arguments.end(), {"--keep-dir", kept.path()});
    arguments.insert(arguments.begin(), toolkit_.nvcc);
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    requireSafeForNvcc(arguments, currentDirectory());
    return runProcess({arguments, {}, kCompileSeconds});
  }

  /// Throws UserError for an absolute path that nothing would keep the program from writing.
  std::set<std::string> stringsInSources() const {
    if (Sandbox::available() != Sandbox::Kind::None)
      return pathsInFile(source_, readFile(source_));
    Strings files{source_};
    try {
      files = dependenciesOf(flagsFor({}));
    } catch (const UserError &) { // NOLINT(bugprone-empty-catch): its build will say why.
    }
    std::set<std::string> strings;
    for (const std::string &file : files)
      for (const std::string &text : pathsInFile(file, readFile(file))) {
        if (const std::string there = existingPartOf(canonicalPath(text));
            text.starts_with('/') && there != "/" && !isInstalled(there) &&
            !mayMentionPaths(there) && ::access(there.c_str(), W_OK) == 0)
          throw UserError(displayPath(canonicalPath(file)), " names ", text,
                          ", and this system has no sandbox to keep a trial run from writing "
                          "there; pass that path as an argument, or use --build and --run");
        strings.insert(text);
      }
    return strings;
  }

  /// With the files that the flags name: other sources, objects and libraries.
  Strings dependenciesOf(const Strings &flags) const {
    Strings files{source_};
    Strings options;
    for (const std::string &flag : flags) {
      const bool isValue =
          !options.empty() && isOneOf(options.back(), {"-include", "--pre-include", "-ccbin",
                                                       "-optf", "--options-file"});
      (!isValue && isFile(flag) ? files : options).push_back(flag);
    }
    const ScratchDirectory scratch;
    const std::string list = scratch.path() + "/dependencies";
    for (const std::string &source : Strings(files)) {
      if (!isSource(source))
        continue;
      const ProcessResult result = runNvcc({"-MM", absolutePath(source), "-o", list}, options);
      if (!result.succeeded())
        throw UserError(source, " does not compile:\n", result.output);
      for (const std::string &file : splitWords(readFile(list)))
        if (isFile(file) && !canonicalPath(file).starts_with(toolkit_.includeDirectory + "/"))
          files.push_back(file);
    }
    return files;
  }

  /// Copies the sources with the variant's changes, points `flags` at the copy, and returns its
  /// source.
  std::string mirror(const ScratchDirectory &scratch, const Variant &variant,
                     Strings &flags) const {
    const Strings dependencies = dependenciesOf(flags);
    // The copy mirrors absolute paths, so that includes between its files resolve as before. Each
    // file is written once and linked from its other names, or #pragma once would not know it.
    const std::string root = scratch.path() + "/.mirror";
    const auto mirrored = [&](const std::string &path) {
      const std::string copy = root + absolutePath(path);
      if (!std::filesystem::path(copy).lexically_normal().string().starts_with(root + "/"))
        throw UserError("cannot copy ", path, ": it leads above the root folder");
      return copy;
    };
    for (const std::string &file : dependencies)
      if (variant.nameOf(canonicalPath(file)) == canonicalPath(file))
        scratch.write(".mirror" + canonicalPath(file), readFile(file));
    for (const auto &[file, text] : variant.files)
      scratch.write(".mirror" + file, text);
    for (const std::string &file : dependencies) {
      std::filesystem::create_directories(parentPath(mirrored(file)));
      if (!isFile(mirrored(file)) && isFile(root + canonicalPath(file)))
        std::filesystem::create_symlink(root + canonicalPath(file), mirrored(file));
    }
    const Strings given = std::exchange(flags, {});
    for (size_t i = 0; i < given.size(); ++i) {
      const std::string &flag = given[i];
      const bool separate =
          isOneOf(flag, {"-I", "--include-path", "-include", "--pre-include", "-isystem"}) &&
          i + 1 < given.size();
      const std::string value = separate                              ? given[i + 1]
                                : flag.starts_with("--include-path=") ? flag.substr(15)
                                : flag.starts_with("-I") ? flag.substr(flag[2] == '=' ? 3 : 2)
                                                         : "";
      const bool keepsName = isOneOf(flag, {"-include", "--pre-include", "-isystem"});
      i += separate;
      for (const std::string &path : split(value, ','))
        flags.insert(flags.end(),
                     {keepsName ? flag : "-I",
                      std::filesystem::exists(mirrored(path)) ? mirrored(path) : path});
      if (value.empty())
        flags.push_back(isSource(flag) && isFile(flag) ? mirrored(flag) : flag);
    }
    const std::string renamed = variant.nameOf(canonicalPath(source_));
    return mirrored(renamed == canonicalPath(source_) ? source_ : renamed);
  }

  std::string source_;
  Strings arguments_;
  BuildOptions options_;
  Toolkit toolkit_;
  std::mutex mutex_;
  std::optional<RunFolder> folder_;
};

} // namespace

std::unique_ptr<Builder> fileBuilder(const std::string &file, Strings arguments,
                                     BuildOptions options) {
  if (!isFile(file))
    throw UserError("no such file: ", file);
  if (isSource(file))
    return std::make_unique<FileBuilder>(file, std::move(arguments), std::move(options));
  if (::access(file.c_str(), X_OK) != 0)
    throw UserError(file, " is neither a CUDA source nor a program");
  return std::make_unique<Prebuilt>(file, std::move(arguments), options.timeLimitSeconds);
}

} // namespace cuperf
