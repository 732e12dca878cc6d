#pragma once

#include "rewriters/Grid/GridRewrite.h"

namespace cuperf::grid {

/// A body cut at one or more of its loops, so that each part can run for several outputs before the
/// next begins. What one part hands to the later ones is kept for each output.
class Phases {
public:
  /// `extents` are the kept arrays' sizes, as in "[4][4]"; `subscripts` pick the current output.
  /// The loops in `running` are known to run. The caller sees to the buffers in `staged`.
  Phases(GridRewrite &grid, llvm::ArrayRef<const Loop *> loops,
         llvm::ArrayRef<const Loop *> running, std::string extents, std::string subscripts,
         const std::set<size_t> &staged = {});

  std::string declarations() const;
  /// The user's names for the current output's state, in and after a loop; by default the last.
  Bindings state(size_t loop = SIZE_MAX) const;
  /// Where elements that the loops update live while they run.
  const Substitutions &substitutions() const { return substitutions_; }
  /// What comes ahead of a loop, and after the last. Each needs a scope that has the axes, and the
  /// state of the loop before it.
  std::string prologue(size_t loop = 0) const;
  std::string epilogue() const;

  /// The bytes that one output keeps in registers.
  int64_t bytes() const { return bytes_; }
  bool holdsMemory() const { return !held_.empty(); }

private:
  struct Kept {
    std::string name, type, array;
    bool isSet;
    /// The loop whose prologue declares it.
    size_t loop;
  };
  void keepVariables(size_t loop);

  GridRewrite &grid_;
  std::vector<llvm::ArrayRef<Step>> before_;
  llvm::ArrayRef<Step> after_;
  std::string extents_, subscripts_;
  Substitutions substitutions_;
  std::vector<Kept> kept_;
  /// With whether the epilogue goes on using the variable.
  std::vector<std::pair<HeldElement, bool>> held_;
  int64_t bytes_ = 0;
};

/// `#pragma unroll` and a loop from 0.
std::string unrolled(const std::string &counter, const std::string &count, const std::string &body);

} // namespace cuperf::grid
