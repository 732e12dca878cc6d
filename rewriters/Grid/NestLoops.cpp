#include "rewriters/Grid/NestReader.h"

using namespace clang;

namespace cuperf::grid {

bool NestReader::lift(const Stmt &statement) {
  const Loop *loop = nest_.loopOf({&statement});
  if (!loop || !loop->counter ||
      llvm::any_of(variablesChangedBy(loop->body), llvm::IsaPred<ParmVarDecl>) ||
      jumpOutOf(loop->body) || hasJumped_ || !nest_.head.empty() ||
      llvm::any_of(nest_.body, [](const Step &step) {
        return step.variable || !variablesChangedBy(step.statement).empty();
      }))
    return false;
  const auto lifted = settings_.liftedLoops.find(loop->statement);
  if (lifted == settings_.liftedLoops.end()) {
    hasLearnt_ = hasLearnt_ || liftStrideLoop(*loop) || liftTileLoop(*loop) || liftOuterLoop(*loop);
    return false;
  }
  nest_.hasLiftedLoop = true;
  nest_.head = std::exchange(nest_.body, {});
  llvm::erase_if(nest_.definitions,
                 [&](const Definition &each) { return each.name == loop->counter; });
  nest_.definitions.push_back({.name = loop->counter, .lifted = lifted->second});
  flatten(loop->body);
  return true;
}

bool NestReader::liftStrideLoop(const Loop &loop) {
  const auto axis = llvm::find_if(
      axes_, [&](const Axis &each) { return loop.begin == Polynomial::of(each.symbol); });
  if (!options_.liftsStrideLoops || axis == axes_.end() || !nest_.body.empty() ||
      !nest_.algebra.isOnHost(loop.end) || !llvm::is_contained(strides_[axis->symbol], loop.step))
    return false;
  const Axis &guarded = nest_.axes[axis - axes_.begin()];
  bool usesThread = guarded.upper != axis->upper || !guarded.lower.empty() || nest_.triangle;
  forEach<Expr>(loop.body, [&](const Expr &part) {
    const Value *value = nest_.flow.valueOf(part);
    usesThread |= value && nest_.algebra.dependsOn(value->number, axis->symbol);
  });
  if (usesThread)
    return false;
  nonNegative_.push_back(loop.step - 1);
  // An unsigned end that wrapped around is lower than the launcher's wider one.
  if (!loop.end.symbol() && llvm::any_of(loop.end.symbols(), [&](Symbol symbol) {
        return loop.comparesUnsigned || nest_.algebra[symbol].isUnsigned;
      }))
    nonNegative_.push_back((1 << 30) - loop.end);
  axis->upper = {loop.end};
  strides_.erase(axis->symbol);
  settings_.liftedLoops[loop.statement] = loop.begin;
  return true;
}

/// Whether the body's numbers depend on the axis and on the counter only through their sum.
bool NestReader::usesOnlyTheSum(const Loop &loop, Symbol axis) {
  Algebra &algebra = nest_.algebra;
  bool onlySum = true;
  walk(loop.body, [&](const Stmt &part) {
    const auto *expression = dyn_cast<Expr>(&part);
    const auto *binary = dyn_cast<BinaryOperator>(&part);
    const Value *value = expression ? nest_.flow.valueOf(*expression) : nullptr;
    if (!value || &part == loop.increment)
      return &part != loop.increment;
    const Polynomial moved = algebra.substitute(value->number, axis, Polynomial::of(axis) + 1);
    const bool slides =
        algebra.isKnown(value->number) &&
        algebra.substitute(moved, loop.symbol, Polynomial::of(loop.symbol) - 1) == value->number;
    bool isArithmetic = slides && variablesChangedBy(&part).empty() &&
                        nest_.touchesIn(Step{&part}).empty() && (!binary || !binary->isCommaOp());
    forEach<CallExpr>(&part, [&](const CallExpr &) { isArithmetic = false; });
    if (!isArithmetic &&
        (storageOf(expression) || coordinateOf(part) || callsForCoordinates(part, index_.source())))
      onlySum &= slides || (!algebra.dependsOn(value->number, axis) &&
                            !algebra.dependsOn(value->number, loop.symbol));
    return !isArithmetic;
  });
  return onlySum;
}

/// `y = blockIdx.y * 32 + threadIdx.y; for (j = 0; j < 32; j += 8) ... y + j ...`
bool NestReader::liftTileLoop(const Loop &loop) {
  const Algebra &algebra = nest_.algebra;
  if (!options_.liftsStrideLoops || !nest_.body.empty() || nest_.triangle || flat_ ||
      loop.begin != 0 || algebra.valueOf(loop.end).value_or(0) < 2 || !algebra.isOnHost(loop.step))
    return false;
  for (int along = 0; along < 3; ++along) {
    const Value &threads = builtin(Builtin::BlockDim, along);
    const Polynomial place = builtin(Builtin::ThreadIdx, along).number +
                             builtin(Builtin::BlockIdx, along).number * loop.end;
    const auto axis = llvm::find_if(
        axes_, [&](const Axis &each) { return place == Polynomial::of(each.symbol); });
    const auto whole =
        llvm::find(conditions_, concat(threads.text, " == ", algebra.print(loop.end)));
    if (axis == axes_.end() || whole == conditions_.end() || !strides_.contains(axis->symbol))
      continue;
    const Axis &guarded = nest_.axes[axis - axes_.begin()];
    bool isUsed = false;
    for (const Touch *touch : nest_.touchesIn(Step{loop.body}))
      isUsed |= algebra.dependsOn(touch->index, axis->symbol);
    if (!isUsed || guarded.upper != axis->upper || !guarded.lower.empty() ||
        !usesOnlyTheSum(loop, axis->symbol))
      continue;
    *whole = concat(asOperand(algebra.print(loop.end)), " % ", threads.text, " == 0");
    conditions_.insert(whole, threads.text + " > 0");
    if (loop.step != threads.number)
      conditions_.push_back(concat(threads.text, " == ", algebra.print(loop.step)));
    axis->upper = {builtin(Builtin::GridDim, along).number * loop.end};
    strides_.erase(axis->symbol);
    settings_.liftedLoops[loop.statement] = 0;
    return true;
  }
  return false;
}

bool NestReader::liftOuterLoop(const Loop &loop) {
  if (!options_.liftsOuterLoop || axes_.size() != 1 || !loop.isPlain() || loop.comparesUnsigned ||
      llvm::none_of(statementsOf(loop.body),
                    [](const Stmt *each) { return isa<ForStmt>(bare(each)); }))
    return false;
  const Polynomial thread = Polynomial::of(axes_.front().symbol);
  const auto firstFromThread = (loop.begin - thread).number();
  const auto endFromThread = (loop.end - thread).number();
  const bool isFirstUniform = nest_.algebra.isOnHost(loop.begin);
  const bool isEndUniform = nest_.algebra.isOnHost(loop.end);
  if (!(isFirstUniform && (isEndUniform || endFromThread)) &&
      !(firstFromThread >= 0 && isEndUniform))
    return false;
  settings_.liftedLoops[loop.statement] = addAxis("inner", {});
  if (isFirstUniform) {
    axes_.back().lower = {loop.begin};
    nonNegative_.push_back(loop.begin);
  }
  if (isEndUniform)
    axes_.back().upper = {loop.end};
  if (!isFirstUniform)
    triangle_ = {1, 0, *firstFromThread};
  if (!isEndUniform)
    triangle_ = {0, 1, 1 - *endFromThread};
  return true;
}

} // namespace cuperf::grid
