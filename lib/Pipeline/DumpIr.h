#pragma once

#include "Pipeline/Request.h"

namespace cuperf {

/// The IR of each kernel, with a count of its memory accesses by how much is known of them.
std::string dumpIr(const Request &request);

} // namespace cuperf
