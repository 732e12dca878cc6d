#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace cuperf {

/// Makes the folder if need be, and closes it to other users, as caches hold the user's code.
/// False where that fails, or it cannot be written.
bool makePrivateFolder(const std::string &folder);

/// A folder of entries that can all be made again, shared by any number of processes. An entry
/// appears whole or not at all, a damaged one reads as absent, and the least recently used make
/// room. No failure of the disk is an error.
class Cache {
public:
  /// Its bytes stay valid, even if the entry is removed meanwhile.
  class Entry {
  public:
    Entry(void *mapping, size_t size) : mapping_(mapping), size_(size) {}
    Entry(const Entry &) = delete;
    ~Entry();

    std::string_view bytes() const;
    bool isIntact() const;

  private:
    void *mapping_;
    size_t size_;
  };

  /// The folder must exist.
  Cache(std::string folder, uint64_t limitBytes)
      : folder_(std::move(folder)), limitBytes_(limitBytes) {}

  /// The one that the environment names. Null where it is turned off or cannot be written.
  /// Throws UserError for a size that is no number.
  static const Cache *ofUser();

  /// A key is a digest.
  std::shared_ptr<const Entry> load(const std::string &key) const;
  void store(const std::string &key, std::string_view bytes) const;
  /// Runs `work` while no other thread or process does so for this key.
  void exclusively(const std::string &key, const std::function<void()> &work) const;

  const std::string &folder() const { return folder_; }
  uint64_t limitBytes() const { return limitBytes_; }
  uint64_t usedBytes() const;

private:
  void account(uint64_t addedBytes) const;

  std::string folder_;
  uint64_t limitBytes_;
};

} // namespace cuperf
