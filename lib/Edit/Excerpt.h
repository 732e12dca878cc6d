#pragma once

#include "Edit/SourceEditor.h"

#include <clang/AST/TypeLoc.h>

// The user's code as text, to be written again in another place.
namespace cuperf {

using Substitutions = std::vector<std::pair<const clang::Stmt *, std::string>>;

/// The text of the expression, with other text for some of its parts.
std::string excerptOf(const clang::Expr &code, const Substitutions &substitutions,
                      const SourceMap &source);
/// The same for the statements from `first` to `last`, as lines without their common indentation.
Strings excerptOf(const clang::Stmt &first, const clang::Stmt &last,
                  const Substitutions &substitutions, const SourceMap &source);

/// The type of the variable as its declaration spells it, without qualifiers; or that of what it
/// holds, `depth` subscripts down. Nothing where it has no spelling that all instantiations share.
std::optional<std::string> spelledTypeOf(const clang::DeclaratorDecl &variable, int depth,
                                         const SourceMap &source);

/// One level of indentation, as the function has it.
std::string indentationStepOf(const clang::FunctionDecl &function, const SourceMap &source);
/// Moves the lines that the statement's tokens start one level in.
void indent(SourceEditor &editor, const clang::Stmt &statement, const std::string &step,
            const SourceMap &source);

/// Puts the lines in the place of the statement, comments and all, indented like it.
void replaceStatement(SourceEditor &editor, const clang::Stmt &statement, const Strings &lines,
                      const SourceMap &source);

/// Lines of new code, indented as they are added.
class IndentedLines {
public:
  explicit IndentedLines(std::string step) : step_(std::move(step)) {}

  template <class... Parts> void add(const Parts &...parts) {
    lines_.push_back(concat(indentation_, parts...));
  }
  void addAll(const Strings &lines);
  /// The line, and the lines of `body` one level in.
  void nest(const std::string &header, llvm::function_ref<void()> body);
  const Strings &lines() const { return lines_; }

private:
  std::string step_, indentation_;
  Strings lines_;
};

} // namespace cuperf
