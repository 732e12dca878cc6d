#include "Transform/Flattening.h"

#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/Canonicalise.h"
#include "Transform/Definitions.h"
#include "Transform/Inline.h"
#include "Transform/Simplify.h"

#include <algorithm>
#include <numeric>

namespace cuperf::ir {
namespace {

/// Each level of helpers costs another analysis.
constexpr int kMaxInliningRounds = 6;

/// Only then do neighbouring indexes mean neighbouring elements. The launcher tests it.
Ref withUnitStrides(Launch &launch, const Ref &body) {
  return rewriteUp(body, [&](const Ref &node) {
    const Ref stride = node->is(Kind::Binary, "*") ? node->operand(0) : nullptr;
    const Var tensor = stride && bare(stride)->isUsuallyOne ? holderOf(bare(stride)) : nullptr;
    if (!tensor || tensor->storage != Storage::Parameter || mayChange(body, tensor))
      return node;
    launch.require(equal(bare(stride), 1));
    return node->operand(1);
  });
}

/// Without shared memory, a barrier orders only global accesses, and nothing if each thread keeps
/// to its own elements. Null if there is no such barrier.
Ref withoutBarriers(const Ref &body) {
  const Ref alone = rewrite(body, [](const Ref &node) {
    const bool onlyWaits = node->is(Kind::Evaluate) && node->operand(0)->is(Kind::Barrier) &&
                           node->operand(0)->operands.empty();
    return onlyWaits ? block({}) : nullptr;
  });
  return alone == body || cooperates(alone) ||
                 findEffect(alone, kObservable | kReadsAnything | kWritesAnything)
             ? nullptr
             : alone;
}

} // namespace

void Flattening::run() {
  const Ref withScalars = withPrivateScalars(nest_.body, algebra_);
  if (const Ref alone = withScalars ? withScalars : withoutBarriers(nest_.body)) {
    nest_.body = alone;
    nest_.needsProof = true;
  }
  requireLoneThreads();
  nest_.body = withUnitStrides(launch_, nest_.body);
  bindCoordinates();
  for (int round = 0; options_.exposesAccesses && round < kMaxInliningRounds; ++round) {
    std::set<const Node *> sites;
    for (const MemoryAccess &access : nest_.execution.accesses)
      if (access.site != access.node)
        sites.insert(access.site.get());
    const Ref exposed = inlineCalls(nest_.body, [&](const Ref &call) {
      return sites.contains(call.get()) || sites.contains(call->original.get());
    });
    if (exposed == nest_.body)
      break;
    setBody(canonicalise(exposed));
  }
  while (fuse(false) || liftTileLoop() || fuse(true) || splitFoldedBlock()) {
  }
  while (absorbAssertion() || absorbGuard() || presumeGuard() || liftStrideLoop() ||
         splitFlatAxis() || liftOuterLoop()) {
  }
  adoptNames();
  closeAll();
  hoistPreamble();
  nest_.analyse();
}

void Flattening::requireLoneThreads() const {
  const std::pair<unsigned, const char *> obstacles[] = {
      {kBlockBarrier, " synchronises the threads of a block"},
      {kWarpCollective, " depends on which threads share a warp"},
      {kHasShared, " uses shared memory"},
      {kFence, " orders memory for other threads"},
      {kTiedToThread | kTiedToBlock, " depends on the thread or block index"}};
  for (const auto &[effects, reason] : obstacles)
    if (const Ref node = findEffect(nest_.body, effects))
      refuse(node, quote(node), reason);
  if (const Ref node = findReachable(nest_.body, [](const Ref &each) {
        return each->is(Kind::Variable) && each->variable->isShared();
      }))
    refuse(node, quote(node), " is shared memory");
  if (const Ref node = findReachable(nest_.body, [](const Ref &each) {
        const Var holder = each->isPlace() ? holderOf(each) : nullptr;
        return each->isPlace() && each->type->isVolatile &&
               (!holder || !holder->isPrivate() || holder->isReference);
      }))
    refuse(node, quote(node), " is volatile, so threads may communicate through it");
}

Axis Flattening::newAxis(const std::string &name, const Polynomial &size) {
  const Var variable = newVariable(name, withConst(intType()));
  const Symbol symbol = *algebra_.of(variable, Meaning::Kind::Index).symbol();
  algebra_[symbol].least = 0;
  algebra_[symbol].most = size - 1;
  algebra_.assume(kLargestIndex - 1 - Polynomial::of(symbol));
  return {.variable = variable, .symbol = symbol, .upper = {size}};
}

void Flattening::bindCoordinates() {
  std::map<int64_t, Ref> values;
  const Refs used = findAll(nest_.body, Kind::Coordinate);
  for (const int axis : {0, 1, 2})
    for (const auto &[index, size] : {std::pair(Builtin::ThreadIdx, Builtin::BlockDim),
                                      std::pair(Builtin::BlockIdx, Builtin::GridDim)}) {
      const Ref own = coordinate(index, axis);
      const Polynomial extent = launch_.extentOf(size, axis);
      values[coordinate(size, axis)->value] = launch_.sizeOf(size, axis);
      if (std::ranges::any_of(used, [&](const Ref &each) { return each->value == own->value; })) {
        axes_.push_back(
            newAxis(concat(index == Builtin::ThreadIdx ? "thread" : "block", "XYZ"[axis]), extent));
        axes_.back().coordinate = {index, axis};
        values[own->value] = convert(axes_.back().variable, unsignedType());
      } else if (const auto sizes = launch_.callers.sizesOf(size, axis);
                 !sizes.empty() && sizes.rbegin()->first > 1) {
        const std::string name = concat(nameOf(index), ".", "xyz"[axis]);
        const Remark race{
            sizes.rbegin()->second,
            concat("the kernel ignores ", name, ", so its threads repeat one another's work")};
        if (findReachable(nest_.body, [](const Ref &node) {
              return node->is(Kind::Atomic) || node->effects != kNoEffect;
            }))
          throw Refusal(race);
        launch_.assume(
            concat("threads that differ only in ", name, " are meant to do their work once"), race);
      } else {
        launch_.requireEqual(extent, 1);
      }
    }
  if (options_.step) {
    axes_.push_back(newAxis("step", options_.steps));
    axes_.back().isStep = nest_.needsProof = true;
    nest_.body = substitute(nest_.body, {{options_.step, axes_.back().variable}});
  }
  setBody(rewrite(nest_.body, [&](const Ref &node) {
    return node->is(Kind::Coordinate) ? values.at(node->value) : nullptr;
  }));
}

bool Flattening::hasEffects(const Ref &code) const {
  return jumpOutOf(code) || (effectsOf(code) & ~kReadsAnything) != kNoEffect ||
         std::ranges::any_of(nest_.execution.accessesIn(code), &MemoryAccess::writes);
}

Ref Flattening::lastStatement(bool mayFollowEffects) const {
  const Refs statements = statementsOf(nest_.body);
  if (statements.empty() ||
      (!mayFollowEffects && std::any_of(statements.begin(), statements.end() - 1,
                                        [&](const Ref &each) { return hasEffects(each); })))
    return nullptr;
  return statements.back();
}

/// `int row = threadY;` makes `row` the axis.
void Flattening::adoptNames() {
  for (Axis &axis : axes_)
    for (const Ref &let : statementsOf(nest_.body)) {
      const Number *number = let->is(Kind::Let) && let->operand(0)
                                 ? nest_.execution.numberOf(let->operand(0))
                                 : nullptr;
      if (!number || number->value != axis.position() || !let->variable->type->isInteger() ||
          let->variable->type->bytes < 4 || let->variable->isReference ||
          !isSame(promoted(let->variable->type), let->variable->type) ||
          nest_.execution.changed.contains(let->variable) || !isPure(let->operand(0)) ||
          !std::ranges::all_of(
              number->needs, [&](const Polynomial &need) { return algebra_.isNonNegative(need); }))
        continue;
      const Var named = withType(let->variable, withConst(let->variable->type));
      const auto renamed = [&](const Ref &code) {
        return code ? rename(substitute(replace(code, let, block({})), {{axis.variable, named}}),
                             {{let->variable, named}})
                    : code;
      };
      algebra_.rename(axis.symbol, named);
      nest_.head = renamed(nest_.head);
      const Ref body = renamed(nest_.body);
      axis.variable = named;
      setBody(body);
      break;
    }
}

void Flattening::close(size_t position) {
  Axis &axis = axes_[position];
  axis.lower.insert(axis.lower.begin(), 0);
  axis.begin = launch_.compute(axis.variable->name + "Begin", axis.lower, false);
  axis.end = launch_.compute(axis.variable->name + "End", axis.upper, true);
  algebra_.assume(axis.begin);
  launch_.require(axis.size() - 1);
  algebra_.assume(axis.end - 1);
  launch_.require(kLargestIndex - axis.end);
  for (const Polynomial &bound : axis.presumed)
    launch_.require(bound - axis.end);
  // Each bound is then above zero too.
  for (const Polynomial &bound : axis.upper)
    algebra_.assume(bound - 1);
  algebra_[axis.symbol].least = axis.begin;
  algebra_[axis.symbol].most = axis.end - 1;
}

void Flattening::closeAll() {
  // A triangle trims the axes, so that each of their values has a thread that works. What runs
  // ahead of a lifted loop needs the first axis whole, until `Nest::trimToBody`.
  if (const auto &triangle = nest_.triangle) {
    Axis &high = axes_[triangle->high];
    Axis &low = axes_[triangle->low];
    const bool keepsHigh = nest_.head && triangle->high == 0;
    const bool keepsLow = nest_.head && triangle->low == 0;
    const Polynomials lower = low.lower;
    const Polynomials upper = high.upper;
    if (!keepsHigh) {
      high.lower.push_back(triangle->gap);
      for (const Polynomial &bound : lower)
        high.lower.push_back(bound + triangle->gap);
    }
    if (!keepsLow)
      for (const Polynomial &bound : upper)
        low.upper.push_back(bound - triangle->gap);
  }
  for (size_t axis = 0; axis < axes_.size(); ++axis)
    close(axis);
}

void Flattening::hoistPreamble() {
  const Definitions definitions(nest_.code(), nest_.execution, false);
  std::set<Var> own;
  for (const Axis &axis : axes_)
    own.insert(axis.variable);
  Refs rest;
  for (const Ref &statement : statementsOf(nest_.body)) {
    const bool isUniform =
        (statement->is(Kind::Declaration) ||
         (statement->is(Kind::Let) && definitions.defines(statement->variable))) &&
        std::ranges::none_of(freeVariablesOf(statement),
                             [&](const Var &used) { return own.contains(used); });
    if (!isUniform && statement->is(Kind::Let))
      own.insert(statement->variable);
    (isUniform ? nest_.preamble : rest).push_back(statement);
  }
  nest_.body = withOperands(block({nest_.body}), rest);
}

Ref withPrivateScalars(const Ref &body, Algebra &algebra) {
  const Refs statements = statementsOf(body);
  const auto isBarrier = [](const Ref &each) {
    return each->is(Kind::Evaluate) && each->operand(0)->is(Kind::Barrier) &&
           each->operand(0)->type->isVoid();
  };
  const auto barrier = std::ranges::find_if(statements, isBarrier);
  if (barrier == statements.end() || barrier == statements.begin() || !barrier[-1]->is(Kind::If) ||
      barrier[-1]->operand(kElse))
    return nullptr;
  const Ref &leader = barrier[-1];
  const Ref &work = leader->operand(kThen);
  const Ref before = block(Refs(statements.begin(), barrier - 1));
  const Ref after = block(Refs(barrier + 1, statements.end()));
  const Execution execution = execute(body, algebra);
  const Definitions definitions(body, execution, false);
  // The first thread of the block must be among those that do the work.
  Ref ofFirst = definitions.around(evaluate(leader->operand(kCondition)));
  ofFirst = rewrite(ofFirst, [](const Ref &node) {
    return node->is(Kind::Coordinate) && builtinOf(*node) == Builtin::ThreadIdx
               ? constant(0, unsignedType())
               : nullptr;
  });
  const Execution first = execute(ofFirst, algebra);
  const Number *test = first.numberOf(ofFirst->operands.back()->operand(0));
  const auto slacks = test && definitions.canRepeat(leader->operand(kCondition))
                          ? algebra.inequalitiesOf(test->value, true)
                          : std::nullopt;
  if (!slacks || !test->needs.empty() ||
      !std::ranges::all_of(*slacks,
                           [&](const Polynomial &slack) { return algebra.isNonNegative(slack); }) ||
      effectsOf(work) != kNoEffect || jumpOutOf(work) || jumpOutOf(before) ||
      !execution.accessesIn(before).empty() ||
      findNode(definitions.around(work), [](const Ref &node) {
        return node->is(Kind::Coordinate) && builtinOf(*node) == Builtin::ThreadIdx;
      }))
    return nullptr;
  std::map<Var, Var> names;
  for (const Var &variable : freeVariablesOf(work)) {
    if (variable->storage == Storage::Shared && variable->type->isScalar() &&
        !mayChange(after, variable) && !isAddressTaken(body, variable) &&
        findNode(before, [&](const Ref &node) {
          return node->is(Kind::Let) && node->variable == variable;
        })) {
      Variable own = *variable;
      own.storage = Storage::Local;
      own.isStatic = false;
      names[variable] = std::make_shared<const Variable>(std::move(own));
    } else if (variable->storage == Storage::Local && !definitions.defines(variable)) {
      return nullptr;
    }
  }
  for (const MemoryAccess *access : execution.accessesIn(work))
    if (!access->buffer ||
        (!names.contains(algebra[*access->buffer].variable) && execution.isWritten(access->buffer)))
      return nullptr;
  Refs all(statements.begin(), barrier - 1);
  std::ranges::copy(statementsOf(work), std::back_inserter(all));
  all.insert(all.end(), barrier + 1, statements.end());
  return names.empty() ? nullptr : canonicalise(rename(scope(all), names));
}

} // namespace cuperf::ir
