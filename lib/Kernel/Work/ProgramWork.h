#pragma once

#include "Forecast/Workload.h"
#include "Kernel/UnitModel.h"

namespace cuperf {

/// Follows the unit's host code with real sizes, and counts the work of each launch.
/// `sized` gets each kernel's launches with those sizes in them, the most frequent first.
ProgramWork countWork(const UnitModel &unit, const CallsByName &incoming, const Sizes &sizes,
                      int multiprocessors, CallsByKernel &sized);

} // namespace cuperf
