#include "IR/Query.h"

#include "IR/Build.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

bool reaches(const Ref &root, const std::function<bool(const Ref &)> &isWanted,
             std::set<const Function *> &seen, Ref &found) {
  walk(root, [&](const Ref &node) {
    if (!found && isWanted(node))
      found = node;
    if (!found && node->callee && seen.insert(node->callee.get()).second)
      reaches(node->callee->body, isWanted, seen, found);
    return !found;
  });
  return found != nullptr;
}

Ref jumpOut(const Ref &code, bool catchesBreak, bool catchesContinue) {
  if (!code || !code->isStatement())
    return nullptr;
  if (code->is(Kind::Return) || (code->is(Kind::Break) && !catchesBreak) ||
      (code->is(Kind::Continue) && !catchesContinue))
    return code;
  const bool isLoop = code->is(Kind::Loop);
  for (const Ref &part : code->operands)
    if (Ref jump = jumpOut(part, catchesBreak || isLoop || code->is(Kind::Switch),
                           catchesContinue || isLoop))
      return jump;
  return nullptr;
}

/// Whether the operand, a place, is only read there or made part of another place.
bool onlyReads(const Node &user, size_t position) {
  if (user.is(Kind::Call))
    return user.callee->parameters[position]->type->isConst;
  return user.is(Kind::Load) || user.is(Kind::Intrinsic) || user.is(Kind::Member) ||
         user.is(Kind::Element) || user.is(Kind::Evaluate) ||
         (user.is(Kind::Invoke) && position == 0) ||
         (user.is(Kind::Let) && user.variable->type->isConst);
}

/// Whether it changes what lies outside the function whose own variables are `own`.
bool changesOthers(const Ref &code, const std::set<Var> &own) {
  return findNode(code, [&](const Ref &node) {
           if (node->is(Kind::Store))
             return !own.contains(holderOf(node->operand(0)));
           if (!node->is(Kind::Call))
             return node->is(Kind::Atomic) || node->is(Kind::Barrier) || node->is(Kind::Invoke) ||
                    node->is(Kind::Collective) || node->is(Kind::Opaque);
           std::set<Var> inner;
           for (const Var &parameter : node->callee->parameters)
             if (!parameter->isReference)
               inner.insert(parameter);
           for (const Ref &let : findAll(node->callee->body, Kind::Let))
             if (let->variable->storage == Storage::Local && !let->variable->isReference)
               inner.insert(let->variable);
           return changesOthers(node->callee->body, inner);
         }) != nullptr;
}

} // namespace

const Ref &Node::operand(size_t position) const {
  static const Ref none;
  return position < operands.size() ? operands[position] : none;
}

void walk(const Ref &root, const std::function<bool(const Ref &)> &visit) {
  if (!root || !visit(root))
    return;
  if (root->is(Kind::Let))
    for (const Ref &extent : extentsOf(root->variable->type))
      walk(extent, visit);
  for (const Refs *parts : {&root->operands, &root->mentions})
    for (const Ref &part : *parts)
      walk(part, visit);
}

Ref findNode(const Ref &root, const std::function<bool(const Ref &)> &isWanted) {
  Ref found;
  walk(root, [&](const Ref &node) {
    if (!found && isWanted(node))
      found = node;
    return !found;
  });
  return found;
}

Ref findReachable(const Ref &root, const std::function<bool(const Ref &)> &isWanted) {
  std::set<const Function *> seen;
  Ref found;
  reaches(root, isWanted, seen, found);
  return found;
}

Refs findAll(const Ref &root, Kind kind) {
  Refs found;
  walk(root, [&](const Ref &node) {
    if (node->is(kind))
      found.push_back(node);
    return true;
  });
  return found;
}

bool contains(const Ref &root, const Ref &node) {
  return findNode(root, [&](const Ref &each) { return each == node; }) != nullptr;
}

bool contains(const Ref &root, Kind kind) {
  return findNode(root, [&](const Ref &each) { return each->is(kind); }) != nullptr;
}

size_t sizeOf(const Ref &root) {
  size_t size = 0;
  walk(root, [&](const Ref &node) {
    size += !node->is(Kind::Load) && !node->isImplicit;
    return true;
  });
  return size;
}

Refs extentsOf(const Type &type) {
  Refs extents;
  for (Type part = type; part->isArray() && part->extent; part = part->element)
    extents.emplace_back(part->extent);
  return extents;
}

Refs statementsOf(const Ref &code) {
  return !code ? Refs() : code->is(Kind::Block) ? code->operands : Refs{code};
}

Ref bare(const Ref &expression) {
  const bool wraps = expression && (expression->is(Kind::Load) ||
                                    (expression->is(Kind::Convert) && expression->isImplicit));
  return wraps ? bare(expression->operand(0)) : expression;
}

Var variableOf(const Ref &expression) {
  const Ref node = bare(expression);
  return node && node->is(Kind::Variable) ? node->variable : nullptr;
}

