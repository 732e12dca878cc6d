#pragma once

#include "Warp/TracedAccess.h"

#include <set>

namespace cuperf {

/// Replays a capture on the CPU backend, for a limited time, and traces the first launches of these
/// kernels. They are named by `readableSymbol`.
Traces traceCapture(const std::string &folder, const std::set<std::string> &kernels);

} // namespace cuperf
