#pragma once

#include "Kernel/CudaSyntax.h"

// What the compiler may fuse into one operation, which rounds once.
namespace cuperf {

/// Whether the result of this code may be a product, which the compiler would fuse with a sum
/// unless memory or a shuffle lies between them.
bool mayBeProduct(const clang::Stmt &part, const SourceMap &source);

/// A floating-point addition or subtraction.
bool isRealSum(const clang::Stmt &part);

} // namespace cuperf
