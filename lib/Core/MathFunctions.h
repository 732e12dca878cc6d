#pragma once

#include <string_view>

namespace cuperf {

/// "exp" for `exp`, `expf` and `std::exp`, if that takes many instructions; else empty.
std::string_view slowMathFunction(std::string_view name);

} // namespace cuperf
