#include "Exec/Build/Mentions.h"

#include "Core/Files.h"
#include "Exec/Build/Nvcc.h"

#include <algorithm>
#include <filesystem>

namespace cuperf {
namespace {

std::set<std::string> stringsIn(std::string_view source) {
  constexpr size_t kMaxPathBytes = 4096;
  std::set<std::string> strings;
  for (const std::string_view line : splitLines(source))
    for (size_t open = 0, close = 0; (open = line.find('"', close)) != std::string_view::npos &&
                                     (close = line.find('"', open + 1)) != std::string_view::npos;
         ++close)
      if (close > open + 1 && close - open < kMaxPathBytes)
        strings.emplace(line.substr(open + 1, close - open - 1));
  return strings;
}

} // namespace

bool isSourceOrHeader(const std::string &file) {
  return isSource(file) || isOneOf(extensionOf(file), {".h", ".hh", ".hpp", ".cuh", ".inl"});
}

bool mayMentionPaths(const std::string &file) {
  const std::string name = lowerCase(fileName(file));
  return isSourceOrHeader(file) || name.starts_with("make") ||
         isOneOf(name, {"gnumakefile", "cmakelists.txt", "configure", "meson.build"}) ||
         isOneOf(extensionOf(name), {".mk", ".mak", ".make", ".inc", ".cmake", ".ninja", ".sh",
                                     ".bash", ".py", ".in", ".cfg", ".conf", ".ini", ".toml"});
}

std::set<std::string> pathsInScript(std::string_view text) {
  constexpr std::string_view kSeparators = " \t\r\n\"'`=,;:|&<>";
  std::set<std::string> paths;
  for (size_t at = 0, end = 0; (at = text.find_first_not_of(kSeparators, end)) != text.npos;) {
    end = std::min(text.find_first_of(kSeparators, at), text.size());
    std::string_view word = text.substr(at, end - at);
    // -I../include, $(CURDIR)/../bin, add_subdirectory(../common)
    if (const size_t up = word.find(".."); up != word.npos && !word.starts_with('/'))
      word.remove_prefix(up);
    else if (word.starts_with('-') || word.starts_with('@'))
      word.remove_prefix(std::min(word.find('/'), word.size()));
    std::string path;
    for (const std::string_view home : {"~/", "$HOME/", "$(HOME)/", "${HOME}/", "$ENV{HOME}/"})
      if (word.starts_with(home)) {
        path = homeFolder() + "/";
        word.remove_prefix(home.size());
      }
    path += word.substr(0, word.find_first_of("$()*%{}"));
    if (!path.empty())
      paths.insert(path);
  }
  return paths;
}

std::set<std::string> pathsInFile(const std::string &file, std::string_view text) {
  return isSourceOrHeader(file) ? stringsIn(text) : pathsInScript(text);
}

bool isInstalled(const std::string &path) {
  if (isWithin(path, "/usr/src") || isWithin(path, "/usr/local/src") ||
      (isWithin(path, "/dev/shm") && path != "/dev/shm"))
    return false;
  for (const char *system :
       {"/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/dev", "/proc", "/sys", "/run"})
    if (isWithin(path, system))
      return true;
  std::string part = "bin";
  for (std::string prefix = path; !isCommonFolder(prefix) && fileName(prefix) != ".local";
       part = fileName(prefix), prefix = parentPath(prefix))
    for (const char *tool : {"nvcc", "gcc", "clang", "cmake", "mpicc", "python3", "cuda-bench"})
      if (isOneOf(part, {"bin", "lib", "lib64", "libexec", "include", "share", "nvvm", "targets",
                         "extras"}) &&
          isFile(concat(prefix, "/bin/", tool)) && isDirectory(prefix + "/lib"))
        return true;
  return false;
}

std::string homeFolder() {
  const char *home = std::getenv("HOME");
  return home && *home ? canonicalPath(home) : "/";
}

bool isCommonFolder(const std::string &path) {
  static const std::string home = homeFolder();
  return isOneOf(path, {"/", "/tmp", "/var/tmp"}) || isWithin(home, path);
}

std::string withoutLastSlash(const std::string &path) {
  return (std::filesystem::path(path) / "").parent_path();
}

bool isWithinAny(std::string path, const std::set<std::string> &folders) {
  while (!folders.contains(path) && path != "/")
    path = parentPath(path);
  return folders.contains(path);
}

std::string existingPartOf(std::string path) {
  for (std::error_code unreadable; !std::filesystem::exists(path, unreadable) && path != "/";)
    path = parentPath(path);
  return path;
}

} // namespace cuperf
