#include "Transform/Speculation.h"

#include "Analysis/Liveness.h"
#include "IR/Query.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

/// More would not stay in registers beside their copies.
constexpr int64_t kMaxSavedBytes = 256;

/// Whether the code only reads memory, and changes variables by their names alone.
bool changesOnlyVariables(const Ref &code) {
  return effectsOf(code) == kNoEffect && !findNode(code, [](const Ref &node) {
           switch (node->kind) {
           case Kind::Store: {
             const Var holder = holderOf(node->operand(0));
             return !holder || !holder->isPrivate() || holder->isReference || holder->isStatic;
           }
           case Kind::Let:
             return node->variable->storage != Storage::Local || node->variable->isStatic ||
                    node->variable->isReference || !node->variable->type->isPlain;
           case Kind::Load:
           case Kind::Call:
             return (node->is(Kind::Call) || node->operand(0)->type->isVolatile) && !isPure(node);
           default:
             return node->is(Kind::Atomic) || node->is(Kind::Invoke) || node->is(Kind::Lambda) ||
                    node->is(Kind::Opaque) || node->is(Kind::Switch) || node->is(Kind::Case);
           }
         });
}

/// Whether it may fault or hang, given other values than the program's own.
bool mayFaultOrHang(const Ref &node) {
  const bool divides = (node->is(Kind::Binary) || node->is(Kind::Store)) &&
                       isOneOf(node->name, {"/", "%", "/=", "%="}) && node->type->isInteger();
  return divides || node->is(Kind::Loop) ||
         (node->is(Kind::Element) && !(holderOf(node) && constantOf(node->operand(1))));
}

/// Follows the guesses into variables and branches.
class Taint {
public:
  Taint(const Ref &loop, const Refs &guesses) : guesses_(guesses.begin(), guesses.end()) {
    for (size_t known = SIZE_MAX; std::exchange(known, variables_.size()) != variables_.size();)
      visit(loop, false);
  }

  bool isHarmless() const { return isHarmless_; }
  const std::set<Var> &variables() const { return variables_; }

private:
  /// Returns whether the value may be wrong. `isInDoubt`: it may not have been meant to run.
  bool visit(const Ref &node, bool isInDoubt) {
    if (!node)
      return false;
    const bool branches = node->is(Kind::If) || node->is(Kind::Select) ||
                          (node->is(Kind::Binary) && isOneOf(node->name, {"&&", "||"}));
    std::vector<bool> isWrong;
    for (const Ref &operand : node->operands)
      isWrong.push_back(visit(operand, isInDoubt || (branches && !isWrong.empty() && isWrong[0])));
    const bool hasWrongOperand = std::ranges::count(isWrong, true) > 0;
    if (node->is(Kind::Let) || node->is(Kind::Store))
      if (isInDoubt || hasWrongOperand || guesses_.contains(node))
        variables_.insert(node->is(Kind::Let) ? node->variable : holderOf(node->operand(0)));
    // A wrong element of the thread's own array is no wrong address.
    const bool isOwnElement = node->is(Kind::Element) && holderOf(node);
    const bool steers = isOwnElement ? isWrong.size() > 1 && isWrong[1] : hasWrongOperand;
    const bool jumps = node->is(Kind::Break) || node->is(Kind::Continue);
    if (isInDoubt || steers)
      isHarmless_ &= !jumps && !mayFaultOrHang(node) &&
                     !(node->callee && findReachable(node->callee->body, mayFaultOrHang));
    return !node->isStatement() &&
           (hasWrongOperand || guesses_.contains(node) ||
            (node->is(Kind::Variable) && variables_.contains(node->variable)));
  }

  const std::set<Ref> guesses_;
  std::set<Var> variables_;
  bool isHarmless_ = true;
};

/// To save one that is not would draw a warning.
bool isSetBefore(const Ref &body, const Var &variable, const Ref &loop) {
  return variable->storage == Storage::Parameter ||
         findNode(body, [&](const Ref &node) {
           return node == loop ||
                  (node->is(Kind::Let) && node->variable == variable && node->operand(0)) ||
                  (node->is(Kind::Store) && holderOf(node->operand(0)) == variable);
         }) != loop;
}

Ref copyElements(const Ref &target, const Ref &source) {
  if (!target->type->isArray())
    return assign(target, source);
  const Var element = newVariable("element", intType());
  return unrolledLoop(element, target->type->extent,
                      copyElements(target[element], source[element]));
}

} // namespace

std::optional<Rollback> rollbackOf(const Ref &body, const Ref &loop, const Refs &guesses) {
  if (!changesOnlyVariables(loop) || returnIn(loop))
    return std::nullopt;
  const Taint taint(loop, guesses);
  // A pointer would carry a wrong value past the analysis.
  if (!taint.isHarmless() || findNode(loop, [&](const Ref &node) {
        const Var holder = node->is(Kind::Store) ? holderOf(node->operand(0))
                           : node->is(Kind::Let) ? node->variable
                                                 : nullptr;
        return holder && isAddressTaken(body, holder);
      }))
    return std::nullopt;
  Rollback rollback;
  int64_t bytes = 0;
  for (const Var &variable : freeVariablesOf(loop)) {
    if (!mayChange(loop, variable) ||
        !(exposedUseIn(loop, variable) ||
          (taint.variables().contains(variable) && useAfter(body, variable, loop))))
      continue;
    const Type &type = variable->type;
    bytes += type->bytes;
    if (!innermost(type)->isPlain || innermost(type)->isVolatile || bytes > kMaxSavedBytes ||
        !isSetBefore(body, variable, loop))
      return std::nullopt;
    const Var saved =
        newVariable(nameAfter(variable->name, "before"), withConst(type, !type->isArray()));
    rollback.save.push_back(declare(saved, type->isArray() ? nullptr : Ref(variable)));
    if (type->isArray())
      rollback.save.push_back(copyElements(saved, variable));
    rollback.restore.push_back(copyElements(variable, saved));
  }
  return rollback;
}

} // namespace cuperf::ir
