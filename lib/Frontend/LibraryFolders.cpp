#include "Frontend/LibraryFolders.h"

#include "Core/Files.h"
#include "Core/GitChanges.h"

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <set>

namespace fs = std::filesystem;

namespace cuperf {
namespace {

constexpr uintmax_t kLargeLibraryBytes = uintmax_t{1} << 20;

bool isLarge(const std::string &folder) {
  static std::mutex mutex;
  static std::map<std::string, bool> known;
  const std::lock_guard lock(mutex);
  const auto [entry, isNew] = known.try_emplace(folder);
  std::error_code error;
  uintmax_t bytes = 0;
  if (isNew)
    for (fs::recursive_directory_iterator
             file(folder, fs::directory_options::skip_permission_denied, error),
         end;
         file != end && !entry->second; file.increment(error))
      if (isOneOf(extensionOf(file->path()), {".h", ".hh", ".hpp", ".cuh", ".inl"}) &&
          isFile(file->path()))
        entry->second = (bytes += file->file_size(error)) > kLargeLibraryBytes;
  return entry->second;
}

/// The outermost, so that a submodule belongs to the project around it.
std::string repositoryOf(const std::string &folder) {
  const std::string top = workTreeOf(folder);
  const std::string outer = top.empty() || top == "/" ? "" : repositoryOf(parentPath(top));
  return outer.empty() ? top : outer;
}

bool isLibrary(const std::string &folder, const std::string &source) {
  bool isVendored = false;
  // What lies above the source too says nothing: its author may be working on that library.
  for (std::string part = folder; !isWithin(source, part) && part != "/"; part = parentPath(part)) {
    const std::string name = lowerCase(fileName(part));
    if (isOneOf(name, {"site-packages", "dist-packages"}) ||
        isOneOf(part, {"/usr/include", "/usr/local/include"}) || isFile(part + "/Python.h") ||
        isFile(part + "/cuda_runtime_api.h") ||
        (name == "include" && isDirectory(parentPath(part) + "/conda-meta")))
      return true;
    isVendored |= isOneOf(name, {"third_party", "third-party", "thirdparty", "3rdparty", "external",
                                 "extern", "vendor", "deps", "_deps", "libtorch"});
  }
  const std::string repository = repositoryOf(parentPath(source));
  return !isWithin(source, folder) &&
         (isVendored || (!repository.empty() && !isWithin(folder, repository))) && isLarge(folder);
}

bool shareAName(const std::string &library, const std::string &other) {
  std::error_code error;
  return std::any_of(fs::directory_iterator(other, error), {}, [&](const auto &entry) {
    const fs::path name = entry.path().filename();
    return (entry.is_directory(error) || name.string().find(".h") != std::string::npos ||
            name.extension() == ".cuh") &&
           fs::exists(library / name, error);
  });
}

} // namespace

Strings withLibrariesAsSystem(const CompileUnit &unit) {
  Strings flags = unit.parserFlags, own, libraries;
  // System folders are searched after all others, so none may pass one that has the same names.
  for (size_t at = flags.size(); at-- > 1;) {
    if (flags[at - 1] != "-I")
      continue;
    const std::string folder = canonicalPath(flags[at], unit.directory);
    // The compiler has these already, and #include_next depends on their place.
    if (isOneOf(folder, {"/usr/include", "/usr/local/include"}))
      continue;
    if (!isLibrary(folder, unit.file) || std::ranges::any_of(own, [&](const std::string &later) {
          return shareAName(folder, later);
        })) {
      own.push_back(folder);
      continue;
    }
    libraries.insert(libraries.begin(), {"-isystem", flags[at]});
    flags.erase(flags.begin() + at - 1, flags.begin() + at + 1);
    --at;
  }
  flags.insert(flags.begin(), libraries.begin(), libraries.end());
  return flags;
}

} // namespace cuperf
