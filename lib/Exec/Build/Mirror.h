#pragma once

#include "Core/Files.h"
#include "Core/Process.h"
#include "Core/Sandbox.h"

#include <set>

namespace cuperf {

/// A scratch copy of some folders, at their own absolute paths below a private root. All paths that
/// are given to it are canonical.
class Mirror {
public:
  /// What is known of a build or run that will take place in the copy.
  struct Trial {
    /// The user's working directory.
    std::string directory;
    /// What its command lines, and files outside the roots, say that may be paths.
    std::set<std::string> mentions;
    /// Those of them that are strings in the program's sources.
    std::set<std::string> strings;
  };

  /// The folders in `leftOut` are made, but empty. What lies beside the roots is linked, so that
  /// paths such as ../common still lead somewhere. For a trial, what its links lead to and its
  /// files mention is copied too, within a budget, and the rest is linked only where a sandbox
  /// makes it read-only. Throws UserError.
  Mirror(const std::set<std::string> &roots, std::set<std::string> leftOut,
         const std::optional<Trial> &trial = std::nullopt);

  std::string pathOf(const std::string &path) const { return root_ + path; }
  /// Where a confined command reads the user's own file, whose path may lead to the copy.
  std::string originalOf(const std::string &path) const { return sandbox_->originals + path; }
  /// `text` with each path of what was copied made one into the copy.
  std::string redirected(const std::string &text) const;
  /// The command in the trial's sandbox, and by default in the copy of its directory.
  Command confined(Command command) const;
  /// The sources in the copy, by the user's paths.
  const Strings &sources() const { return sources_; }

  /// Undoes the last changes, and makes these. Other files keep their times.
  void change(const FileContents &files,
              const std::map<std::string, std::string> &renamedFrom = {});
  /// The name that the last changes gave one of the user's files.
  std::string nameOf(const std::string &file) const {
    return newNames_.contains(file) ? newNames_.at(file) : file;
  }
  /// After a build: copies what the trial names in the folders that were left out, and the build
  /// did not make.
  void addInputs();
  /// Makes the path's folder one of the copy's own, so that nothing written there reaches a link's
  /// target, and returns the path in the copy, where no file then is.
  std::string clear(const std::string &path) const;

private:
  struct Budget {
    intmax_t files = 0, bytes = 0;
    /// Takes what a copy of the file or folder needs, if that much is left.
    bool pay(const std::string &path);
  };

  void ownFolder(const std::string &folder) const;
  void link(const std::string &path) const;
  bool isCopied(const std::string &path) const;
  void copy(const std::string &path, bool isRoot);
  void copyEntry(const std::string &path);
  void borrow(const std::string &path);
  void borrowWhatFits(const std::string &folder);
  void follow(const std::string &mention, const std::string &base);
  void followAll(const Trial &trial);
  void showAtOwnPaths();
  void redirectHome();
  void letCreate(const std::string &path);
  void write(const std::string &file, const std::string &text) const;

  ScratchDirectory scratch_;
  std::string root_ = scratch_.path() + "/tree";
  std::shared_ptr<Sandbox> sandbox_;
  /// False where a link would let a trial write to the user's file.
  bool mayLink_ = true;
  std::string directory_;
  std::set<std::string> roots_, leftOut_;
  /// The files and folders that are there whole, and the folders that are wanted in part.
  std::set<std::string> copied_, nearby_, inputs_;
  std::set<std::string> strings_, installed_;
  std::map<std::string, std::string> environment_;
  /// For what is named or linked to, and for what merely lies nearby.
  Budget named_, spare_;
  /// Absolute paths as they were spelled, and what they lead to.
  std::map<std::string, std::string> spellings_;
  Strings sources_, texts_, linkTargets_;
  FileContents changed_;
  std::map<std::string, std::string> newNames_;
};

} // namespace cuperf
