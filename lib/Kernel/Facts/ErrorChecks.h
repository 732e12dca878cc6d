#pragma once

#include "Kernel/CudaSyntax.h"

namespace cuperf {

/// What a check may do once CUDA has failed.
enum class OnFailure { Anything, Exits };

/// The first host statement that, while CUDA has not failed, does more than wait for the GPU or ask
/// for errors. It sees through the usual macros and helper functions that report a failure.
const clang::Stmt *firstBesidesChecks(llvm::ArrayRef<const clang::Stmt *> statements,
                                      const SourceMap &source,
                                      OnFailure onFailure = OnFailure::Anything);

} // namespace cuperf
