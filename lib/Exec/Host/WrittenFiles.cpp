#include "Exec/Host/WrittenFiles.h"

#include "Core/Digest.h"
#include "Exec/Capture/Capture.h"

namespace fs = std::filesystem;

namespace cuperf {
namespace {

/// Larger files are kept as a digest.
constexpr size_t kMaxKeptBytes = size_t{64} << 20;

std::string contentsToCompare(const std::string &path) {
  std::vector<std::shared_ptr<const char>> mappings;
  const std::string_view bytes = mapFile(path, mappings);
  return bytes.size() <= kMaxKeptBytes ? std::string(bytes) : concat('\0', digestOf(bytes));
}

} // namespace

WrittenFiles::WrittenFiles(const Command &command) {
  // A copy keeps each file at its own absolute path, below a private root.
  const std::string own = canonicalPath(".");
  if (command.directory.size() > own.size() && command.directory.ends_with(own))
    root_ = command.directory.substr(0, command.directory.size() - own.size());
  before_ = list();
}

std::map<std::string, WrittenFiles::Stamp> WrittenFiles::list() const {
  std::map<std::string, Stamp> files;
  std::error_code error;
  for (fs::recursive_directory_iterator
           entry(root_, fs::directory_options::skip_permission_denied, error),
       end;
       entry != end; entry.increment(error))
    if (fs::is_regular_file(entry->symlink_status(error)))
      files[entry->path()] = {entry->file_size(error), entry->last_write_time(error)};
  return files;
}

FileContents WrittenFiles::take() const {
  FileContents written;
  for (const auto &[copy, stamp] : list()) {
    const auto known = before_.find(copy);
    if (known != before_.end() && known->second == stamp)
      continue;
    const std::string original = copy.substr(root_.size());
    written[original] = contentsToCompare(copy);
    std::error_code error;
    if (known == before_.end())
      fs::remove(copy, error);
    else if (known->second ==
                 Stamp(fs::file_size(original, error), fs::last_write_time(original, error)) &&
             fs::copy_file(original, copy, fs::copy_options::overwrite_existing, error))
      fs::last_write_time(copy, known->second.second, error);
  }
  return written;
}

} // namespace cuperf
