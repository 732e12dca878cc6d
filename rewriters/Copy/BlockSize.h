#pragma once

#include "rewriters/RewriteContext.h"

#include <variant>

namespace cuperf {

/// The threads of a block, and an expression for them that follows the names used at the launch.
struct BlockSize {
  int64_t threads = 1;
  Strings factors;

  std::string text() const { return factors.empty() ? concat(threads) : join(factors, " * "); }
};

/// The largest block of any launch in any configuration; or why the syntax does not tell.
std::variant<BlockSize, Remark> blockSizeOf(const RewriteContext &context);

/// Whether a declaration has `__launch_bounds__` or `__maxnreg__`.
bool limitsRegisters(const RewriteContext &context);

} // namespace cuperf
