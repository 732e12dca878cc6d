#pragma once

#include "IR/Build.h"
#include "Transform/Operands.h"

namespace cuperf::ir {

/// Runs a loop in steps of `depth` iterations. While one step's operands are used from shared
/// memory, the next step's are on their way through registers.
class Pipeline {
public:
  /// Constants of the new kernel. Without a `width`, nothing is loaded in packets.
  struct Sizes {
    Ref tile, depth, threads, width;
  };

  Pipeline(Nest &nest, const LoopFacts &loop, Sizes sizes, TypeNamer nameType);

  /// Stages an operand that varies along the loop and `axis`, whose first value in the block is
  /// `first`; or, without an axis, along the loop alone. The axes that are not among `tiled` are in
  /// scope. Returns the tile's row for the current iteration. An operand that is written goes back
  /// after each step.
  Ref stage(const Operand &operand, std::optional<size_t> axis, const Ref &first,
            const std::vector<size_t> &tiled, int padding);
  /// What must hold for the width to be above 1; empty if nothing is loaded in packets.
  const Refs &alignment() const { return alignment_; }

  /// The statements for the loop. `work` is one iteration; only threads that pass `guard` do it.
  /// With `breaks`, a partial step leaves the loop, so that ptxas need not keep its registers where
  /// a full step has them.
  Ref around(const Ref &work, const Ref &guard = nullptr, bool breaks = false) const;

private:
  const Packet &packetOf(const Operand &operand);

  Nest &nest_;
  const Addressing addressing_;
  const Var counter_;
  const Symbol symbol_;
  const Polynomial begin_, end_;
  const Sizes sizes_;
  const TypeNamer nameType_;
  const Var step_, stage_, depth_, pass_, slot_, item_;
  Code declarations_, fetch_, stash_, writeBack_;
  std::map<std::string, Packet> packets_;
  Refs alignment_;
};

} // namespace cuperf::ir