bool bindsCopy(const Node &parent, size_t position) {
  const Ref &closure = parent.operand(0);
  const Var bound = parent.is(Kind::Let)    ? parent.variable
                    : parent.is(Kind::Call) ? parent.callee->parameters[position]
                    : parent.is(Kind::Invoke) && closure->is(Kind::Lambda) && position > 0
                        ? closure->parameters[position - 1]
                        : nullptr;
  return bound && bound->isReference && !parent.operand(position)->isPlace();
}

Var holderOf(const Ref &place) {
  if (place->is(Kind::Member) || (place->is(Kind::Element) && place->operand(0)->type->isArray()))
    return holderOf(place->operand(0));
  return place->is(Kind::Variable) ? place->variable : nullptr;
}

bool uses(const Ref &code, const Var &variable) {
  return findNode(code, [&](const Ref &node) {
           return node->is(Kind::Variable) && node->variable == variable;
         }) != nullptr;
}

std::vector<Var> freeVariablesOf(const Ref &code) {
  std::vector<Var> free;
  std::multiset<Var> bound;
  const std::function<void(const Ref &)> visit = [&](const Ref &node) {
    if (!node)
      return;
    if (node->is(Kind::Variable) && !bound.contains(node->variable) &&
        std::ranges::find(free, node->variable) == free.end())
      free.push_back(node->variable);
    if (node->is(Kind::Let))
      std::ranges::for_each(extentsOf(node->variable->type), visit);
    std::vector<Var> declared = node->parameters;
    bound.insert(declared.begin(), declared.end());
    Refs parts = node->operands;
    if (node->is(Kind::Loop)) {
      parts = statementsOf(parts.front());
      parts.insert(parts.end(), node->operands.begin() + 1, node->operands.end());
    }
    for (const Ref &part : parts) {
      visit(part);
      if (part && part->is(Kind::Let))
        bound.insert(declared.emplace_back(part->variable));
    }
    std::ranges::for_each(node->mentions, visit);
    for (const Var &variable : declared)
      bound.erase(bound.find(variable));
  };
  visit(code);
  return free;
}

bool mayChange(const Ref &code, const Var &variable) {
  return findNode(code, [&](const Ref &node) {
           for (size_t position = 0; position < node->operands.size(); ++position)
             if (const Ref &part = node->operands[position]; part && part->isPlace() &&
                                                             holderOf(part) == variable &&
                                                             !onlyReads(*node, position))
               return true;
           return false;
         }) != nullptr;
}

bool isUpdateOf(const Ref &statement, const Var &variable) {
  const Ref &store = statement->operand(0);
  return statement->is(Kind::Evaluate) && store->is(Kind::Store) &&
         store->operand(0)->is(Kind::Variable) && store->operand(0)->variable == variable &&
         !mayChange(store->operand(1), variable);
}

bool isAddressTaken(const Ref &code, const Var &variable) {
  return findNode(code, [&](const Ref &node) {
           if (node->is(Kind::Lambda))
             return uses(node, variable);
           const bool looksInside = node->is(Kind::Load) || node->is(Kind::Store) ||
                                    node->is(Kind::Member) || node->is(Kind::Element) ||
                                    node->is(Kind::Evaluate);
           return !looksInside && std::ranges::any_of(node->operands, [&](const Ref &part) {
             return part && part->isPlace() && holderOf(part) == variable;
           });
         }) != nullptr;
}

unsigned effectsOf(const Ref &code) {
  unsigned effects = kNoEffect;
  findReachable(code, [&](const Ref &node) {
    effects |= node->effects;
    return false;
  });
  return effects;
}

Ref findEffect(const Ref &code, unsigned effects) {
  return findNode(code, [&](const Ref &node) {
    return ((node->effects | (node->callee ? effectsOf(node->callee->body) : 0)) & effects) != 0;
  });
}

bool isPure(const Ref &expression) {
  return !changesOthers(expression, {}) && !findReachable(expression, [](const Ref &node) {
    return node->is(Kind::Load) && node->operand(0)->type->isVolatile;
  });
}

bool isArithmetic(const Ref &expression) {
  return isPure(expression) &&
         !findReachable(expression,
                        [](const Ref &node) {
                          const Var holder = node->isPlace() ? holderOf(node) : nullptr;
                          const bool isKept =
                              holder && (holder->isPrivate() || holder->storage >= Storage::Launch);
                          return node->isPlace() && !isKept;
                        }) &&
         !findNode(expression, [](const Ref &node) {
           return node->is(Kind::Variable) && node->variable->isReference;
         });
}

Ref jumpOutOf(const Ref &code) { return jumpOut(code, false, false); }
Ref returnIn(const Ref &code) { return jumpOut(code, true, true); }

