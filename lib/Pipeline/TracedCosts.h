#pragma once

#include "Kernel/Model.h"
#include "Warp/TracedAccess.h"

namespace cuperf {

/// Gives the kernel's unknown accesses the costs that were traced on their lines.
void addTracedCosts(KernelModel &kernel, const std::vector<TracedAccess> &traces);

} // namespace cuperf
