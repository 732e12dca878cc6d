#include "Analysis/Executor.h"
#include "IR/Build.h"
#include "IR/Query.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace cuperf::ir {
namespace {

/// Beyond this, a value counts as unknown rather than as right under so many conditions.
constexpr size_t kMaxNeeds = 16;

/// The same modulo 2^32, so that `i + 0xffffffff` is `i - 1`.
Polynomial withSmallCoefficients(const Polynomial &value) {
  Polynomial sum;
  for (const auto &[monomial, coefficient] : value.terms())
    sum = sum + Polynomial::term(monomial, wrapped(coefficient, intType()));
  return sum;
}

/// `toFit` takes numbers of 64 bits to be far from their end, which a sentinel or a hash is not.
Polynomials toBeFarFromEnd(const Polynomial &value, const Algebra &algebra) {
  Polynomials needs;
  for (const Symbol symbol : value.symbols())
    if (const Polynomial room = (int64_t{1} << 40) - Polynomial::of(symbol);
        algebra[symbol].type->bytes == 8 && !algebra[symbol].type->isSigned &&
        !algebra.isNonNegative(room))
      needs.push_back(room);
  return needs;
}

} // namespace

Executor::Value Executor::unknown(const Type &type) { return {{algebra_.unknown(type)}}; }

Executor::Value Executor::exact(Value value, const Type &type) {
  if (std::exchange(value.mayWrap, false))
    addAll(value.needs, algebra_.toFit(value.value, type));
  return value;
}

Executor::Value Executor::evaluate(const Ref &node) {
  Value value = node->isPlace() ? placeOf(node) : compute(node);
  if (value.needs.size() > kMaxNeeds || !value.value.isSmall())
    static_cast<Number &>(value) = unknown(node->type->isPointer() ? longType() : node->type);
  if (value.mayWrap && algebra_.toFit(value.value, node->type).empty())
    value.mayWrap = false;
  if (isTrial_ || node->isPlace() || !node->type->isArithmetic() || ambiguous_.contains(node.get()))
    return value;
  const auto [entry, isNew] = result_.numbers.try_emplace(node.get(), value);
  if (!isNew && entry->second.value != value.value) {
    result_.numbers.erase(entry);
    ambiguous_.insert(node.get());
  }
  return value;
}

