#pragma once

#include "Exec/Recording.h"

namespace cuperf {

/// Where captures hold only the project's own kernels: why the rest of the two runs may differ.
std::optional<std::string> doubtAboutLibraries(const Recording &baseline,
                                               const Recording &candidate, bool hasHostChanged);

} // namespace cuperf
