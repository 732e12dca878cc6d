#pragma once

#include "Report/Results.h"

// What the Markdown and the HTML report both say.
namespace cuperf {

struct RankedKernel {
  const KernelReport *kernel;
  /// Costliest first.
  std::vector<const Finding *> findings;
  double estimatedWaste = 0;
};

/// Kernels with findings come first: by their predicted time, and where sizes are not known, by
/// that for each thread. Each finding goes with one instantiation.
std::vector<RankedKernel> rankKernels(const Analysis &analysis);

/// "3 findings in 2 kernels, from 1 unit."
std::string describeTotals(const Analysis &analysis);
/// Sentences, each after a space, on the minor findings and on the accesses whose cost is unknown.
std::string describeOmissions(const Analysis &analysis);
/// "blocks of 32x8, 4096 bytes of shared memory, occupancy at most 100% on sm_90".
std::string describeLaunch(const KernelModel &model);
/// "32 / 4 assumed", or "unknown".
std::string describeCost(const Access &access);
/// "a.cu:3".
std::string describeLine(const Location &where);
/// With its place, where that is not the finding's.
std::string describeNote(const Remark &note, const Finding &finding);

constexpr std::string_view kHowToRead =
    "A cost is what one warp's request takes, beside the ideal: 32-byte sectors in global memory, "
    "wavefronts in shared memory. Costs are predicted unless marked as measured. A finding is not "
    "a "
    "speedup until it has been timed.";

} // namespace cuperf
