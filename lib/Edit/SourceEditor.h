#pragma once

#include "Core/Refusal.h"
#include "Core/TextEdit.h"
#include "Frontend/SourceMap.h"

namespace cuperf {

/// The one gate for changes to source text. Whatever is not the user's own text, written in one
/// piece, is refused; so an edit set is either whole or not made.
class SourceEditor {
public:
  explicit SourceEditor(const SourceMap &source) : source_(&source) {}

  const SourceMap &source() const { return *source_; }

  bool isEditable(clang::SourceRange tokens) const { return spanOf(tokens).has_value(); }
  struct Span {
    clang::FileID file;
    size_t begin, end;
  };
  /// Where the tokens stand in their file.
  Span requireSpan(clang::SourceRange tokens) const;
  /// The text of the tokens, fit to be written elsewhere in the same function.
  std::string copy(clang::SourceRange tokens) const;

  void replace(clang::SourceRange tokens, const std::string &text);
  /// The same for text of several lines, which get the file's line ending. Comments go too.
  void replaceLines(clang::SourceRange tokens, std::string_view lines);
  /// Replaces whatever is there, comments included.
  void overwrite(const Span &span, const std::string &text) {
    add(span.file, span.begin, span.end - span.begin, text);
  }
  /// `offset` is the start of a line.
  void insertLine(clang::FileID file, size_t offset, const std::string &line);
  /// Takes a statement away, with its line if nothing else is on that.
  void remove(const clang::Stmt &statement);
  void wrap(clang::SourceRange tokens, const std::string &before, const std::string &after);
  /// Puts whole lines around a statement, indented like it. A #pragma stays with its loop.
  void insertLines(const clang::Stmt &statement, const Strings &before, const Strings &after = {});

  /// The same for the body of an `if`, `for` or `while` that has no braces, which it gets.
  void insertLinesInBlock(const clang::Stmt &statement, const clang::Stmt &header,
                          const Strings &before, const Strings &after);

  /// Puts lines after a declaration, past its semicolon and a comment on its last line.
  void appendLines(clang::SourceRange declaration, std::string_view lines);

  /// A name like `wanted` that means nothing yet anywhere in the function.
  std::string freshName(const std::string &wanted, const clang::FunctionDecl &function);

  const EditSet &edits() const { return edits_; }

private:
  std::optional<Span> spanOf(clang::SourceRange tokens) const;
  size_t endOfStatement(const clang::Stmt &statement, const Span &span) const;
  void add(clang::FileID file, size_t offset, size_t length, const std::string &text);

  const SourceMap *source_;
  EditSet edits_;
  Strings givenNames_;
};

} // namespace cuperf
