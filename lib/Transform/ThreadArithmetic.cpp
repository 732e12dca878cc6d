#include "Transform/ThreadArithmetic.h"

#include "Analysis/Liveness.h"
#include "IR/Build.h"
#include "IR/Dump.h"
#include "IR/Query.h"

#include <algorithm>

namespace cuperf::ir {

int64_t ThreadArithmetic::Thread::compute(const Ref &formula) {
  const Node &node = *formula;
  const Ref &first = node.operand(0);
  const Ref &second = node.operand(1);
  const auto apply = [&](std::string_view operation, int64_t a, int64_t b, const Type &type) {
    const auto result = ir::compute(operation, a, b, type);
    isUndefined |= !result;
    return result.value_or(0);
  };
  switch (node.kind) {
  case Kind::Constant:
    return node.value;
  case Kind::Coordinate:
    return (builtinOf(node) == Builtin::ThreadIdx ? index : block)[axisOf(node)];
  case Kind::Variable:
    isUndefined |= !values.contains(node.variable);
    return values[node.variable];
  case Kind::Let:
    return values[node.variable] = compute(first);
  case Kind::Select:
    return compute(node.operand(compute(first) ? 1 : 2));
  case Kind::Binary: {
    const int64_t left = compute(first);
    if (node.name == (left ? "||" : "&&"))
      return left;
    return node.name == "," ? compute(second)
                            : apply(node.name, left, compute(second), first->type);
  }
  case Kind::Store: {
    int64_t value = second ? compute(second) : 1;
    const int64_t old = node.name == "=" ? 0 : compute(first);
    if (node.name != "=") {
      const char sign = node.name[node.name.size() - 2];
      const bool shifts = sign == '<' || sign == '>';
      const Type type = shifts || !second ? promoted(first->type) : second->type;
      value = apply(std::string(shifts ? 2 : 1, sign), wrapped(old, type), value, type);
    }
    values[first->variable] = wrapped(value, first->type);
    return node.name.starts_with("post") ? old : values[first->variable];
  }
  default: {
    const uint64_t value = compute(first);
    return wrapped(static_cast<int64_t>(node.name == "-"   ? 0 - value
                                        : node.name == "~" ? ~value
                                        : node.name == "!" ? value == 0
                                                           : value),
                   node.type);
  }
  }
}

Ref ThreadArithmetic::formulaOf(const Ref &code, Admits admits, const Ref &at) {
  const auto before = std::pair(inputs, counters);
  const bool declares = code->is(Kind::Let);
  const Ref value = declares || code->is(Kind::Evaluate) ? code->operand(0) : code;
  nodes_ = 0;
  obstacle = code;
  Ref formula = value ? close(value, admits, at) : nullptr;
  if (formula && declares) {
    const Var &variable = code->variable;
    counters.try_emplace(variable);
    formula = variable->isReference || variable->isStatic || !variable->type->isInteger()
                  ? nullptr
                  : withOperands(code, {formula});
  }
  if (!formula)
    std::tie(inputs, counters) = before;
  return formula;
}

bool ThreadArithmetic::isUnambiguous(std::string_view text, const Ref &code) const {
  return !findNode(site_.body, [&](const Ref &node) {
    if (node->is(Kind::Let))
      return !node->variable->name.empty() && findWord(text, node->variable->name) != text.npos &&
             !uses(code, node->variable);
    const std::string_view own = node->is(Kind::Declaration) ? node->source->quotation : "";
    return (own.starts_with("enum") || own.starts_with("using")) &&
           (findWord(own, text) != own.npos ||
            (!node->name.empty() && findWord(text, node->name) != text.npos));
  });
}

Ref ThreadArithmetic::inputFor(const Ref &form, Admits admits, bool mayBeLoose) {
  const bool isConstant = form->is(Kind::Constant);
  for (const Input &input : inputs)
    if (isSameCode(input.form, form) && input.form->name == form->name)
      return input.symbol;
  if (admits < (isConstant ? Constants : Arguments))
    return nullptr;
  return inputs.emplace_back(form, newVariable("input", form->type), mayBeLoose).symbol;
}

Ref ThreadArithmetic::close(const Ref &node, Admits admits, const Ref &at) {
  constexpr int kMaxNodes = 1000;
  obstacle = node;
  if (++nodes_ > kMaxNodes || !node->type->isInteger() || node->type->isVolatile)
    return nullptr;
  const auto before = inputs;
  if (Ref formula = closeOperation(node, admits, at); formula || !site_.isInPlace)
    return formula;
  // A constant that another build may change is known by the nearest text that holds it.
  const std::string text(node->source ? node->source->text : "");
  const auto value = constantOf(node);
  if (!value || text.empty() || !isUnambiguous(text, node) ||
      std::ranges::any_of(freeVariablesOf(node), [&](const Var &each) {
        return std::ranges::count(findAll(loop_, Kind::Let), each, &Node::variable) > 0;
      }))
    return nullptr;
  inputs = before;
  const bool isOperation = !node->operands.empty() && !node->source->isAtom;
  const bool mayBeLoose = !isOperation && node->source->isMacro && site_.hasOtherMacros;
  Node named = *constant(*value, node->type);
  named.name = isOperation || mayBeLoose ? concat("(", text, ")") : text;
  return inputFor(make(std::move(named)), admits, mayBeLoose);
}

Ref ThreadArithmetic::closeOperation(const Ref &node, Admits admits, const Ref &at) {
  switch (node->kind) {
  case Kind::Constant: {
    if (!site_.isInPlace)
      return node->name.empty() || admits == Nothing ? node : inputFor(make(copyOf(node)), admits);
    const std::string_view text = node->source ? node->source->text : "0";
    return !text.empty() && (std::isdigit(text[0]) || isOneOf(text, {"true", "false", "warpSize"}))
               ? node
               : nullptr;
  }
  case Kind::Coordinate:
    return builtinOf(*node) == Builtin::ThreadIdx || builtinOf(*node) == Builtin::BlockDim
               ? node
               : nullptr;
  case Kind::Variable:
    return closeVariable(node, admits, at);
  case Kind::Load:
    return close(node->operand(0), admits, at);
  case Kind::Store:
    if (at || !node->operand(0)->is(Kind::Variable))
      return nullptr;
    [[fallthrough]];
  case Kind::Unary:
  case Kind::Binary:
  case Kind::Select:
  case Kind::Convert: {
    Node formula = copyOf(node);
    for (Ref &operand : formula.operands)
      if (operand) {
        operand = close(operand, admits, at);
        if (!operand)
          return nullptr;
      }
    return make(std::move(formula));
  }
  default:
    return nullptr;
  }
}

Ref ThreadArithmetic::closeVariable(const Ref &node, Admits admits, const Ref &at) {
  const Var &variable = node->variable;
  const Ref &body = site_.body;
  if (!at && counters.contains(variable))
    return node;
  if (!variable->isPrivate() || variable->isReference || variable->isStatic ||
      site_.unsettled.contains(variable->where) ||
      (site_.isInPlace && variable->value && admits != Nothing &&
       isUnambiguous(variable->name, node)))
    return nullptr;
  if (variable->storage == Storage::Parameter && !mayChange(body, variable))
    return !isUnambiguous(variable->name, node) ? nullptr
           : variable == site_.threadParameter  ? convert(threadIndex(), variable->type)
                                                : inputFor(node, admits);
  const bool counts = !at && mayChange(loop_, variable);
  if (counts &&
      (isAddressTaken(body, variable) || std::ranges::count(freeVariablesOf(loop_), variable) == 0))
    return nullptr;
  Ref value;
  if (!counts || exposedUseIn(loop_, variable)) {
    const auto definition = definitionAt(body, variable, at ? at : loop_);
    if (definition)
      value = close(definition->value, counts ? Arguments : admits, definition->statement);
    if (!value)
      return nullptr;
  }
  if (counts)
    counters[variable] = value;
  return counts ? node : value;
}

} // namespace cuperf::ir
