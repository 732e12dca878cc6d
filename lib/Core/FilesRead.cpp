#include "Core/FilesRead.h"

#include "Core/Cache.h"
#include "Core/Digest.h"
#include "Core/Error.h"
#include "Core/Files.h"
#include "Core/Serialize.h"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <sys/stat.h>

namespace cuperf {
namespace {

using Kind = FilesRead::Kind;

bool holds(const std::string &path, const FilesRead::State &state) {
  struct stat status{};
  switch (state.kind) {
  case Kind::Absent:
    return ::stat(path.c_str(), &status) != 0;
  case Kind::Directory:
    return isDirectory(path);
  case Kind::File:
    return isFile(path);
  case Kind::Stamp:
    return stampOf(path) == state;
  case Kind::Contents:
    try {
      return stateOfContents(path, readFile(path)) == state;
    } catch (const UserError &) {
      return false;
    }
  case Kind::Unsteady:
    break;
  }
  return false;
}

/// The units of one run share an answer, while an editor's server asks again.
bool isSharedCurrent(const std::string &key, const Cache &cache) {
  using Clock = std::chrono::steady_clock;
  static std::mutex mutex;
  static std::map<std::string, Clock::time_point> trustedUntil;
  const std::lock_guard lock(mutex);
  if (const auto known = trustedUntil.find(key);
      known != trustedUntil.end() && Clock::now() < known->second)
    return true;
  const auto entry = cache.load(key);
  if (!entry)
    return false;
  FilesRead inputs;
  ByteReader(entry->bytes())(inputs.files);
  if (!inputs.areCurrent(cache))
    return false;
  trustedUntil[key] = Clock::now() + std::chrono::seconds(2);
  return true;
}

} // namespace

void FilesRead::note(const std::string &path, const State &state) {
  State &known = files.try_emplace(path, state).first->second;
  if (known == state)
    return;
  if (known.kind == state.kind || std::min(known.kind, state.kind) < Kind::File)
    known = {Kind::Unsteady};
  else if (known.kind < state.kind)
    known = state;
}

bool FilesRead::areCurrent(const Cache &cache) const {
  return std::all_of(files.begin(), files.end(),
                     [](const auto &file) { return holds(file.first, file.second); }) &&
         std::all_of(shared.begin(), shared.end(),
                     [&](const std::string &key) { return isSharedCurrent(key, cache); });
}

std::string FilesRead::share(const Cache &cache) const {
  const std::string bytes = serialize(files);
  std::string key = digestOf(bytes);
  cache.store(key, bytes);
  return key;
}

FilesRead::State stampOf(const std::string &path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0)
    return {};
  return {Kind::Stamp, serialize(status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec)};
}

FilesRead::State stateOfContents(const std::string &path, std::string_view contents) {
  // Results name the file by where its links lead.
  return {Kind::Contents, digestOf(contents) + canonicalPath(path, "/")};
}

} // namespace cuperf
