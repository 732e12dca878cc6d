#pragma once

#include "IR/Node.h"

namespace cuperf::ir {

/// What is malformed in the code, if anything: a wrong operand, a mismatch of types, a jump with no
/// target, or a local variable that neither it nor `parameters` declares.
std::optional<std::string> findFlaw(const Ref &code, const std::vector<Var> &parameters);

} // namespace cuperf::ir
