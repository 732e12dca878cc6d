#include "Exec/CacheFolder.h"

#include "Core/Error.h"
#include "Core/Files.h"

#include <filesystem>

namespace cuperf {

std::string cacheFolder(const std::string &name) {
  const auto variable = [](const char *key) {
    return std::string(std::getenv(key) ? std::getenv(key) : "");
  };
  std::error_code error;
  for (const std::string &base :
       {variable("XDG_CACHE_HOME"), variable("HOME").empty() ? "" : variable("HOME") + "/.cache"}) {
    std::string folder = absolutePath(concat(base, "/cuda-bench/", name));
    if (!base.empty() &&
        (std::filesystem::create_directories(folder, error) || isDirectory(folder)))
      return folder;
  }
  throw UserError("cannot make a cache folder; set XDG_CACHE_HOME to a folder that you may write");
}

} // namespace cuperf
