#pragma once

#include <map>
#include <string>

namespace cuperf {

/// Whole files by absolute path.
using FileContents = std::map<std::string, std::string>;

/// Larger inputs are refused before they are read.
constexpr size_t kMaxFileBytes = size_t{256} << 20;

std::string readFile(const std::string &path);
/// Empty for a file that a diff is yet to add.
std::string readFileIfThere(const std::string &path);
bool isFile(const std::string &path);
bool isDirectory(const std::string &path);

/// Stages every file beside its target before it replaces any, and keeps permissions and links.
/// A file with hard links is then overwritten where it is.
void writeFilesAtomically(const FileContents &files);

std::string currentDirectory();
/// `path` made absolute against `base`, otherwise as written.
std::string absolutePath(const std::string &path, const std::string &base = currentDirectory());
/// The one name of a file: absolute, with links resolved.
std::string canonicalPath(const std::string &path, const std::string &base = currentDirectory());
/// Relative to the working directory where the file is inside it, else absolute.
std::string displayPath(const std::string &canonical);
std::string relativePath(const std::string &canonical);
bool isWithin(const std::string &path, const std::string &folder);
std::string parentPath(const std::string &path);
std::string fileName(const std::string &path);
std::string extensionOf(const std::string &path);

/// A private temporary folder, removed with its contents.
class ScratchDirectory {
public:
  ScratchDirectory();
  ~ScratchDirectory();
  ScratchDirectory(const ScratchDirectory &) = delete;
  ScratchDirectory &operator=(const ScratchDirectory &) = delete;

  const std::string &path() const { return path_; }
  /// Writes `name` below the folder, making its parents, and returns its path.
  std::string write(const std::string &name, const std::string &contents) const;

private:
  std::string path_;
};

} // namespace cuperf
