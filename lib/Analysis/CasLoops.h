#pragma once

#include "IR/Node.h"

namespace cuperf::ir {

/// For a function of a pointer and a number that does nothing but apply the number to the address
/// by a compare-and-swap loop: "+", or a function such as `fmaxf`. Empty for any other.
std::string operationOfCasLoop(const Function &function);

} // namespace cuperf::ir
