#include "Transform/Jam.h"

#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/Replication.h"
#include "Transform/Simplify.h"

#include <algorithm>
#include <ranges>
#include <span>

namespace cuperf::ir {
namespace {

using Unit = Replication::Unit;
using Mask = Replication::Mask;

class Jammer {
public:
  Jammer(const Ref &body, const std::vector<Replicas> &dimensions, Algebra &algebra,
         const JamOptions &options)
      : dimensions_(dimensions), options_(options),
        replication_(body, dimensions, algebra, options) {}

  Ref jammed(const Ref &code) {
    const size_t outer = definitions_.size();
    std::vector<Unit> units;
    for (const Unit &unit : replication_.unitsOf(code))
      if (unit.role == Unit::Definition && unit.mask != 0)
        definitions_.push_back(unit.statements.front());
      else
        units.push_back(unit);
    merge(units);
    Refs statements;
    for (auto unit = units.begin(); unit != units.end(); ++unit)
      if (unit->role == Unit::Shared)
        statements.push_back(shared(unit->statements.front()));
      else if (unit->mask == 0)
        std::ranges::copy(unit->statements, std::back_inserter(statements));
      else
        replicate(*unit, {unit + 1, units.end()}, statements);
    definitions_.resize(outer);
    return scope(statements);
  }

private:
  Ref shared(const Ref &statement) {
    if (statement->is(Kind::Block))
      return jammed(statement);
    Refs operands = statement->operands;
    for (size_t position = statement->is(Kind::Loop) ? size_t{kLoopBody} : size_t{kThen};
         position < operands.size(); ++position)
      if (operands[position])
        operands[position] = jammed(operands[position]);
    return withOperands(statement, operands);
  }

  bool isUsedIn(std::span<const Unit> units, const Var &variable) const {
    return std::ranges::any_of(
        units, [&](const Unit &unit) { return uses(withDefinitions(unit.code()), variable); });
  }

  /// Neighbours share their loops where that makes no array larger.
  void merge(std::vector<Unit> &units) const {
    for (size_t second = units.size(); second-- > 1;) {
      Unit &a = units[second - 1];
      const Unit &b = units[second];
      if (a.role != Unit::Work || b.role != Unit::Work || b.mask == 0 || (a.mask & ~b.mask) != 0 ||
          findEffect(a.code(), kBlockBarrier) || jumpOutOf(a.code()) ||
          contains(a.code(), Kind::Declaration))
        continue;
      const std::set<Var> own = replication_.variablesSetBy(a.code());
      const std::vector<Var> outside = freeVariablesOf(a.code());
      const bool isLocal = std::ranges::none_of(own, [&](const Var &variable) {
        return std::ranges::count(outside, variable) > 0 ||
               isUsedIn(std::span(units).subspan(second + 1), variable) ||
               isAddressTaken(b.code(), variable);
      });
      const auto isTainted = [&](const Unit &unit) {
        return std::ranges::all_of(replication_.variablesSetBy(unit.code()),
                                   [&](const Var &each) { return replication_.isTainted(each); }) &&
               !contains(unit.code(), Kind::Loop);
      };
      const bool isAlike =
          a.mask == b.mask && (a.isGuarded == b.isGuarded || isTainted(a.isGuarded ? b : a));
      if (!isAlike && (!isLocal || (a.isGuarded && (!b.isGuarded || a.mask != b.mask))))
        continue;
      a.statements.insert(a.statements.end(), b.statements.begin(), b.statements.end());
      a.mask = b.mask;
      a.isGuarded |= b.isGuarded;
      units.erase(units.begin() + second);
    }
  }

  Ref withDefinitions(const Ref &code) const {
    Refs statements = statementsOf(code);
    for (const Ref &let : definitions_ | std::views::reverse)
      if (std::ranges::any_of(statements,
                              [&](const Ref &each) { return uses(each, let->variable); }))
        statements.insert(statements.begin(), withComment(let, ""));
    return scope(statements);
  }

  /// Returns the declaration of the array that stands for the variable from now on.
  Ref expand(const Var &variable) {
    const Mask mask = replication_.maskOf(variable);
    Variable array = *variable;
    array.type = withConst(variable->type, false);
    array.isConstexpr = false;
    array.value.reset();
    for (size_t position = dimensions_.size(); position-- > 0;)
      if (mask >> position & 1)
        array.type = arrayOf(array.type, valueOf(dimensions_[position].count));
    const Var made = std::make_shared<const Variable>(std::move(array));
    Ref place = made;
    for (size_t position = 0; position < dimensions_.size(); ++position)
      if (mask >> position & 1)
        place = place[dimensions_[position].counter];
    places_[variable] = place;
    return declare(made, replication_.isTainted(variable) && !variable->isShared()
                             ? zeroOf(made->type)
                             : nullptr);
  }

