#pragma once

#include "Kernel/UnitIndex.h"

#include <limits>

namespace cuperf {

struct ValueRange {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

/// Bounds on the integer expressions of a kernel, from constants, the block's shape, loop headers
/// and the tests that guard them.
class Ranges {
public:
  /// `blockSizes` bounds blockDim along each axis.
  Ranges(const UnitIndex &index, const clang::FunctionDecl &kernel,
         const std::array<ValueRange, 3> &blockSizes)
      : index_(index), kernel_(kernel), blockSizes_(blockSizes) {}

  ValueRange of(const clang::Expr &expression) const { return of(expression, expression, 0); }

private:
  /// The expression's range when control is at `at`.
  ValueRange of(const clang::Expr &expression, const clang::Stmt &at, int depth) const;
  ValueRange unguarded(const clang::Expr &expression, const clang::Stmt &at, int depth) const;
  ValueRange ofVariable(const clang::VarDecl &variable, const clang::Stmt &at, int depth) const;
  ValueRange ofCounter(const clang::VarDecl &counter, const clang::ForStmt &loop, int depth) const;
  void narrow(ValueRange &range, const clang::Expr &expression, const clang::Expr *condition,
              bool holds, llvm::ArrayRef<const clang::Stmt *> scope, int depth) const;

  const UnitIndex &index_;
  const clang::FunctionDecl &kernel_;
  std::array<ValueRange, 3> blockSizes_;
};

/// The value that a loop's header starts the variable at, or null.
const clang::Expr *initialValueOf(const clang::VarDecl &counter, const clang::ForStmt &loop);

} // namespace cuperf
