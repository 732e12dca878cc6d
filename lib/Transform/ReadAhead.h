#pragma once

#include "Transform/Nest.h"

namespace cuperf::ir {

struct ReadAhead {
  Ref body;
  /// How many were changed.
  size_t loops = 0;
};

/// The nest's body, in which innermost loops run in batches of up to `depth` iterations whose loads
/// come first. It is right once the buffers are separated. Throws Mismatch where no loop, or with
/// `needsStore` none that writes memory, can.
ReadAhead readAhead(Nest &nest, int depth, bool needsStore);

} // namespace cuperf::ir
