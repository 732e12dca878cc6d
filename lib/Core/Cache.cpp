#include "Core/Cache.h"

#include "Core/Digest.h"
#include "Core/Error.h"
#include "Core/Files.h"

#include <algorithm>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace fs = std::filesystem;

namespace cuperf {
namespace {

/// The version of the layout: a file for each entry, holding its bytes' digest and then the bytes.
constexpr std::string_view kVersion = "v1";
constexpr int64_t kDefaultMebibytes = 2048;
constexpr int64_t kMaxMebibytes = int64_t{1} << 30;

class Descriptor {
public:
  Descriptor(const std::string &path, int flags)
      : number(::open(path.c_str(), flags | O_CLOEXEC, 0600)) {}
  Descriptor(const Descriptor &) = delete;
  ~Descriptor() { ::close(number); }

  const int number;
};

/// Held until it is destroyed, or the process ends.
struct LockedFile : Descriptor {
  explicit LockedFile(const std::string &path) : Descriptor(path, O_RDWR | O_CREAT) {
    while (::flock(number, LOCK_EX) != 0 && errno == EINTR) {
    }
  }
};

struct StoredFile {
  fs::file_time_type used;
  uint64_t bytes;
  fs::path path;
};

/// The entries, and what killed processes left half written.
std::vector<StoredFile> storedFiles(const std::string &folder) {
  std::vector<StoredFile> files;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; file != end; file.increment(error)) {
    std::error_code gone;
    const StoredFile found{file->last_write_time(gone), file->file_size(gone), file->path()};
    if (!gone && found.path.stem().native().size() == kDigestLength)
      files.push_back(found);
  }
  return files;
}

std::string variable(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

std::optional<Cache> openUserCache() {
  std::string root = variable("CUDA_REWRITE_CACHE");
  if (root.empty() && !variable("XDG_CACHE_HOME").empty())
    root = variable("XDG_CACHE_HOME") + "/cuda-rewrite";
  if (root.empty() && !variable("HOME").empty())
    root = variable("HOME") + "/.cache/cuda-rewrite";
  const std::string size = variable("CUDA_REWRITE_CACHE_MB");
  const auto mebibytes = size.empty() ? kDefaultMebibytes : parseInteger(size);
  if (!mebibytes || *mebibytes < 0 || *mebibytes > kMaxMebibytes)
    throw UserError("CUDA_REWRITE_CACHE_MB=", size, ": expected a number of mebibytes");
  if (root.empty() || root == "off" || *mebibytes == 0)
    return std::nullopt;
  const std::string folder = concat(absolutePath(root), "/", kVersion);
  return makePrivateFolder(folder)
             ? std::optional(Cache(folder, static_cast<uint64_t>(*mebibytes) << 20))
             : std::nullopt;
}

} // namespace

Cache::Entry::~Entry() { ::munmap(mapping_, size_); }

std::string_view Cache::Entry::bytes() const {
  return std::string_view(static_cast<const char *>(mapping_), size_).substr(kDigestLength);
}

bool Cache::Entry::isIntact() const {
  return size_ >= kDigestLength &&
         std::string_view(static_cast<const char *>(mapping_), kDigestLength) == digestOf(bytes());
}

bool makePrivateFolder(const std::string &folder) {
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  return isDirectory(folder) && ::chmod(folder.c_str(), S_IRWXU) == 0 &&
         ::access(folder.c_str(), R_OK | W_OK | X_OK) == 0;
}

const Cache *Cache::ofUser() {
  static const std::optional<Cache> cache = openUserCache();
  return cache ? &*cache : nullptr;
}

std::shared_ptr<const Cache::Entry> Cache::load(const std::string &key) const {
  const Descriptor file(concat(folder_, "/", key), O_RDONLY);
  struct stat status{};
  if (::fstat(file.number, &status) != 0)
    return nullptr;
  void *mapping =
      ::mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file.number, 0);
  if (mapping == MAP_FAILED)
    return nullptr;
  auto entry = std::make_shared<const Entry>(mapping, status.st_size);
  ::futimens(file.number, nullptr);
  return entry->isIntact() ? entry : nullptr;
}

void Cache::store(const std::string &key, std::string_view bytes) const {
  if (bytes.size() > limitBytes_)
    return;
  const std::string path = concat(folder_, "/", key);
  const std::string staged = concat(path, ".", ::gettid());
  // It is not synced: what a power cut tears fails its digest.
  if (std::ofstream(staged, std::ios::binary) << digestOf(bytes) << bytes << std::flush &&
      ::rename(staged.c_str(), path.c_str()) == 0)
    account(kDigestLength + bytes.size());
  else
    ::unlink(staged.c_str());
}

void Cache::exclusively(const std::string &key, const std::function<void()> &work) const {
  // Keys share 256 lock files, which therefore never need to be removed.
  const LockedFile lock(concat(folder_, "/lock-", key.substr(0, 2)));
  work();
}

uint64_t Cache::usedBytes() const {
  uint64_t total = 0;
  for (const StoredFile &file : storedFiles(folder_))
    total += file.bytes;
  return total;
}

/// A running total spares listing the folder until it may be full.
void Cache::account(uint64_t addedBytes) const {
  const LockedFile counter(folder_ + "/size");
  uint64_t total = 0;
  if (::pread(counter.number, &total, sizeof total, 0) == sizeof total &&
      total <= limitBytes_ - std::min(addedBytes, limitBytes_)) {
    total += addedBytes;
  } else {
    std::vector<StoredFile> files = storedFiles(folder_);
    std::sort(files.begin(), files.end(),
              [](const StoredFile &a, const StoredFile &b) { return a.used > b.used; });
    total = 0;
    for (const StoredFile &file : files)
      // All but the newest leave some room, so that the next entries need no listing.
      if (total + file.bytes <= limitBytes_ - (total ? limitBytes_ / 8 : 0))
        total += file.bytes;
      else
        ::unlink(file.path.c_str());
  }
  std::ignore = ::pwrite(counter.number, &total, sizeof total, 0);
}

} // namespace cuperf
