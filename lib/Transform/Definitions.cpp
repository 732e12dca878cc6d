#include "Transform/Definitions.h"

#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"

#include <algorithm>
#include <ranges>

namespace cuperf::ir {

Definitions::Definitions(const Ref &code, const Execution &execution, bool mayLoad,
                         const std::set<Var> &given)
    : execution_(execution), mayLoad_(mayLoad), stable_(given) {
  for (const Var &variable : freeVariablesOf(code))
    if (!execution.changed.contains(variable))
      stable_.insert(variable);
  // A counter that is declared outside its loop has other values there.
  const auto readsCounterElsewhere = [&](const Ref &let) {
    return std::ranges::any_of(given, [&](const Var &counter) {
      return execution.changed.contains(counter) && uses(let, counter) &&
             std::ranges::none_of(execution.loops, [&](const auto &loop) {
               return loop->counter == counter && contains(loop->node->operand(kLoopBody), let);
             });
    });
  };
  for (const Ref &let : findAll(code, Kind::Let)) {
    const Var &variable = let->variable;
    if (variable->storage == Storage::Local && !given.contains(variable) &&
        !execution.changed.contains(variable) && let->operand(0) && canRepeat(let->operand(0)) &&
        !readsCounterElsewhere(let) && stable_.insert(variable).second)
      lets_.push_back(let);
  }
}

bool Definitions::defines(const Var &variable) const {
  return std::ranges::any_of(lets_, [&](const Ref &let) { return let->variable == variable; });
}

bool Definitions::canRepeat(const Ref &expression) const {
  return isPure(expression) && !contains(expression, Kind::Lambda) &&
         std::ranges::all_of(freeVariablesOf(expression),
                             [&](const Var &variable) { return stable_.contains(variable); }) &&
         std::ranges::all_of(execution_.accessesIn(expression), [&](const MemoryAccess *access) {
           return mayLoad_ && !execution_.isWritten(access->buffer);
         });
}

std::set<Var> Definitions::inputsOf(const Ref &code) const {
  const std::vector<Var> direct = freeVariablesOf(code);
  std::set<Var> inputs(direct.begin(), direct.end());
  for (const Ref &let : lets_ | std::views::reverse)
    if (inputs.contains(let->variable))
      for (const Var &variable : freeVariablesOf(let))
        inputs.insert(variable);
  return inputs;
}

Ref Definitions::expanded(Ref expression, const std::function<bool(const Var &)> &isInScope) const {
  for (const Ref &let : lets_ | std::views::reverse)
    if (!isInScope(let->variable))
      expression = substitute(expression, {{let->variable, let->operand(0)}});
  return expression;
}

Ref Definitions::around(const Ref &code) const {
  const std::set<Var> inputs = inputsOf(code);
  Refs statements;
  for (const Ref &let : lets_)
    if (inputs.contains(let->variable))
      statements.push_back(withComment(let, ""));
  std::ranges::copy(statementsOf(code), std::back_inserter(statements));
  return scope(statements);
}

} // namespace cuperf::ir
