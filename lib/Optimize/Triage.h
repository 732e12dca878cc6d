#pragma once

#include "Optimize/Search.h"

namespace cuperf::optimize {

/// The variants that are worth screening next, given the attempts so far. Each kernel has its turn,
/// in the order of `ranking`, before any has a second. The others are given their reasons.
Picks nextToScreen(const Bundle &bundle, const std::vector<size_t> &ranking, Outcome &outcome);

} // namespace cuperf::optimize
