// The same work for other threads.
#pragma once

#include "Transform/Nest.h"

namespace cuperf::ir {

/// Runs the nest in blocks of `threads`, with `outputs` of the original's threads in each thread.
/// Fills in the kernel's body, bounds and variants.
void remapThreads(Nest &nest, int threads, int outputs, bool areBuffersSeparate,
                  SpecialisedKernel &kernel);

/// Whether the threads along the one axis load something in common, in a loop that they could
/// share.
bool sharesLoads(const Nest &nest);

/// Each block does the work of `outputs` of the original's, and keeps its threads, barriers
/// and shuffles. The launcher admits blocks of up to `threads`.
void mergeBlocks(Launch &launch, const Ref &body, int threads, int outputs,
                 SpecialisedKernel &kernel);

/// Blocks of one warp become the warps of a block of up to `threads`. Returns that block's size.
int packBlocks(Launch &launch, const Ref &body, int threads, SpecialisedKernel &kernel);

} // namespace cuperf::ir
