#pragma once

#include <string>

namespace cuperf {

/// `void scale<float>(float*, int)`; a name that is not mangled stays as it is.
/// nvcc and Clang mangle static kernels and anonymous namespaces differently, but read alike.
std::string readableSymbol(std::string_view symbol);

} // namespace cuperf
