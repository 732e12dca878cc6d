#include "Analysis/CasLoops.h"

#include "Core/Text.h"
#include "IR/Query.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

/// The variable that is read, and not converted.
Var loadedBy(const Ref &value) {
  return value && value->is(Kind::Load) && value->operand(0)->is(Kind::Variable)
             ? value->operand(0)->variable
             : nullptr;
}

/// The value that `statement` stores in `target`; null if it is no such statement.
Ref storedBy(const Ref &statement, Var &target) {
  const Ref &store = statement->operand(0);
  if (!statement->is(Kind::Evaluate) || !store->is(Kind::Store, "=") ||
      !store->operand(0)->is(Kind::Variable))
    return nullptr;
  target = store->operand(0)->variable;
  return store->operand(1);
}

Ref withoutSignChanges(Ref value) {
  while (value->is(Kind::Convert) && value->type->isInteger() &&
         value->operand(0)->type->isInteger() &&
         value->type->bytes == value->operand(0)->type->bytes)
    value = value->operand(0);
  return value;
}

/// What has the same bits, as a float for an integer or the reverse; or null.
Ref reinterpretedBy(const Ref &value) {
  const Ref call = withoutSignChanges(value);
  return call->is(Kind::Intrinsic) &&
                 isOneOf(call->identity,
                         {"__float_as_int", "__float_as_uint", "__int_as_float", "__uint_as_float",
                          "__double_as_longlong", "__longlong_as_double"})
             ? withoutSignChanges(call->operand(0))
             : nullptr;
}

std::string operationOf(const Ref &combined) {
  if (combined->is(Kind::Binary, "+"))
    return "+";
  for (const std::string name : {"min", "max"})
    if (combined->is(Kind::Intrinsic) &&
        isOneOf(combined->identity, {name, "f" + name, concat("f", name, "f")}))
      return concat("f", name, combined->type->bytes == 4 ? "f" : "");
  return {};
}

} // namespace

std::string operationOfCasLoop(const Function &function) {
  if (function.parameters.size() != 2)
    return {};
  const Var &address = function.parameters[0], &value = function.parameters[1];
  if (address->isReference || value->isReference || !address->type->isPointer() ||
      !value->type->isFloat() || !isSame(address->type->element, value->type))
    return {};
  std::set<Var> addresses = {address};
  const auto isAddress = [&](Ref pointer) {
    while (pointer->is(Kind::Convert) && pointer->type->isPointer())
      pointer = pointer->operand(0);
    return addresses.contains(loadedBy(pointer));
  };
  // Declarations, the loop, and a `return`.
  Ref loop;
  for (const Ref &statement : statementsOf(function.body)) {
    const bool isPassive = statement->is(Kind::Let) ? !statement->variable->isReference &&
                                                          statement->variable->isPrivate()
                                                    : statement->is(Kind::Return) && loop;
    if (statement->is(Kind::Loop, "do") && !loop)
      loop = statement;
    else if (!isPassive || (statement->operand(0) && !isPure(statement->operand(0))))
      return {};
    else if (statement->is(Kind::Let) && statement->operand(0) && isAddress(statement->operand(0)))
      addresses.insert(statement->variable);
  }
  // do { assumed = old; old = atomicCAS(address, assumed, ...); } while (assumed != old);
  const Refs steps = loop ? statementsOf(loop->operand(kLoopBody)) : Refs();
  Var assumed, old;
  const Ref copied = steps.size() == 2 ? storedBy(steps[0], assumed) : nullptr;
  const Ref swap = copied ? storedBy(steps[1], old) : nullptr;
  if (!swap || !swap->is(Kind::Atomic) || swap->identity != "atomicCAS" || assumed == old ||
      loadedBy(copied) != old || !assumed->isPrivate() || !old->isPrivate() ||
      swap->type->bytes != value->type->bytes || !isAddress(swap->operand(0)) ||
      loadedBy(swap->operand(1)) != assumed)
    return {};
  const Ref &test = loop->operand(kLoopCondition);
  const Ref combined = reinterpretedBy(swap->operand(2));
  if (!test->is(Kind::Binary, "!=") ||
      std::set{loadedBy(test->operand(0)), loadedBy(test->operand(1))} != std::set{assumed, old} ||
      !combined || combined->operands.size() != 2 || !isSame(combined->type, value->type))
    return {};
  for (const size_t side : {0, 1})
    if (const Ref found = reinterpretedBy(combined->operand(side));
        loadedBy(found) == assumed && loadedBy(combined->operand(1 - side)) == value)
      return operationOf(combined);
  return {};
}

} // namespace cuperf::ir
