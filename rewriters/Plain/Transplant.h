#pragma once

#include "rewriters/Plain/Restatement.h"
#include "rewriters/Plain/Words.h"

namespace cuperf::plain {

/// Moves a helper's text to one of its calls in the kernel. Declines unless each name in it can be
/// renamed, or means the same there.
class Transplant {
public:
  /// `object` is what a member function is called on.
  Transplant(Restatement &restatement, const MacroLines &macros, const clang::CallExpr &call,
             const clang::FunctionDecl &helper, const clang::Expr *object);

  /// From here on, one of the helper's variables is written as `text`.
  void bind(const clang::NamedDecl &own, const std::string &text);
  /// The same with a name that the kernel does not use.
  void rename(const clang::NamedDecl &own);

  /// Some of the helper's text, as it reads in the kernel.
  std::string text(clang::SourceRange tokens);
  std::string operand(const clang::Expr &code);
  /// `operand`, which is the text of `value`, as a value of the type that `declared` is declared
  /// with or returns. With `copies` it is no lvalue.
  std::string converted(const std::string &operand, const clang::Expr &value,
                        const clang::DeclaratorDecl &declared, bool copies = false);

private:
  void bindTemplateArguments(const clang::TemplateParameterList &parameters,
                             const clang::TemplateArgumentList &arguments,
                             llvm::ArrayRef<clang::TemplateArgumentLoc> written);
  void bindMembers(const clang::CXXMethodDecl &method, const clang::Expr &object);
  /// In a scope around both functions, those declared after the first; in any other, all.
  void noteDoubtfulNames(const clang::DeclContext &scope, bool isShared);
  std::string nameOf(clang::QualType type) const;

  Restatement &restatement_;
  const MacroLines &macros_;
  const clang::FunctionDecl &helper_;
  /// From the first of the helper and the kernel to the end of the other.
  clang::SourceRange between_;
  /// The kernel is a template, whose arguments choose the helper's.
  bool isDependent_ = false;
  Renames renames_;
  std::set<std::string> renamed_;
  /// Names that a macro puts after a dot, where they must not be renamed.
  std::set<std::string> membersInMacros_;
  /// Names that may mean something else in the kernel.
  std::set<std::string> doubtful_;
};

} // namespace cuperf::plain
