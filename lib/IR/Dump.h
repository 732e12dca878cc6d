#pragma once

#include "IR/Node.h"

#include <map>

namespace cuperf::ir {

/// One statement a line, with every conversion, and with the callees after the kernel.
std::string dump(const Kernel &kernel);
std::string dump(const Ref &code);

/// The same without names, layout and whatever else leaves the meaning alone: equal only for code
/// that does the same.
std::string canonicalFormOf(const Ref &code, const std::vector<Var> &parameters,
                            const std::map<Var, int64_t> &constants = {});
bool isSameCode(const Ref &a, const Ref &b);

} // namespace cuperf::ir
