#pragma once

#include <string>

namespace cuperf {

/// A folder of cuda-bench's in the user's cache, made if need be, and private. Throws UserError.
std::string cacheFolder(const std::string &name);

} // namespace cuperf
