#pragma once

#include "Frontend/SourceMap.h"
#include "Kernel/Work/BlockTraffic.h"

namespace cuperf {

/// Prices the memory events of a block's warps, and averages them for each place in the source.
class AccessSummary {
public:
  explicit AccessSummary(const SourceMap &source) : source_(source) {}

  void add(const WarpInterpreter &warp);
  /// For a warp that was added, and that stands for `times` of the block's.
  void add(const BlockTraffic::Warp &traffic, double times);
  /// In source order.
  std::vector<Access> finish(int warps, const Launch &launch);

private:
  struct Site {
    Access access;
    double knownWeight = 0;
    double unknownWeight = 0;
    double contiguousWeight = 0;
    std::string unknownReason;
    /// Set while no event has shown the stride to be a row's length.
    std::string doubtfulStride;
    /// The cost of the request that `access.spacing` describes.
    double worstRatio = 0;
  };
  class WarpPass;

  Site &siteOf(const Trace::MemoryEvent &event, const WarpInterpreter &warp);

  const SourceMap &source_;
  std::map<std::tuple<Location, AccessKind, Space>, Site> sites_;
  std::map<std::tuple<const clang::Expr *, AccessKind, Space>, Site *> byExpression_;
};

} // namespace cuperf
