#pragma once

#include "Kernel/UnitIndex.h"

#include <variant>

namespace cuperf {

/// A host loop that does nothing but launch one kernel in one shape, wait, and check for errors.
struct LaunchLoop {
  /// What an argument grows by from one step to the next: the factor times all the terms, which
  /// the loop does not change. A pointer's is in elements.
  struct Stride {
    int64_t factor = 0;
    std::vector<const clang::Expr *> terms;
  };

  const clang::CUDAKernelCallExpr *launch;
  const clang::VarDecl *counter;
  const clang::Expr *bound;
  bool includesBound;
  /// By one, up or down.
  bool descends;
  /// One for each argument, and not all of them zero.
  std::vector<Stride> strides;
  /// The loop's call of the function that launches, unless the loop launches itself.
  std::optional<UnitIndex::Reference> helperCall;
  /// Of the variables that the loop declares, and of that function's parameters and variables.
  llvm::DenseMap<const clang::Decl *, const clang::Expr *> values = decltype(values)();

  /// The expression, and the values of such variables as it follows from.
  std::vector<const clang::Expr *> partsOf(const clang::Expr &value) const;
};

/// The loop around a launch, or what is in the way.
std::variant<LaunchLoop, Remark> launchLoopOf(const UnitIndex::Reference &reference,
                                              const UnitIndex &index);

/// The loops that call the launch's function, and would be such loops if that were inlined.
std::vector<LaunchLoop> loopsAroundHelperOf(const UnitIndex::Reference &reference,
                                            const UnitIndex &index);

bool hasLaunchLoop(const clang::FunctionDecl &kernel, const UnitIndex &index);

} // namespace cuperf
