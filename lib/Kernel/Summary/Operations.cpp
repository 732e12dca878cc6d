#include "Kernel/Summary/Operations.h"

#include "Kernel/Facts/Uses.h"

using namespace clang;

namespace cuperf {
namespace {

const Expr *secondOperandOf(const Expr &site) {
  if (const auto *binary = dyn_cast<BinaryOperator>(&site))
    return binary->getRHS();
  const auto *call = dyn_cast<CallExpr>(&site);
  return call && call->getNumArgs() == 2 ? call->getArg(1) : nullptr;
}

/// Also through the variables that the loop declares.
bool isInvariant(const Expr &expression, const Stmt &loop, const UnitIndex &index) {
  if (!varyingPartOf(expression, loop, index))
    return true;
  if (const VarDecl *variable = variableOf(&expression))
    return variable->isLocalVarDecl() && !variable->getType()->isReferenceType() &&
           variable->getInit() && isInside(*variable->getInit(), loop) &&
           !isInside(expression, *variable->getInit()) && !changeOf(*variable, loop, index) &&
           isInvariant(*variable->getInit(), loop, index);
  return isa<CastExpr, ParenExpr, BinaryOperator, UnaryOperator>(expression) &&
         !isMemoryAccess(expression) && !targetOf(expression) &&
         llvm::all_of(expression.children(), [&](const Stmt *child) {
           return isInvariant(*cast<Expr>(child), loop, index);
         });
}

} // namespace

SlowOperation OperationSummary::describe(const Trace::OperationEvent &event,
                                         const Trace &warp) const {
  const SourceMap &source = index_.source();
  SlowOperation operation = event.operation;
  operation.tally = {};
  operation.where = source.locate(event.site->getExprLoc());
  operation.text = excerptOf(*event.site, source);
  const Expr *operand = secondOperandOf(*event.site);
  if (operand)
    operation.operand = excerptOf(*operand->IgnoreParenImpCasts(), source);
  if (event.loop < 0)
    return operation;
  const Stmt &loop = *warp.loops[event.loop].site;
  operation.loop = source.locate(loop.getBeginLoc());
  if (isInside(*event.site, loop)) {
    const auto isFixed = [&](const Expr *part) { return isInvariant(*part, loop, index_); };
    const auto *call = dyn_cast<CallExpr>(event.site);
    operation.isHoisted = call ? llvm::all_of(call->arguments(), isFixed) : isFixed(event.site);
    operation.hasFixedOperand = operand && isFixed(operand);
  }
  return operation;
}

void OperationSummary::add(const Trace &warp) {
  for (const Trace::OperationEvent &event : warp.operations) {
    const auto [entry, isNew] = sites_.try_emplace({event.site, event.operation.kind});
    SlowOperation &operation = entry->second;
    if (isNew)
      operation = describe(event, warp);
    operation.sharedBy = std::min(operation.sharedBy, event.operation.sharedBy);
    if (operation.constant != event.operation.constant)
      operation.constant.reset();
    operation.tally.add(event.operation.tally, event.weight);
  }
}

std::vector<SlowOperation> OperationSummary::finish(double times) const {
  std::vector<SlowOperation> operations;
  for (const auto &[site, operation] : sites_)
    operations.emplace_back(operation).tally = times * operation.tally;
  std::ranges::stable_sort(operations, {}, &SlowOperation::where);
  return operations;
}

} // namespace cuperf
