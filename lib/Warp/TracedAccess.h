#pragma once

#include "Core/Text.h"

namespace cuperf {

/// What one memory instruction cost in the few blocks of a launch that the CPU backend traced.
struct TracedAccess {
  /// Mangled.
  std::string kernel;
  std::string file;
  unsigned line = 0;
  /// "global" or "shared"; "load", "store" or "atomic".
  std::string space, kind;
  /// The others are sums over these.
  double requests = 0;
  double cost = 0, ideal = 0, lanesOnOneAddress = 0;
};

struct Traces {
  std::vector<TracedAccess> accesses;
  /// Why some kernels have none.
  std::string obstacle;
};

} // namespace cuperf
