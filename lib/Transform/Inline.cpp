#include "Transform/Inline.h"

#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/Canonicalise.h"
#include "Transform/Simplify.h"

#include <algorithm>
#include <ranges>

namespace cuperf::ir {
namespace {

/// A diff that repeats more of its helpers than this is not worth reading.
constexpr size_t kMaxInlinedNodes = 6000;

/// Inlined, a constructor builds its object elsewhere, and copies it.
bool mayPointToItself(const Function &constructor) {
  const Var &self = constructor.body->operand(0)->variable;
  return self->type->holdsPointer && isAddressTaken(constructor.body, self);
}

bool isInTemporary(const Ref &place) {
  const bool isPart =
      place->is(Kind::Member) || (place->is(Kind::Element) && place->operand(0)->type->isArray());
  return isPart ? isInTemporary(place->operand(0)) : !place->isPlace();
}

/// In a declaration of its own, such an argument would outlive what it refers to.
bool mayReferToTemporary(const Var &parameter, const Ref &argument) {
  if (!(parameter->isReference && argument->isPlace()) && !parameter->type->isPointer() &&
      !parameter->type->holdsPointer)
    return false;
  return findNode(argument, [](const Ref &node) {
           if (node->is(Kind::AddressOf) ||
               (node->is(Kind::Convert) && node->operand(0)->type->isArray()))
             return isInTemporary(node->operand(0));
           if (!(node->is(Kind::Call) || node->is(Kind::Invoke) || node->is(Kind::Intrinsic) ||
                 node->is(Kind::Opaque)) ||
               !(node->givesPlace || node->type->isPointer() || node->type->holdsPointer))
             return false;
           for (size_t position = 0; position < node->operands.size(); ++position)
             if (const Ref &given = node->operands[position];
                 (node->callee ? node->callee->parameters[position]->isReference
                               : node->givesPlace || !given->type->isScalar()) &&
                 isInTemporary(given))
               return true;
           return false;
         }) != nullptr;
}

bool isConstant(const Ref &value) {
  return !findNode(value, [](const Ref &node) {
    return node->is(Kind::Variable) ? !node->variable->isConstexpr && !node->variable->value
                                    : node->is(Kind::Coordinate) || node->kind >= Kind::Call;
  });
}

/// nvcc takes `(void)status` for a use only while a call sets the variable.
Ref withUnusedMarked(const Ref &body, const std::set<Var> &results) {
  std::set<Var> discarded;
  for (const Ref &cast : findAll(body, Kind::Convert))
    if (const Var variable = variableOf(cast->operand(0));
        cast->type->isVoid() && results.contains(variable))
      discarded.insert(variable);
  return markUnused(body, discarded);
}

/// A range check with 0 for its unsigned lower bound is a "pointless comparison" to nvcc.
bool drawsWarning(const Ref &body, const Var &parameter, const Ref &argument) {
  return constantOf(argument) == 0 && findNode(body, [&](const Ref &node) {
           if (!node->is(Kind::Binary) || node->operand(0)->type->isSigned ||
               !node->operand(0)->type->isInteger())
             return false;
           return isOneOf(node->name, {"<", ">="}) ? variableOf(node->operand(1)) == parameter
                                                   : isOneOf(node->name, {">", "<="}) &&
                                                         variableOf(node->operand(0)) == parameter;
         });
}

class Inliner {
public:
  Inliner(const std::function<bool(const Ref &)> &isWanted, bool isNeeded)
      : isWanted_(isWanted), isNeeded_(isNeeded) {}

