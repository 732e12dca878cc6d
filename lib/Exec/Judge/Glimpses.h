#pragma once

#include "Exec/Replay/Inputs.h"
#include "Exec/Verdict.h"

namespace cuperf {

/// The results of changed kernels and launches that the program overwrites unread, as a benchmark
/// does that runs several versions of a kernel. The two sides correspond by position.
struct Glimpses {
  std::vector<Inputs::Glimpse> baseline, candidate;
  /// Each pair of launches has the same arguments or the same kernel, and so must do the same work.
  bool areAlike = true;
};

/// A sample of each kernel's launches: of those that are alike, and of the rest.
std::vector<Glimpses> findGlimpses(const Script &baseline, const Script &candidate,
                                   const std::vector<ChangedKernel> &kernels, int arch);

} // namespace cuperf
