#pragma once

#include "Kernel/Model.h"
#include "Kernel/UnitIndex.h"

namespace cuperf {

SlowArithmetic slowArithmeticOf(const clang::FunctionDecl &kernel, const SourceMap &source);

} // namespace cuperf
