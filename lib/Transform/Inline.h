#pragma once

#include "IR/Node.h"

#include <functional>

namespace cuperf::ir {

/// Puts the callee's code in place of the wanted calls of helpers and local lambdas, and of those
/// that this brings to light. A call stays where its statements could not run ahead of the one
/// that it is in, unless it `isNeeded`: then it becomes a lambda that is called on the spot.
Ref inlineCalls(const Ref &body, const std::function<bool(const Ref &call)> &isWanted,
                bool isNeeded = false);

} // namespace cuperf::ir
