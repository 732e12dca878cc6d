#include "Transform/Replication.h"

#include "IR/Build.h"
#include "IR/Query.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

/// Whether an array of such variables could stand for it.
bool canExpand(const Ref &let) {
  const Variable &variable = *let->variable;
  const Ref &value = let->operand(0);
  return !variable.isReference && !variable.isStatic && innermost(variable.type)->isPlain &&
         !variable.type->isVolatile && variable.alignment == 0 &&
         (!value || !variable.type->isArray() || isAllZero(value)) && !variable.name.empty() &&
         (variable.type->element || !variable.type->spelling.empty()) &&
         variable.type->name != "lambda";
}

/// The positions of the statements within a loop or a branch.
std::vector<size_t> armsOf(const Ref &statement) {
  if (statement->is(Kind::Loop))
    return {kLoopBody};
  return statement->operand(kElse) ? std::vector<size_t>{kThen, kElse} : std::vector<size_t>{kThen};
}

/// Every instantiation must get the same text, whichever arm it keeps.
bool dependsOnInstantiation(const Ref &code) {
  return findNode(code, [](const Ref &node) {
           return node->is(Kind::If) && node->name == "constexpr";
         }) != nullptr;
}

Ref headOf(const Ref &statement) {
  Node head = *statement;
  for (const size_t arm : armsOf(statement))
    head.operands[arm] = block({});
  return make(std::move(head));
}

/// Whether it may fail, or not end, with values that no real replica has.
bool isRisky(const Ref &node) {
  return node->is(Kind::Loop) || node->is(Kind::Opaque) || node->is(Kind::Invoke) ||
         node->is(Kind::Collective) || node->is(Kind::Barrier) ||
         (isOneOf(node->name, {"/", "%", "/=", "%="}) && node->type->isInteger() &&
          !constantOf(node->operand(1))) ||
         (node->is(Kind::Element) && !(holderOf(node) && holderOf(node)->isGenerated) &&
          !(holderOf(node) && constantOf(node->operand(1))));
}

} // namespace

Ref Replication::Unit::code() const { return scope(statements); }

Replication::Replication(const Ref &body, const std::vector<Replicas> &dimensions, Algebra &algebra,
                         const JamOptions &options)
    : body_(body), dimensions_(dimensions), algebra_(algebra), options_(options),
      all_((1u << dimensions.size()) - 1) {
  for (size_t position = 0; position < dimensions.size(); ++position)
    for (const Var &variable : {dimensions[position].counter, dimensions[position].index}) {
      masks_[variable] = 1u << position;
      algebra.of(variable, Meaning::Kind::Index);
      spare_ |= dimensions[position].end || options.isReal ? 1u << position : 0;
    }
  execution_ = execute(body, algebra);
  for (const Var &variable : freeVariablesOf(body))
    outer_.insert(variable);
  // What happens to such a variable cannot be told from where it is named.
  for (const Ref &let : findAll(body, Kind::Let))
    if (const Var &variable = let->variable;
        (variable->isShared() || execution_.changed.contains(variable)) &&
        isAddressTaken(body, variable)) {
      masks_[variable] = all_;
      if (spare_)
        tainted_.insert(variable);
    }
  while (std::exchange(hasChanged_, false))
    visit(body, outer_);
}

Replication::Mask Replication::maskOf(const Var &variable) const {
  const auto found = masks_.find(variable);
  return found == masks_.end() ? 0 : found->second;
}

void Replication::widen(const Var &variable, Mask mask) {
  hasChanged_ |= (maskOf(variable) | mask) != maskOf(variable);
  masks_[variable] |= mask;
}

Replication::Mask Replication::maskOf(const Ref &code) const {
  Mask mask = hasOwnEffect(code) ? all_ : 0;
  walk(code, [&](const Ref &node) {
    mask |= node->is(Kind::Variable) || node->is(Kind::Let) ? maskOf(node->variable) : 0;
    return true;
  });
  return mask;
}

std::set<Var> Replication::variablesSetBy(const Ref &code) const {
  std::set<Var> variables;
  for (const Var &variable : freeVariablesOf(code))
    if (!outer_.contains(variable) &&
        (variable->isShared() || execution_.changed.contains(variable)) &&
        mayChange(code, variable))
      variables.insert(variable);
  for (const Ref &let : findAll(code, Kind::Let))
    variables.insert(let->variable);
  return variables;
}

