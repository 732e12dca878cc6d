#pragma once

#include "Edit/SourceEditor.h"
#include "Kernel/UnitIndex.h"

namespace cuperf::plain {

/// The edits that make one kernel plainer. None adds or removes a line.
class Restatement {
public:
  Restatement(const clang::FunctionDecl &kernel, const UnitIndex &index)
      : kernel(kernel), index(index), source(index.source()), ast(index.context()),
        editor_(source) {}

  /// Keeps all of the change's edits, or none if it declines or meets text that it cannot edit.
  /// Returns whether it kept them.
  bool attempt(llvm::function_ref<void()> change);
  /// Declines unless it holds. The rewriters then refuse the code as it stands, and say why.
  static void need(bool holds);

  /// On one line, and in parentheses unless it needs none anywhere.
  std::string operand(const clang::Expr &code) const;
  std::string text(clang::SourceRange tokens) const;
  void replace(clang::SourceRange tokens, const std::string &text);
  void append(clang::SourceRange tokens, const std::string &text) {
    editor_->wrap(tokens, "", text);
  }
  /// With its semicolon.
  void replaceStatement(const clang::Stmt &statement, const std::string &text);
  void surround(const clang::Stmt &statement, const std::string &before, const std::string &after);
  /// A name that neither the kernel nor the edits so far use.
  std::string freshName(const std::string &wanted);
  const Strings &freshNames() const { return freshNames_; }

  /// Whether the text has a statement there, and not just a macro's expansion or a loop's header.
  bool isStatement(const clang::Stmt &code) const;
  /// The statement that evaluates the expression exactly once whenever it runs, or null.
  const clang::Stmt *statementOf(const clang::Expr &expression) const;
  /// Whether the kernel's variables in it mean the same anywhere further in.
  bool isNeverHidden(const clang::Expr &code) const;
  const clang::Stmt *parentOf(const clang::Stmt &code) const {
    return index.parentOf(code, kernel);
  }
  const SourceEditor &editor() const { return *editor_; }

  const clang::FunctionDecl &kernel;
  const UnitIndex &index;
  const SourceMap &source;
  clang::ASTContext &ast;

private:
  SourceEditor::Span spanOfStatement(const clang::Stmt &statement) const;
  bool needsBraces(const clang::Stmt &statement) const;
  void overwrite(const SourceEditor::Span &span, const std::string &text);

  std::optional<SourceEditor> editor_;
  Strings freshNames_;
  std::set<const clang::Stmt *> surrounded_;
};

/// A text for the code, in parentheses unless it can stand as the operand of any operator.
std::string operandOf(const clang::Expr &code, const std::string &text);
/// Its parameters, and whatever its body declares.
std::vector<const clang::NamedDecl *> declarationsIn(const clang::FunctionDecl &function);

// One file each.
void renameNamesakes(Restatement &restatement);
void resolveReferences(Restatement &restatement);
void inlineHelpers(Restatement &restatement);
void countLoops(Restatement &restatement);
void nameEachValue(Restatement &restatement);
void collapseNests(Restatement &restatement);

} // namespace cuperf::plain