  Ref run(const Ref &original) {
    Ref body = original;
    for (Ref before; before != body && added_ <= kMaxInlinedNodes;) {
      before = body;
      for (const Ref &let : findAll(body, Kind::Let))
        if (let->operand(0) && let->operand(0)->is(Kind::Lambda))
          lambdas_[let->variable] = let->operand(0);
      body = rewriteUp(
          body, [&](const Ref &node) { return node->isStatement() ? node : asExpression(node); });
      if (body == before)
        body = withCallsAhead(body);
      if (body == before && isNeeded_)
        body = rewriteUp(body, [&](const Ref &node) { return asLambda(node); });
    }
    body = withUnusedMarked(body, results_);
    if (shared_.empty())
      return body;
    if (const Ref rival = otherUserOfShared(body)) {
      if (isNeeded_)
        refuse(rival, quote(rival),
               " may use the shared memory of a device function that the generated kernel inlines");
      return original;
    }
    std::ranges::copy(statementsOf(body), std::back_inserter(shared_));
    return scope(shared_);
  }

private:
  struct Instance {
    std::vector<Var> parameters;
    Refs arguments;
    Ref body;
  };

  /// A copy of the callee with variables of its own, if the call is to be inlined.
  std::optional<Instance> instanceOf(const Ref &call) {
    const auto local =
        call->is(Kind::Invoke) ? lambdas_.find(variableOf(call->operand(0))) : lambdas_.end();
    if ((!call->is(Kind::Call) && local == lambdas_.end()) || !isWanted_(call))
      return std::nullopt;
    const Ref whole =
        call->callee ? lambda(call->callee->parameters, call->callee->body) : local->second;
    if (findNode(whole, [](const Ref &node) {
          return node->isHidden || (node->is(Kind::Let) && node->variable->isStatic);
        }))
      return std::nullopt;
    if (call->callee && call->callee->isConstructor && mayPointToItself(*call->callee))
      return std::nullopt;
    const Ref copy = duplicate(whole);
    // A helper's typedefs have no text, and no other text needs them.
    const Ref body = rewrite(copy->operand(0), [](const Ref &node) {
      return node->is(Kind::Declaration) && node->source && node->source->text.empty() ? block({})
                                                                                       : nullptr;
    });
    return Instance{copy->parameters,
                    Refs(call->operands.begin() + !call->callee, call->operands.end()), body};
  }

  /// Its `__shared__` variables are the same in each call, so they go to the kernel's top.
  Ref accepted(const Ref &code) {
    added_ += sizeOf(code);
    return rewrite(code, [&](const Ref &node) -> Ref {
      if (!node->is(Kind::Let) || !node->variable->isShared())
        return nullptr;
      if (std::ranges::none_of(shared_,
                               [&](const Ref &known) { return known->variable == node->variable; }))
        shared_.push_back(declare(node->variable));
      return block({});
    });
  }

  /// A call that is left would not reach the variables that have gone to the top.
  Ref otherUserOfShared(const Ref &body) const {
    const auto hasMoved = [&](const Var &variable) {
      return variable->storage == Storage::Shared &&
             std::ranges::count(shared_, variable, &Node::variable) > 0;
    };
    if (std::ranges::none_of(shared_, hasMoved, &Node::variable))
      return nullptr;
    return findReachable(simplify(body), [&](const Ref &node) {
      return (node->effects & kHasShared) != 0 || (node->is(Kind::Let) && hasMoved(node->variable));
    });
  }

