// The numbers that a launch gives to all of a kernel's threads.
#pragma once

#include "IR/Node.h"

#include <map>

namespace cuperf::ir {

/// A parameter, a member of one, or a size of the launch.
struct ScalarArgument {
  /// A Variable, a Member, an Element or a Coordinate.
  Ref node;
  /// Where its bytes are, unless it is a Coordinate.
  size_t parameter = 0;
  int64_t offset = 0;
};

/// By name, as in "n", "shape.width" and "blockDim.x": those that the compiler would gain from
/// knowing. They end loops, divide, raise to a power, choose a mode, or step an index in a loop.
std::map<std::string, ScalarArgument> argumentsWorthKnowing(const Kernel &kernel);

} // namespace cuperf::ir
