// For steps that replace expressions wherever they stand, with the help of a prologue.
#pragma once

#include "IR/Build.h"
#include "IR/Rewrite.h"

namespace cuperf::ir {

inline bool isSingle(const Ref &value) { return value->type->isFloat() && value->type->bytes == 4; }

/// Whether what a step declares is out of reach within it: a lambda of the user's may list what it
/// captures, and text that is not understood cannot change.
bool isSealed(const Ref &node);

/// The nodes outside sealed code, parents first.
Refs findOpen(const Ref &code, const std::function<bool(const Ref &)> &isWanted);

/// Each of `nodes` goes through `change`, with the operands that this has made.
Ref replaceNested(const Ref &code, const Refs &nodes,
                  const std::function<Ref(const Ref &old, const Ref &renewed)> &change);

/// With the helpers inlined that hold such a node.
Ref exposing(const Ref &body, const std::function<bool(const Ref &)> &isWanted);

/// The prologue goes after the types and constants that the body starts with.
Ref withPrologue(const Ref &body, const Code &prologue);

} // namespace cuperf::ir
