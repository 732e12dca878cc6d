#include "Exec/JournalFile.h"

#include "Core/Error.h"
#include "Core/Files.h"

#include <algorithm>
#include <cstring>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace cuperf {

bool isJournal(std::string_view text, std::string_view format) {
  const std::string start = concat(R"({"format":")", format, "\"");
  return start.starts_with(text.substr(0, start.size()));
}

JournalFile::JournalFile(std::string path)
    : path_(std::move(path)),
      file_(::open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (file_ < 0)
    fail();
  if (::flock(file_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    ::close(file_);
    throw UserError("another search is writing ", path_);
  }
}

JournalFile::~JournalFile() { ::close(file_); }

void JournalFile::append(const Json &entry) const { write(compact(entry) + "\n"); }

void JournalFile::replace(const std::vector<Json> &entries) const {
  std::string text;
  for (const Json &entry : entries)
    text += compact(entry) + "\n";
  const size_t kept = std::ranges::mismatch(text, readFile(path_)).in1 - text.begin();
  if (::ftruncate(file_, kept) != 0)
    fail();
  write(std::string_view(text).substr(kept));
}

void JournalFile::write(std::string_view lines) const {
  if (::write(file_, lines.data(), lines.size()) != static_cast<ssize_t>(lines.size()) ||
      ::fdatasync(file_) != 0)
    fail();
}

void JournalFile::fail() const {
  throw UserError("cannot write ", path_, ": ", std::strerror(errno));
}

} // namespace cuperf
