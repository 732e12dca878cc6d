#pragma once

#include "Kernel/Facts/Variation.h"
#include "Kernel/UnitIndex.h"

namespace cuperf {

/// System headers are taken to mean the same in every configuration.
Dependencies dependenciesOf(const clang::FunctionDecl &kernel, const UnitIndex &index);
/// The same for a part of a function, and for the type of one of its variables.
Dependencies dependenciesOf(const clang::Stmt &code, const clang::FunctionDecl &function,
                            const UnitIndex &index);
Dependencies dependenciesOf(const clang::VarDecl &variable, const clang::FunctionDecl &function,
                            const UnitIndex &index);

/// The value of an integer expression of the function that is one constant in every configuration.
std::optional<int64_t> settledConstantOf(const clang::Expr *value,
                                         const clang::FunctionDecl &function,
                                         const UnitIndex &index);

} // namespace cuperf
