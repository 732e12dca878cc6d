// The specialised copies of kernels that rewrites have added, known by their comments.
#pragma once

#include "Kernel/UnitIndex.h"

namespace cuperf {

/// In a generated launcher, the launch of the original; null for any other function.
const clang::CUDAKernelCallExpr *fallbackLaunchIn(const clang::FunctionDecl &function,
                                                  const SourceMap &source);

/// Sets the model's role, and what it says of the kernel's copy.
void describeCopy(const clang::FunctionDecl &kernel, const UnitIndex &index, KernelModel &model);

} // namespace cuperf