Executor::Value Executor::compute(const Ref &node) {
  const Type &type = node->type;
  const Ref &first = node->operand(0);
  switch (node->kind) {
  case Kind::Constant:
    // Above 2^63, a polynomial's number would be negative.
    if (node->value < 0 && !type->isSigned)
      return function(concat(node->value), type, {});
    if (node->name.empty())
      return {{node->value}};
    return {{Polynomial::of(algebra_.leaf({nullptr, concat(node->name, " ", node->value)},
                                          {.kind = Meaning::Kind::Uniform,
                                           .type = type,
                                           .form = node,
                                           .value = node->value,
                                           .isOnHost = true}))}};
  case Kind::Literal:
    return type->isPointer()
               ? Value{{},
                       {algebra_.leaf({nullptr, node->identity}, {Meaning::Kind::Buffer, type})}}
               : function(node->identity, type, {});
  case Kind::Coordinate:
    return {{algebra_.of(builtinOf(*node), axisOf(*node))}};
  case Kind::Unary:
    if (node->name == "+")
      return evaluate(first);
    if (node->name == "-" && type->isInteger())
      return arithmetic("-", {}, evaluate(first), type, type);
    return function(node->name, type, {evaluate(first)}, node);
  case Kind::Binary: {
    const Value left = evaluate(first);
    Value right;
    if (node->name == "&&" || node->name == "||") {
      branch(first, left, [&](bool holds) {
        if (holds == (node->name == "&&"))
          right = evaluate(node->operand(1));
      });
      return function(node->name, type, {left, right}, node);
    }
    right = evaluate(node->operand(1));
    return node->name == ","
               ? right
               : arithmetic(node->name, left, right, first->type, node->operand(1)->type);
  }
  case Kind::Select: {
    const Value condition = evaluate(first);
    std::array<Value, 2> arms;
    branch(first, condition,
           [&](bool holds) { arms[holds] = evaluate(node->operand(holds ? 1 : 2)); });
    return merged(arms[true], arms[false], node->givesPlace ? pointerTo(type) : type, &condition);
  }
  case Kind::Convert:
    return first->type->isArray() ? placeOf(first) : converted(evaluate(first), first->type, type);
  case Kind::Aggregate: {
    if (type->isScalar() && first)
      return evaluate(first);
    if (type->isInteger())
      return {};
    Object object;
    // Each branch would copy a table's numbers.
    constexpr int64_t kLargestFollowed = 256;
    const bool isTable = type->bytes > kLargestFollowed && innermost(type)->isArithmetic();
    for (size_t position = 0; position < node->operands.size(); ++position) {
      const Ref &part = node->operands[position];
      const Value value = evaluate(part);
      if (!isTable && (type->isArray() || position < type->offsets.size()))
        write(object, type->isArray() ? position * part->type->bytes : type->offsets[position],
              part->type, value);
      else
        escape(value);
    }
    Value all = unknown(type);
    all.object = type->isScalar() ? nullptr : std::make_shared<const Object>(std::move(object));
    return all;
  }
  case Kind::AddressOf:
    return placeOf(first);
  case Kind::Load:
    return first->isBitField ? (load(placeOf(first), type, node), unknown(type))
                             : load(placeOf(first), type, node);
  case Kind::Store:
    return update(node);
  case Kind::Lambda: {
    Value closure = unknown(type);
    closure.closure = node;
    return closure;
  }
  case Kind::Call:
    return call(node, node->callee->parameters, node->callee->body, 0);
  case Kind::Invoke:
    if (const Ref lambda = evaluate(ir::valueOf(first)).closure)
      return call(node, lambda->parameters, lambda->operand(0), 1);
    note(unknown(pointerTo(charType())), charType(), node, true, true);
    return opaque(node);
  case Kind::Opaque:
    return opaque(node);
  default:
    break;
  }
  std::vector<Value> arguments;
  for (const Ref &operand : node->operands)
    arguments.push_back(evaluate(ir::valueOf(operand)));
  if (isOneOf(node->identity, {"__mul24", "__umul24"}) &&
      algebra_.isKnown(arguments[0].value + arguments[1].value)) {
    Value product = arithmetic("*", arguments[0], arguments[1], type, type);
    for (const Value &factor : arguments)
      for (const Polynomial &need : {factor.value, (1 << 23) - 1 - factor.value})
        if (!algebra_.isNonNegative(need))
          addAll(product.needs, {need});
    product.mayWrap = true;
    return product;
  }
  if (node->is(Kind::Atomic))
    store(arguments.front(), first->type->element, unknown(type), node);
  return node->is(Kind::Intrinsic) && type->isArithmetic()
             ? function(node->identity, type, arguments, node)
             : unknown(type);
}

Executor::Value Executor::update(const Ref &node) {
  const Ref &target = node->operand(0);
  const Ref &source = node->operand(1);
  const Type &type = target->type;
  Value value = source ? evaluate(source) : Value{{1}};
  const Value place = placeOf(target);
  Value old;
  if (node->name != "=") {
    const std::string operation = source ? node->name.substr(0, node->name.size() - 1)
                                         : node->name.substr(node->name.size() - 1);
    const Type given = source ? source->type : intType();
    const bool keepsType = type->isPointer() || operation == "<<" || operation == ">>";
    const Type common = keepsType ? promoted(type) : commonType(type, given);
    old = load(place, type, nullptr);
    value = converted(arithmetic(operation, converted(old, type, common),
                                 keepsType ? value : converted(value, given, common), common,
                                 keepsType ? given : common),
                      common, type);
  }
  if (target->isBitField || value.needs.size() > kMaxNeeds || !value.value.isSmall())
    static_cast<Number &>(value) = old = unknown(type->isPointer() ? longType() : type);
  store(place, type, value, node);
  return node->name.starts_with("post") ? old : value;
}

Executor::Value Executor::moved(const Value &pointer, const Value &count, const Type &countType,
                                int64_t bytes) {
  const Value elements = exact(count, countType);
  Value place{{algebra_.recombine(pointer.value + elements.value * bytes), pointer.needs},
              pointer.buffers};
  addAll(place.needs, elements.needs);
  return place;
}

