#pragma once

#include "Core/Files.h"
#include "Core/Text.h"

#include <set>

namespace cuperf {

class RevisedText;

/// Proof that a patch was compiled. A build may reach the user's own file in place of the patched
/// copy, or leave it out. So directives are added that leave a mark in the program, and no code.
/// A changed launch also tells the recorder that it was reached.
class Marks {
public:
  enum class Scope {
    /// Only files with device code; a rewrite's other edits may belong to other programs.
    DeviceFiles,
    /// Every source, each changed launch, and each `#if` group that has a changed line. It needs
    /// the output of a fresh build.
    Everything
  };

  /// From new contents, by the paths of the user's files.
  Marks(FileContents files, const std::map<std::string, std::string> &renamedFrom, Scope scope);

  /// The same lines, with the marks.
  const FileContents &files() const { return files_; }
  /// Whether the patch must be shown to have reached the program, with marks or without.
  bool needsProof() const { return needsProof_; }
  /// Goes back to the files as they were given.
  void giveUp(FileContents files) {
    files_ = std::move(files);
    marks_.clear();
    launches_.clear();
  }
  /// The places of the changed launches, by the names that they give the recorder.
  const std::map<std::string, std::string> &launches() const { return launches_; }
  /// The files and lines whose marks the programs lack; nothing where that cannot be told.
  std::optional<Strings> missingFrom(const std::set<std::string> &programs,
                                     std::string_view buildLog) const;

private:
  struct Mark {
    std::string text, place;
    /// Of a group, which only the device's pass may compile.
    bool mayBeLogged = false;
    bool mustBeLogged = false;
  };

  /// Returns what to add to the text, by offset.
  std::map<size_t, std::string, std::greater<>> markLaunches(const RevisedText &text);

  FileContents files_;
  std::map<std::string, std::string> launches_;
  std::vector<Mark> marks_;
  bool needsProof_;
};

} // namespace cuperf
