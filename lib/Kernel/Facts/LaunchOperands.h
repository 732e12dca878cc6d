#pragma once

#include "Kernel/UnitIndex.h"

namespace cuperf {

/// Whether it may matter that a launch evaluates what is between <<< and >>> ahead of its
/// arguments, which a function call does not promise.
bool dependsOnOrder(const clang::CUDAKernelCallExpr &launch, const clang::FunctionDecl &user,
                    const UnitIndex &index);
/// Whether its grid may be written once more, among its arguments, and gives the same there.
bool canRepeatGrid(const clang::CUDAKernelCallExpr &launch, const SourceMap &source);

} // namespace cuperf
