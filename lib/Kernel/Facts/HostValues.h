// What may be said of the host code around launches.
#pragma once

#include "Kernel/CudaSyntax.h"

namespace cuperf {

/// Whether the expression has no effect, and reads nothing that a kernel might write: nothing
/// behind a pointer or a reference, unless it `mayLoad`.
bool isPlainValue(const clang::Stmt &code, const SourceMap &source, bool mayLoad = false);

/// Clang may not have been told of OpenMP, whose directives govern the statement after them.
bool hasPragma(const clang::FunctionDecl &function, const SourceMap &source);

} // namespace cuperf
