#pragma once

#include "IR/Node.h"

namespace cuperf::ir {

/// Without the variables that nothing reads, and the statements and conversions that do nothing.
Ref simplify(const Ref &code);

} // namespace cuperf::ir
