#include "rewriters/Grid/Results.h"

using namespace clang;

namespace cuperf::grid {
ResultStream resultStreamOf(GridRewrite &grid, const Loop &loop, size_t buffer) {
  const Nest &nest = grid.nest;
  const RewriteContext &context = grid.context;
  std::vector<const Touch *> touches;
  for (const Touch &touch : nest.flow.touches)
    if (touch.buffer == buffer && touch.isIn(loop))
      touches.push_back(&touch);
  const auto store = llvm::find_if(
      touches, [](const Touch *each) { return each->writes && each->conditions.empty(); });
  if (store == touches.end())
    grid.mismatch("an iteration may leave ",
                  context.quote(*(*llvm::find_if(touches, std::mem_fn(&Touch::writes)))->node),
                  " unwritten");
  const auto stride = nest.algebra.strideOf((*store)->index, loop.symbol);
  std::map<int64_t, Operand> byOffset = {{0, {{*store}}}};
  for (const Touch *touch : touches) {
    const auto offsets = llvm::seq_inclusive(-kMaxLag, kMaxLag);
    const auto offset = llvm::find_if(offsets, [&](int64_t each) {
      return stride && touch->index == (*store)->index + *stride * each;
    });
    if (offset == offsets.end() || *stride == 0 || !nest.algebra.isOnHost(*stride) ||
        !nest.algebra.isKnown(touch->index) || touch->loops.size() != 1 || touch->isPart ||
        isa<CallExpr>(touch->node) || (*offset != 0 && touch->writes))
      grid.mismatch(context.quote(*touch->node), " cannot go through a tile with ",
                    context.quote(*(*store)->node));
    std::vector<const Touch *> &alike = byOffset[*offset].touches;
    if (touch != *store)
      alike.insert(*offset != 0 && touch->conditions.empty() ? alike.begin() : alike.end(), touch);
  }
  ResultStream stream;
  for (const auto &[offset, operand] : byOffset) {
    if (!operand.isCertain())
      grid.mismatch(context.quote(*operand.touch().node), " cannot be loaded ahead");
    (offset == 0  ? stream.own
     : offset > 0 ? stream.ahead.emplace_back()
                  : stream.behind[-offset]) = operand;
  }
  return stream;
}

RecentResults keepRecent(GridRewrite &grid, const Loop &loop, const ResultStream &stream,
                         const std::string &current, Substitutions &substitutions) {
  if (stream.behind.empty())
    return {};
  const Writer &writer = grid.writer;
  const auto &[longest, oldest] = *stream.behind.rbegin();
  const Touch &touch = oldest.touch();
  const std::string array = grid.nameFor(touch, "Before");
  const auto slot = [&](int64_t lag) {
    return longest == 1 ? array : concat(array, "[", lag - 1, "]");
  };
  RecentResults recent{concat(writer.elementType(grid.nest.flow.buffers[touch.buffer]), " ", array,
                              longest == 1 ? "" : concat("[", longest, "]"), " = {};\n")};
  // The first iterations' oldest reads are of all the elements ahead of the loop's.
  for (int64_t lag = longest; lag > 0; --lag) {
    const std::string load = concat(slot(lag), " = ", writer.text(*touch.node), ";\n");
    const Binding counter =
        writer.bind(loop, grid.nest.algebra.print(loop.begin + (longest - lag)));
    recent.load +=
        concat("{\n", counter.declaration, writer.reach(touch, *loop.statement, load), "}\n");
    recent.shift += concat(slot(lag), " = ", lag == 1 ? current : slot(lag - 1), ";\n");
  }
  for (const auto &[lag, operand] : stream.behind)
    operand.replaceWith(slot(lag), substitutions);
  return recent;
}

} // namespace cuperf::grid
