#include "rewriters/Grid/SerialLoop.h"

namespace cuperf::grid {
namespace {

constexpr int64_t kShortestLoop = 32;
constexpr int64_t kSmallGrid = 32768;

/// As a window's rows and columns do, where one counter stands for both.
bool dividesCounter(const Nest &nest, const Touch &touch, const Loop &loop) {
  return llvm::any_of(touch.index.symbols(), [&](Symbol symbol) {
    return nest.algebra[symbol].operation.starts_with('/') &&
           nest.algebra[symbol].leaves.contains(loop.symbol);
  });
}

} // namespace

bool isLongLoop(const Nest &nest, const Loop &loop) {
  return loop.counter &&
         nest.algebra.valueOf(loop.end - loop.begin).value_or(kShortestLoop) >= kShortestLoop &&
         llvm::any_of(nest.flow.touches, [&](const Touch &touch) {
           return touch.loops.size() == 1 && nest.algebra.dependsOn(touch.index, loop.symbol);
         });
}

SerialLoop findSerialLoop(const GridRewrite &grid) {
  const Nest &nest = grid.nest;
  for (const Step &step : nest.body) {
    const Loop *loop = nest.loopOf(step);
    if (!loop || !isLongLoop(nest, *loop) || nest.triangle || nest.axes.empty())
      continue;
    const auto isPerThread = [&](const Polynomial &value) {
      return nest.algebra.has(value, Meaning::Kind::Axis);
    };
    const bool isLone = llvm::all_of(
        nest.axes, [](const Axis &axis) { return llvm::is_contained(axis.upper, Polynomial(1)); });
    int rows = 0;
    int others = 0;
    size_t axis = 0;
    for (const Touch &touch : nest.flow.touches) {
      if (!nest.algebra.dependsOn(touch.index, loop->symbol) ||
          !(isLone || isPerThread(touch.index) || isPerThread(loop->begin)))
        continue;
      const bool goesBack = nest.algebra.strideOf(touch.index, loop->symbol) == Polynomial(-1);
      ++(goesBack || nest.hasUnitStride(touch, loop->symbol) ? rows : others);
      for (size_t each = 0; each < nest.axes.size(); ++each)
        axis = nest.hasUnitStride(touch, nest.axes[each].symbol) ? each : axis;
      // Neighbouring threads that read nearly the same elements are a stencil.
      if ((goesBack || nest.hasUnitStride(touch, loop->symbol) ||
           dividesCounter(nest, touch, *loop)) &&
          nest.hasUnitStride(touch, nest.axes[axis].symbol))
        grid.mismatch("neighbouring threads read the same elements");
    }
    if (rows + others > 0)
      return {loop, axis, rows >= others && !isLone && (others == 0 || nest.axes.size() == 1)};
  }
  grid.mismatch("no thread has a long loop over memory of its own");
}

void preferSmallGrid(GridRewrite &grid) {
  if (!grid.context.isRequested() &&
      llvm::all_of(grid.context.models,
                   [](const KernelModel &model) { return threadsOf(model) > 8 * kSmallGrid; }))
    grid.mismatch("the launch has threads enough");
  Polynomial threads = 1;
  for (const Axis &axis : grid.nest.axes)
    threads = threads * axis.size();
  grid.prefer(kSmallGrid - threads);
}

bool walksARow(const Access &access) { return access.pattern == AccessPattern::RowPerThread; }

} // namespace cuperf::grid
