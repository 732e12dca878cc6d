#pragma once

#include "Kernel/Model.h"

#include <map>

namespace clang {
class FunctionDecl;
}

namespace cuperf {

class UnitIndex;

/// Launches and calls by the link name of what they call.
using CallsByName = std::map<std::string, std::vector<HostCall>>;
using CallsByKernel = std::map<const clang::FunctionDecl *, std::vector<HostCall>>;

struct HostCalls {
  CallsByKernel launches;
  HostPatterns patterns;
  /// Launches and calls of functions that another unit defines.
  CallsByName outgoing;
  /// Link names of the kernels, and of the functions that lead to launches, that others can call.
  std::vector<std::string> entryPoints;
};

/// Follows constants through the unit's host code to its launches. `incoming` holds what other
/// units pass in; `followOutgoing` also collects what this one passes out.
HostCalls findHostCalls(const UnitIndex &index, const CallsByName &incoming, bool followOutgoing);

} // namespace cuperf
