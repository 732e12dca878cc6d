#pragma once

#include "Core/Files.h"
#include "Core/Process.h"

#include <filesystem>

namespace cuperf {

/// Finds the files that a command writes in its copy of the user's folders. Make it before the run.
class WrittenFiles {
public:
  explicit WrittenFiles(const Command &command);

  /// Their contents, by the user's paths. The copy is left as it was before, for the next run.
  FileContents take() const;

private:
  using Stamp = std::pair<uintmax_t, std::filesystem::file_time_type>;

  std::map<std::string, Stamp> list() const;

  /// Empty for a command that does not run in a copy.
  std::string root_;
  std::map<std::string, Stamp> before_;
};

} // namespace cuperf
