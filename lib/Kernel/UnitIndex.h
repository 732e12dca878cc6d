#pragma once

#include "Frontend/CompileUnit.h"
#include "Kernel/CudaSyntax.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <set>

namespace cuperf {

class Directives;

/// The functions of the user's files in one translation unit, and who mentions whom.
class UnitIndex {
public:
  struct Reference {
    clang::SourceLocation location;
    /// Null in the initialiser of a global variable.
    const clang::FunctionDecl *user;
    /// The call or launch that it is the callee of; null where the address is taken.
    const clang::CallExpr *call;
  };
  struct LaunchSite {
    const clang::CallExpr *call;
    const clang::FunctionDecl *user;
  };

  UnitIndex(const SourceMap &source, Precision precision);

  const SourceMap &source() const { return source_; }
  clang::ASTContext &context() const { return source_.context(); }
  const Directives &directives() const;
  /// The unit is compiled with --use_fast_math.
  bool hasFastMath() const { return precision_ == Precision::FastMath; }
  bool approximatesDivision() const { return precision_ != Precision::Full; }

  /// Definitions in source order: instantiations and lambdas, but no templates.
  const std::vector<const clang::FunctionDecl *> &functions() const { return functions_; }
  const std::vector<const clang::FunctionDecl *> &kernels() const { return kernels_; }
  /// Kernel templates with no instantiation here.
  const std::vector<const clang::FunctionDecl *> &unusedKernelTemplates() const {
    return unusedKernelTemplates_;
  }
  const std::vector<LaunchSite> &launchSites() const { return launchSites_; }
  /// Functions that the user's files declare and use, and leave to another unit to define.
  const std::vector<const clang::FunctionDecl *> &undefinedFunctions() const { return undefined_; }

  /// Code outside function bodies: initialisers of globals and members, and default arguments.
  llvm::ArrayRef<const clang::Expr *> initializers() const { return initializers_; }

  llvm::ArrayRef<Reference> referencesTo(const clang::FunctionDecl &function) const;
  /// Where a template that was never instantiated mentions the function's name.
  std::optional<Location> uninstantiatedUseOf(const clang::FunctionDecl &function) const;
  /// Whether a global variable is assigned to, or its address may be kept.
  bool mayChange(const clang::VarDecl &global) const {
    return changedGlobals_.contains(global.getCanonicalDecl()) ||
           (!global.getType().isConstQualified() && isKnownToLibrary(global));
  }
  /// Whether a system header declares it, whose functions are not all read.
  bool isKnownToLibrary(const clang::VarDecl &global) const {
    return llvm::any_of(global.redecls(),
                        [&](const clang::VarDecl *each) { return source_.isLibrary(*each); });
  }
  bool callsLibraryFunction(const std::string &name) const { return libraryCalls_.contains(name); }

  /// The statement directly around `statement` in its function, or null.
  const clang::Stmt *parentOf(const clang::Stmt &statement,
                              const clang::FunctionDecl &function) const;

private:
  class Collector;
  void indexCode(const clang::Stmt *code, const clang::FunctionDecl *user);
  void indexTemplate(const clang::FunctionDecl &pattern);
  void addReference(const clang::FunctionDecl &target, const Reference &reference);

  const SourceMap &source_;
  Precision precision_;
  std::vector<const clang::FunctionDecl *> functions_, kernels_, unusedKernelTemplates_, undefined_;
  std::vector<LaunchSite> launchSites_;
  std::vector<const clang::Expr *> initializers_;
  llvm::DenseMap<const clang::Decl *, std::vector<Reference>> references_;
  llvm::DenseSet<clang::SourceLocation> resolvedNames_;
  std::multimap<std::string, clang::SourceLocation> namesInTemplates_;
  llvm::DenseSet<const clang::Decl *> changedGlobals_;
  std::set<std::string> libraryCalls_;
  mutable std::shared_ptr<const Directives> directives_;
  mutable llvm::DenseSet<const clang::Decl *> parentsKnown_;
  mutable llvm::DenseMap<const clang::Stmt *, const clang::Stmt *> parents_;
};

/// cudaLaunchKernel and the other runtime functions that take a kernel and launch it.
bool isLaunchFunction(const clang::FunctionDecl &function);

} // namespace cuperf
