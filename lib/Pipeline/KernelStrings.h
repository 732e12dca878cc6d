#pragma once

#include "Core/Finding.h"

namespace cuperf {

/// Names the kernels that a file holds in strings, as for NVRTC. None of them is analysed.
std::vector<Remark> kernelsInStrings(const std::string &file, const std::string &text);

} // namespace cuperf
