#pragma once

#include "rewriters/Copy/Specialisation.h"

namespace cuperf {

/// Puts the kernel in the original's place, and gives the launches its grid, so that there is one
/// kernel to maintain. Returns false, and edits nothing, if anything needs the original: a launch
/// that is not known, a test at the launch, another configuration, or text that would be lost.
bool changeInPlace(Specialisation &owner, const ir::SpecialisedKernel &kernel);

} // namespace cuperf
