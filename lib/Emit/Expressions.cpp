#include "Emit/Precedence.h"
#include "Emit/Printer.h"
#include "IR/Build.h"
#include "IR/Query.h"

#include <algorithm>
#include <climits>

namespace cuperf::emit {

using namespace ir;

namespace {

int precedenceOfOperator(std::string_view operation) {
  static const std::pair<std::set<std::string_view>, int> levels[] = {
      {{","}, kComma},
      {{"||"}, kLogicalOr},
      {{"&&"}, kLogicalAnd},
      {{"|"}, kBitOr},
      {{"^"}, kBitXor},
      {{"&"}, kBitAnd},
      {{"==", "!="}, kEquality},
      {{"<", "<=", ">", ">="}, kRelation},
      {{"<<", ">>"}, kShift},
      {{"+", "-"}, kSum},
      {{"*", "/", "%"}, kProduct}};
  for (const auto &[operations, level] : levels)
    if (operations.contains(operation))
      return level;
  return kAssignment;
}

bool isInfix(const Node &node) {
  return node.is(Kind::Binary) || (node.syntax == Syntax::Operator && node.operands.size() == 2 &&
                                   !isOneOf(node.name, {"()", "[]", "++", "--"}));
}

bool isPrefix(const Node &node) {
  return node.is(Kind::Unary) || node.is(Kind::AddressOf) ||
         (node.is(Kind::Element) && !node.operand(1)) ||
         (node.is(Kind::Store) && isOneOf(node.name, {"++", "--"})) ||
         (node.syntax == Syntax::Operator && node.operands.size() == 1 && node.name != "()");
}

/// What the context would convert to the node, or the node itself.
Ref unconverted(const Ref &node) {
  if (node->is(Kind::Convert) && node->isImplicit && !node->operand(0)->type->isArray()) {
    // What an enumeration becomes by itself, if anything, depends on its declaration.
    const Type &from = node->operand(0)->type;
    const bool isEnumeration = from->isInteger() && !from->isBool() &&
                               !isSame(from, integerType(from->bytes, from->isSigned));
    return isEnumeration && !node->source ? node : node->operand(0);
  }
  const bool isNumber =
      node->is(Kind::Constant) && !node->source && node->name.empty() && !node->type->isBool();
  return isNumber && node->value >= 0 && node->value <= INT_MAX &&
                 isSame(promoted(node->type), node->type)
             ? constant(node->value)
             : node;
}

/// Whether the operands of arithmetic come to `type` without casts.
bool meetIn(const Ref &left, const Ref &right, const Type &type, bool compares) {
  if (!left->type->isArithmetic() || !right->type->isArithmetic() ||
      !isSame(commonType(left->type, right->type), type))
    return false;
  // Compilers warn of a comparison between signed and unsigned.
  const auto keepsSign = [&](const Ref &side) {
    return !side->type->isSigned || type->isSigned || type->isFloat() ||
           constantOf(side).value_or(-1) >= 0;
  };
  return !compares || (keepsSign(left) && keepsSign(right));
}

Ref withoutImpliedConversion(const Node &parent, size_t position) {
  const Ref &own = parent.operand(position);
  Ref plain = unconverted(own);
  const bool tests = own->type->isBool() && plain->type->isScalar() &&
                     ((position == 0 && (parent.is(Kind::If) || parent.is(Kind::Select))) ||
                      parent.is(Kind::Loop) || isOneOf(parent.name, {"!", "&&", "||"}));
  if (plain == own || tests || parent.is(Kind::Return) || parent.is(Kind::Store, "=") ||
      (parent.is(Kind::Let) && !parent.isImplicit))
    return plain;
  if (parent.is(Kind::Invoke) && !parent.source)
    return plain;
  if (parent.is(Kind::Unary) || (parent.is(Kind::Binary) && isOneOf(parent.name, {"<<", ">>"})))
    return isSame(promoted(plain->type), own->type) ? plain : own;
  if (parent.is(Kind::Store))
    return meetIn(parent.operand(0), plain, own->type, false) ? plain : own;
  if (!parent.is(Kind::Binary) || parent.name == ",")
    return own;
  const Ref &other = parent.operand(1 - position);
  const bool compares = isComparison(parent.name);
  if (meetIn(plain, unconverted(other), own->type, compares))
    return plain;
  // One cast is enough, but the user's text has none.
  const bool otherKeepsType = unconverted(other) == other || (position == 1 && !other->source);
  return otherKeepsType && meetIn(plain, other, own->type, compares) ? plain : own;
}

} // namespace

int Printer::precedenceOf(const Node &node) {
  if (isInfix(node))
    return precedenceOfOperator(node.name);
  if (isPrefix(node) || (node.is(Kind::Convert) && !node.type->isRecord()))
    return kPrefix;
  if (node.is(Kind::Store))
    return node.operand(1) ? kAssignment : kPostfix;
  const bool isOfUnknownForm =
      node.is(Kind::Constant) || (node.is(Kind::Opaque) && node.name.empty());
  return node.is(Kind::Select) || isOfUnknownForm ? kAssignment : kPostfix;
}

int Printer::neededBy(const Node &parent, size_t position) {
  if (isInfix(parent)) {
    const int own = precedenceOfOperator(parent.name);
    const int inner = precedenceOf(*bare(parent.operand(position)));
    // Where compilers ask for parentheses that C++ does not.
    if (own == kShift || (own >= kBitOr && own <= kBitAnd && inner != own))
      return kProduct;
    if (own == kLogicalOr && inner != own)
      return kBitOr;
    if (own == kEquality || own == kRelation)
      return kShift;
    return (position == 0) == (own == kAssignment) ? own + 1 : own;
  }
  if (isPrefix(parent) || parent.is(Kind::Convert) || (parent.is(Kind::Store) && position == 0))
    return parent.name.starts_with("post") ? kPostfix : kPrefix;
  if (parent.is(Kind::Select))
    return position == 0 ? kLogicalOr : kAssignment;
  const bool isObject = parent.is(Kind::Element) || parent.is(Kind::Member) ||
                        parent.is(Kind::Invoke) || parent.syntax == Syntax::Method ||
                        parent.syntax == Syntax::Operator;
  if (isObject && position == 0)
    return kPostfix;
  return parent.isStatement() && !parent.is(Kind::Let) ? kComma : kAssignment;
}

std::string Printer::expression(const Ref &code) {
  const Text own = text(code);
  return own.precedence < kAssignment ? concat("(", own.code, ")") : own.code;
}

std::string Printer::condition(const Ref &code) {
  const Text own = text(code);
  return own.precedence < kLogicalAnd ? concat("(", own.code, ")") : own.code;
}

Printer::Text Printer::text(const Ref &node) {
  const auto code = spliced(node);
  if (!code)
    return structure(node);
  if (node->is(Kind::Aggregate) && code->starts_with('{') && !node->type->isArray())
    return {declarator(withConst(node->type, false), "", node) + *code, kPostfix};
  const bool isWord = std::ranges::all_of(*code, isIdentifierChar) && !node->source->isMacro;
  return {*code, node->source->isAtom || isWord ? kPostfix : precedenceOf(*node)};
}

Printer::Text Printer::operandText(const Ref &parent, size_t position) {
  // By its name, a variable or a constant would be bound itself.
  if (const Ref &bound = parent->operand(position);
      bindsCopy(*parent, position) &&
      (bound->is(Kind::Load) || bound->is(Kind::Select) || bound->is(Kind::Constant)))
    return conversion(make(
        {.kind = Kind::Convert, .type = bound->type, .operands = {bound}, .isImplicit = true}));
  const Ref own = withoutImpliedConversion(*parent, position);
  const bool takesBraces =
      (parent->is(Kind::Let) && !parent->isImplicit) || parent->is(Kind::Aggregate);
  if (!own->is(Kind::Aggregate) || !takesBraces || !own->name.empty())
    return text(own);
  return {spliced(own).value_or(concat("{", list(own, 0), "}")), kPostfix};
}

std::string Printer::operand(const Ref &parent, size_t position) {
  const Text own = operandText(parent, position);
  return own.precedence < neededBy(*parent, position) ? concat("(", own.code, ")") : own.code;
}

std::string Printer::list(const Ref &parent, size_t first) {
  Strings parts;
  for (size_t position = first; position < parent->operands.size(); ++position)
    parts.push_back(operand(parent, position));
  return join(parts, ", ");
}

Printer::Text Printer::structure(const Ref &node) {
  if (node->isHidden)
    refuse(node, quote(node), " is not public, so the kernel cannot use it by itself");
  const int precedence = precedenceOf(*node);
  if (isInfix(*node) || (node->is(Kind::Store) && node->operand(1))) {
    const std::string left = operand(node, 0);
    return {concat(left, " ", node->name, " ", operand(node, 1)), precedence};
  }
  if (isPrefix(*node)) {
    const std::string sign = node->is(Kind::AddressOf) ? "&"
                             : node->is(Kind::Element) ? "*"
                                                       : node->name;
    const std::string inner = operand(node, 0);
    return {concat(sign, inner.front() == sign.back() ? " " : "", inner), kPrefix};
  }
  switch (node->kind) {
  case Kind::Constant: {
    const std::string code = node->name.empty() ? number(*node) : node->name;
    return {code, code.starts_with('-') || code.starts_with('(') ? kPrefix : kPostfix};
  }
  case Kind::Literal:
    return {node->name, kPostfix};
  case Kind::Coordinate:
    return {concat(nameOf(builtinOf(*node)), ".", "xyz"[axisOf(*node)]), kPostfix};
  case Kind::Variable:
    return {names_(node->variable), kPostfix};
  case Kind::Load:
    return text(node->operand(0));
  case Kind::Store:
    return {operand(node, 0) + node->name.substr(node->name.size() - 2), kPostfix};
  case Kind::Select:
    return {concat(operand(node, 0), " ? ", operand(node, 1), " : ", operand(node, 2)), precedence};
  case Kind::Convert:
    return conversion(node);
  case Kind::Aggregate:
    return {concat(declarator(withConst(node->type, false), "", node), "{",
                   node->name.empty() ? "" : concat(".", node->name, " = "), list(node, 0), "}"),
            kPostfix};
  case Kind::Element:
    return {concat(operand(node, 0), "[", operand(node, 1), "]"), kPostfix};
  case Kind::Member:
    return node->name.empty() ? text(node->operand(0))
                              : Text{memberAccess(node, node->name), kPostfix};
  case Kind::Lambda: {
    Strings parameters;
    for (const Var &parameter : node->parameters)
      parameters.push_back(declaration(parameter));
    const Var &result = node->variable;
    return {concat("[&](", join(parameters, ", "), ") ",
                   result
                       ? concat("-> ",
                                declarator(result->type, result->isReference ? "&" : "", node), " ")
                       : "",
                   braced(node->operand(0))),
            kPostfix};
  }
  default:
    return {call(node), kPostfix};
  }
}

Printer::Text Printer::conversion(const Ref &node) {
  const Ref &inner = node->operand(0);
  if (inner->type->isArray() && isSame(inner->type->element, node->type->element))
    return text(inner);
  const std::string type = declarator(withConst(node->type, false), "", node);
  if (node->type->isPointer() && inner->type->isPointer() && !node->isImplicit &&
      (node->type->element->isConst || !inner->type->element->isConst) &&
      !inner->type->element->isVolatile)
    return {concat("reinterpret_cast<", type, ">(", expression(inner), ")"), kPostfix};
  return {concat("(", type, ")", operand(node, 0)), kPrefix};
}

std::string Printer::memberAccess(const Ref &parent, const std::string &name) {
  Ref object = parent->operand(0);
  while (object->is(Kind::Member) && object->name.empty())
    object = object->operand(0);
  const bool isArrow = object->is(Kind::Element) && !object->operand(1);
  const Text own = text(isArrow ? object->operand(0) : object);
  return concat(own.precedence < kPostfix ? concat("(", own.code, ")") : own.code,
                isArrow ? "->" : ".", name);
}

std::string Printer::call(const Ref &node) {
  if (node->syntax == Syntax::Construction)
    return concat(declarator(node->type, "", node), "(", list(node, 0), ")");
  if (node->is(Kind::Invoke) || (node->syntax == Syntax::Operator && node->name == "()"))
    return concat(operand(node, 0), "(", list(node, 1), ")");
  if (node->syntax == Syntax::Operator)
    return operand(node, 0) + (node->name == "[]" ? concat("[", list(node, 1), "]") : node->name);
  if (node->name.empty())
    refuse(node, quote(node), " would have to change, and is not understood");
  if (node->identity == kAssembly)
    return concat("asm(\"", node->name, R"( %0, %1;" : "=f"()", operand(node, 0), R"() : "f"()",
                  operand(node, 1), "))");
  if (node->syntax == Syntax::Method)
    return concat(memberAccess(node, node->name), "(", list(node, 1), ")");
  return concat(node->source ? node->name : nameOfFunction_(node->name), "(", list(node, 0), ")");
}

std::string Printer::number(const Node &node) {
  const Type &type = node.type;
  if (type->isBool())
    return node.value ? "true" : "false";
  if (type->spelling == "unsigned")
    return node.value == UINT_MAX ? "0xffffffffu" : concat(node.value, "u");
  const std::string digits = node.value == INT64_MIN ? "(-0x7fffffffffffffff - 1)"
                             : node.value == INT_MIN ? "(-0x7fffffff - 1)"
                                                     : concat(node.value);
  return isSame(type, intType())         ? digits
         : type->spelling == "long long" ? digits + (digits.ends_with(')') ? "" : "ll")
                                         : concat("(", declarator(type, "", nullptr), ")", digits);
}

std::string Printer::declarator(const Type &type, const std::string &name, const Ref &user) {
  const std::string qualifiers =
      concat(type->isConst ? "const " : "", type->isVolatile ? "volatile " : "");
  if (type->isArray())
    return declarator(
        type->element,
        concat(name.starts_with('*') || name.starts_with('&') ? concat("(", name, ")") : name, "[",
               type->extent ? expression(type->extent) : "", "]"),
        user);
  if (!type->spelling.empty())
    return concat(qualifiers, type->spelling, name.empty() ? "" : " ", name);
  if (!type->isPointer())
    refuse(user, "the type of ", quote(user), " has no name that a generated kernel could use");
  return declarator(type->element, concat("*", qualifiers, name), user);
}

std::string Printer::declaration(const Var &variable) {
  Node user{.kind = Kind::Variable, .variable = variable};
  user.source = std::make_shared<const Source>(Source{variable->where, {}, variable->name});
  return declarator(variable->isConstexpr ? withConst(variable->type, false) : variable->type,
                    concat(variable->isReference ? "&" : "", names_(variable)),
                    make(std::move(user)));
}

} // namespace cuperf::emit
