#pragma once

#include "Transform/Operands.h"

namespace cuperf::ir {

struct ReadAheadOptions {
  /// The most iterations in a batch.
  std::optional<int> depth;
  /// Loops that write no memory stay as they are.
  bool needsStore;
  TypeNamer nameType;
};

struct ReadAhead {
  Ref body;
  /// How many were changed.
  size_t loops = 0;
};

/// The nest's body, in which loops run in batches of iterations whose loads come first. It is right
/// once the buffers are separated. Throws Mismatch where no loop can.
ReadAhead readAhead(Nest &nest, const ReadAheadOptions &options);

} // namespace cuperf::ir
