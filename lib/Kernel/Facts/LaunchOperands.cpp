#include "Kernel/Facts/LaunchOperands.h"

#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/HostValues.h"
#include "Kernel/Facts/Uses.h"
#include "Kernel/Library.h"
#include "Kernel/Tensors.h"

using namespace clang;

namespace cuperf {
namespace {

/// For a function whose code is not read: whether its declaration says that it only looks.
bool onlyLooks(const FunctionDecl &function, const SourceMap &source) {
  if (function.isNoReturn())
    return true;
  // A third party's header holds its body, which was skipped.
  if (source.isLibrary(function) && !isLibraryFunction(function, source) && !function.isTrivial() &&
      (function.isInlined() || !function.isExternallyVisible() ||
       llvm::any_of(function.redecls(), std::mem_fn(&FunctionDecl::hasSkippedBody))))
    return false;
  if (llvm::any_of(function.parameters(), [](const ParmVarDecl *parameter) {
        return parameter->getType()->isLValueReferenceType() &&
               !parameter->getType().getNonReferenceType().isConstQualified();
      }))
    return false;
  const auto *method = dyn_cast<CXXMethodDecl>(&function);
  if (method && method->isInstance() && !isa<CXXConstructorDecl>(method))
    return (method->getOverloadedOperator() != OO_Call || method->isConstexpr()) &&
           (method->isConst() ||
            (source.isLibrary(*method) &&
             (method->getOverloadedOperator() == OO_Subscript ||
              isOneOf(simpleName(*method), {"data", "get", "begin", "at", "front", "back"}))));
  // An algorithm writes through the iterators that it is given.
  const bool takesNumbers = llvm::all_of(function.parameters(), [](const ParmVarDecl *parameter) {
    return parameter->getType().getNonReferenceType()->isArithmeticType();
  });
  return function.isTrivial() || (function.isConstexpr() && (takesNumbers || method)) ||
         (source.isLibrary(function) &&
          (method || isPure(function, source) ||
           isOneOf(simpleName(function), {"raw_pointer_cast", "get", "size", "data"})));
}

bool mayWrite(const Expr &operand, const SourceMap &source) {
  bool writes = false;
  const auto inspect = [&](const Stmt &part, const FunctionDecl *owner) {
    if (const Expr *target = targetOf(part)) {
      const VarDecl *variable = variableOf(target);
      writes |= !owner || !variable || !variable->hasLocalStorage() ||
                ownerOf(*variable) != owner || variable->getType()->isReferenceType();
    } else if (const auto *temporary = dyn_cast<CXXBindTemporaryExpr>(&part)) {
      writes |= !source.isLibrary(*temporary->getTemporary()->getDestructor());
    } else if (isa<CallExpr, CXXConstructExpr>(part)) {
      const FunctionDecl *callee = calleeOf(part);
      if (const auto looks = callee ? onlyLooksInTorch(*callee, source) : std::nullopt)
        writes |= !*looks;
      else
        writes |= !callee || ((!callee->isDefined() || isLibraryFunction(*callee, source)) &&
                              !onlyLooks(*callee, source));
    }
  };
  forEach<Stmt>(&operand, [&](const Stmt &part) {
    inspect(part, nullptr);
    if (const FunctionDecl *callee = calleeOf(part); callee && callee->isDefined() &&
                                                     !isLibraryFunction(*callee, source) &&
                                                     !onlyLooksInTorch(*callee, source))
      forEachReachable(
          *callee->getDefinition(), source,
          [&](const Stmt &inner, const FunctionDecl &owner) { inspect(inner, &owner); });
  });
  return writes;
}

/// Whether nothing that the launch's other operands do can change it.
bool isUnaffected(const Expr &operand, const Stmt &launch, const UnitIndex &index) {
  const auto isOutOfReach = [&](const VarDecl &variable) {
    if (variable.getType().isConstQualified())
      return true;
    return variable.hasLocalStorage() && !variable.getType()->isReferenceType() &&
           llvm::all_of(usesOf(variable, index), [&](const Use &use) {
             bool isInLambda = false;
             for (const Stmt *outer = use.lvalue; outer;
                  outer = index.parentOf(*outer, *ownerOf(variable)))
               isInLambda |= isa<LambdaExpr>(outer);
             // As in `cudaMalloc(&pointer, bytes)`, CUDA keeps no such address.
             const Stmt *user = use.by;
             while (use.kind == Use::Kind::AddressTaken &&
                    isa_and_nonnull<UnaryOperator, CastExpr, ParenExpr>(user))
               user = index.parentOf(*user, *ownerOf(variable));
             const FunctionDecl *callee = user ? calleeOf(*user) : nullptr;
             const bool isSet = use.kind == Use::Kind::Write ||
                                (callee && index.source().isPlatform(callee->getLocation()) &&
                                 simpleName(*callee).starts_with("cu"));
             return use.kind == Use::Kind::Read ||
                    (isSet && !isInLambda && !isInside(*use.lvalue, launch));
           });
  };
  bool isUnaffected = !mayWrite(operand, index.source());
  forEach<Expr>(&operand, [&](const Expr &part) {
    const VarDecl *variable = isa<DeclRefExpr>(part) ? variableOf(&part) : nullptr;
    const FunctionDecl *callee = calleeOf(part);
    isUnaffected &= !isMemoryAccess(part) && (!variable || isOutOfReach(*variable)) &&
                    (!callee || isPure(*callee, index.source()));
  });
  return isUnaffected;
}

} // namespace

bool canRepeatGrid(const CUDAKernelCallExpr &launch, const SourceMap &source) {
  bool isPlain = true;
  const auto inspect = [&](const Stmt &part) {
    const auto *value = dyn_cast<Expr>(&part);
    const FunctionDecl *callee = calleeOf(part);
    // `__COUNTER__` and `__LINE__` are spelt in no file.
    isPlain &=
        !isa<CXXBindTemporaryExpr, LambdaExpr, StmtExpr, CXXNewExpr, PackExpansionExpr>(part) &&
        !(value && value->getType().isVolatileQualified()) &&
        !(isa<IntegerLiteral>(part) && source.sources().isWrittenInScratchSpace(
                                           source.sources().getSpellingLoc(part.getBeginLoc()))) &&
        (!isa<CallExpr>(part) || (callee && isPure(*callee, source)));
  };
  forEach<Stmt>(launch.getConfig()->getArg(0), inspect);
  const auto writes = [&](const Expr *each) { return mayWrite(*each, source); };
  return isPlain && llvm::none_of(launch.arguments(), writes) &&
         llvm::none_of(launch.getConfig()->arguments(), writes);
}

bool dependsOnOrder(const CUDAKernelCallExpr &launch, const FunctionDecl &user,
                    const UnitIndex &index) {
  const auto disturbs = [&](const CallExpr &one, const CallExpr &other) {
    return llvm::any_of(one.arguments(),
                        [&](const Expr *each) {
                          return mayWrite(*each, index.source()) ||
                                 mayCallOtherCode(*each, user, index);
                        }) &&
           !llvm::all_of(other.arguments(),
                         [&](const Expr *each) { return isUnaffected(*each, launch, index); });
  };
  return disturbs(launch, *launch.getConfig()) || disturbs(*launch.getConfig(), launch);
}

} // namespace cuperf
