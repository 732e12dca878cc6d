#include "Transform/Simplify.h"

#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

/// Whether all that the statement does is to change the variable.
bool onlyChanges(const Ref &statement, const Var &variable) {
  const Ref &store = statement->operand(0);
  return statement->is(Kind::Evaluate) && store->is(Kind::Store) && !variable->isReference &&
         variable->storage != Storage::DynamicShared && !variable->type->isVolatile &&
         holderOf(store->operand(0)) == variable && std::ranges::all_of(store->operands, isPure);
}

bool isRead(const Ref &code, const Var &variable) {
  bool found = false;
  walk(code, [&](const Ref &node) {
    found |= node->is(Kind::Variable) && node->variable == variable;
    return !found && !onlyChanges(node, variable) &&
           !(node->is(Kind::Block) && node != code &&
             std::ranges::any_of(node->operands, [&](const Ref &each) {
               return each->is(Kind::Let) && each->variable == variable;
             }));
  });
  return found;
}

bool doesNothing(const Ref &statement) {
  const auto isEmpty = [](const Ref &part) { return statementsOf(part).empty(); };
  // What only names a variable may be all that keeps a warning away.
  if (statement->isAsWritten || !statement->mentions.empty())
    return false;
  if (statement->is(Kind::If))
    return statement->name.empty() && isEmpty(statement->operand(kThen)) &&
           isEmpty(statement->operand(kElse)) && isPure(statement->operand(kCondition));
  return statement->is(Kind::Block)
             ? isEmpty(statement)
             : statement->is(Kind::Evaluate) && isPure(statement->operand(0));
}

Ref withoutDeadVariables(const Ref &code) {
  Refs statements = code->operands;
  std::erase_if(statements, doesNothing);
  for (size_t position = statements.size(); position-- > 0;) {
    const Ref let = statements[position];
    // The emitter drops the constants, since a type's text may name them.
    if (!let->is(Kind::Let) || let->variable->value ||
        (let->operand(0) && !let->operand(0)->is(Kind::Lambda) && !isPure(let->operand(0))))
      continue;
    const Ref rest = make({.kind = Kind::Block,
                           .operands = Refs(statements.begin() + position + 1, statements.end())});
    if (isRead(rest, let->variable))
      continue;
    const Ref without = rewrite(rest, [&](const Ref &node) {
      return onlyChanges(node, let->variable) ? block({}) : nullptr;
    });
    statements.resize(position);
    std::ranges::copy(without->operands, std::back_inserter(statements));
  }
  return withOperands(code, statements);
}

Ref simplifyNode(const Ref &node) {
  const Ref &first = node->operand(0);
  if (node->is(Kind::Convert) && !node->isAsWritten && node->type->isInteger() &&
      first->type->isInteger() &&
      (first->is(Kind::Convert) || (first->is(Kind::Constant) && !first->source)))
    if (const Ref merged = convert(first, node->type);
        !merged->is(Kind::Convert) || merged->operand(0) != first)
      return merged;
  // A test that a rewrite has settled.
  const auto isSettled = [](const Ref &test) {
    return test && test->is(Kind::Constant) && !test->source;
  };
  if (node->is(Kind::Unary, "!") && isSettled(first))
    return boolean(!first->value);
  if (node->is(Kind::Binary) && isOneOf(node->name, {"&&", "||"}) && isSettled(first))
    return (first->value != 0) == (node->name == "&&") ? node->operand(1) : first;
  if ((node->is(Kind::If) || node->is(Kind::Select)) && isSettled(first))
    return first->value || node->operand(2) ? node->operand(first->value ? 1 : 2) : block({});
  if (!node->is(Kind::Block))
    return node;
  const Ref live = withoutDeadVariables(node);
  // A scope that declares nothing, or that is all of another, needs no braces.
  const bool hasSpareBraces = std::ranges::any_of(live->operands, [&](const Ref &part) {
    return part->is(Kind::Block) && !part->isAsWritten &&
           (live->operands.size() == 1 || std::ranges::none_of(part->operands, [](const Ref &each) {
              return each->is(Kind::Let) || each->is(Kind::Declaration);
            }));
  });
  return hasSpareBraces ? withComment(block(live->operands), live->comment) : live;
}

Ref simplifyOnce(const Ref &node) {
  return simplifyNode(mapOperands(node, [&](const Ref &part) {
    // A loop's first statements declare for the rest of it.
    const bool isHead = node->is(Kind::Loop) && part == node->operand(kLoopStart);
    return isHead ? mapOperands(part, simplifyOnce) : simplifyOnce(part);
  }));
}

} // namespace

Ref simplify(const Ref &code) {
  const Ref simpler = simplifyOnce(code);
  return simpler == code ? code : simplify(simpler);
}

Ref markUnused(const Ref &code, const std::set<Var> &variables) {
  std::map<Var, Var> marked;
  for (const Var &variable : variables) {
    // With a type of its own, the declaration is printed anew.
    Variable unused = *withType(variable, std::make_shared<const TypeInfo>(*variable->type));
    unused.isMaybeUnused = true;
    marked[variable] = std::make_shared<const Variable>(std::move(unused));
  }
  return marked.empty() ? code : rename(code, marked);
}

Ref markOnlyAsserted(const Ref &code) {
  if (!findEffect(code, kAborts))
    return code;
  return rewriteUp(code, [](const Ref &scope) {
    if (!scope->is(Kind::Block))
      return scope;
    const Ref released = rewrite(scope, [](const Ref &node) {
      return node->is(Kind::Select) && node->type->isVoid() && findEffect(node, kAborts) ? Ref(0)
                                                                                         : Ref();
    });
    std::set<Var> found;
    for (const Ref &let : scope->operands)
      if (let->is(Kind::Let) && !let->variable->isMaybeUnused && isRead(scope, let->variable) &&
          !isRead(released, let->variable))
        found.insert(let->variable);
    return markUnused(scope, found);
  });
}

} // namespace cuperf::ir
