#include "IR/Verify.h"

#include "IR/Dump.h"
#include "IR/Query.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

bool isValue(const Ref &node) { return node && !node->isStatement() && !node->isPlace(); }
bool isStatement(const Ref &node) { return node && node->isStatement(); }
bool isTruth(const Ref &node) { return isValue(node) && node->type->isBool(); }

bool hasRightOperands(const Node &node) {
  const Ref &first = node.operand(0);
  const Ref &second = node.operand(1);
  switch (node.kind) {
  case Kind::Unary:
    return isValue(first);
  case Kind::Binary:
    return node.name == ","
               ? first && second
               : isValue(first) && isValue(second) &&
                     (isOneOf(node.name, {"<<", ">>"}) || !first->type->isArithmetic() ||
                      !second->type->isArithmetic() || isSame(first->type, second->type));
  case Kind::Select:
    return isTruth(first) && second && node.operand(2);
  case Kind::AddressOf:
  case Kind::Load:
    return first && first->isPlace();
  case Kind::Store:
    return first && first->isPlace() && (!second || isValue(second));
  case Kind::Element:
    return first && first->type->element && (!second || second->type->isInteger());
  case Kind::Variable:
  case Kind::Let:
    return node.variable != nullptr;
  case Kind::Call:
    return node.callee && node.callee->parameters.size() == node.operands.size();
  case Kind::Block:
    return std::ranges::all_of(node.operands, isStatement);
  case Kind::If:
    return isTruth(first) && isStatement(second);
  case Kind::Loop:
    return isStatement(first) && (!second || isTruth(second)) &&
           isStatement(node.operand(kLoopBody));
  default:
    return true;
  }
}

} // namespace

std::optional<std::string> findFlaw(const Ref &code, const std::vector<Var> &parameters) {
  if (const Ref flawed = findNode(code, [](const Ref &node) { return !hasRightOperands(*node); }))
    return concat("the operands of ", dump(flawed).substr(0, 200), " are malformed");
  if (const Ref jump = jumpOutOf(code); jump && !jump->is(Kind::Return))
    return "a jump has no loop";
  for (const Var &variable : freeVariablesOf(code))
    if (variable->isPrivate() && std::ranges::find(parameters, variable) == parameters.end())
      return concat("`", variable->name, "` is not declared");
  return std::nullopt;
}

} // namespace cuperf::ir
