#pragma once

#include "Core/Text.h"

namespace cuperf {

/// One file's part of a unified diff.
struct FilePatch {
  struct Hunk {
    /// From 0.
    size_t oldBegin = 0;
    Strings oldLines, newLines;
  };
  /// Without a prefix such as a/ or b/.
  std::string path;
  bool createsFile = false;
  std::vector<Hunk> hunks;
  /// Of a file that is renamed or copied.
  std::string oldPath;
  bool removesOld = false;

  /// Hunks may have moved, but their lines must match exactly; otherwise this throws UserError.
  std::string applyTo(std::string_view contents) const;
};

/// Throws UserError for a malformed or truncated diff.
std::vector<FilePatch> parsePatch(std::string_view diff);

} // namespace cuperf
