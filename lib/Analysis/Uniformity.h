#pragma once

#include "Analysis/Execution.h"

namespace cuperf::ir {

/// Which values, and which branches, are the same for all threads of a block.
class Uniformity {
public:
  /// `varying` are the parameters that may not be. Nor are the variables declared, and the calls
  /// made, at the `unsettled` places.
  Uniformity(const Ref &body, const Execution &execution, std::set<Var> varying,
             std::set<Location> unsettled);

  /// What may make it differ between threads; or null.
  Ref varyingPartOf(const Ref &expression) const;
  /// The test that lets only some threads reach the loop; or null.
  Ref splitAround(const Ref &loop) const;
  /// A `return` that only some threads may have taken when others reach the loop; or null.
  Ref exitBefore(const Ref &loop) const;

private:
  void visit(const Ref &code, const Ref &split);

  const Ref body_;
  std::set<Var> varying_;
  const std::set<Location> unsettled_;
  /// For the statements that only some threads reach, the test that decides.
  std::map<const Node *, Ref> splits_;
};

} // namespace cuperf::ir
