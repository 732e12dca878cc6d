#pragma once

#include "rewriters/Grid/Nest.h"
#include "rewriters/RewriteContext.h"

namespace cuperf::grid {

using Substitutions = std::map<const clang::Stmt *, std::string>;

/// A name, and the declaration that gives it its value.
struct Binding {
  std::string name, declaration;
};
using Bindings = std::vector<Binding>;

/// Writes the user's own code out again for other threads and iterations. The text stays as it is,
/// macros included: what changes is the values that its variables are declared with.
class Writer {
public:
  Writer(const Nest &nest, const RewriteContext &context, const SourceEditor &editor, Names &names)
      : nest_(nest), context_(context), editor_(editor), names_(names) {}

  std::string text(const clang::Stmt &code, const Substitutions &substitutions = {}) const;
  /// With its semicolon, and without the declarations that the substitutions leave unused.
  std::string statement(const clang::Stmt &code, const Substitutions &substitutions = {}) const;
  /// The same for the body of a counting loop, without its braces and its increment.
  std::string contents(const Loop &loop, Substitutions substitutions) const;
  /// A `return` in them ends just these steps.
  std::string steps(llvm::ArrayRef<Step> steps, const Substitutions &substitutions = {}) const;
  /// `use`, after what it takes within `outer` to reach the touch: declarations and conditions.
  std::string reach(const Touch &touch, const clang::Stmt &outer, std::string use) const;
  /// The same within the step of the body that has the touch.
  std::string reach(const Touch &touch, const std::string &use) const;
  /// The element, or the pointer that __ldg or an atomic gets, as a pointer.
  std::string addressOf(const Touch &touch) const;

  Binding bind(size_t axis, const std::string &value) const;
  Binding bind(const Loop &loop, const std::string &value) const;
  /// The code after the bindings and definitions that it needs. Definitions may load from memory,
  /// so they come inside the guard.
  std::string scope(const Bindings &bindings, std::string code, const std::string &guard = {},
                    const Substitutions &substitutions = {}) const;
  /// A whole kernel's body, after the uniform definitions that it needs.
  std::string kernelBody(std::string code) const;
  /// Refuses code that needs a variable that the body's steps compute.
  void requireNoState(const std::string &code, const clang::Stmt &origin) const;

  /// Types as the user spells them, so that they follow the same macro or template argument.
  std::string typeOf(const clang::VarDecl &variable) const;
  std::string elementType(const Buffer &buffer) const;

private:
  std::string splice(const SourceEditor::Span &span, const clang::Stmt *code,
                     const Substitutions &substitutions) const;
  std::string declarationOf(const clang::Decl &declaration, const clang::DeclStmt &statement,
                            const Substitutions &substitutions = {}) const;
  std::string textOf(const Definition &definition, const Substitutions &substitutions = {}) const;
  bool keepsItsMeaning(const clang::VarDecl &variable, clang::SourceRange type) const;
  Substitutions withoutUnused(const clang::Stmt &code, Substitutions substitutions) const;

  const Nest &nest_;
  const RewriteContext &context_;
  const SourceEditor &editor_;
  Names &names_;
};

} // namespace cuperf::grid
