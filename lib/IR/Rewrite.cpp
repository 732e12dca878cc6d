#include "IR/Rewrite.h"

#include "IR/Build.h"
#include "IR/Query.h"

#include <algorithm>
#include <utility>

namespace cuperf::ir {
namespace {

/// A new node that still has the text of the old one.
Node twinOf(const Ref &node) {
  Node twin = *node;
  if (std::exchange(twin.isAsWritten, false))
    twin.original = node;
  return twin;
}

Type withExtents(const Type &type, const Rewriting &change) {
  if (!type->isArray() || !type->extent)
    return type;
  const Type element = withExtents(type->element, change);
  const Ref extent = change(type->extent);
  return element == type->element && extent == type->extent ? type : arrayOf(element, extent);
}

} // namespace

Ref mapOperands(const Ref &node, const Rewriting &change) {
  Refs operands;
  for (const Ref &operand : node->operands) {
    const Ref changed = operand ? change(operand) : operand;
    const bool vanishes = node->is(Kind::Block) && changed != operand &&
                          (!changed || (changed->is(Kind::Block) && changed->operands.empty()));
    if (!vanishes)
      operands.push_back(!changed && operand && operand->isStatement() ? block({}) : changed);
  }
  // A value stands where a variable was loaded.
  if (node->is(Kind::Load) && !operands.front()->isPlace())
    return operands.front();
  Ref result = withOperands(node, std::move(operands));
  Refs mentions;
  std::ranges::transform(result->mentions, std::back_inserter(mentions), change);
  if (mentions == result->mentions)
    return result;
  Node changed = twinOf(result);
  changed.mentions = std::move(mentions);
  return make(std::move(changed));
}

Ref rewrite(const Ref &root, const Rewriting &change) {
  if (!root)
    return root;
  const Ref changed = change(root);
  return changed ? changed
                 : mapOperands(root, [&](const Ref &part) { return rewrite(part, change); });
}

Ref rewriteUp(const Ref &root, const Rewriting &change) {
  return root ? change(mapOperands(root, [&](const Ref &part) { return rewriteUp(part, change); }))
              : root;
}

Ref replace(const Ref &root, const Replacements &replacements) {
  return rewrite(root, [&](const Ref &node) {
    const auto found = replacements.find(node.get());
    return found == replacements.end() ? Ref() : found->second;
  });
}

Ref replace(const Ref &root, const Ref &node, const Ref &replacement) {
  return replace(root, {{node.get(), replacement}});
}

Ref substitute(const Ref &root, const Bindings &bindings) {
  return rewrite(root, [&](const Ref &node) -> Ref {
    const auto found = node->is(Kind::Variable) ? bindings.find(node->variable) : bindings.end();
    if (found == bindings.end())
      return nullptr;
    const Ref &bound = found->second;
    return bound->isPlace() && isSame(bound->type, node->type) ? bound : convert(bound, node->type);
  });
}

Ref rename(const Ref &root, const std::map<Var, Var> &names) {
  const auto renamed = [&](const Var &variable) {
    const auto found = names.find(variable);
    return found == names.end() ? variable : found->second;
  };
  return rewriteUp(root, [&](const Ref &node) {
    std::vector<Var> parameters;
    std::ranges::transform(node->parameters, std::back_inserter(parameters), renamed);
    const Var variable = renamed(node->variable);
    if (variable == node->variable && parameters == node->parameters)
      return node;
    const bool readsTheSame =
        variable && variable->name == node->variable->name &&
        (!node->is(Kind::Let) ||
         (variable->type == node->variable->type && variable->storage == node->variable->storage &&
          variable->isReference == node->variable->isReference));
    Node changed = readsTheSame ? twinOf(node) : copyOf(node);
    changed.variable = variable;
    changed.parameters = parameters;
    if (node->is(Kind::Variable))
      changed.type = variable->type;
    return make(std::move(changed));
  });
}

Ref duplicate(const Ref &root, std::map<Var, Var> names) {
  walk(root, [&](const Ref &node) {
    std::vector<Var> declared = node->parameters;
    if (node->is(Kind::Let) && node->variable->storage == Storage::Local)
      declared.push_back(node->variable);
    for (const Var &variable : declared)
      names.try_emplace(variable,
                        withType(variable, withExtents(variable->type, [&](const Ref &extent) {
                                   return rename(extent, names);
                                 })));
    return true;
  });
  return rewriteUp(rename(root, names), [](const Ref &node) { return make(twinOf(node)); });
}

} // namespace cuperf::ir
