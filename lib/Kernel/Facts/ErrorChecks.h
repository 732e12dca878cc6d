#pragma once

#include "Kernel/CudaSyntax.h"

namespace cuperf {

/// The first host statement that, while CUDA has not failed, does more than wait for the GPU or ask
/// for errors. It sees through the usual macros and helper functions that report a failure.
const clang::Stmt *firstBesidesChecks(llvm::ArrayRef<const clang::Stmt *> statements,
                                      const SourceMap &source);

/// Whether it only asks for the last error, without a wait, and ends the process if there is one.
bool isFatalCheck(const clang::Stmt &statement, const SourceMap &source);

} // namespace cuperf
