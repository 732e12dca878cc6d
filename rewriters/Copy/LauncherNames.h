#pragma once

#include "rewriters/Copy/Specialisation.h"

namespace cuperf {

/// Refuses unless each name that the launcher's `code` takes from the kernels means there what it
/// meant in them. `declared` has the launcher's parameters.
void requireSameMeanings(const Specialisation &owner, const std::string &code,
                         const std::set<std::string> &declared);

} // namespace cuperf
