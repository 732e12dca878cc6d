#pragma once

#include "Transform/Nest.h"

namespace cuperf::ir {

/// The part of a loop that only steps its counter and addresses, and so can run ahead of the rest.
class AddressSlice {
public:
  AddressSlice(const Nest &nest, const Ref &loop);

  /// Adds the statements that the expression needs, if they can all run ahead. They read no memory.
  [[nodiscard]] bool track(const Ref &expression);
  bool tracks(const Var &variable) const { return tracked_.contains(variable); }
  /// For one of the body's own statements.
  bool includes(const Ref &statement) const;

private:
  bool add(const Ref &expression);

  const Nest &nest_;
  const Ref loop_;
  const Refs statements_;
  std::set<Var> tracked_;
};

} // namespace cuperf::ir
