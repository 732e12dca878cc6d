#pragma once

#include "Exec/Replay/Script.h"

#include <set>

namespace cuperf {

/// Fills in `pinned` and `isRacy`, so that the other kernels can be validated beside these, which
/// race. Returns false if there is no other, if their memory is not all known, or if they write
/// more than `maxBytes` in all.
bool excludeKernels(Script &baseline, const std::set<std::string> &kernels, int arch,
                    uint64_t maxBytes);
/// Returns false unless the candidate launches them just as the baseline does.
bool excludeAlike(Script &candidate, const Script &baseline);

} // namespace cuperf
