#pragma once

#include "Kernel/UnitIndex.h"

namespace cuperf {

/// The constant arrays in a kernel and its helpers that are indexed at run time, so that each
/// thread first writes its own copy to local memory.
std::vector<const clang::VarDecl *> localTablesOf(const clang::FunctionDecl &kernel,
                                                  const UnitIndex &index);

} // namespace cuperf
