#pragma once

#include "Kernel/Eval/WarpInterpreter.h"

namespace cuperf {

/// Prices the memory events of one block's warps, which share an L1 cache.
class BlockTraffic {
public:
  /// Bytes that a warp is the block's first to read or write, and the addresses that it reaches.
  struct Use {
    double read = 0, written = 0;
    /// Of `read`, without the rest of the sectors.
    double needed = 0;
    int64_t lowest = INT64_MAX, highest = INT64_MIN;
  };
  /// A parameter's position or -1, and what tells the other buffers apart.
  using Buffer = std::pair<int, std::string>;

  struct Warp {
    Tally tally;
    std::map<Buffer, Use> buffers;
    /// Accesses whose addresses depend on data, by their lines.
    std::set<unsigned> guessedLines;
    /// The part of `tally` that each access adds, waits aside.
    std::map<std::tuple<const clang::Expr *, AccessKind, Space>, Tally> sites;
  };

  Warp add(const WarpInterpreter &warp);

private:
  struct Sector {
    uint32_t readBytes = 0, writtenBytes = 0;
    int lastReader = -1;
    const clang::Expr *firstSite = nullptr;
  };
  class Pass;

  std::map<Buffer, std::unordered_map<int64_t, Sector>> sectors_;
  std::set<const clang::Expr *> fillers_;
  int warps_ = 0;
};

} // namespace cuperf
