#pragma once

#include "Analysis/Algebra.h"

namespace cuperf::ir {

/// The kernel's body, in which no parameter changes and no helper reads a thread's position.
/// Throws Refusal for the kernel's obstacle.
Ref canonicalise(const Kernel &kernel, Algebra &algebra);

/// Early exits become `if`, counting loops become `for`, variables are declared where they are
/// first set, and an index that straight code changes gets a variable for each value.
Ref canonicalise(const Ref &body);

/// Each `return` that ends its path becomes a store to `result`. Those in loops stay.
Ref withoutReturns(const Ref &body, const Var &result);

} // namespace cuperf::ir
