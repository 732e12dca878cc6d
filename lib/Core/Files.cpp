#include "Core/Files.h"

#include "Core/DisplayNames.h"
#include "Core/Error.h"
#include "Core/ScratchRoot.h"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <sys/stat.h>
#include <unistd.h>
#include <utility>

namespace fs = std::filesystem;

namespace cuperf {
namespace {

bool writeAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, std::to_address(bytes.begin()), bytes.size());
    if (written < 0 && errno != EINTR)
      return false;
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

/// A complete copy of a file's next contents, which disappears unless it is committed.
class StagedFile {
public:
  StagedFile(const std::string &path, const std::string &contents)
      : target_(canonicalPath(path)), staged_(concat(target_, ".", ::getpid(), ".tmp")),
        contents_(contents) {
    struct stat status{};
    const bool exists = ::stat(target_.c_str(), &status) == 0;
    if (exists && (!S_ISREG(status.st_mode) || !(status.st_mode & 0222)))
      throw UserError("cannot write ", displayPath(target_), ": it is not a writable file");
    hasHardLinks_ = exists && status.st_nlink > 1;
    if (hasHardLinks_ && ::access(target_.c_str(), W_OK) != 0)
      fail(errno);
    const int descriptor = ::open(staged_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
      fail(errno);
    // Only root may hand a file to its previous owner; for others it stays theirs.
    if (exists)
      std::ignore = ::fchown(descriptor, status.st_uid, status.st_gid);
    const bool written = writeAll(descriptor, contents) &&
                         (!exists || ::fchmod(descriptor, status.st_mode & 07777) == 0) &&
                         ::fsync(descriptor) == 0;
    const int error = errno;
    ::close(descriptor);
    if (!written) {
      ::unlink(staged_.c_str());
      fail(error);
    }
  }
  StagedFile(const StagedFile &) = delete;
  ~StagedFile() { ::unlink(staged_.c_str()); }

  void commit() {
    if (hasHardLinks_)
      overwrite();
    else if (::rename(staged_.c_str(), target_.c_str()) != 0)
      fail(errno);
  }

private:
  /// A rename would leave the file's other names with the old text.
  void overwrite() {
    const int descriptor = ::open(target_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor < 0)
      fail(errno);
    const bool written = writeAll(descriptor, contents_) &&
                         ::ftruncate(descriptor, contents_.size()) == 0 && ::fsync(descriptor) == 0;
    const int error = errno;
    ::close(descriptor);
    if (!written)
      throw UserError("cannot write ", displayPath(target_), ": ", std::strerror(error),
                      "; its new text is in ", displayPath(std::exchange(staged_, {})));
  }

  [[noreturn]] void fail(int error) const {
    throw UserError("cannot write ", displayPath(target_), ": ", std::strerror(error));
  }

  std::string target_;
  std::string staged_;
  std::string_view contents_;
  bool hasHardLinks_ = false;
};

} // namespace

std::string readFile(const std::string &path) {
  if (isDirectory(path))
    throw UserError("cannot read ", path, ": it is a directory");
  std::ifstream stream(path, std::ios::binary);
  if (!stream)
    throw UserError("cannot read ", path, ": ", std::strerror(errno));
  std::error_code unsized;
  bool tooLarge = fs::file_size(path, unsized) > kMaxFileBytes && !unsized;
  std::string contents;
  char buffer[1 << 16];
  while (!tooLarge && stream.read(buffer, sizeof buffer).gcount() > 0) {
    contents.append(buffer, stream.gcount());
    tooLarge = contents.size() > kMaxFileBytes;
  }
  if (tooLarge)
    throw UserError("cannot read ", path, ": it is larger than ", kMaxFileBytes >> 20, " MiB");
  return contents;
}

std::string readFileIfThere(const std::string &path) { return isFile(path) ? readFile(path) : ""; }

bool isFile(const std::string &path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool isDirectory(const std::string &path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

void writeFilesAtomically(const FileContents &files) {
  std::vector<std::unique_ptr<StagedFile>> staged;
  for (const auto &[path, contents] : files)
    staged.push_back(std::make_unique<StagedFile>(path, contents));
  for (const auto &file : staged)
    file->commit();
}

std::string currentDirectory() { return fs::current_path(); }

std::string absolutePath(const std::string &path, const std::string &base) {
  return fs::path(base) / path;
}

std::string canonicalPath(const std::string &path, const std::string &base) {
  const fs::path absolute = absolutePath(path, base);
  std::error_code error;
  const fs::path resolved = fs::weakly_canonical(absolute, error);
  return error ? absolute.lexically_normal() : resolved;
}

std::string relativePath(const std::string &canonical) {
  return fs::path(canonical).lexically_relative(currentDirectory());
}

std::string displayPath(const std::string &canonical) {
  if (const auto name = displayNames().find(canonical); name != displayNames().end())
    return name->second;
  const std::string relative = relativePath(canonical);
  return relative.empty() || relative.starts_with("../") ? canonical : relative;
}

bool isWithin(const std::string &path, const std::string &folder) {
  return path == folder || path.starts_with(folder + "/");
}

std::string parentPath(const std::string &path) { return fs::path(path).parent_path(); }
std::string fileName(const std::string &path) { return fs::path(path).filename(); }
std::string extensionOf(const std::string &path) { return fs::path(path).extension(); }

ScratchDirectory::ScratchDirectory() : path_(makeTemporaryFolder(scratchRoot())) {}

ScratchDirectory::~ScratchDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string ScratchDirectory::write(const std::string &name, const std::string &contents) const {
  const fs::path file = path_ + "/" + name;
  fs::create_directories(file.parent_path());
  if (!(std::ofstream(file, std::ios::binary) << contents << std::flush))
    throw UserError("cannot write ", file.string());
  return file;
}

} // namespace cuperf
