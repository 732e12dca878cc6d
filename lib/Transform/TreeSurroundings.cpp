#include "Analysis/Liveness.h"
#include "IR/Dump.h"
#include "IR/Query.h"
#include "Transform/ReductionTree.h"

#include <algorithm>

namespace cuperf::ir {

/// Nearest first. Other builds may have more in between, so then there are none.
Refs ReductionTree::statementsBefore() const {
  const Refs path = pathTo(site.body, loop);
  const Refs around = statementsOf(path[path.size() - 2]);
  const auto place = std::ranges::find(around, loop);
  return site.hasOtherCode || place == around.end()
             ? Refs()
             : Refs(std::make_reverse_iterator(place), around.rend());
}

bool ReductionTree::followsBarrier() const {
  const Refs before = statementsBefore();
  const auto last = std::ranges::find_if_not(before, [](const Ref &statement) {
    const Ref &value = statement->operand(0);
    return statement->is(Kind::Evaluate) && value->is(Kind::Store)
               ? std::ranges::all_of(value->operands, isArithmetic)
               : statement->is(Kind::Let) && isArithmetic(value);
  });
  return last != before.end() && isPlainBarrier(*last);
}

bool ReductionTree::endsWithFirstThread() {
  const auto isForFirst = [&](const Ref &statement) {
    if (!statement->is(Kind::If) || statement->operand(kElse))
      return isPlainBarrier(statement) || statement->is(Kind::Return);
    return holdsForThreads(conjunctsOf(statement->operand(kCondition)).front(), statement,
                           [](int64_t value, int64_t rank) { return value == 0 || rank == 0; });
  };
  return !site.isHelper && !site.hasOtherCode && !repeats() &&
         std::ranges::all_of(statementsAfter(site.body, loop), [&](const Refs &later) {
           return std::ranges::all_of(later, isForFirst);
         });
}

bool ReductionTree::repeats() const {
  return std::ranges::count(pathTo(site.body, loop), Kind::Loop, &Node::kind) > 1;
}

bool ReductionTree::needsPartialResults() {
  const bool endsAlone = endsWithFirstThread();
  const auto isInFirstElement = [&](const MemoryAccess &access, const Array &array) {
    Polynomial offset = access.offset - array.first.offset;
    for (int axis = 0; endsAlone && axis < (worksOnRows ? 1 : 3); ++axis)
      offset = algebra_.substitute(offset, *algebra_.of(Builtin::ThreadIdx, axis).symbol(), 0);
    return access.buffer == array.first.buffer && offset.number() >= 0 &&
           *offset.number() + access.type->bytes <= array.type->bytes;
  };
  return site.isHelper || site.hasOtherCode || repeats() ||
         std::ranges::any_of(arrays, [&](const Array &array) {
           // Global memory outlives the kernel.
           return !array.storage || !array.storage->isShared() ||
                  std::ranges::any_of(later_, [&](const MemoryAccess *access) {
                    return !areApart(array, *access) &&
                           std::ranges::none_of(arrays, [&](const Array &any) {
                             return isInFirstElement(*access, any);
                           });
                  });
         });
}

bool ReductionTree::isFilled(const Array &array) {
  const std::function<bool(const Ref &)> storesOwn = [&](const Ref &code) {
    if (!code || code->is(Kind::If))
      return code && storesOwn(code->operand(kThen)) && storesOwn(code->operand(kElse));
    if (code->is(Kind::Block))
      return !jumpOutOf(code) && std::ranges::any_of(code->operands, storesOwn);
    const Ref place = code->is(Kind::Evaluate) && code->operand(0)->is(Kind::Store)
                          ? code->operand(0)->operand(0)
                          : nullptr;
    return place && place->is(Kind::Element) && place->operand(1) &&
           isSameCode(place->operand(0), array.base) &&
           holdsForThreads(place->operand(1), code, std::equal_to<>());
  };
  const auto &block = cases.back().block;
  return largest <= block[0] * (worksOnRows ? 1 : block[1] * block[2]) &&
         std::ranges::none_of(
             freeVariablesOf(array.base),
             [&](const Var &each) { return each->isPrivate() && mayChange(site.body, each); }) &&
         std::ranges::any_of(statementsBefore(), storesOwn);
}

} // namespace cuperf::ir
