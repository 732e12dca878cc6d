#include "Transform/Expressions.h"

#include "IR/Query.h"
#include "Transform/Inline.h"

#include <algorithm>

namespace cuperf::ir {

bool isSealed(const Ref &node) {
  return (node->is(Kind::Lambda) && node->source) ||
         (node->is(Kind::Opaque) && node->name.empty()) ||
         (node->is(Kind::Let) && (node->variable->isConstexpr || node->variable->value));
}

Refs findOpen(const Ref &code, const std::function<bool(const Ref &)> &isWanted) {
  Refs found;
  walk(code, [&](const Ref &node) {
    if (isWanted(node))
      found.push_back(node);
    return !isSealed(node);
  });
  return found;
}

Ref replaceNested(const Ref &code, const Refs &nodes,
                  const std::function<Ref(const Ref &, const Ref &)> &change) {
  const std::set<Ref> wanted(nodes.begin(), nodes.end());
  const Rewriting visit = [&](const Ref &node) {
    const Ref renewed = isSealed(node) ? node : mapOperands(node, visit);
    return wanted.contains(node) ? change(node, renewed) : renewed;
  };
  return visit(code);
}

Ref exposing(const Ref &body, const std::function<bool(const Ref &)> &isWanted) {
  return inlineCalls(body, [&](const Ref &call) {
    return call->callee && findReachable(call->callee->body, isWanted);
  });
}

Ref withPrologue(const Ref &body, const Code &prologue) {
  Refs statements = statementsOf(body);
  const auto first = std::ranges::find_if(statements, [](const Ref &each) {
    return !each->is(Kind::Declaration) && !(each->is(Kind::Let) && each->variable->value);
  });
  statements.insert(first, prologue.statements().begin(), prologue.statements().end());
  return scope(statements);
}

} // namespace cuperf::ir