bool alwaysReturns(const Ref &code) {
  if (code && code->is(Kind::If))
    return alwaysReturns(code->operand(kThen)) && alwaysReturns(code->operand(kElse));
  return code && (code->is(Kind::Return) ||
                  (code->is(Kind::Block) && std::ranges::any_of(code->operands, alwaysReturns)));
}

bool isComparison(std::string_view operation) {
  return isOneOf(operation, {"<", "<=", ">", ">=", "==", "!="});
}

std::optional<int64_t> compute(std::string_view operation, int64_t left, int64_t right,
                               const Type &type) {
  const auto a = static_cast<uint64_t>(left);
  const auto b = static_cast<uint64_t>(right);
  if (isComparison(operation)) {
    const auto order = type->isSigned ? left <=> right : a <=> b;
    return order == 0  ? operation.ends_with('=') && operation != "!="
           : order < 0 ? operation.starts_with('<') || operation == "!="
                       : operation.starts_with('>') || operation == "!=";
  }
  std::optional<uint64_t> result;
  if (operation == "/" || operation == "%") {
    if (right == 0 || (type->isSigned && right == -1))
      return std::nullopt;
    result = type->isSigned ? (operation == "/" ? left / right : left % right)
                            : (operation == "/" ? a / b : a % b);
  } else if (operation == "<<" || operation == ">>") {
    if (b >= static_cast<uint64_t>(8 * type->bytes) || b >= 64)
      return std::nullopt;
    result = operation == "<<" ? a << b : type->isSigned ? left >> b : a >> b;
  }
  const std::pair<std::string_view, uint64_t> others[] = {
      {"+", a + b}, {"-", a - b}, {"*", a * b},   {"&", a & b},
      {"|", a | b}, {"^", a ^ b}, {"&&", a && b}, {"||", a || b}};
  for (const auto &[name, value] : others)
    if (name == operation)
      result = value;
  return result ? std::optional(wrapped(*result, type)) : std::nullopt;
}

std::optional<int64_t> constantOf(const Ref &expression) {
  if (!expression || !expression->type->isInteger())
    return std::nullopt;
  const Node &node = *expression;
  if (node.is(Kind::Constant))
    return node.value;
  if (node.is(Kind::Variable))
    return node.variable->value;
  const bool isOperator = node.is(Kind::Load) || node.is(Kind::Convert) || node.is(Kind::Unary) ||
                          node.is(Kind::Binary) || node.is(Kind::Select);
  const auto first = isOperator ? constantOf(node.operand(0)) : std::nullopt;
  if (!first)
    return std::nullopt;
  if (node.is(Kind::Select))
    return constantOf(node.operand(*first ? 1 : 2));
  if (node.is(Kind::Binary)) {
    const auto second = constantOf(node.operand(1));
    return second ? compute(node.name, *first, *second, node.operand(0)->type) : std::nullopt;
  }
  return node.name == "-" ? compute("-", 0, *first, node.type)
                          : wrapped(node.name == "~"   ? ~*first
                                    : node.name == "!" ? !*first
                                                       : *first,
                                    node.type);
}

bool isLiteral(const Ref &expression, int64_t number) {
  if (!expression || !expression->type->isArithmetic())
    return false;
  if (expression->is(Kind::Convert))
    return isLiteral(expression->operand(0), number);
  const std::string &digits = expression->identity;
  return expression->is(Kind::Constant)
             ? expression->value == number && expression->name.empty()
             : expression->is(Kind::Literal) &&
                   parseReal(digits.substr(0, digits.find('f'))) == number;
}

bool isAllZero(const Ref &initialiser) {
  return isLiteral(initialiser, 0) ||
         (initialiser && initialiser->is(Kind::Aggregate) && initialiser->name.empty() &&
          std::ranges::all_of(initialiser->operands, isAllZero));
}

Refs conjunctsOf(const Ref &condition, bool holds) {
  if (condition->is(Kind::Unary, "!"))
    return conjunctsOf(condition->operand(0), !holds);
  if (!condition->is(Kind::Binary, holds ? "&&" : "||"))
    return {holds ? condition : negated(condition)};
  Refs parts = conjunctsOf(condition->operand(0), holds);
  std::ranges::copy(conjunctsOf(condition->operand(1), holds), std::back_inserter(parts));
  return parts;
}

Location whereIs(const Ref &node) {
  const Ref placed = findNode(node, [](const Ref &each) { return each->source != nullptr; });
  return placed ? placed->source->where : Location();
}

std::string quote(const Ref &node) {
  constexpr size_t kLongest = 80;
  const Ref placed = findNode(node, [](const Ref &each) { return each->source != nullptr; });
  if (!placed)
    return "this code";
  std::string text;
  for (const std::string_view line : splitLines(placed->source->quotation))
    text += concat(text.empty() ? "" : " ", trim(line));
  if (text.ends_with(';'))
    text.pop_back();
  return concat(
      "`", text.size() > kLongest ? text.substr(0, text.rfind(' ', kLongest)) + " ..." : text, "`");
}

} // namespace cuperf::ir