Executor::Value Executor::arithmetic(const std::string &operation, const Value &left,
                                     const Value &right, const Type &leftType,
                                     const Type &rightType) {
  const bool compares = isComparison(operation);
  if (leftType->isPointer() != rightType->isPointer() && !compares) {
    const int64_t sign = operation == "-" ? -1 : 1;
    return leftType->isPointer() ? moved(left, right, rightType, sign * leftType->element->bytes)
                                 : moved(right, left, leftType, rightType->element->bytes);
  }
  const Type type = compares ? boolType() : leftType->isPointer() ? longType() : leftType;
  if (!leftType->isInteger() || !rightType->isInteger())
    return function(concat(operation, leftType->name, " of others"), type, {left, right});
  const auto shift = right.value.number();
  if ((operation == "<<" || operation == ">>") && shift >= 0 && shift < 31 &&
      (operation == "<<" || (!left.mayWrap && algebra_.isNonNegative(left.value)))) {
    Value product = arithmetic(operation == "<<" ? "*" : "/", left,
                               {{int64_t{1} << *shift, right.needs}}, type, type);
    product.mayWrap |= operation == "<<";
    return product;
  }
  if (operation == "&" && shift > 0 && std::has_single_bit<uint64_t>(*shift + 1ull) &&
      shift < (1 << 30) && !left.mayWrap && algebra_.isNonNegative(left.value))
    return arithmetic("%", left, {{*shift + 1, right.needs}}, type, type);
  const bool isSmall = std::bit_width<uint64_t>(left.value.largestCoefficient()) +
                           std::bit_width<uint64_t>(right.value.largestCoefficient()) <
                       56;
  Value result{{0, left.needs}};
  addAll(result.needs, right.needs);
  if (isOneOf(operation, {"+", "-"}) || (operation == "*" && isSmall)) {
    result.value = algebra_.recombine(operation == "*"   ? left.value * right.value
                                      : operation == "+" ? left.value + right.value
                                                         : left.value - right.value);
    result.mayWrap = left.mayWrap || right.mayWrap || !type->isSigned;
    if (type->bytes == 4 && result.mayWrap)
      result.value = result.value.number() ? wrapped(*result.value.number(), type)
                                           : withSmallCoefficients(result.value);
    return result;
  }
  // A sum that is divided may be a hash, which is meant to wrap; so no condition is made of that.
  if (isOneOf(operation, {"/", "%"}) && !left.mayWrap && !right.mayWrap) {
    result.value = algebra_.divide(operation, left.value, right.value, type);
    if (!left.value.symbol() && left.value.quotientBy(right.value) != 0)
      addAll(result.needs, toBeFarFromEnd(left.value, algebra_));
    // The launcher divides only by what is above zero, so that it cannot trap.
    if (!result.value.number() && algebra_.isOnHost(left.value) && algebra_.isOnHost(right.value) &&
        !algebra_.isNonNegative(right.value))
      addAll(result.needs, {right.value});
    return result;
  }
  const Ref pattern = isOneOf(operation, {"/", "%"})
                          ? Ref()
                          : binary(operation, zeroOf(leftType), zeroOf(rightType));
  if (compares) {
    result = function(operation, type, {exact(left, leftType), exact(right, rightType)}, pattern);
    const Polynomial gap = left.value - right.value;
    if (leftType->bytes == 8 && (algebra_.isNonNegative(gap) || algebra_.isNonNegative(0 - gap)))
      for (const Value *side : {&left, &right})
        if (!side->value.symbol())
          addAll(result.needs, toBeFarFromEnd(side->value, algebra_));
    // Compilers warn of a test that the types decide, should the launcher repeat it.
    for (const int sign : {-1, 0, 1})
      if (const bool isOrder =
              operation.size() == 1 || (operation[0] != '=' && operation[0] != '!');
          algebra_.isOnHost(gap) && !algebra_.valueOf(gap) &&
          (sign != 0
               ? algebra_.proves(gap * sign - 1, {})
               : isOrder && algebra_.proves(isOneOf(operation, {"<", ">="}) ? gap : 0 - gap, {})))
        result.value = *ir::compute(operation, sign, 0, intType());
    return result;
  }
  result = function(operation + " wrapping", type, {left, right}, pattern);
  // A mask bounds it, and so does the divisor of an unsigned number.
  if (Meaning &meaning = algebra_[*result.value.symbol()];
      !right.mayWrap && ((operation == "&" && algebra_.isNonNegative(right.value)) ||
                         (operation == "%" && !type->isSigned))) {
    meaning.least = 0;
    meaning.most = right.value - (operation == "%");
    meaning.needs = {*meaning.most};
  }
  return result;
}

