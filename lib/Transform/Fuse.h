// Loop fusion, for the nests of consecutive launches.
#pragma once

#include "Transform/Nest.h"

namespace cuperf::ir {

/// Each thread of `nest` goes on with the work of the same thread of `next`, which must have the
/// same axes. That is right once `requireIndependence` and `separateBuffers` have passed the
/// result.
void fuse(Nest &nest, const Nest &next);

} // namespace cuperf::ir
