#include "Analysis/Uniformity.h"

#include "Analysis/Liveness.h"
#include "IR/Build.h"
#include "IR/Query.h"

#include <algorithm>

namespace cuperf::ir {

Uniformity::Uniformity(const Ref &body, const Execution &execution, std::set<Var> varying,
                       std::set<Location> unsettled)
    : body_(body), varying_(std::move(varying)), unsettled_(std::move(unsettled)) {
  for (const Var &variable : execution.changed)
    if (isAddressTaken(body, variable))
      varying_.insert(variable);
  for (size_t known = SIZE_MAX; known != varying_.size() + splits_.size();) {
    known = varying_.size() + splits_.size();
    visit(body, nullptr);
  }
}

void Uniformity::visit(const Ref &code, const Ref &split) {
  if (split)
    splits_.try_emplace(code.get(), split);
  Ref inner = split;
  // An `if` or a loop has its test, and a loop or a `switch` may be left by some threads alone.
  if (const Ref &test = code->operand(code->is(Kind::Loop) ? kLoopCondition : 0);
      !inner && test && !test->isStatement() && varyingPartOf(test))
    inner = test;
  if (code->is(Kind::Loop) || code->is(Kind::Switch))
    for (const Kind kind : {Kind::Break, Kind::Continue})
      for (const Ref &exit : findAll(code, kind))
        if (const Refs path = pathTo(code, exit);
            !inner && splits_.contains(exit.get()) &&
            std::none_of(path.begin() + 1, path.end(), [&](const Ref &each) {
              return each->is(Kind::Loop) || (each->is(Kind::Switch) && kind == Kind::Break);
            }))
          inner = splits_.at(exit.get());
  if (code->is(Kind::Let) && varyingPartOf(code->operand(0)))
    varying_.insert(code->variable);
  for (const Ref &part : code->operands)
    if (part && part->isStatement())
      visit(part, inner);
    else if (inner || varyingPartOf(part))
      for (const Ref &store : findAll(part, Kind::Store))
        if (const Var holder = holderOf(store->operand(0));
            holder && holder->isPrivate() && !holder->isReference)
          varying_.insert(holder);
}

Ref Uniformity::varyingPartOf(const Ref &expression) const {
  return findReachable(expression, [&](const Ref &node) {
    switch (node->kind) {
    case Kind::Coordinate:
      return builtinOf(*node) == Builtin::ThreadIdx;
    case Kind::Variable:
      return varying_.contains(node->variable) || unsettled_.contains(node->variable->where);
    case Kind::Load:
      return node->operand(0)->type->isVolatile;
    case Kind::Call:
      return unsettled_.contains(whereIs(node));
    default:
      return node->kind >= Kind::Atomic && node->kind <= Kind::Opaque;
    }
  });
}

Ref Uniformity::splitAround(const Ref &loop) const {
  const auto found = splits_.find(loop.get());
  return found == splits_.end() ? nullptr : found->second;
}

Ref Uniformity::exitBefore(const Ref &loop) const {
  const Refs path = pathTo(body_, loop);
  const Ref outermost = *std::ranges::find(path, Kind::Loop, &Node::kind);
  Ref exit;
  bool isPast = false;
  walk(body_, [&](const Ref &node) {
    isPast |= node == outermost;
    if (!exit && node->is(Kind::Return) && splitAround(node) &&
        (!isPast || contains(outermost, node)))
      exit = node;
    return node->isStatement();
  });
  return exit;
}

} // namespace cuperf::ir
