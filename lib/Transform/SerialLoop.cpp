#include "Transform/SerialLoop.h"

#include "Transform/Loops.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

constexpr int64_t kShortestLongLoop = 32;

/// As a window's rows and columns do, where one counter stands for both.
bool dividesCounter(const Algebra &algebra, const MemoryAccess &access, const LoopFacts &loop) {
  return std::ranges::any_of(access.offset.symbols(), [&](Symbol symbol) {
    return algebra[symbol].operation.starts_with('/') &&
           algebra[symbol].leaves.contains(loop.symbol);
  });
}

std::optional<SerialLoop> loopOverOwnMemory(Nest &nest) {
  normaliseLoops(nest);
  if (longLoopsOf(nest).empty())
    collapseLoops(nest);
  const Algebra &algebra = nest.algebra;
  const bool isLone =
      std::ranges::all_of(nest.axes, [](const Axis &axis) { return axis.end == 1; });
  for (const LoopFacts *loop :
       nest.triangle || nest.axes.empty() ? std::vector<const LoopFacts *>() : longLoopsOf(nest)) {
    int rows = 0;
    int others = 0;
    size_t axis = 0;
    for (const MemoryAccess &access : nest.execution.accesses) {
      if (!algebra.dependsOn(access.offset, loop->symbol) ||
          !(isLone || algebra.has(access.offset, Meaning::Kind::Index) ||
            algebra.has(loop->begin, Meaning::Kind::Index)))
        continue;
      // The members of a small struct lie close enough.
      constexpr int64_t kLargestElement = 16;
      const int64_t stride =
          algebra.strideOf(access.offset, loop->symbol).value_or(0).number().value_or(0);
      const bool isAlongRow =
          stride != 0 &&
          (std::abs(stride) == access.type->bytes ||
           (access.place()->is(Kind::Member) && std::abs(stride) <= kLargestElement));
      ++(isAlongRow ? rows : others);
      for (size_t each = 0; each < nest.axes.size(); ++each)
        axis = nest.hasUnitStride(access, nest.axes[each].symbol) ? each : axis;
      // Neighbouring threads that read nearly the same elements are a stencil.
      if ((isAlongRow || dividesCounter(algebra, access, *loop)) &&
          nest.hasUnitStride(access, nest.axes[axis].symbol))
        nest.launch.mismatch("neighbouring threads read the same elements");
    }
    if (rows + others > 0)
      return SerialLoop{loop->counter, axis,
                        rows >= others && !isLone && (others == 0 || nest.axes.size() == 1)};
  }
  return std::nullopt;
}

} // namespace

std::vector<const LoopFacts *> longLoopsOf(const Nest &nest, bool takesOuter) {
  std::vector<const LoopFacts *> loops = countedLoopsOf(nest);
  std::erase_if(loops, [&](const LoopFacts *loop) {
    return std::abs(nest.algebra.valueOf(loop->end - loop->begin).value_or(kShortestLongLoop)) <
               kShortestLongLoop ||
           std::ranges::none_of(
               nest.execution.accesses,
               [&](const MemoryAccess &access) {
                 return takesOuter ? access.isIn(*loop)
                                   : access.loops.size() == 1 &&
                                         nest.algebra.dependsOn(access.offset, loop->symbol);
               });
  });
  return loops;
}

SerialLoop findSerialLoop(Nest &nest) {
  if (const auto loop = loopOverOwnMemory(nest))
    return *loop;
  lacksLoop(nest, "no thread has a long loop over memory of its own");
}

SerialLoop findLongLoop(Nest &nest) {
  if (const auto loop = loopOverOwnMemory(nest))
    return *loop;
  const bool isOuter = longLoopsOf(nest).empty();
  const std::vector<const LoopFacts *> loops = longLoopsOf(nest, isOuter);
  if (loops.empty() || nest.triangle || nest.axes.empty())
    lacksLoop(nest, "no thread has a long loop over memory");
  return {loops.front()->counter, nest.contiguousAxis(), false, isOuter, !isOuter};
}

void preferFewerThreads(Nest &nest, int64_t most) {
  Polynomial threads = 1;
  for (const Axis &axis : nest.axes)
    threads = axis.isStep ? threads : threads * axis.size();
  nest.launch.prefer(most - threads);
}

} // namespace cuperf::ir
