#include "Kernel/Tensors.h"

#include "Kernel/CudaSyntax.h"
#include "Kernel/Facts/Copies.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"

using namespace clang;

namespace cuperf {
namespace {

bool isOfTorch(const Decl &declaration, const SourceMap &source) {
  return source.isLibrary(declaration) &&
         isOneOf(topNamespace(declaration), {"at", "c10", "torch"});
}

/// Its result is the tensor itself, or a copy that overlaps nothing.
const CXXMemberCallExpr *asContiguous(const Stmt *code, const SourceMap &source) {
  const auto *call = dyn_cast<CXXMemberCallExpr>(code);
  const CXXMethodDecl *method = call ? call->getMethodDecl() : nullptr;
  return method && isOfTorch(*method, source) && simpleName(*method) == "contiguous" ? call
                                                                                     : nullptr;
}

const Expr *withoutContiguous(const Expr *tensor, const SourceMap &source) {
  const CXXMemberCallExpr *call = asContiguous(tensor->IgnoreImplicit(), source);
  return (call ? call->getImplicitObjectArgument() : tensor)->IgnoreParenImpCasts();
}

/// `tensor` for `tensor.data_ptr<T>()` and its kin; otherwise null.
const Expr *tensorOfPointer(const Expr &pointer, const SourceMap &source) {
  const auto *call = dyn_cast<CXXMemberCallExpr>(pointer.IgnoreUnlessSpelledInSource());
  const CXXMethodDecl *method = call ? call->getMethodDecl() : nullptr;
  return method && isOfTorch(*method, source) &&
                 isOneOf(simpleName(*method->getParent()), {"Tensor", "TensorBase"}) &&
                 (simpleName(*method).ends_with("data_ptr") ||
                  (simpleName(*method) == "data" && call->getType()->isPointerType()) ||
                  simpleName(*method).contains("packed_accessor"))
             ? withoutContiguous(call->getImplicitObjectArgument(), source)
             : nullptr;
}

bool allocates(const Expr &initialiser, const SourceMap &source) {
  const auto *call = dyn_cast<CallExpr>(initialiser.IgnoreUnlessSpelledInSource());
  const FunctionDecl *maker = call ? call->getDirectCallee() : nullptr;
  StringRef name = maker && isOfTorch(*maker, source) ? simpleName(*maker) : "";
  name.consume_front("new_");
  name.consume_back("_like");
  return isOneOf(name, {"empty", "zeros", "ones", "full"}) && !call->getExprLoc().isMacroID();
}

/// Whether this use of a tensor's name can give its memory no other name.
bool keepsToItself(const DeclRefExpr &name, const FunctionDecl &owner, const UnitIndex &index) {
  std::vector<const Stmt *> around;
  for (const Stmt *outer = &name; (outer = index.parentOf(*outer, owner));)
    if (!isa<ImplicitCastExpr, ParenExpr>(outer))
      around.push_back(outer);
  if (around.empty())
    return false;
  // A capture with an initialiser gives it another name.
  if (const auto *lambda = dyn_cast<LambdaExpr>(around.front()))
    return llvm::any_of(lambda->captures(),
                        [&](const LambdaCapture &capture) {
                          return capture.capturesVariable() &&
                                 capture.getCapturedVar() == name.getDecl();
                        }) &&
           llvm::none_of(lambda->captures(), [&](const LambdaCapture &capture) {
             return lambda->isInitCapture(&capture);
           });
  if (around.size() > 1 && isa<MemberExpr>(around[0]) && asContiguous(around[1], index.source()))
    if (const auto next =
            std::find_if_not(around.begin() + 2, around.end(),
                             llvm::IsaPred<CXXBindTemporaryExpr, MaterializeTemporaryExpr>);
        next != around.end() && isa<MemberExpr>(*next))
      around.erase(around.begin(), next);
  const bool isInLambda = llvm::any_of(around, llvm::IsaPred<LambdaExpr>);
  const auto *call = around.size() > 1 && isa<MemberExpr>(around[0])
                         ? dyn_cast<CXXMemberCallExpr>(around[1])
                         : nullptr;
  // The pointer goes straight into a launch.
  const auto user = std::find_if_not(around.begin() + (call ? 2 : 0), around.end(),
                                     llvm::IsaPred<ExplicitCastExpr, MaterializeTemporaryExpr>);
  const FunctionDecl *callee = user == around.end() ? nullptr : calleeOf(**user);
  const bool isLaunched = callee && (isKernel(*callee) || isLauncher(*callee, index.source()));
  if (!call || !call->getMethodDecl())
    return !isInLambda && llvm::any_of(around, llvm::IsaPred<ReturnStmt>) &&
           llvm::all_of(around, [&](const Stmt *outer) {
             const auto *maker = dyn_cast<CallExpr>(outer);
             return !maker ||
                    (maker->getDirectCallee() && topNamespace(*maker->getDirectCallee()) == "std");
           });
  if (tensorOfPointer(*call, index.source()))
    return isLaunched;
  return call->getType()->isArithmeticType() || call->getType()->isEnumeralType() ||
         isOneOf(simpleName(*call->getMethodDecl()), {"options", "sizes", "strides", "device"});
}

bool isFresh(const VarDecl &tensor, const UnitIndex &index) {
  const SourceMap &source = index.source();
  const FunctionDecl *owner = ownerOf(tensor);
  if (!tensor.isLocalVarDecl() || !tensor.hasLocalStorage() || !tensor.getInit() ||
      tensor.getType()->isReferenceType() || !allocates(*tensor.getInit(), source) ||
      source.conditionalIn(owner->getSourceRange()) ||
      macroHiding(tensor.getName(), *owner, source))
    return false;
  bool isKept = true;
  forEach<DeclRefExpr>(owner->getBody(), [&](const DeclRefExpr &name) {
    isKept &= name.getDecl() != &tensor || keepsToItself(name, *owner, index);
  });
  walkConstexprBranches(*owner, [&](const Stmt &part) {
    const auto *name = dyn_cast<DeclRefExpr>(&part);
    return isKept &= !name || name->getDecl()->getLocation() != tensor.getLocation();
  });
  return isKept;
}

} // namespace

std::optional<TensorAccessor> tensorAccessorOf(QualType type, const SourceMap &source) {
  const CXXRecordDecl *record = type->getAsCXXRecordDecl();
  if (!record || !record->hasDefinition() || record->isInvalidDecl() ||
      !isOfTorch(*record, source) || simpleName(*record) != "GenericPackedTensorAccessor" ||
      record->getNumBases() != 1)
    return std::nullopt;
  const ASTContext &ast = record->getASTContext();
  TensorAccessor accessor;
  for (const FieldDecl *field : record->bases_begin()->getType()->getAsCXXRecordDecl()->fields())
    if (const ConstantArrayType *array = ast.getAsConstantArrayType(field->getType())) {
      (simpleName(*field) == "sizes_" ? accessor.sizes : accessor.strides) =
          static_cast<int64_t>(ast.getFieldOffset(field) / 8);
      accessor.rank = array->getSExtSize();
      accessor.index = array->getElementType();
    } else {
      accessor.pointer = field->getType();
    }
  return accessor.sizes > 0 && accessor.strides > 0 ? std::optional(accessor) : std::nullopt;
}

std::optional<bool> onlyLooksInTorch(const FunctionDecl &function, const SourceMap &source) {
  if (!isOfTorch(function, source))
    return std::nullopt;
  const StringRef name = simpleName(function);
  const auto *method = dyn_cast<CXXMethodDecl>(&function);
  // What works in place is `const` too, and is told by its name.
  if (method && method->isConst() && !method->isConstexpr())
    return isa<CXXConversionDecl>(method) || name.contains("packed_accessor") ||
           name.ends_with("data_ptr") ||
           isOneOf(name, {"size", "sizes", "stride", "strides", "numel", "dim", "data", "stream",
                          "contiguous", "element_size", "defined", "device", "get_device", "index",
                          "is_contiguous", "scalar_type"});
  if (isOneOf(name, {"getCurrentCUDAStream", "getDefaultCUDAStream"}))
    return true;
  return std::nullopt;
}

bool areTensorsApart(const Expr &one, const Expr &other, const UnitIndex &index) {
  const Expr *first = tensorOfPointer(one, index.source());
  const Expr *second = tensorOfPointer(other, index.source());
  const auto isApart = [&](const Expr &fresh, const Expr &rival) {
    const VarDecl *variable = isa<DeclRefExpr>(fresh) ? variableOf(&fresh) : nullptr;
    bool isNamed = false;
    forEach<DeclRefExpr>(&rival,
                         [&](const DeclRefExpr &name) { isNamed |= name.getDecl() == variable; });
    return variable && !isNamed && isFresh(*variable, index);
  };
  return first && second && (isApart(*first, *second) || isApart(*second, *first));
}

} // namespace cuperf
