#include "Kernel/Facts/Computations.h"

#include "Kernel/Facts/Definitions.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Library.h"

using namespace clang;

namespace cuperf {

bool mayBeProduct(const Stmt &part, const SourceMap &source) {
  if (const auto *binary = dyn_cast<BinaryOperator>(&part))
    return binary->getType()->isRealFloatingType() &&
           isOneOf(binary->getOpcodeStr(), {"*", "*=", "/", "/="});
  const FunctionDecl *callee = calleeOf(part);
  if (!callee || callee->isTrivial() || isBlockBarrier(part, source))
    return false;
  if (isLibraryFunction(*callee, source) || !callee->isDefined())
    return !callee->getReturnType()->isIntegerType() &&
           !isOneOf(simpleName(*callee),
                    {"min", "max", "fmin", "fmax", "fminf", "fmaxf", "fabs", "fabsf", "__ldg"});
  bool multiplies = false;
  forEachReachable(*callee->getDefinition(), source, [&](const Stmt &inner, const FunctionDecl &) {
    const FunctionDecl *called = calleeOf(inner);
    multiplies |= (!called || isLibraryFunction(*called, source)) && mayBeProduct(inner, source);
  });
  return multiplies;
}

bool isRealSum(const Stmt &part) {
  const auto *sum = dyn_cast<BinaryOperator>(&part);
  return sum && sum->getType()->isRealFloatingType() &&
         isOneOf(sum->getOpcodeStr(), {"+", "-", "+=", "-="});
}

} // namespace cuperf
