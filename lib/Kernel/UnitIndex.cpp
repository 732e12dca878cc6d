#include "Kernel/UnitIndex.h"
#include "Kernel/Facts/Directives.h"

#include <clang/AST/DynamicRecursiveASTVisitor.h>

using namespace clang;

namespace cuperf {

class UnitIndex::Collector : public DynamicRecursiveASTVisitor {
public:
  explicit Collector(UnitIndex &index) : index_(index) {
    ShouldVisitTemplateInstantiations = true;
    ShouldVisitImplicitCode = true;
    ShouldWalkTypesOfTypeLocs = false;
  }

  bool TraverseDecl(Decl *declaration) override {
    if (!declaration ||
        (!isa<TranslationUnitDecl>(declaration) && index_.source_.isLibrary(*declaration)))
      return true;
    return DynamicRecursiveASTVisitor::TraverseDecl(declaration);
  }

  bool VisitFunctionDecl(FunctionDecl *function) override {
    if (!function->doesThisDeclarationHaveABody() || !function->getBody() ||
        !seen_.insert(function).second)
      return true;
    if (function->isDependentContext()) {
      index_.indexTemplate(*function);
      return true;
    }
    index_.functions_.push_back(function);
    if (isKernel(*function))
      index_.kernels_.push_back(function);
    if (const auto *constructor = dyn_cast<CXXConstructorDecl>(function))
      for (const CXXCtorInitializer *initializer : constructor->inits())
        indexInitializer(initializer->getInit(), function);
    index_.indexCode(function->getBody(), function);
    return true;
  }

  bool VisitVarDecl(VarDecl *variable) override {
    if (variable->isFileVarDecl() ||
        (isa<ParmVarDecl>(variable) && !cast<ParmVarDecl>(variable)->hasUninstantiatedDefaultArg()))
      indexInitializer(variable->getInit(), nullptr);
    return true;
  }

private:
  void indexInitializer(const Expr *initializer, const FunctionDecl *user) {
    if (initializer)
      index_.initializers_.push_back(initializer);
    index_.indexCode(initializer, user);
  }

  UnitIndex &index_;
  llvm::DenseSet<const Decl *> seen_;
};

bool isLaunchFunction(const FunctionDecl &function) {
  return isOneOf(simpleName(function), {"cudaLaunchKernel", "cudaLaunchCooperativeKernel",
                                        "cudaLaunchKernelEx", "cudaLaunchKernelExC"});
}

UnitIndex::UnitIndex(const SourceMap &source, Precision precision)
    : source_(source), precision_(precision) {
  Collector(*this).TraverseDecl(context().getTranslationUnitDecl());
  llvm::DenseSet<const Decl *> instantiated;
  for (const FunctionDecl *kernel : kernels_)
    instantiated.insert(kernel->getTemplateInstantiationPattern());
  llvm::erase_if(unusedKernelTemplates_,
                 [&](const FunctionDecl *pattern) { return instantiated.contains(pattern); });
}

const Directives &UnitIndex::directives() const {
  if (!directives_)
    directives_ = std::make_shared<Directives>(source_);
  return *directives_;
}

void UnitIndex::indexTemplate(const FunctionDecl &pattern) {
  if (isKernel(pattern))
    unusedKernelTemplates_.push_back(&pattern);
  forEach<Expr>(pattern.getBody(), [&](const Expr &expression) {
    if (const auto *lookup = dyn_cast<OverloadExpr>(&expression))
      namesInTemplates_.emplace(lookup->getName().getAsString(), lookup->getNameLoc());
    else if (const auto *name = dyn_cast<DeclRefExpr>(&expression);
             name && isa<FunctionDecl>(name->getDecl()))
      namesInTemplates_.emplace(name->getDecl()->getNameAsString(), name->getLocation());
  });
}

void UnitIndex::addReference(const FunctionDecl &target, const Reference &reference) {
  if (source_.isLibrary(*target.getFirstDecl())) {
    libraryCalls_.emplace(simpleName(target));
    return;
  }
  std::vector<Reference> &references = references_[target.getCanonicalDecl()];
  if (references.empty() && !target.isDefined() && !target.isDefaulted() && !target.isImplicit())
    undefined_.push_back(&target);
  references.push_back(reference);
  resolvedNames_.insert(reference.location);
}

void UnitIndex::indexCode(const Stmt *code, const FunctionDecl *user) {
  llvm::DenseMap<const Expr *, const CallExpr *> calleeOf;
  llvm::DenseSet<const Expr *> onlyRead;
  walk(code, [&](const Stmt &statement) {
    if (const auto *lambda = dyn_cast<LambdaExpr>(&statement)) {
      // Its body is indexed as a function of its own.
      addReference(*lambda->getCallOperator(), {lambda->getBeginLoc(), user, nullptr});
      for (const Expr *capture : lambda->capture_inits())
        indexCode(capture, user);
      return false;
    }
    if (const auto *call = dyn_cast<CallExpr>(&statement)) {
      calleeOf[call->getCallee()->IgnoreParenImpCasts()] = call;
      if (isa<CUDAKernelCallExpr>(call) ||
          (call->getDirectCallee() && isLaunchFunction(*call->getDirectCallee())))
        launchSites_.push_back({call, user});
    } else if (const auto *construction = dyn_cast<CXXConstructExpr>(&statement)) {
      addReference(*construction->getConstructor(), {construction->getLocation(), user, nullptr});
    } else if (const auto *cast = dyn_cast<ImplicitCastExpr>(&statement)) {
      if (cast->getCastKind() == CK_LValueToRValue ||
          (cast->getCastKind() == CK_NoOp && cast->getType().isConstQualified()))
        onlyRead.insert(cast->getSubExpr()->IgnoreParens());
    } else if (const auto *member = dyn_cast<MemberExpr>(&statement)) {
      if (const auto *method = dyn_cast<FunctionDecl>(member->getMemberDecl()))
        addReference(*method, {member->getMemberLoc(), user, calleeOf.lookup(member)});
      else if (onlyRead.contains(member))
        onlyRead.insert(member->getBase()->IgnoreParens());
    } else if (const auto *name = dyn_cast<DeclRefExpr>(&statement)) {
      if (const auto *function = dyn_cast<FunctionDecl>(name->getDecl()))
        addReference(*function, {name->getLocation(), user, calleeOf.lookup(name)});
      else if (const auto *variable = dyn_cast<VarDecl>(name->getDecl());
               variable && variable->hasGlobalStorage() && !onlyRead.contains(name))
        changedGlobals_.insert(variable->getCanonicalDecl());
    }
    return true;
  });
}

llvm::ArrayRef<UnitIndex::Reference> UnitIndex::referencesTo(const FunctionDecl &function) const {
  const auto found = references_.find(function.getCanonicalDecl());
  return found == references_.end() ? llvm::ArrayRef<Reference>() : llvm::ArrayRef(found->second);
}

std::optional<Location> UnitIndex::uninstantiatedUseOf(const FunctionDecl &function) const {
  for (const auto &[name, location] :
       llvm::make_range(namesInTemplates_.equal_range(function.getNameAsString())))
    if (!resolvedNames_.contains(location))
      return source_.locate(location);
  return std::nullopt;
}

const Stmt *UnitIndex::parentOf(const Stmt &statement, const FunctionDecl &function) const {
  if (parentsKnown_.insert(&function).second)
    forEach<Stmt>(function.getBody(), [&](const Stmt &parent) {
      for (const Stmt *child : parent.children())
        parents_[child] = &parent;
    });
  return parents_.lookup(&statement);
}

} // namespace cuperf
