// Makes a tree from another. What does not change stays the same node.
#pragma once

#include "IR/Node.h"

#include <functional>
#include <map>

namespace cuperf::ir {

using Rewriting = std::function<Ref(const Ref &)>;

/// The node with each operand and mention passed through `change`. A block drops null statements.
Ref mapOperands(const Ref &node, const Rewriting &change);
/// Parents first: where `change` gives a node, that is taken as it is; null means to go on down.
Ref rewrite(const Ref &root, const Rewriting &change);
/// Children first: `change` gets each node with its new operands, and returns what it becomes.
Ref rewriteUp(const Ref &root, const Rewriting &change);

/// By identity. A statement that becomes an empty block is removed.
using Replacements = std::map<const Node *, Ref>;
Ref replace(const Ref &root, const Replacements &replacements);
Ref replace(const Ref &root, const Ref &node, const Ref &replacement);

/// Each variable becomes a place of its type, or a value, which is converted to its type.
using Bindings = std::map<Var, Ref>;
Ref substitute(const Ref &root, const Bindings &bindings);
/// The same, and in the declarations too.
Ref rename(const Ref &root, const std::map<Var, Var> &names);
/// A copy whose nodes and declared variables are all new, so that analyses tell it from the first.
Ref duplicate(const Ref &root, std::map<Var, Var> names = {});

} // namespace cuperf::ir
