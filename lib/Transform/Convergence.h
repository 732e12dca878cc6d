// Nobody waits for a thread that has left the kernel. One that goes on to the work of another block
// has not left, so threads that meet must leave together.
#pragma once

#include "Analysis/Execution.h"
#include "Transform/Launch.h"

namespace cuperf::ir {

/// `body` is canonical. These throw Refusal.
void requireAllAtBarriers(const Ref &body, const Execution &execution, Launch &launch);
/// The same for the lanes that the mask of a shuffle, a vote or `__syncwarp` names.
void requireAllAtCollectives(const Ref &body, const Execution &execution, Launch &launch);

} // namespace cuperf::ir
