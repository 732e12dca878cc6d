#pragma once

#include "Exec/Replay/Script.h"

namespace cuperf {

/// Fills in `lists` for the launches that do `list[atomicAdd(counter, 1)] = value`, also by way of
/// a block's or a warp's total. Anything more, such as a second array that takes the same index,
/// ties the places to something else, so that sorting could hide a fault.
void findLists(Script &baseline, int arch);
/// A candidate may append to the baseline's lists in any way.
void adoptLists(Script &candidate, const Script &baseline, int arch);

} // namespace cuperf
