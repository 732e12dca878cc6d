// Two ways to do a tree's operations, on the same operands, in the registers and shuffles of a
// warp.
#pragma once

#include "Transform/Launch.h"
#include "Transform/ReductionTree.h"

namespace cuperf::ir {

/// An `if` whose test holds where its arm does what the loop does. The first warp folds the tree,
/// and each of its lanes holds up to `perLane` elements.
Ref foldInOneWarp(ReductionTree &tree, int perLane);

/// Refuses unless the threads of the kernel each compute an element without writing to memory, and
/// leave all that follows the tree to the first. Returns the code up to the tree.
Ref requireOneWarpSuffices(ReductionTree &tree);
/// The body of such a kernel for blocks of 32 by any number of threads. Each warp does the work of
/// a block of `threads`, of which each lane plays every 32nd.
Ref playBlockInOneWarp(ReductionTree &tree, const Ref &threads, const Launch &launch);

} // namespace cuperf::ir
