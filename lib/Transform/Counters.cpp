#include "Transform/Counters.h"

#include "Analysis/Liveness.h"
#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/Simplify.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

/// `auto g = coalesced_threads(); int first; if (g.thread_rank() == 0) first = atomicAdd(p,
/// g.size()); return g.shfl(first, 0) + g.thread_rank();`
bool aggregatesCounter(const Function &helper) {
  const Refs statements = statementsOf(helper.body);
  if (helper.parameters.size() != 1 || helper.parameters[0]->isReference ||
      statements.size() != 4 || !statements[0]->is(Kind::Let) || !statements[1]->is(Kind::Let) ||
      !statements[2]->is(Kind::If) || !statements[3]->is(Kind::Return))
    return false;
  const Var &group = statements[0]->variable;
  const Var &first = statements[1]->variable;
  const auto asks = [&](const Ref &value, std::initializer_list<std::string_view> names) {
    const Ref call = bare(value);
    return call && call->syntax == Syntax::Method && isOneOf(call->name, names) &&
           variableOf(call->operand(0)) == group;
  };
  const Ref &made = statements[0]->operand(0);
  const Ref &test = statements[2]->operand(kCondition);
  const Refs arm = statementsOf(statements[2]->operand(kThen));
  const Ref sum = bare(statements[3]->operand(0));
  if (!made || made->callee || !made->identity.starts_with("cooperative_groups::") ||
      !made->identity.ends_with("::coalesced_threads") || !isPure(statements[1]->operand(0)) ||
      !test->is(Kind::Binary, "==") || !asks(test->operand(0), {"thread_rank"}) ||
      !isLiteral(test->operand(1), 0) || statements[2]->operand(kElse) || arm.size() != 1 ||
      !isUpdateOf(arm[0], first) || arm[0]->operand(0)->name != "=" || !sum ||
      !sum->is(Kind::Binary, "+"))
    return false;
  const Ref &atomic = arm[0]->operand(0)->operand(1);
  const Ref shuffle = bare(sum->operand(0));
  return atomic->is(Kind::Atomic) && atomic->identity == "atomicAdd" && atomic->type->isInteger() &&
         variableOf(atomic->operand(0)) == helper.parameters[0] &&
         asks(atomic->operand(1), {"size", "num_threads"}) && asks(shuffle, {"shfl"}) &&
         variableOf(shuffle->operand(1)) == first && isLiteral(shuffle->operand(2), 0) &&
         asks(sum->operand(1), {"thread_rank"});
}

} // namespace

Ref withPlainCounters(const Ref &body) {
  return rewriteUp(body, [](const Ref &node) {
    if (!node->is(Kind::Call) || !aggregatesCounter(*node->callee) ||
        !isSame(node->type, node->operand(0)->type->element))
      return node;
    Node atomic = *libraryCall(Kind::Atomic, "atomicAdd", node->type,
                               {node->operand(0), constant(1, node->type)});
    atomic.source = node->source;
    return make(std::move(atomic));
  });
}

const MemoryAccess &findCounter(Nest &nest) {
  const auto &accesses = nest.execution.accesses;
  const auto counter = std::ranges::find_if(accesses, [&](const MemoryAccess &access) {
    return access.isAtomic() && access.node == access.site &&
           access.node->identity == "atomicAdd" && access.type->isInteger() && access.buffer &&
           nest.algebra[*access.buffer].form && nest.algebra.isOnHost(access.offset) &&
           isPure(access.node->operand(0)) && bare(access.node->operand(1))->is(Kind::Constant) &&
           !findNode(nest.body, [&](const Ref &each) {
             return each->is(Kind::Evaluate) && each->operand(0) == access.node;
           });
  });
  if (counter == accesses.end() || nest.axes.empty() || nest.triangle)
    nest.launch.mismatch("no thread takes a slot by adding a constant to one counter");
  if (!counter->loops.empty())
    refuse(counter->site, counter->quoted(), " is in a loop, so a thread may take many slots");
  for (const MemoryAccess &other : accesses)
    if (&other != &*counter && (!other.buffer || other.buffer == counter->buffer))
      refuse(other.site, other.quoted(), " may use the counter too");
  if (!nest.launch.tryToRequire(counter->needs))
    refuse(counter->site, "the address of ", counter->quoted(), " may wrap around");
  return *counter;
}

Ref codeThatReaches(const Nest &nest, const MemoryAccess &access, const Ref &mark) {
  const auto requireRepeatable = [&](const Ref &code) {
    if (const Ref obstacle = jumpOutOf(code) ? jumpOutOf(code) : findEffect(code, ~0u))
      refuse(obstacle, quote(obstacle), " cannot be run twice, and comes before ", access.quoted());
    for (const MemoryAccess *each : nest.execution.accessesIn(code))
      if (nest.execution.isWritten(each->buffer))
        refuse(each->site, each->quoted(), " cannot be run twice, and comes before ",
               access.quoted());
  };
  const Refs path = pathTo(nest.body, access.node);
  if (path.empty())
    refuse(access.site, access.quoted(), " is outside the per-thread part of the kernel");
  Ref code = mark;
  for (size_t depth = path.size() - 1; depth-- > 0;) {
    const Ref &node = path[depth];
    const Ref &part = path[depth + 1];
    if (node->is(Kind::Block)) {
      Refs statements(node->operands.begin(), std::ranges::find(node->operands, part));
      requireRepeatable(scope(statements));
      statements.push_back(code);
      code = scope(statements);
    } else if (node->is(Kind::If) && part != node->operand(kCondition)) {
      const Ref &test = node->operand(kCondition);
      requireRepeatable(test);
      code = ifThen(part == node->operand(kThen) ? test : negated(test), code);
    } else if (node->is(Kind::Switch) || node->is(Kind::Loop) || node->is(Kind::Lambda) ||
               node->is(Kind::Opaque) ||
               ((node->is(Kind::Select) || isOneOf(node->name, {"&&", "||"})) &&
                part != node->operand(0))) {
      refuse(node, "the condition that guards ", access.quoted(),
             " cannot be evaluated in advance");
    }
  }
  return simplify(code);
}

} // namespace cuperf::ir
