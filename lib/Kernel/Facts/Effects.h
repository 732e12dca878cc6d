#pragma once

#include "Kernel/CudaSyntax.h"

namespace cuperf {

/// The function that a call or a construction runs; null for any other statement, and for a call
/// through a pointer or a virtual function.
const clang::FunctionDecl *calleeOf(const clang::Stmt &statement);

/// Visits the statements of the function and of all the user's functions that it may call, with
/// the function that each belongs to.
void forEachReachable(
    const clang::FunctionDecl &function, const SourceMap &source,
    llvm::function_ref<void(const clang::Stmt &, const clang::FunctionDecl &)> visit);

/// Whether it computes its result from its arguments' values alone, and changes nothing.
bool isPure(const clang::FunctionDecl &function, const SourceMap &source);

/// The first `if constexpr` of a template, or #if: other builds compile other code there.
std::optional<Location> variantCodeIn(const clang::Stmt &code, const clang::FunctionDecl &function,
                                      const SourceMap &source);
/// Those of the function's template, with the arms that this instantiation lacks.
void walkConstexprBranches(const clang::FunctionDecl &function,
                           llvm::function_ref<bool(const clang::Stmt &)> visit);

} // namespace cuperf
