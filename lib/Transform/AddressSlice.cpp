#include "Transform/AddressSlice.h"

#include "IR/Query.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

bool mayReadMemory(const Ref &node) {
  const Var holder = node->is(Kind::Load) ? holderOf(node->operand(0)) : nullptr;
  return node->is(Kind::Call) || node->is(Kind::Lambda) ||
         (node->is(Kind::Load) &&
          (!holder || holder->isReference ||
           (!holder->isPrivate() && holder->storage < Storage::Launch && !holder->value)));
}

} // namespace

AddressSlice::AddressSlice(const Nest &nest, const Ref &loop)
    : nest_(nest), loop_(loop), statements_(statementsOf(loop->operand(kLoopBody))) {}

bool AddressSlice::track(const Ref &expression) {
  const std::set<Var> before = tracked_;
  if (add(expression))
    return true;
  tracked_ = before;
  return false;
}

bool AddressSlice::add(const Ref &expression) {
  if (!expression)
    return true;
  if (!isPure(expression) || findNode(expression, mayReadMemory))
    return false;
  for (const Var &variable : freeVariablesOf(expression)) {
    const auto declares = [&](const Ref &each) {
      return each->is(Kind::Let) && each->variable == variable;
    };
    if (variable->isReference ||
        (nest_.execution.changed.contains(variable) && isAddressTaken(nest_.code(), variable)))
      return false;
    if ((!mayChange(loop_, variable) && std::ranges::none_of(statements_, declares)) ||
        !tracked_.insert(variable).second)
      continue;
    if (!variable->type->isScalar())
      return false;
    for (const Ref &statement : statements_)
      if (declares(statement)
              ? !statement->operand(0) || !add(statement->operand(0))
              : mayChange(statement, variable) &&
                    (!isUpdateOf(statement, variable) || !add(statement->operand(0)->operand(1))))
        return false;
  }
  return true;
}

bool AddressSlice::includes(const Ref &statement) const {
  return std::ranges::any_of(tracked_, [&](const Var &variable) {
    return statement->is(Kind::Let) ? statement->variable == variable
                                    : isUpdateOf(statement, variable);
  });
}

} // namespace cuperf::ir
