#include "Exec/CacheFolder.h"

#include "Core/Cache.h"
#include "Core/Error.h"
#include "Core/Files.h"

namespace cuperf {

std::string cacheFolder(const std::string &name) {
  const auto variable = [](const char *key) {
    return std::string(std::getenv(key) ? std::getenv(key) : "");
  };
  for (const std::string &base :
       {variable("XDG_CACHE_HOME"), variable("HOME").empty() ? "" : variable("HOME") + "/.cache"}) {
    const std::string root = absolutePath(base + "/cuda-bench");
    // Closing the root also covers all that was left in it before.
    if (!base.empty() && makePrivateFolder(root) && makePrivateFolder(concat(root, "/", name)))
      return concat(root, "/", name);
  }
  throw UserError("cannot make a cache folder; set XDG_CACHE_HOME to a folder of your own");
}

} // namespace cuperf
