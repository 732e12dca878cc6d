#include "Transform/Canonicalise.h"

#include "Analysis/Execution.h"
#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/Inline.h"
#include "Transform/Simplify.h"

#include <algorithm>
#include <ranges>

namespace cuperf::ir {
namespace {

bool alwaysJumps(const Ref &code, Kind jump) {
  if (code && code->is(Kind::If))
    return alwaysJumps(code->operand(kThen), jump) && alwaysJumps(code->operand(kElse), jump);
  return code && (code->is(jump) || (code->is(Kind::Block) && !code->operands.empty() &&
                                     alwaysJumps(code->operands.back(), jump)));
}

/// Nothing runs after `code`, so that a `jump` at its end does nothing.
Ref withoutFinalJumps(const Ref &code, Kind jump, const Var &result) {
  if (!code || !jumpOutOf(code))
    return code;
  if (code->is(jump))
    return code->operand(0)
               ? (result ? assign(result, code->operand(0)) : evaluate(code->operand(0)))
               : block({});
  if (code->is(Kind::If)) {
    const Ref then = withoutFinalJumps(code->operand(kThen), jump, result);
    const Ref otherwise = withoutFinalJumps(code->operand(kElse), jump, result);
    if (!code->name.empty() || (!statementsOf(then).empty() && !statementsOf(otherwise).empty()))
      return withOperands(code, {code->operand(kCondition), then, otherwise});
    return withComment(statementsOf(otherwise).empty()
                           ? ifThen(code->operand(kCondition), then)
                           : ifThen(negated(code->operand(kCondition)), otherwise),
                       code->comment);
  }
  if (!code->is(Kind::Block))
    return code;
  Refs statements;
  for (auto each = code->operands.begin(); each != code->operands.end(); ++each) {
    const Ref &statement = *each;
    const bool isLast = each + 1 == code->operands.end() || alwaysJumps(statement, jump);
    const bool exits = statement->is(Kind::If) && statement->name.empty() &&
                       (alwaysJumps(statement->operand(kThen), jump) ||
                        alwaysJumps(statement->operand(kElse), jump));
    if (!isLast && !exits) {
      statements.push_back(statement);
      continue;
    }
    Ref last = statement;
    if (!isLast) {
      const size_t open = alwaysJumps(statement->operand(kThen), jump) ? kElse : kThen;
      Refs rest = {statement->operand(open) ? block({statement->operand(open)}) : block({})};
      rest.insert(rest.end(), each + 1, code->operands.end());
      last = withOperand(statement, open, block(rest));
    }
    if (const Ref end = withoutFinalJumps(last, jump, result); !statementsOf(end).empty())
      statements.push_back(end);
    break;
  }
  return withOperands(code, statements);
}

bool overwrites(const Ref &statement, const Var &variable) {
  return isUpdateOf(statement, variable) && statement->operand(0)->name == "=" &&
         !uses(statement->operand(0)->operand(1), variable);
}

Ref valueStoredBy(const Ref &store) {
  if (store->name == "=")
    return store->operand(1);
  const Ref &operand = store->operand(1);
  Node value = *binary(operand ? store->name.substr(0, store->name.size() - 1)
                               : store->name.substr(store->name.size() - 1),
                       store->operand(0), operand ? operand : Ref(1));
  // It is still the user's operation, which may divide by zero outside its guard.
  if (value.is(Kind::Binary) && !value.source)
    value.source = copyOf(store).source;
  return make(std::move(value));
}

Var successorOf(const Var &variable) {
  Variable next = *variable;
  next.storage = Storage::Local;
  return std::make_shared<const Variable>(std::move(next));
}

/// The code with declarations of its own for the variable, if it never reads a value from outside.
Ref withOwn(const Ref &code, const Var &variable) {
  if (!uses(code, variable))
    return code ? code : block({});
  if (code->is(Kind::Loop) && uses(code->operand(kLoopStart), variable)) {
    const Refs start = statementsOf(code->operand(kLoopStart));
    const auto first =
        std::ranges::find_if(start, [&](const Ref &each) { return uses(each, variable); });
    if (!overwrites(*first, variable))
      return nullptr;
    const Var own = successorOf(variable);
    return rename(replace(code, *first, declare(own, (*first)->operand(0)->operand(1))),
                  {{variable, own}});
  }
  if (code->is(Kind::If) || code->is(Kind::Loop)) {
    Refs operands = code->operands;
    for (Ref &part : operands) {
      if (!uses(part, variable))
        continue;
      part = part->isStatement() ? withOwn(part->is(Kind::Block) ? part : block({part}), variable)
                                 : nullptr;
      if (!part)
        return nullptr;
    }
    return std::ranges::any_of(code->mentions,
                               [&](const Ref &each) { return uses(each, variable); })
               ? nullptr
               : withOperands(code, operands);
  }
  if (!code->is(Kind::Block))
    return nullptr;
  Refs statements = code->operands;
  for (auto each = statements.begin(); each != statements.end(); ++each) {
    if (overwrites(*each, variable)) {
      const Var own = successorOf(variable);
      *each = withComment(declare(own, (*each)->operand(0)->operand(1)), (*each)->comment);
      std::transform(each + 1, statements.end(), each + 1,
                     [&](const Ref &later) { return rename(later, {{variable, own}}); });
      break;
    }
    *each = withOwn(*each, variable);
    if (!*each)
      return nullptr;
  }
  return withOperands(code, statements);
}

Ref withNarrowScopes(const Ref &code) {
  Refs statements = code->operands;
  for (size_t position = 0; position < statements.size(); ++position) {
    const Ref let = statements[position];
    const Var &variable = let->variable;
    if (!let->is(Kind::Let) || variable->storage != Storage::Local || variable->isReference ||
        !variable->type->isScalar() || variable->type->isConst || variable->type->isVolatile)
      continue;
    const Ref rest = scope(Refs(statements.begin() + position + 1, statements.end()));
    if (!mayChange(rest, variable) || isAddressTaken(rest, variable))
      continue;
    Ref changed = withOwn(rest, variable);
    const auto update = std::ranges::find_if(
        rest->operands, [&](const Ref &each) { return mayChange(each, variable); });
    if (!changed && !variable->type->isFloat() &&
        std::ranges::all_of(rest->operands, [&](const Ref &each) {
          return isUpdateOf(each, variable) || !mayChange(each, variable);
        })) {
      const Var next = successorOf(variable);
      Refs parts(rest->operands.begin(), update);
      parts.push_back(
          withComment(declare(next, valueStoredBy((*update)->operand(0))), (*update)->comment));
      for (auto later = update + 1; later != rest->operands.end(); ++later)
        parts.push_back(rename(*later, {{variable, next}}));
      changed = scope(parts);
    }
    if (changed) {
      statements.resize(position + 1);
      std::ranges::copy(changed->operands, std::back_inserter(statements));
    }
  }
  return withOperands(code, statements);
}

void addParts(const Ref &expression, Refs &statements) {
  if (expression && expression->is(Kind::Binary, ",")) {
    addParts(expression->operand(0), statements);
    addParts(expression->operand(1), statements);
  } else if (expression) {
    statements.push_back(evaluate(expression));
  }
}

/// Its step only moves the variable that its condition tests, and its head has no commas.
Ref withPlainHead(const Ref &node) {
  Ref loop = withOperand(node, kLoopBody,
                         withoutFinalJumps(node->operand(kLoopBody), Kind::Continue, nullptr));
  if (const Refs start = statementsOf(loop->operand(kLoopStart));
      start.size() == 1 && start[0]->is(Kind::Evaluate) &&
      start[0]->operand(0)->is(Kind::Binary, ",")) {
    Refs parts;
    addParts(start[0]->operand(0), parts);
    loop = withOperand(loop, kLoopStart, scope(parts));
  }
  const Ref &step = loop->operand(kLoopStep);
  const Ref &body = loop->operand(kLoopBody);
  if (loop->name == "do" || (step && !step->is(Kind::Binary, ",")) || jumpOutOf(body))
    return loop;
  Refs statements = statementsOf(body);
  addParts(step, statements);
  // The last update of a tested variable can become the step, if what follows does not use it.
  for (auto each = statements.rbegin(); each != statements.rend(); ++each) {
    const Var variable = (*each)->is(Kind::Evaluate) && (*each)->operand(0)->is(Kind::Store)
                             ? variableOf((*each)->operand(0)->operand(0))
                             : nullptr;
    if (!variable || variable->isReference || !isUpdateOf(*each, variable) ||
        !isArithmetic(valueStoredBy((*each)->operand(0))))
      return loop;
    if (!uses(loop->operand(kLoopCondition), variable))
      continue;
    const Ref later = scope(Refs(each.base(), statements.end()));
    const std::vector<Var> outer = freeVariablesOf(block(statements));
    const Ref own = std::move(*each);
    if (uses(later, variable) || std::ranges::any_of(freeVariablesOf(own), [&](const Var &used) {
          return mayChange(later, used) || std::ranges::count(outer, used) == 0;
        }))
      return loop;
    statements.erase(std::next(each).base());
    Node changed = copyOf(loop);
    changed.name = "for";
    changed.operands = {loop->operand(kLoopStart), loop->operand(kLoopCondition), own->operand(0),
                        scope(statements)};
    return make(std::move(changed));
  }
  return loop;
}

/// `sum += *p++;` becomes `sum += *p; p++;`
Ref withStepsApart(const Ref &code, const Ref &body) {
  Refs statements;
  for (const Ref &statement : code->operands) {
    Refs ahead, steps;
    const std::function<Ref(const Ref &)> visit = [&](const Ref &node) -> Ref {
      if (node->is(Kind::Select) || node->is(Kind::Lambda) || node->is(Kind::Opaque) ||
          isOneOf(node->name, {"&&", "||", ","}))
        return node;
      const Var variable =
          node->is(Kind::Store) && !node->operand(1) ? holderOf(node->operand(0)) : nullptr;
      if (!variable || !node->operand(0)->is(Kind::Variable) || !variable->isPrivate() ||
          variable->isReference || node == statement->operand(0) ||
          isAddressTaken(body, variable) ||
          uses(replace(statement, node, zeroOf(node->type)), variable))
        return nullptr;
      (node->name.starts_with("post") ? steps : ahead).push_back(evaluate(node));
      return valueOf(node->operand(0));
    };
    const bool isPlain = statement->is(Kind::Evaluate) ||
                         (statement->is(Kind::Let) && !statement->variable->isReference);
    ahead.push_back(isPlain ? rewrite(statement, visit) : statement);
    statements.insert(statements.end(), ahead.begin(), ahead.end());
    statements.insert(statements.end(), steps.begin(), steps.end());
  }
  return withOperands(code, statements);
}

/// `int k = 0; for (; k < n; ++k)` becomes `for (int k = 0; k < n; ++k)`.
Ref withCountersInHeads(const Ref &code) {
  Refs statements = code->operands;
  for (size_t position = statements.size(); position-- > 0;) {
    const Ref let = statements[position];
    const auto usesIt = [&](const Ref &each) { return uses(each, let->variable); };
    if (!let->is(Kind::Let) || !let->operand(0) || !let->variable->type->isInteger() ||
        let->variable->isReference || let->variable->storage != Storage::Local ||
        !isPure(let->operand(0)))
      continue;
    const auto loop = std::find_if(statements.begin() + position + 1, statements.end(), usesIt);
    if (loop == statements.end() || !(*loop)->is(Kind::Loop) ||
        !statementsOf((*loop)->operand(kLoopStart)).empty() ||
        !mayChange((*loop)->operand(kLoopStep), let->variable) ||
        std::any_of(loop + 1, statements.end(), usesIt) ||
        !std::all_of(statements.begin() + position + 1, loop, [](const Ref &each) {
          return each->is(Kind::Let) && (!each->operand(0) || isPure(each->operand(0)));
        }))
      continue;
    Node headed = copyOf(*loop);
    headed.operands[kLoopStart] = scope({declare(let->variable, let->operand(0))});
    *loop = make(std::move(headed));
    statements.erase(statements.begin() + position);
  }
  return withOperands(code, statements);
}

Ref canonicaliseStatement(const Ref &node, const Ref &body) {
  if (!node->isStatement())
    return node;
  // A label may not jump past an initialisation, and a loop's head is no scope of its own.
  if (node->is(Kind::Switch))
    return node;
  const Ref own = node->is(Kind::Loop) ? withPlainHead(node)
                  : node->is(Kind::Block)
                      ? withCountersInHeads(withNarrowScopes(withStepsApart(node, body)))
                      : node;
  return mapOperands(own, [&](const Ref &part) {
    if (const Ref apart = !own->is(Kind::Block) && part->is(Kind::Evaluate)
                              ? withStepsApart(scope({part}), body)
                              : nullptr;
        apart && apart->operands.size() > 1)
      return apart;
    return own->is(Kind::Loop) && part == own->operand(kLoopStart)
               ? part
               : canonicaliseStatement(part, body);
  });
}

} // namespace

Ref withoutReturns(const Ref &body, const Var &result) {
  return withoutFinalJumps(body, Kind::Return, result);
}

Ref canonicalise(const Ref &body) {
  // A pass sees the steps that the one before has set apart, and the loops that it has made plain.
  constexpr int kPasses = 3;
  Ref code = block({withoutReturns(body, nullptr)});
  for (int pass = 0; pass < kPasses; ++pass)
    code = canonicaliseStatement(code, code);
  return simplify(code);
}

Ref canonicalise(const Kernel &kernel, Algebra &algebra) {
  if (kernel.obstacle)
    throw Refusal(*kernel.obstacle);
  const auto readsPosition = [](const Ref &call) {
    return call->callee && findReachable(call->callee->body, [](const Ref &node) {
             return node->is(Kind::Coordinate);
           });
  };
  Ref body = inlineCalls(kernel.body, readsPosition, true);
  if (const Ref left = findNode(body, readsPosition))
    refuse(left, quote(left),
           " reads the thread or block index, and cannot be inlined into a generated kernel");
  body = inlineCalls(body, [](const Ref &call) { return call->is(Kind::Invoke); });
  const std::set<Var> changed = execute(body, algebra).changed;
  Refs copies;
  for (const Var &parameter : kernel.parameters)
    if (changed.contains(parameter)) {
      copies.push_back(declare(successorOf(parameter), parameter));
      body = rename(body, {{parameter, copies.back()->variable}});
    }
  if (!copies.empty()) {
    std::ranges::copy(statementsOf(body), std::back_inserter(copies));
    body = scope(copies);
  }
  body = canonicalise(body);
  const std::set<Var> stillChanged =
      copies.empty() ? std::set<Var>() : execute(body, algebra).changed;
  // A copy whose every new value has a variable of its own is the parameter again.
  for (const Ref &let : statementsOf(body))
    if (const Var source = let->is(Kind::Let) ? variableOf(let->operand(0)) : nullptr;
        source && changed.contains(source) && source->storage == Storage::Parameter &&
        !let->source && isSame(source->type, let->variable->type) &&
        !mayChange(body, let->variable) && !stillChanged.contains(let->variable))
      body =
          rename(replace(body,
                         findNode(body,
                                  [&](const Ref &node) {
                                    return node->is(Kind::Let) && node->variable == let->variable;
                                  }),
                         block({})),
                 {{let->variable, source}});
  return body;
}

} // namespace cuperf::ir
