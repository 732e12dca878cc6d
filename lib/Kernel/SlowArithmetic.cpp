#include "Kernel/SlowArithmetic.h"

#include "Core/MathFunctions.h"
#include "Kernel/Facts/Effects.h"

using namespace clang;

namespace cuperf {

SlowArithmetic slowArithmeticOf(const FunctionDecl &kernel, const SourceMap &source) {
  const auto isSlowCall = [](const Stmt &part) {
    const FunctionDecl *callee = calleeOf(part);
    return callee && !slowMathFunction(simpleName(*callee)).empty();
  };
  SlowArithmetic slow;
  std::set<const Stmt *> inLoops;
  forEachReachable(kernel, source, [&](const Stmt &part, const FunctionDecl &) {
    slow.calls += isSlowCall(part);
    if (const auto *operation = dyn_cast<BinaryOperator>(&part))
      slow.divisions += llvm::is_contained({BO_Div, BO_Rem, BO_DivAssign, BO_RemAssign},
                                           operation->getOpcode()) &&
                        operation->getType()->isIntegerType() &&
                        !constantOf(operation->getRHS(), kernel.getASTContext());
    if (isa<ForStmt>(part))
      forEach<CallExpr>(&part, [&](const CallExpr &call) {
        if (isSlowCall(call))
          inLoops.insert(&call);
      });
  });
  slow.callsInLoops = static_cast<int>(inLoops.size());
  return slow;
}

} // namespace cuperf
