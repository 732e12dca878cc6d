#pragma once

#include "IR/Node.h"

namespace cuperf::ir {

/// A loop for the threads whose indexes are away from the edges of the data in every iteration.
struct InteriorLoop {
  /// For the place where the loop starts.
  Ref condition;
  /// Without the tests and clamps that this decides, of which there are so many.
  Ref loop;
  size_t decided = 0;
};

/// For a loop among the code of `body`. Nothing is decided where no test is of that kind.
InteriorLoop interiorOf(const Ref &loop, const Ref &body);

} // namespace cuperf::ir
