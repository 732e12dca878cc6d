#include "Pipeline/Torch.h"

#include "Core/Files.h"
#include "Core/Process.h"
#include "Pipeline/DatabaseSearch.h"

#include <algorithm>
#include <filesystem>
#include <regex>
#include <set>

namespace cuperf {
namespace {

/// The working directory leaves the path first, as a checkout's files must not be run.
constexpr const char *kFindTorch = R"(import sys
sys.path[:] = filter(None, sys.path)
import importlib.util, sysconfig
print(importlib.util.find_spec("torch").submodule_search_locations[0])
print(sysconfig.get_path("include")))";

std::string firstMatch(const std::string &file, const char *pattern) {
  const std::regex expression(pattern);
  const std::string text = isFile(file) ? readFile(file) : "";
  for (const std::string_view line : splitLines(text))
    if (std::cmatch match;
        std::regex_search(line.data(), line.data() + line.size(), match, expression))
      return match[1];
  return "";
}

std::optional<Torch> findTorch() {
  const ProcessResult found = runProcess({{"python3", "-c", kFindTorch}, {}, 30});
  const Strings lines = split(found.output, '\n');
  if (!found.succeeded() || lines.size() < 2)
    return std::nullopt;
  const std::string &folder = lines[lines.size() - 2];
  const std::string standard =
      firstMatch(folder + "/utils/cpp_extension.py", R"(cuda_flags.*(-std=c\+\+\d+))");
  Torch torch{folder,
              firstMatch(folder + "/version.py", R"(__version__.* = ['"](.*)['"])"),
              {"-I", folder + "/include", "-I", folder + "/include/torch/csrc/api/include", "-I",
               lines.back(), standard.empty() ? "-std=c++17" : standard, "--expt-relaxed-constexpr",
               "-D__CUDA_NO_HALF_OPERATORS__", "-D__CUDA_NO_HALF_CONVERSIONS__",
               "-D__CUDA_NO_BFLOAT16_CONVERSIONS__", "-D__CUDA_NO_HALF2_OPERATORS__",
               "-DTORCH_API_INCLUDE_EXTENSION_H", "-DTORCH_EXTENSION_NAME=extension"}};
  // ATen includes cuBLAS and cuSPARSE, which a small toolkit lacks and torch's own wheels bring.
  std::error_code absent;
  std::set<std::string> wheels;
  for (const auto &wheel :
       std::filesystem::directory_iterator(parentPath(folder) + "/nvidia", absent))
    wheels.insert(wheel.path() / "include");
  for (const std::string &headers : wheels)
    if (isDirectory(headers))
      torch.flags.insert(torch.flags.end(), {"-idirafter", headers});
  return torch;
}

Strings foldersIn(const Strings &flags, const std::string &directory) {
  Strings folders;
  for (size_t at = 1; at < flags.size(); ++at)
    if (isOneOf(flags[at - 1], {"-I", "-isystem", "-iquote"}))
      folders.push_back(absolutePath(flags[at], directory));
  return folders;
}

bool includesTorch(const std::string &file, const Strings &folders, std::set<std::string> &seen) {
  static const std::regex kInclude(R"(\s*#\s*include\s*[<"]([^>"]+))");
  constexpr size_t kMaxFiles = 200;
  constexpr size_t kMaxLineLength = 300;
  if (!isFile(file) || seen.size() >= kMaxFiles || !seen.insert(canonicalPath(file)).second ||
      std::filesystem::file_size(file) > kMaxFileBytes)
    return false;
  const std::string text = readFile(file);
  for (const std::string_view line : splitLines(withoutByteOrderMark(text))) {
    const std::string_view start = line.substr(0, kMaxLineLength);
    std::match_results<std::string_view::const_iterator> match;
    if (!trim(line).starts_with('#') ||
        !std::regex_search(start.begin(), start.end(), match, kInclude,
                           std::regex_constants::match_continuous))
      continue;
    const std::string name = match[1];
    if (isOneOf(name.substr(0, name.find('/') + 1), {"torch/", "ATen/", "c10/", "THC/"}) ||
        includesTorch(absolutePath(name, parentPath(file)), folders, seen) ||
        std::ranges::any_of(folders, [&](const std::string &folder) {
          return includesTorch(absolutePath(name, folder), folders, seen);
        }))
      return true;
  }
  return false;
}

} // namespace

const std::optional<Torch> &activeTorch() {
  static const std::optional<Torch> torch = findTorch();
  return torch;
}

void addTorchFlags(CompileUnit &unit) {
  Strings guessed = guessIncludeFlags(unit.file);
  // The file's own folder is searched anyway, and would keep it from sharing precompiled headers.
  guessed.erase(guessed.begin(), guessed.begin() + 2);
  Strings folders = foldersIn(unit.parserFlags, unit.directory);
  if (std::ranges::any_of(folders,
                          [](const std::string &folder) { return isDirectory(folder + "/ATen"); }))
    return;
  std::ranges::copy(foldersIn(guessed, unit.directory), std::back_inserter(folders));
  if (std::set<std::string> seen; !includesTorch(unit.file, folders, seen) || !activeTorch())
    return;
  // The user's own flags come last, and so prevail.
  Strings own = std::exchange(unit.parserFlags, {});
  applyCompilerArguments(activeTorch()->flags, unit);
  for (const Strings *flags : {&own, &guessed})
    unit.parserFlags.insert(unit.parserFlags.end(), flags->begin(), flags->end());
}

} // namespace cuperf
