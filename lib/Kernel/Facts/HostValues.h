// What may be said of the host code around launches.
#pragma once

#include "Kernel/UnitIndex.h"

namespace cuperf {

/// Whether the expression has no effect, and reads nothing that a kernel might write: nothing
/// behind a pointer or a reference, unless it `mayLoad`.
bool isPlainValue(const clang::Stmt &code, const SourceMap &source, bool mayLoad = false);

/// Whether the statement only gives names to such values, which stay as they are in `scope`.
bool namesValues(const clang::Stmt &statement, const clang::Stmt &scope, const UnitIndex &index);

/// Whether it calls a function of a class that another configuration or instantiation may exchange.
bool mayCallOtherCode(const clang::Stmt &code, const clang::FunctionDecl &function,
                      const UnitIndex &index);

/// Clang may not have been told of OpenMP, whose directives govern the statement after them.
bool hasPragma(const clang::FunctionDecl &function, const SourceMap &source);

} // namespace cuperf