/// Whether it matters outside the replica that it runs.
bool Replication::hasOwnEffect(const Ref &code) const {
  return dependsOnInstantiation(code) ||
         (effectsOf(code) & ~(kBlockBarrier | kWarpCollective | kTiedToThread | kReadsAnything)) !=
             kNoEffect ||
         std::ranges::any_of(execution_.accessesIn(code), [&](const MemoryAccess *access) {
           const Var variable = access->buffer ? algebra_[*access->buffer].variable : nullptr;
           return (access->writes || access->type->isVolatile) &&
                  (!variable || !variable->isShared() || outer_.contains(variable));
         });
}

bool Replication::isDefinition(const Ref &statement, const std::set<Var> &stable) const {
  const Ref &value = statement->operand(0);
  return statement->is(Kind::Let) && value && statement->variable->storage == Storage::Local &&
         !execution_.changed.contains(statement->variable) && isPure(value) &&
         execution_.accessesIn(value).empty() && !contains(value, Kind::Lambda) &&
         (maskOf(statement) == 0 || !isAddressTaken(body_, statement->variable)) &&
         (!options_.isReal || maskOf(statement) != all_ || !isRiskyBesidesMemory(value)) &&
         std::ranges::all_of(freeVariablesOf(statement), [&](const Var &used) {
           return stable.contains(used) ||
                  (used->isShared() && !contains(value, Kind::Call) &&
                   !findNode(value, [&](const Ref &node) {
                     return node->is(Kind::Load) && holderOf(node->operand(0)) == used;
                   }));
         });
}

bool Replication::isShared(const Ref &statement) {
  const auto isWorthIt = [&](const Ref &node) {
    return node->is(Kind::Barrier) ||
           (node->is(Kind::Loop) && options_.sharesLoop && options_.sharesLoop(node));
  };
  if ((!statement->is(Kind::Loop) && !statement->is(Kind::If) && !statement->is(Kind::Block)) ||
      !findNode(statement, isWorthIt))
    return false;
  if (!statement->is(Kind::Block) &&
      (maskOf(headOf(statement)) != 0 || !statement->mentions.empty()))
    return false;
  // All replicas must take a jump together.
  const Refs parts = statement->is(Kind::Block)
                         ? Refs{statement}
                         : Refs{statement->operand(armsOf(statement).front()),
                                statement->operand(armsOf(statement).back())};
  return std::ranges::all_of(parts, [&](const Ref &part) {
    std::set<Var> stable = outer_;
    return !jumpOutOf(part) ||
           std::ranges::all_of(group(statementsOf(part), stable), [&](const Unit &unit) {
             return unit.role == Unit::Shared || !jumpOutOf(unit.code()) ||
                    maskOf(unit.code()) == 0;
           });
  });
}

std::vector<Replication::Unit> Replication::group(const Refs &statements, std::set<Var> &stable) {
  std::vector<Unit> units;
  for (size_t next = 0; next < statements.size();) {
    const Ref &statement = statements[next];
    Unit &unit = units.emplace_back();
    if (statement->is(Kind::Let) && statement->variable->isShared()) {
      unit.role = Unit::Allocation;
    } else if (isDefinition(statement, stable)) {
      unit.role = Unit::Definition;
      stable.insert(statement->variable);
    } else if (isShared(statement)) {
      unit.role = Unit::Shared;
    }
    // A replica's return takes the rest along, and a variable that no array can hold all its uses.
    size_t end = next + 1;
    for (; next < end; ++next) {
      const Ref &each = statements[next];
      unit.statements.push_back(each);
      if (unit.role != Unit::Work)
        continue;
      if (jumpOutOf(each) && maskOf(unit.code()) != 0)
        end = statements.size();
      const bool isLocalType = each->is(Kind::Declaration) && unit.statements.size() > 1;
      if (isLocalType || (each->is(Kind::Let) && !canExpand(each) && maskOf(unit.code()) != 0))
        for (size_t later = end; later < statements.size(); ++later)
          if (isLocalType || uses(statements[later], each->variable) ||
              (each->variable && isAddressTaken(body_, each->variable)))
            end = later + 1;
    }
  }
  return units;
}

