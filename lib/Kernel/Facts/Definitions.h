#pragma once

#include "Kernel/UnitIndex.h"

// Which assignment gives a local variable its value.
namespace cuperf {

bool repeats(const clang::Stmt &statement);
/// In registers or local memory, and no reference.
bool isThreadVariable(const clang::VarDecl &variable);

/// The one expression whose value the variable holds whenever `at` starts, or null. The first
/// clause of a `for` counts as standing before the loop.
const clang::Expr *definitionAt(const clang::VarDecl &variable, const clang::Stmt &at,
                                const UnitIndex &index);

/// The operands of a chain of `&&`.
std::vector<const clang::Expr *> conjunctsOf(const clang::Expr &condition);
/// The statements of a block, or the statement itself; without empty ones.
std::vector<const clang::Stmt *> statementsOf(const clang::Stmt &body);
/// A call of `__syncthreads()`, or the same through cooperative groups.
bool isBlockBarrier(const clang::Stmt &statement, const SourceMap &source);

} // namespace cuperf
