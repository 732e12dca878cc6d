#pragma once

#include "IR/Node.h"

namespace cuperf::ir {

/// How partial results of one variable combine.
struct Reduction {
  /// An operator, "min" or "max" of integers, or the name of a function such as `fmaxf`.
  std::string operation;
  /// The statement that updates it.
  Ref update;

  /// Whether another order may give another result.
  bool regroups(const Type &type) const { return operation == "+" && type->isFloat(); }
  /// What all but one of the partial results start from; null where they can all start alike.
  Ref identity() const;
  Ref combine(const Ref &one, const Ref &other) const;
};

/// Refuses unless each use of the variable in the code is part of an update with one associative
/// and commutative operation.
Reduction requireReduction(const Ref &code, const Var &variable);

} // namespace cuperf::ir
