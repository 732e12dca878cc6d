#pragma once

#include <string>

namespace cuperf {

/// Removes a folder when this object ends, or, through a watcher, when the process is killed.
class FolderRemover {
public:
  explicit FolderRemover(std::string folder);
  ~FolderRemover();
  FolderRemover(const FolderRemover &) = delete;
  FolderRemover &operator=(const FolderRemover &) = delete;

private:
  std::string folder_;
  int watcher_ = -1;
};

/// The folder that holds all temporary files of this process and, once it is made, of the programs
/// that it starts. It is made on first use and ends with the process. Its path means nothing to a
/// shell. Throws UserError.
const std::string &scratchRoot();
bool hasScratchRoot();

/// Makes a private folder with a new name in `parent`. Throws UserError.
std::string makeTemporaryFolder(const std::string &parent, const std::string &prefix = "cuperf-");

} // namespace cuperf