  void replicate(const Unit &unit, std::span<const Unit> later, Refs &statements) {
    Refs own;
    std::string comment = unit.statements.front()->comment;
    for (const Ref &original : unit.statements) {
      const Ref statement =
          original == unit.statements.front() ? withComment(original, "") : original;
      const Var &variable = statement->variable;
      if (!statement->is(Kind::Let) ||
          (!variable->isShared() && !isUsedIn(later, variable) &&
           (later.empty() || !isAddressTaken(unit.code(), variable)))) {
        own.push_back(statement);
        continue;
      }
      statements.push_back(withComment(expand(variable), std::exchange(comment, "")));
      const Ref &value = statement->operand(0);
      // The array starts with zeros already.
      if (isAllZero(value))
        statements.back() = withComment(
            declare(statements.back()->variable, zeroOf(statements.back()->variable->type)),
            statements.back()->comment);
      else if (value)
        own.push_back(withComment(assign(places_[variable], value), statement->comment));
    }
    if (!own.empty())
      statements.push_back(withComment(inLoops(block(own), unit), comment));
  }

  Ref inLoops(const Ref &work, const Unit &unit) const {
    Ref code = withOwnReturns(substitute(withDefinitions(work), places_));
    Refs indexes;
    Refs tests;
    for (size_t position = 0; position < dimensions_.size(); ++position)
      if (const Replicas &each = dimensions_[position]; unit.mask >> position & 1) {
        indexes.push_back(
            declare(each.index, each.end && !unit.isGuarded
                                    ? minimum(convert(each.value, each.end->type), each.end - 1)
                                    : each.value));
        tests.push_back(each.end && unit.isGuarded
                            ? less(convert(each.index, each.end->type), each.end)
                            : nullptr);
      }
    if (unit.isGuarded && indexes.size() == dimensions_.size())
      tests.push_back(options_.isReal);
    std::ranges::copy(statementsOf(ifThen(allOf(tests), code)), std::back_inserter(indexes));
    code = scope(indexes);
    for (size_t position = dimensions_.size(); position-- > 0;)
      if (unit.mask >> position & 1)
        code = unrolledLoop(dimensions_[position].counter, dimensions_[position].count, code);
    return code;
  }

  const std::vector<Replicas> &dimensions_;
  const JamOptions &options_;
  Replication replication_;
  Refs definitions_;
  Bindings places_;
};

} // namespace

Ref jam(const Ref &body, const std::vector<Replicas> &dimensions, Algebra &algebra,
        const JamOptions &options) {
  return simplify(Jammer(body, dimensions, algebra, options).jammed(body));
}

Ref underCondition(const Ref &condition, const Ref &earlier, const Refs &statements,
                   const Ref &later, std::map<Var, Var> &names) {
  Refs ahead, inside;
  const auto isOnlyInside = [&](const Var &used) {
    return names.contains(used) || std::ranges::count(inside, used, &Node::variable) > 0 ||
           mayChange(earlier, used) || mayChange(scope(ahead), used) ||
           mayChange(scope(inside), used);
  };
  for (const Ref &statement : statements) {
    const Var &variable = statement->variable;
    if (const Ref jump = jumpOutOf(statement))
      refuse(jump,
             "some threads return before the loop, on a condition that is not a bounds check");
    const Ref value = statement->is(Kind::Let) ? statement->operand(0) : nullptr;
    const bool isFree = statement->is(Kind::Let) &&
                        (!value || (isArithmetic(value) &&
                                    std::ranges::none_of(freeVariablesOf(value), isOnlyInside)));
    if (isFree || statement->is(Kind::Declaration)) {
      ahead.push_back(statement);
    } else if (!statement->is(Kind::Let) ||
               (!uses(later, variable) && !isAddressTaken(scope(statements), variable))) {
      inside.push_back(statement);
    } else if (variable->isReference || !variable->type->isPlain || variable->type->isArray()) {
      refuse(statement, "`", variable->name, "` cannot be declared apart from its initialiser");
    } else {
      const Var own = withType(variable, withConst(variable->type, false));
      ahead.push_back(declare(own, zeroOf(own->type)));
      inside.push_back(assign(own, value));
      names[variable] = own;
    }
  }
  if (!inside.empty())
    ahead.push_back(ifThen(condition, scope(inside)));
  return scope(ahead);
}

int64_t sharedBytesOf(const Ref &code) {
  constexpr int64_t kAlignment = 16;
  std::set<Var> seen;
  int64_t bytes = 0;
  findReachable(code, [&](const Ref &node) {
    if (node->variable && node->variable->storage == Storage::Shared &&
        seen.insert(node->variable).second)
      bytes += (node->variable->type->mostBytes + kAlignment - 1) / kAlignment * kAlignment;
    return false;
  });
  return bytes;
}

} // namespace cuperf::ir
