#pragma once

#include "Core/ScratchRoot.h"

namespace cuperf {

/// The folder that the user named for a capture. A new one is recorded beside what it holds.
class CaptureFolder {
public:
  /// Throws UserError unless the folder is absent, is empty, or holds only a capture.
  explicit CaptureFolder(const std::string &folder);

  /// Empty at first, and removed with this object.
  const std::string &staging() const { return staging_; }
  /// Whether the folder holds the whole capture of a run that went well.
  bool holdsGoodCapture() const;
  /// Replaces the folder's capture by the staged one.
  void commit() const;

private:
  std::string folder_, staging_;
  FolderRemover remover_;
};

} // namespace cuperf
