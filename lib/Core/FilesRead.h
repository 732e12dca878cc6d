#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

namespace cuperf {

class Cache;

/// What a computation saw of the file system. Its result holds for as long as all of this does.
struct FilesRead {
  /// Each says more than those before it.
  enum class Kind { Absent, Directory, File, Stamp, Contents, Unsteady };
  struct State {
    Kind kind = Kind::Absent;
    std::string value;

    bool operator==(const State &) const = default;
  };

  /// By absolute path.
  std::map<std::string, State> files;
  /// Keys of further inputs in the cache, which many results share.
  std::set<std::string> shared;

  void note(const std::string &path, const State &state);
  /// Makes them never current.
  void spoil() { files[""] = {Kind::Unsteady}; }
  bool areCurrent(const Cache &cache) const;
  /// Stores these inputs, and returns the key to put among another's `shared`.
  std::string share(const Cache &cache) const;
};

/// A file's size and times: enough for system headers, of which a unit reads a thousand.
FilesRead::State stampOf(const std::string &path);
FilesRead::State stateOfContents(const std::string &path, std::string_view contents);

} // namespace cuperf
