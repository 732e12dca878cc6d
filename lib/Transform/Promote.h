#pragma once

#include "Transform/Nest.h"

namespace cuperf::ir {

/// Each element that the statements use of a written buffer moves into a variable: it is loaded
/// before its first use and stored after its last. The launch sees to it that the `running` loops
/// run. The buffers in `except` stay. Returns whether any moved, in which case the nest is analysed
/// anew, and its buffers must be separated.
bool promoteToRegisters(Nest &nest, const Refs &statements, const std::set<Var> &running,
                        const std::set<Symbol> &except = {});

} // namespace cuperf::ir