void Replication::visit(const Ref &statements, const std::set<Var> &outer) {
  std::set<Var> stable = outer;
  std::vector<Unit> units = group(statementsOf(statements), stable);
  for (Unit &unit : units) {
    const Ref code = unit.code();
    const Ref &statement = unit.statements.front();
    if (unit.role == Unit::Shared) {
      std::set<Var> inner = stable;
      for (const Var &variable :
           variablesSetBy(statement->is(Kind::Loop) ? headOf(statement) : block({})))
        if (!mayChange(statement->operand(kLoopBody), variable))
          inner.insert(variable);
      if (statement->is(Kind::Block))
        visit(statement, inner);
      else
        for (const size_t arm : armsOf(statement))
          visit(statement->operand(arm), inner);
      continue;
    }
    unit.mask = maskOf(code);
    if (unit.role == Unit::Allocation)
      continue;
    unit.isGuarded =
        unit.role == Unit::Work && (unit.mask & spare_) != 0 && needsGuard(code, unit.mask);
    const bool taints =
        unit.isGuarded || std::ranges::any_of(freeVariablesOf(code),
                                              [&](const Var &used) { return isTainted(used); });
    for (const Var &variable : variablesSetBy(code)) {
      widen(variable, unit.mask);
      hasChanged_ |= taints && tainted_.insert(variable).second;
    }
  }
  units_[statements.get()] = std::move(units);
}

bool Replication::isRiskyBesidesMemory(const Ref &code) const {
  const std::vector<const MemoryAccess *> accesses = execution_.accessesIn(code);
  return findReachable(code, [&](const Ref &node) {
           return isRisky(node) && !(node->is(Kind::Element) &&
                                     std::ranges::any_of(accesses, [&](const MemoryAccess *access) {
                                       return contains(access->node, node);
                                     }));
         }) != nullptr;
}

bool Replication::needsGuard(const Ref &code, Mask mask) const {
  // Outside the triangle a spare replica repeats no real one.
  const bool isStray = options_.isReal && mask == all_;
  if (hasOwnEffect(code) || misusesTaint(code) || (isStray && isRiskyBesidesMemory(code)))
    return true;
  return std::ranges::any_of(execution_.accessesIn(code), [&](const MemoryAccess *access) {
    const Var variable = access->buffer ? algebra_[*access->buffer].variable : nullptr;
    // What a skipped statement has not stored there must not be read.
    if (variable && variable->isShared())
      return isTainted(variable);
    if (options_.repeatsOwn)
      return false;
    // Whoever wrote to what several threads read would race with them.
    const bool isCommon =
        algebra_.isKnown(access->offset) &&
        std::ranges::none_of(dimensions_, [&](const Replicas &each) {
          return algebra_.dependsOn(access->offset, *algebra_.of(each.index).symbol());
        });
    return execution_.isWritten(access->buffer) || (!options_.areBuffersSeparate && !isCommon) ||
           (isStray && (!isCommon || !access->conditions.empty()));
  });
}

/// Whether a wrong value could lead it to a wrong address, keep it in a loop, or part it from the
/// threads that it meets.
bool Replication::misusesTaint(const Ref &code) const {
  const auto isSuspect = [&](const Ref &part) {
    return findNode(part, [&](const Ref &node) {
             return node->is(Kind::Variable) && isTainted(node->variable);
           }) != nullptr;
  };
  // A unit's own variables are tainted with the rest, though its loops' counters follow from none.
  std::set<Var> counters;
  for (const auto &loop : execution_.loops)
    if (loop->isRegular && algebra_.isUniform(loop->begin) && algebra_.isUniform(loop->end) &&
        algebra_.isUniform(loop->step) && contains(loop->node->operand(kLoopStart), Kind::Let) &&
        std::ranges::none_of(freeVariablesOf(headOf(loop->node)),
                             [&](const Var &used) { return isTainted(used); }))
      counters.insert(loop->counter);
  const auto isWrong = [&](const Ref &part) {
    return findNode(part, [&](const Ref &node) {
             return node->is(Kind::Variable) && isTainted(node->variable) &&
                    !counters.contains(node->variable);
           }) != nullptr;
  };
  return isSuspect(code) && findNode(code, [&](const Ref &node) {
           switch (node->kind) {
           case Kind::Element:
             return isWrong(node->operand(1)) ||
                    (!node->operand(0)->type->isArray() && isWrong(node->operand(0)));
           case Kind::Loop:
             return isWrong(headOf(node)) || jumpOutOf(node->operand(kLoopBody));
           case Kind::Call:
             return isWrong(node) && findReachable(node->callee->body, isRisky);
           case Kind::Binary:
             if (!isOneOf(node->name, {"&&", "||"}))
               return isRisky(node) && isWrong(node->operand(1));
             [[fallthrough]];
           case Kind::If:
           case Kind::Switch:
           case Kind::Select:
             return isWrong(node->operand(0)) &&
                    (jumpOutOf(node) || findReachable(node->operand(1), isRisky) ||
                     findReachable(node->operand(2), isRisky));
           default:
             return isRisky(node);
           }
         });
}

} // namespace cuperf::ir
