#pragma once

#include "Exec/Capture/Capture.h"
#include "Exec/Verdict.h"

namespace cuperf {

/// The CPU backend runs a block of any kernel, where a GPU refuses one that needs more registers
/// than it has. Asks ptxas about the candidate's changed kernels and enlarged blocks.
std::optional<std::string> findOversizedBlock(const Capture &baseline, const Capture &candidate,
                                              const std::vector<ChangedKernel> &changed, int arch,
                                              const std::string &cudaPath);

} // namespace cuperf