  /// For a helper that only computes a value, from arguments that have no effects.
  Ref asExpression(const Ref &call) {
    const auto instance = instanceOf(call);
    if (!instance || !std::ranges::all_of(instance->arguments, isPure))
      return call;
    for (size_t position = 0; position < instance->parameters.size(); ++position)
      if (drawsWarning(instance->body, instance->parameters[position],
                       instance->arguments[position]))
        return call;
    Refs statements = statementsOf(instance->body);
    if (statements.empty() || !statements.back()->is(Kind::Return) ||
        !statements.back()->operand(0))
      return call;
    Ref result = statements.back()->operand(0);
    statements.pop_back();
    for (size_t position = 0; position < instance->parameters.size(); ++position)
      statements.insert(statements.begin() + position,
                        declare(instance->parameters[position], instance->arguments[position]));
    if (!isPure(result))
      return call;
    for (const Ref &let : std::views::reverse(statements)) {
      const Ref &value = let->operand(0);
      if (!let->is(Kind::Let) || !value || !isPure(value) || let->variable->type->isArray() ||
          (!(let->variable->isReference && value->isPlace()) &&
           mayChange(instance->body, let->variable)) ||
          (!value->isPlace() && findNode(result, [&](const Ref &node) {
            return (node->is(Kind::AddressOf) || node->is(Kind::Convert) ||
                    node->is(Kind::Element)) &&
                   node->operand(0)->isPlace() && holderOf(node->operand(0)) == let->variable &&
                   !value->is(Kind::Load);
          })))
        return call;
      // A record's members are read where it was copied from.
      result = substitute(
          result, {{let->variable,
                    value->is(Kind::Load) && value->type->isRecord() ? value->operand(0) : value}});
      if (sizeOf(result) > kMaxInlinedNodes)
        return call;
    }
    return accepted(call->givesPlace ? result : convert(result, call->type));
  }

  /// The first wanted call that the statement always makes, and that can be made ahead of it.
  Ref callAhead(const Ref &statement) {
    if (!statement->is(Kind::Evaluate) && !statement->is(Kind::Let) && !statement->is(Kind::If) &&
        !statement->is(Kind::Return))
      return nullptr;
    const Ref &root = statement->operand(0);
    Ref found;
    const std::function<void(const Ref &)> search = [&](const Ref &node) {
      const bool branches = node->is(Kind::Select) ||
                            (node->is(Kind::Binary) && isOneOf(node->name, {"&&", "||", ","}));
      for (size_t position = 0; position < (branches ? 1 : node->operands.size()) && !found;
           ++position)
        if (!node->is(Kind::Lambda) && !node->is(Kind::Opaque))
          search(node->operands[position]);
      if (found || node->givesPlace)
        return;
      const auto instance = instanceOf(node);
      if (!instance || returnIn(withoutReturns(instance->body, newVariable("result", node->type))))
        return;
      for (size_t position = 0; position < instance->parameters.size(); ++position)
        if (mayReferToTemporary(instance->parameters[position], instance->arguments[position]))
          return;
      // What else the statement computes must not see, or hide, what the call does.
      const Ref others = replace(root, node, zeroOf(node->type));
      const Refs parts = others->is(Kind::Store)
                             ? Refs{others->operand(1), others->operand(0)->is(Kind::Variable)
                                                            ? nullptr
                                                            : addressOf(others->operand(0))}
                             : Refs{others};
      if (std::ranges::all_of(parts, [&](const Ref &part) {
            return isPure(part) &&
                   (isPure(node) || !findNode(part, [&](const Ref &each) {
                      const Var holder =
                          each->is(Kind::Load) ? holderOf(each->operand(0)) : nullptr;
                      return each->is(Kind::Call) ||
                             (each->is(Kind::Load) &&
                              (!holder || !holder->isPrivate() || holder->isReference ||
                               node->is(Kind::Invoke) || mayChange(node, holder) ||
                               isAddressTaken(whole_, holder)));
                    }));
          }))
        found = node;
    };
    if (root)
      search(root);
    return found && (found->type->isVoid() || found->type->isPlain) ? found : nullptr;
  }

  Ref withCallsAhead(const Ref &body) {
    whole_ = body;
    return rewrite(body,
                   [&](const Ref &node) { return node->isStatement() ? expand(node) : node; });
  }

  /// Null where nothing changes at this level.
  Ref expand(const Ref &node) {
    if (node->is(Kind::Loop) || node->is(Kind::Switch)) {
      const size_t last = node->operands.size() - 1;
      return node->is(Kind::Switch)
                 ? node
                 : withOperand(node, last, rewrite(node->operand(last), [&](const Ref &part) {
                                 return part->isStatement() ? expand(part) : part;
                               }));
    }
    Refs statements;
    bool hasChanged = false;
    for (const Ref &statement : statementsOf(node)) {
      const Ref call = callAhead(statement);
      hasChanged |= call != nullptr;
      std::ranges::copy(call ? inlined(statement, call) : Refs{statement},
                        std::back_inserter(statements));
    }
    return hasChanged ? make({.kind = Kind::Block,
                              .operands = statements,
                              .comment = node->is(Kind::Block) ? node->comment : ""})
                      : nullptr;
  }

