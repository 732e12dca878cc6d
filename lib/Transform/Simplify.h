#pragma once

#include "IR/Node.h"

#include <set>

namespace cuperf::ir {

/// Without the variables that nothing reads, and the statements and conversions that do nothing.
Ref simplify(const Ref &code);
/// With `[[maybe_unused]]` on these.
Ref markUnused(const Ref &code, const std::set<Var> &variables);
/// The same for those that only an `assert` reads, and so nothing under NDEBUG.
Ref markOnlyAsserted(const Ref &code);

} // namespace cuperf::ir
