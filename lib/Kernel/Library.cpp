#include "Kernel/Library.h"

#include "Core/GeneratedCode.h"
#include "Kernel/CudaSyntax.h"

#include <clang/AST/Attr.h>

using namespace clang;

namespace cuperf {
namespace {

bool isThreadBlock(QualType type) {
  const CXXRecordDecl *record = type.getNonReferenceType()->getAsCXXRecordDecl();
  return record && simpleName(*record) == "thread_block";
}

LibraryRole roleInCooperativeGroups(const FunctionDecl &function) {
  const StringRef name = simpleName(function);
  const auto *method = dyn_cast<CXXMethodDecl>(&function);
  const bool ofBlock =
      method ? simpleName(*method->getParent()) == "thread_block"
             : function.getNumParams() == 1 && isThreadBlock(function.getParamDecl(0)->getType());
  if (ofBlock && isOneOf(name, {"sync", "synchronize"}))
    return LibraryRole::BlockBarrier;
  if (name == "this_thread_block" || (ofBlock && isa<CXXConstructorDecl>(function)))
    return LibraryRole::Pure;
  return LibraryRole::WarpLevel;
}

bool writesThroughArguments(const FunctionDecl &function) {
  return function.isVariadic() ||
         llvm::any_of(function.parameters(), [](const ParmVarDecl *parameter) {
           const QualType type = parameter->getType();
           const CXXRecordDecl *record = type.getNonReferenceType()->getAsCXXRecordDecl();
           // A closure or a class of the user's could do anything when it is called.
           const bool foreign =
               record &&
               !record->getASTContext().getSourceManager().isInSystemHeader(record->getLocation());
           return foreign || type->isPointerType() ||
                  (type->isReferenceType() && !type->getPointeeType().isConstQualified());
         });
}

} // namespace

bool isLibraryFunction(const FunctionDecl &function, const SourceMap &source) {
  if (topNamespace(function) == StringRef(kGeneratedNamespace))
    return true;
  if (const FunctionDecl *definition = function.getDefinition())
    return source.isPlatform(definition->getLocation()) ||
           (function.isExternC() && source.isLibrary(*definition) &&
            (!definition->hasAttr<CUDADeviceAttr>() ||
             definition->getAttr<CUDADeviceAttr>()->isImplicit()));
  const FunctionDecl &first = *function.getFirstDecl();
  return source.isPlatform(first.getLocation()) || function.getBuiltinID() ||
         (function.isExternC() && source.isLibrary(first));
}

bool commutesWithItself(const FunctionDecl &atomic) {
  const std::string name = lowerCase(simpleName(atomic));
  return llvm::any_of(
      std::array{"add", "sub", "min", "max", "and", "or"},
      [&](const char *operation) { return name.find(operation) != std::string::npos; });
}

LibraryRole roleOf(const FunctionDecl &function) {
  const StringRef name = simpleName(function);
  const StringRef space = topNamespace(function);
  if (space == "cooperative_groups")
    return roleInCooperativeGroups(function);
  if (isOneOf(space, {"cub", "nvcuda", kGeneratedNamespace}))
    return LibraryRole::WarpLevel;
  if (!space.empty() && space != "std")
    return LibraryRole::Other;
  const auto startsWith = [&](std::initializer_list<StringRef> prefixes) {
    return llvm::any_of(prefixes, [&](StringRef prefix) { return name.starts_with(prefix); });
  };
  if (space.empty() && function.getNumParams() > 0 &&
      function.getParamDecl(0)->getType()->isPointerType()) {
    if (isOneOf(name, {"__ldg", "__ldca", "__ldcg", "__ldcs", "__ldlu", "__ldcv"}))
      return LibraryRole::Load;
    if (isOneOf(name, {"__stwb", "__stcg", "__stcs", "__stwt"}))
      return LibraryRole::Store;
    if (startsWith({"atomic", "__nv_atomic_fetch"}))
      return LibraryRole::Atomic;
  }
  if (startsWith({"__syncthreads"}))
    return LibraryRole::BlockBarrier;
  if (startsWith({"__threadfence"}))
    return LibraryRole::Fence;
  if (startsWith({"__shfl", "__ballot", "__match", "__reduce", "__syncwarp", "__activemask",
                  "__barrier", "__nvvm"}) ||
      isOneOf(name, {"__all", "__any", "__all_sync", "__any_sync", "__uni_sync"}))
    return LibraryRole::WarpLevel;
  const auto *method = dyn_cast<CXXMethodDecl>(&function);
  const bool changesObject =
      method && method->isInstance() && !method->isConst() && !isa<CXXConstructorDecl>(method);
  // Without arguments a function can only be reading or changing some state, such as the clock,
  // unless it is a constant like INFINITY.
  const bool readsState = !method && function.getNumParams() == 0 &&
                          !startsWith({"__builtin_inf", "__builtin_huge_val"});
  const bool hasSideEffects =
      function.getReturnType()->isVoidType() && !isa<CXXConstructorDecl>(function);
  const bool readsMemory = startsWith({"tex", "surf"}) ||
                           function.getReturnType()->isPointerType() ||
                           (method && !space.empty() && !method->isStatic());
  return changesObject || readsState || hasSideEffects || readsMemory ||
                 writesThroughArguments(function)
             ? LibraryRole::Other
             : LibraryRole::Pure;
}

} // namespace cuperf
