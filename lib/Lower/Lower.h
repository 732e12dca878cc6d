#pragma once

#include "IR/Node.h"

namespace clang {
class FunctionDecl;
} // namespace clang

namespace cuperf {

class UnitIndex;

/// One instantiation of a kernel, with the functions that it calls. It never fails: what is not
/// understood becomes Opaque, or the kernel's obstacle.
ir::Kernel lowerKernel(const clang::FunctionDecl &kernel, const UnitIndex &index);

} // namespace cuperf
