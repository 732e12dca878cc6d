#pragma once

#include "Frontend/CompileUnit.h"

namespace cuperf {

/// The unit's parser flags, with -isystem for each -I folder that is somebody else's library, where
/// that finds the same headers. Their code is then precompiled, and gets no findings or edits.
Strings withLibrariesAsSystem(const CompileUnit &unit);

} // namespace cuperf
