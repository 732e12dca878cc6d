#include "Kernel/Facts/Definitions.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "rewriters/RewriteContext.h"

using namespace clang;

namespace cuperf {
namespace {

/// Twice what nvcc chooses by itself for a short loop of unknown length.
constexpr int kDefaultFactor = 8;
/// In nodes of the syntax tree. Past it, the copies crowd the instruction cache.
constexpr int kMaxBodySize = 400;

/// Whether a pragma stands above the loop in this build or, by a macro or under an #if, in another.
bool hasPragma(const ForStmt &loop, const RewriteContext &context) {
  const Stmt &parent = *context.parentOf(loop);
  SourceLocation from = parent.getBeginLoc();
  for (const Stmt *earlier : parent.children()) {
    if (earlier == &loop)
      break;
    from = earlier ? earlier->getEndLoc() : from;
  }
  const std::string above = context.source.textOf({from, loop.getBeginLoc()});
  return isa<AttributedStmt>(parent) || llvm::any_of(splitLines(above), [](std::string_view line) {
           return lowerCase(line.substr(0, line.find("//"))).find("unroll") != std::string::npos;
         });
}

/// An innermost loop that loads from memory, and has room to overlap the loads of its iterations.
bool isWorthUnrolling(const ForStmt &loop, const RewriteContext &context) {
  int size = 0;
  bool loads = false;
  bool isStraight = true;
  forEach<Stmt>(loop.getBody(), [&](const Stmt &part) {
    ++size;
    loads |= isMemoryAccess(part);
    isStraight &= !repeats(part) && !isBlockBarrier(part, context.source);
  });
  return loads && isStraight && size <= kMaxBodySize && loop.getCond() && loop.getInc() &&
         !hasPragma(loop, context);
}

void requireOwnLine(const ForStmt &loop, const RewriteContext &context) {
  if (loop.getBeginLoc().isMacroID())
    context.refuse(loop, "the loop is part of a macro");
  const auto [file, offset] = context.source.sources().getDecomposedLoc(loop.getBeginLoc());
  const std::string_view before = context.source.contentsOf(file).substr(0, offset);
  if (!trim(before.substr(before.rfind('\n') + 1)).empty())
    context.refuse(loop, "the loop does not start a line, so there is no place for a pragma");
}

void run(RewriteContext &context) {
  if (!context.isRequested())
    return;
  // Instantiations differ in size and in `if constexpr`, so the first speaks for all.
  const RewriteContext first = context.instantiations().front();
  std::vector<const ForStmt *> loops;
  forEach<ForStmt>(first.kernel.getBody(), [&](const ForStmt &loop) {
    if (isWorthUnrolling(loop, first))
      loops.push_back(&loop);
  });
  const int factor = context.parameter("factor").value_or(kDefaultFactor);
  for (const ForStmt *loop : loops) {
    const Location where = context.source.locate(loop->getBeginLoc());
    const auto *test = dyn_cast<BinaryOperator>(loop->getCond()->IgnoreParenImpCasts());
    const VarDecl *counter = test ? variableOf(test->getLHS()) : nullptr;
    const Expr *start = counter ? definitionAt(*counter, *loop, context.index) : nullptr;
    // nvcc unrolls such a loop fully where it can, and a factor would only hold it back.
    if (constantOf(start, context.index.context()) &&
        constantOf(test->getRHS(), context.index.context()) && !context.parameter("factor"))
      continue;
    context.attempt(where, where, [&](Attempt &attempt) {
      requireOwnLine(*loop, first);
      Strings lines = attempt.comments(
          factor == 1 ? "Left rolled, which saves registers and code."
                      : "Unrolled, so that the loads of several iterations overlap.");
      lines.push_back(concat("#pragma unroll ", factor));
      attempt.editor.insertLines(*loop, lines);
      attempt.summary =
          factor == 1 ? "keep the loop rolled" : concat("unroll the loop ", factor, " times");
    });
  }
}

const Registered<Rewriter> rewriter{{
    "unroll",
    "",
    "Puts `#pragma unroll` with a factor on innermost loops that access memory.",
    R"(More loads are then in flight at once, at a cost in registers. Only a measurement shows whether
that helps, so the rewrite needs `--only unroll`. It skips loops that have a pragma, a barrier
or a long body. Unless a factor is given, it also skips loops with constant bounds, which nvcc
unrolls by itself.

It refuses a loop that comes from a macro, or does not start a line.)",
    R"(// cuda-rewrite --only unroll
__global__ void columnSums(const float *matrix, float *sums, int rows) {
  float sum = 0;
  for (int row = 0; row < rows; ++row)
    sum += matrix[row * blockDim.x + threadIdx.x];
  sums[threadIdx.x] = sum;
})",
    41,
    nullptr,
    run,
    {{"factor", "The unroll factor; 1 keeps nvcc from unrolling.", {1, 2, 4, 8, 16, 32}}},
}};

} // namespace
} // namespace cuperf