  Refs inlined(const Ref &statement, const Ref &call) {
    Instance instance = *instanceOf(call);
    if (statement->is(Kind::Let))
      results_.insert(statement->variable);
    Refs statements;
    for (size_t position = 0; position < instance.parameters.size(); ++position) {
      const Var &parameter = instance.parameters[position];
      const Ref &argument = instance.arguments[position];
      const Var passed = argument->isImplicit ? nullptr : variableOf(argument);
      // nvcc would warn of what a constant gives in branches that it never takes.
      const bool staysVariable =
          !parameter->isReference && parameter->type->isArithmetic() && isConstant(argument);
      const bool staysEqual = !staysVariable && passed && passed->isPrivate() &&
                              !passed->isReference && !mayChange(whole_, passed) &&
                              !mayChange(instance.body, parameter) && passed->type->isScalar();
      Variable local = *parameter;
      local.storage = Storage::Local;
      if (staysVariable)
        local.type = withConst(local.type, false);
      const Var own = std::make_shared<const Variable>(std::move(local));
      if ((parameter->isReference && argument->is(Kind::Variable)) ||
          (staysEqual && isSame(passed->type, parameter->type))) {
        instance.body = substitute(instance.body, {{parameter, bare(argument)}});
      } else {
        statements.push_back(declare(own, argument));
        instance.body = rename(instance.body, {{parameter, own}});
      }
    }
    // A variable of its own that it returns at its end can stand for the call.
    Refs body = statementsOf(instance.body);
    Var result = !body.empty() && returnIn(instance.body) == body.back() &&
                         body.back()->operand(0) && body.back()->operand(0)->is(Kind::Load)
                     ? variableOf(body.back()->operand(0))
                     : nullptr;
    if (result && result->storage == Storage::Local && !result->isReference &&
        std::ranges::count(body, result, &Node::variable) > 0) {
      body.pop_back();
      instance.body = scope(body);
    } else if (call->type->isVoid()) {
      result = nullptr;
    } else {
      result = newVariable("result", withConst(call->type, false));
      statements.push_back(declare(result));
    }
    std::ranges::copy(statementsOf(accepted(withoutReturns(instance.body, result))),
                      std::back_inserter(statements));
    if (statement->operand(0) != call || !statement->is(Kind::Evaluate))
      statements.push_back(
          replace(statement, call, result ? valueOf(result) : convert(0, voidType())));
    return statements;
  }

  Ref asLambda(const Ref &call) {
    const auto instance = call->is(Kind::Call) ? instanceOf(call) : std::nullopt;
    if (!instance)
      return call;
    Node closure = *lambda(instance->parameters, accepted(instance->body));
    closure.variable = std::make_shared<const Variable>(
        Variable{.type = call->type, .isReference = call->givesPlace});
    Node invocation{.kind = Kind::Invoke,
                    .type = call->type,
                    .operands = {make(std::move(closure))},
                    .givesPlace = call->givesPlace};
    std::ranges::copy(instance->arguments, std::back_inserter(invocation.operands));
    return make(std::move(invocation));
  }

  const std::function<bool(const Ref &)> &isWanted_;
  const bool isNeeded_;
  std::map<Var, Ref> lambdas_;
  /// Those that an inlined call initialised.
  std::set<Var> results_;
  Ref whole_;
  Refs shared_;
  size_t added_ = 0;
};

} // namespace

Ref inlineCalls(const Ref &body, const std::function<bool(const Ref &)> &isWanted, bool isNeeded) {
  return Inliner(isWanted, isNeeded).run(body);
}

} // namespace cuperf::ir
