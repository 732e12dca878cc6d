#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace cuperf {

/// What ptxas gives a kernel, or a function that it does not inline.
struct Resources {
  int registers = 0;
  int64_t sharedBytes = 0;
  int64_t spillBytes = 0;
  int64_t stackBytes = 0;
};

/// The functions in the output of `ptxas -v`, by `readableSymbol`.
std::map<std::string, Resources> parsePtxasReport(std::string_view report);

} // namespace cuperf
