#pragma once

#include "Analysis/Execution.h"

namespace cuperf::ir {

/// Code that runs in several parts, divided so that the first loads of all parts are in flight at
/// once.
struct BatchedLoads {
  /// The arrays that hold what was loaded. Without any, `loads` is null.
  Refs arrays;
  /// For one part: its loads under their guards, and the code that uses them.
  Ref loads, rest;
};

/// Takes the loads that a thread is sure to make, once past its guards, ahead of any effect. The
/// parts must not depend on one another.
BatchedLoads batchLoads(const Ref &body, const Var &part, const Ref &parts, Algebra &algebra);

} // namespace cuperf::ir
