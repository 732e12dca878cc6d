#pragma once

#include "Kernel/Eval/HostInterpreter.h"

namespace cuperf {

/// What host loops repeat, and what one launch hands to the next.
HostPatterns findHostPatterns(const std::vector<HostInterpreter::Step> &steps,
                              const UnitIndex &index);

/// The kernel as the user launches it, or null for a step that is no launch of one defined here.
const clang::FunctionDecl *userKernelOf(const HostInterpreter::Step &step);

} // namespace cuperf