Executor::Value Executor::converted(const Value &value, const Type &from, const Type &to) {
  if (isSame(from, to) || (from->isPointer() && to->isPointer()))
    return value;
  if (!from->isInteger() || !to->isInteger()) {
    if (!to->isBool() && !to->isVoid())
      escape(value);
    return to->isArithmetic() && from->isScalar() ? function("convert " + from->name, to, {value})
                                                  : unknown(to);
  }
  if (const auto number = value.value.number();
      number && (to->isSigned || to->bytes < 8 || *number >= 0))
    return {{wrapped(wrapped(*number, from), to), value.needs}};
  if (to->isBool())
    return arithmetic("!=", value, {}, promoted(from), promoted(from));
  if ((to->bytes < 4 || (to->bytes < from->bytes && algebra_.isOnHost(value.value))) &&
      (value.mayWrap || !algebra_.toFit(value.value, to).empty()))
    return function("convert " + from->name, to, {value}, convert(zeroOf(from), to));
  Value result = to->bytes > from->bytes ? exact(value, from) : value;
  if (from->bytes == 8 && to->bytes == 8 && to->isSigned) {
    const Polynomials needs = toBeFarFromEnd(value.value, algebra_);
    if (std::ranges::any_of(needs, [&](const Polynomial &need) {
          return !algebra_.isOnHost(need) && !algebra_.has(need, Meaning::Kind::Counter);
        }))
      return function("convert " + from->name, to, {value}, convert(zeroOf(from), to));
    addAll(result.needs, needs);
  }
  result.mayWrap |= to->bytes >= 4 && !holdsAllOf(to, from);
  return result;
}

/// With a `node`, the result has its form, around the forms of the operands.
Executor::Value Executor::function(const std::string &operation, const Type &type,
                                   const std::vector<Value> &operands, const Ref &node) {
  Meaning meaning{.type = withConst(type, false), .operation = operation};
  Value result;
  Refs forms;
  for (const Value &operand : operands) {
    if (operand.object || operand.buffers.size() > 1)
      return unknown(type);
    meaning.operands.push_back(operand.buffers.empty()
                                   ? operand.value
                                   : operand.value + Polynomial::of(*operand.buffers.begin()));
    addAll(result.needs, operand.needs);
    if (const Type own = node ? node->operand(forms.size())->type : voidType();
        own->isInteger() && type->isInteger())
      if (const Ref form = algebra_.isKnown(operand.value)
                               ? algebra_.formOf(operand.value, promoted(own))
                               : nullptr)
        forms.push_back(convert(form, own));
  }
  const bool isExtremum =
      node && node->is(Kind::Intrinsic) && operands.size() == 2 && type->isInteger() &&
      (isOneOf(operation, {"min", "max"}) || operation.starts_with("std::min<") ||
       operation.starts_with("std::max<"));
  const bool isLeast = operation.find("min") != std::string::npos;
  if (node && forms.size() == operands.size() && (isExtremum || !node->is(Kind::Intrinsic))) {
    Node form = copyOf(node);
    form.operands = forms;
    meaning.form = isExtremum ? convert(select(binary(isLeast ? "<" : ">", convert(forms[0], type),
                                                      convert(forms[1], type)),
                                               convert(forms[0], type), convert(forms[1], type)),
                                        type)
                              : make(std::move(form));
    // The host takes a shift's distance modulo the width, and the device does not.
    meaning.isOnHost = (!operation.starts_with("<<") && !operation.starts_with(">>")) ||
                       algebra_.valueOf(operands[1].value).has_value();
  }
  if (isExtremum && !operands[0].mayWrap && !operands[1].mayWrap &&
      isSame(node->operand(0)->type, node->operand(1)->type)) {
    meaning.choice = isLeast ? Meaning::Choice::Least : Meaning::Choice::Greatest;
    const size_t limit = algebra_.isOnHost(operands[0].value) ? 0 : 1;
    (isLeast ? meaning.most : meaning.least) = operands[limit].value;
    // The other end, where both operands are known to keep to it.
    if (const auto inner = operands[1 - limit].value.symbol();
        !isLeast && inner && algebra_[*inner].most) {
      meaning.most = algebra_[*inner].most;
      meaning.needs = algebra_[*inner].needs;
      meaning.needs.push_back(*meaning.most - operands[limit].value);
    } else if (isLeast) {
      meaning.least = 0;
      meaning.needs = {operands[0].value, operands[1].value};
    }
  }
  if (node && node->is(Kind::Select) && type->isInteger() &&
      std::ranges::none_of(operands, &Value::mayWrap))
    meaning.choice = Meaning::Choice::Select;
  result.value = algebra_.apply(std::move(meaning));
  return result;
}

} // namespace cuperf::ir
