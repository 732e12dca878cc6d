#include "Core/Toolkit.h"

#include "Core/Error.h"
#include "Core/Files.h"
#include "Core/Process.h"

#include <algorithm>
#include <cstdio>
#include <mutex>

namespace cuperf {
namespace {

/// Prefers nvcc's own word, which alone gives the build number.
void readVersion(Toolkit &toolkit) {
  if (!toolkit.nvcc.empty()) {
    const std::string banner = runProcess({{toolkit.nvcc, "--version"}, {}, 20}).output;
    const size_t at = banner.find(", V");
    const Strings parts = at == std::string::npos
                              ? Strings{}
                              : split(trim(splitLines(banner.substr(at + 3))[0]), '.');
    if (parts.size() == 3) {
      toolkit.major = parseInteger(parts[0]).value_or(0);
      toolkit.minor = parseInteger(parts[1]).value_or(0);
      toolkit.build = parseInteger(parts[2]).value_or(0);
      return;
    }
  }
  const std::string header = readFile(toolkit.includeDirectory + "/cuda_runtime_api.h");
  const std::string_view marker = "#define CUDART_VERSION";
  if (const size_t at = header.find(marker); at != std::string::npos) {
    const long version = std::strtol(header.c_str() + at + marker.size(), nullptr, 10);
    toolkit.major = static_cast<int>(version / 1000);
    toolkit.minor = static_cast<int>(version % 1000 / 10);
  }
}

std::optional<Toolkit> inspect(const std::string &root, bool mayRun) {
  for (const char *folder :
       {"/include", "/targets/x86_64-linux/include", "/targets/sbsa-linux/include"}) {
    if (!isFile(root + folder + "/cuda_runtime_api.h") ||
        !isFile(root + folder + "/crt/host_defines.h"))
      continue;
    Toolkit toolkit{canonicalPath(root), canonicalPath(root + folder),
                    mayRun && isFile(root + "/bin/nvcc") ? canonicalPath(root) + "/bin/nvcc" : ""};
    readVersion(toolkit);
    return toolkit;
  }
  return std::nullopt;
}

std::optional<Toolkit> toolkitAt(const std::string &root, bool mayRun = true) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, bool>, std::optional<Toolkit>> seen;
  const std::lock_guard lock(mutex);
  const auto known = seen.find({root, mayRun});
  return known != seen.end() ? known->second : seen[{root, mayRun}] = inspect(root, mayRun);
}

/// Where NVIDIA's and the distributions' packages put a toolkit.
bool isSystemToolkit(const std::string &root) {
  return root == "/usr" || root.starts_with("/usr/lib/") || root.starts_with("/opt/nvidia/") ||
         (isOneOf(parentPath(root), {"/usr/local", "/opt"}) && fileName(root).starts_with("cuda"));
}

std::string rootOf(const std::string &nvcc) { return parentPath(parentPath(canonicalPath(nvcc))); }

} // namespace

std::optional<Toolkit> findToolkit(const std::string &requested, const std::string &compiler) {
  if (requested == "none")
    return std::nullopt;
  if (!requested.empty()) {
    if (auto toolkit = toolkitAt(requested))
      return toolkit;
    throw UserError("--cuda-path ", requested,
                    ": no CUDA Toolkit there (looked for include/cuda_runtime_api.h)");
  }
  Strings roots;
  for (const char *variable : {"CUDA_PATH", "CUDA_HOME"})
    if (const char *value = std::getenv(variable); value && *value)
      roots.emplace_back(value);
  if (const auto nvcc = findProgram("nvcc"))
    roots.push_back(rootOf(*nvcc));
  roots.insert(roots.end(), {"/usr/local/cuda", "/opt/cuda"});
  if (isFile(compiler)) {
    // A compilation database may come with a pull request, and name any program as its nvcc.
    const std::string own = rootOf(compiler);
    const bool isUsers = std::ranges::any_of(
        roots, [&](const std::string &root) { return canonicalPath(root) == own; });
    if (auto toolkit = toolkitAt(own, isUsers || isSystemToolkit(own)))
      return toolkit;
  }
  for (const std::string &root : roots)
    if (auto toolkit = toolkitAt(root))
      return toolkit;
  return std::nullopt;
}

} // namespace cuperf
