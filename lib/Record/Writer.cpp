#include "Record/Writer.h"

#include "Record/Fingerprint.h"
#include "Record/Hash.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

namespace cuperf::record {
namespace {

/// A capture with a hole in it could pass for a whole one, so the program must not go on.
[[noreturn]] void abandon() {
  std::fprintf(stderr, "cuda-bench: cannot write the capture: %s\n", std::strerror(errno));
  ::_exit(125);
}

int create(const std::string &path) {
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0)
    abandon();
  return descriptor;
}

void append(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR)
      abandon();
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

} // namespace

Writer::Writer(const Plan &plan) : maxBytes_(plan.maxBytes), spareBytes_(plan.spareBytes) {
  size_t process = 0;
  while (::mkdir(processFolder(plan.directory, process).c_str(), 0777) != 0) {
    if (errno != EEXIST)
      abandon();
    ++process;
  }
  events_ = create(processFolder(plan.directory, process) + "/" + kEventsFile);
  data_ = create(processFolder(plan.directory, process) + "/" + kDataFile);
  objects_ = create(processFolder(plan.directory, process) + "/" + kObjectsFile);
  listObjects();
  std::ifstream index(plan.directory + "/" + kBaseIndexFile);
  for (Blob blob{.isBorrowed = true}; index >> blob.offset >> blob.size >> blob.hash;)
    stored_[{blob.size, blob.hash}] = blob;
}

void Writer::listObjects() {
  ::dl_iterate_phdr(
      [](dl_phdr_info *object, size_t, void *self) {
        Writer &writer = *static_cast<Writer *>(self);
        if (!writer.listed_.insert(object->dlpi_name).second)
          return 0;
        std::error_code absent;
        const std::string line = describeObject(std::filesystem::canonical(
            *object->dlpi_name ? object->dlpi_name : "/proc/self/exe", absent));
        if (!line.empty())
          append(writer.objects_, line + "\n");
        return 0;
      },
      this);
}

uint64_t Writer::write(const Event &event) {
  const std::string line = encode(event);
  append(events_, line);
  eventBytes_ += line.size();
  changes_ += event.changesMemory();
  return lines_++;
}

std::optional<Blob> Writer::store(std::string_view bytes, bool isResult) {
  const Blob blob{dataBytes_, bytes.size(), hashOf(bytes)};
  if (const auto known = stored_.find({blob.size, blob.hash}); known != stored_.end())
    return known->second;
  // Half of the room is left for inputs, which a replay cannot do without.
  if (isResult && !hasRoomFor(blob.size + (blob.size >= maxBytes_ / 64 ? maxBytes_ / 2 : 0)))
    return Blob{.size = blob.size, .hash = fingerprintOf(bytes), .isDigest = true};
  if (!isResult && blob.size >= maxBytes_ / 64 && sparedBytes_ + blob.size <= spareBytes_)
    sparedBytes_ += blob.size;
  if (!hasRoomFor(blob.size))
    return std::nullopt;
  // Readers map the file, and so find each blob aligned.
  const std::string padding(-bytes.size() % 16, '\0');
  append(data_, bytes);
  append(data_, padding);
  dataBytes_ += bytes.size() + padding.size();
  return stored_[{blob.size, blob.hash}] = blob;
}

} // namespace cuperf::record
