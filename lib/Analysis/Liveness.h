// Where the value of a private variable comes from, and where it goes.
#pragma once

#include "IR/Node.h"

namespace cuperf::ir {

/// The nodes from `root` down to `node`, both included. Empty if it is not there.
Refs pathTo(const Ref &root, const Ref &node);
/// What follows the node in each block around it, the innermost first.
std::vector<Refs> statementsAfter(const Ref &body, const Ref &node);

struct ReachingDefinition {
  Ref statement, value;
};
/// The one statement whose value the variable holds whenever `at` starts.
std::optional<ReachingDefinition> definitionAt(const Ref &body, const Var &variable, const Ref &at);

/// A use that may read the value which the variable has ahead of the code; or null.
Ref exposedUseIn(const Ref &code, const Var &variable);
/// A use that may read what the statement leaves in the variable; or null.
Ref useAfter(const Ref &body, const Var &variable, const Ref &statement);

} // namespace cuperf::ir
