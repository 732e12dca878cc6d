#pragma once

#include "Kernel/Eval/Interpreter.h"

#include <llvm/ADT/MapVector.h>

namespace cuperf {

/// Sums up the divisions and math functions of a block's warps.
class OperationSummary {
public:
  explicit OperationSummary(const UnitIndex &index) : index_(index) {}

  void add(const Trace &warp);
  /// Each warp that was added stands for `times` of the block's.
  std::vector<SlowOperation> finish(double times) const;

private:
  SlowOperation describe(const Trace::OperationEvent &event, const Trace &warp) const;

  const UnitIndex &index_;
  llvm::MapVector<std::pair<const clang::Expr *, SlowOperation::Kind>, SlowOperation> sites_;
};

} // namespace cuperf
