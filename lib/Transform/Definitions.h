#pragma once

#include "Analysis/Execution.h"

#include <functional>

namespace cuperf::ir {

/// The declarations in some code that can be repeated elsewhere, and give the same values there:
/// of variables that never change, from others like them and from what the code does not declare.
class Definitions {
public:
  /// `given` are further variables that they may use. Unless `mayLoad`, they read no memory; else
  /// only buffers that the code does not write.
  Definitions(const Ref &code, const Execution &execution, bool mayLoad,
              const std::set<Var> &given = {});

  bool defines(const Var &variable) const;
  /// Whether the expression, or the address of the place, follows from the definitions.
  bool canRepeat(const Ref &expression) const;
  /// The declarations that the code needs, in their order, and then the code.
  Ref around(const Ref &code) const;
  /// The expression with their values in place of the variables that are not in scope.
  Ref expanded(Ref expression, const std::function<bool(const Var &)> &isInScope) const;
  /// The variables that the code uses, itself or through the definitions.
  std::set<Var> inputsOf(const Ref &code) const;

private:
  const Execution &execution_;
  const bool mayLoad_;
  std::set<Var> stable_;
  Refs lets_;
};

} // namespace cuperf::ir
