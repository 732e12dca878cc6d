#pragma once

#include "rewriters/Grid/GridRewrite.h"

namespace cuperf::grid {

/// Touches of one element that could be served from a copy.
struct Operand {
  /// The first is one that no condition guards, if there is one.
  std::vector<const Touch *> touches;

  const Touch &touch() const { return *touches.front(); }
  bool isCertain() const { return touch().conditions.empty(); }
  void replaceWith(const std::string &copy, Substitutions &substitutions) const;
};

/// The reads at known addresses that `wanted` accepts, of buffers that the kernel does not write;
/// or, with `within`, that this loop does not.
std::vector<Operand> operandsOf(const Nest &nest, llvm::function_ref<bool(const Touch &)> wanted,
                                const Loop *within = nullptr);

/// Runs a loop in steps of `$kDepth` iterations. While one step's operands are used from shared
/// memory, the next step's are on their way through registers. Needs the constants `$kTile`,
/// `$kDepth` and `$kThreads`, and `$kWidth` where it loads packets.
class Pipeline {
public:
  Pipeline(GridRewrite &grid, const Loop &loop, Bindings others)
      : grid_(grid), loop_(loop), others_(std::move(others)) {}

  /// Stages an operand that varies along the loop and `axis`, whose first value in the block is
  /// `first`; or, without an axis, along the loop alone. `width` above 1 asks for packets. Returns
  /// the tile's row for the current iteration. An operand that is written goes back after each
  /// step.
  std::string stage(const Operand &operand, std::optional<size_t> axis, const std::string &first,
                    int padding, int width);
  /// What must hold for `$kWidth` to be above 1; empty if nothing is loaded in packets.
  const Strings &alignment() const { return alignment_; }

  /// The loop's counter, for the scope of `work`.
  Binding counter() const;
  /// `work` is one iteration; only threads that pass `guard` do it.
  std::string text(const std::string &work, const std::string &guard = {}) const;

private:
  std::string packetType(const std::string &element, const Touch &touch);

  GridRewrite &grid_;
  const Loop &loop_;
  Bindings others_;
  std::string declarations_, fetch_, stash_, writeBack_;
  std::map<std::string, std::string> packetTypes_;
  Strings alignment_;
};

} // namespace cuperf::grid
