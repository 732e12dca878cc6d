#include "Analysis/Liveness.h"

#include "IR/Build.h"
#include "IR/Query.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

/// Whether all of the variable gets a new value there, whichever way the statement goes.
bool setsWhole(const Ref &statement, const Var &variable) {
  if (statement->is(Kind::Loop))
    return std::ranges::any_of(statementsOf(statement->operand(kLoopStart)),
                               [&](const Ref &each) { return setsWhole(each, variable); });
  return statement->is(Kind::Let)
             ? statement->variable == variable
             : isUpdateOf(statement, variable) && statement->operand(0)->name == "=";
}

} // namespace

Refs pathTo(const Ref &root, const Ref &node) {
  if (!root || root == node)
    return root ? Refs{root} : Refs();
  for (const Ref &part : root->operands)
    if (Refs path = pathTo(part, node); !path.empty()) {
      path.insert(path.begin(), root);
      return path;
    }
  return {};
}

std::vector<Refs> statementsAfter(const Ref &body, const Ref &node) {
  std::vector<Refs> later;
  const Refs path = pathTo(body, node);
  for (size_t depth = path.size(); depth-- > 1;)
    if (const Ref &outer = path[depth - 1]; outer->is(Kind::Block))
      later.emplace_back(std::ranges::find(outer->operands, path[depth]) + 1,
                         outer->operands.end());
  return later;
}

std::optional<ReachingDefinition> definitionAt(const Ref &body, const Var &variable,
                                               const Ref &at) {
  const bool changes = mayChange(body, variable);
  if (changes && isAddressTaken(body, variable))
    return std::nullopt;
  const Refs path = pathTo(body, at);
  for (size_t depth = path.size(); depth-- > 1;) {
    const Ref &outer = path[depth - 1];
    if (!outer->is(Kind::Block) &&
        mayChange(outer->is(Kind::If) ? outer->operand(kCondition) : outer, variable))
      return std::nullopt;
    for (auto each = std::ranges::find(outer->operands, path[depth]);
         outer->is(Kind::Block) && each != outer->operands.begin();) {
      const Ref &earlier = *--each;
      if (!earlier->is(Kind::Loop) && earlier->operand(0) && setsWhole(earlier, variable))
        return ReachingDefinition{earlier, earlier->is(Kind::Let)
                                               ? earlier->operand(0)
                                               : earlier->operand(0)->operand(1)};
      if (changes && (earlier->is(Kind::Case) || mayChange(earlier, variable)))
        return std::nullopt;
    }
  }
  return std::nullopt;
}

Ref exposedUseIn(const Ref &code, const Var &variable) {
  if (!uses(code, variable))
    return nullptr;
  if (!code->is(Kind::Block) && !code->is(Kind::If) && !code->is(Kind::Loop))
    return findNode(
        code->is(Kind::Evaluate) && setsWhole(code, variable) ? code->operand(0)->operand(1) : code,
        [&](const Ref &node) { return node->is(Kind::Variable) && node->variable == variable; });
  for (const Ref &part : code->operands)
    if (Ref use = exposedUseIn(part, variable);
        use || setsWhole(code->is(Kind::Block) ? part : code, variable))
      return use;
  return nullptr;
}

Ref useAfter(const Ref &body, const Var &variable, const Ref &statement) {
  // A jump may skip a new value, so each level is searched by itself.
  for (const Refs &later : statementsAfter(body, statement))
    if (Ref use = exposedUseIn(scope(later), variable))
      return use;
  for (const Ref &outer : pathTo(body, statement))
    if (outer != statement && (outer->is(Kind::Loop) || outer->is(Kind::Switch)))
      for (const Ref &part : outer->operands)
        if (Ref use = exposedUseIn(part, variable))
          return use;
  return nullptr;
}

} // namespace cuperf::ir
