#pragma once

#include "rewriters/Copy/Fusion.h"
#include "rewriters/Copy/Steps.h"

namespace cuperf {

/// The launches of a kernel that a launcher can stand for, and the configurations in which.
class Launches {
public:
  /// Throws unless the kernel can be copied, and has launches that can be redirected. With `steps`,
  /// those are the launches in such loops, and with a fusion of several those that start such
  /// chains.
  Launches(const RewriteContext &context, const std::optional<Steps> &steps, Fusion fusion);

  /// Adds the digests of the host code that the redirection is right only with.
  EditSet redirectedTo(const std::string &launcher, std::set<std::string> &digests) const;

  /// The declaration after which the launcher must be declared too, if any.
  const clang::FunctionDecl *prototype = nullptr;
  bool passesStream = false;
  /// Other units call the launcher too.
  bool isExported = false;
  /// What holds at compile time in the configuration that was checked.
  Strings directiveTests, constantTests;

private:
  void requireCopyable() const;
  void readConfiguration();
  void testFor(const Variation &variation);
  void testSteppedArguments();
  void findLaunches();
  bool isFused() const { return fusion_.kernels.size() > 1; }
  bool canRedirect(const UnitIndex::Reference &reference);
  void redirect(const UnitIndex::Reference &reference, const std::string &name,
                SourceEditor &editor) const;

  const RewriteContext &context_;
  const clang::FunctionDecl &written_;
  const std::optional<Steps> steps_;
  const Fusion fusion_;
  /// Those that the later launches of a chain must be among.
  std::set<const clang::CallExpr *> followers_;
  std::vector<UnitIndex::Reference> launches_;
};

/// Refuses a kernel whose declaration cannot be repeated for a generated one.
void requirePlainDeclaration(const RewriteContext &context);

} // namespace cuperf
