#pragma once

#include "rewriters/Grid/Staging.h"

namespace cuperf::grid {

/// How many iterations from its own an iteration may read.
constexpr int64_t kMaxLag = 4;

/// The elements of one buffer that a loop writes, one in each iteration, and may also read.
struct ResultStream {
  /// The touches of the iteration's own element; the first is a store that always happens.
  Operand own;
  /// Reads of what later iterations write, which is still in memory.
  std::vector<Operand> ahead;
  /// Reads of what earlier iterations wrote, by how many iterations earlier.
  std::map<int64_t, Operand> behind;
};

/// Throws Mismatch unless all of the loop's touches of the buffer are such a stream.
ResultStream resultStreamOf(GridRewrite &grid, const Loop &loop, size_t buffer);

/// Keeps a stream's latest results in registers, for the reads that lag behind.
struct RecentResults {
  std::string declaration;
  /// Ahead of the loop, in a scope that has the axes; and at the end of each iteration.
  std::string load, shift;
};

/// `current` stands for the iteration's own element.
RecentResults keepRecent(GridRewrite &grid, const Loop &loop, const ResultStream &stream,
                         const std::string &current, Substitutions &substitutions);

} // namespace cuperf::grid
