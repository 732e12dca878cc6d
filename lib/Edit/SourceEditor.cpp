#include "Edit/SourceEditor.h"

#include <clang/AST/Stmt.h>
#include <clang/Lex/Lexer.h>
#include <clang/Lex/MacroInfo.h>

using namespace clang;

namespace cuperf {
namespace {

size_t startOfLine(std::string_view text, size_t offset) {
  return text.substr(0, offset).rfind('\n') + 1;
}

std::string_view indentationAt(std::string_view text, size_t offset) {
  const std::string_view line = text.substr(startOfLine(text, offset));
  return line.substr(0, line.find_first_not_of(" \t"));
}

std::string_view lineEndingAt(std::string_view text, size_t offset) {
  const size_t end = std::min(text.find('\n', offset), text.rfind('\n'));
  return end != std::string_view::npos && end > 0 && text[end - 1] == '\r' ? "\r\n" : "\n";
}

bool mentions(const Stmt *statement, const std::string &name) {
  if (!statement)
    return false;
  if (const auto *reference = dyn_cast<DeclRefExpr>(statement);
      reference && reference->getDecl()->getNameAsString() == name)
    return true;
  return llvm::any_of(statement->children(),
                      [&](const Stmt *child) { return mentions(child, name); });
}

/// In a type or a template's argument, a macro's use of the name is no part of the statements.
bool isInMacroOf(const FunctionDecl &function, const std::string &name, const SourceMap &source) {
  return !source.macrosUsing(name).empty() &&
         llvm::any_of(source.preprocessing().macroUses, [&](const Preprocessing::MacroUse &use) {
           return llvm::any_of(use.definition->tokens(),
                               [&](const Token &token) {
                                 const IdentifierInfo *word = token.getIdentifierInfo();
                                 return word && word->getName() == name &&
                                        use.definition->getParameterNum(word) < 0;
                               }) &&
                  source.contains(function.getSourceRange(), use.range.getBegin());
         });
}

} // namespace

std::optional<SourceEditor::Span> SourceEditor::spanOf(SourceRange tokens) const {
  const SourceManager &sources = source_->sources();
  const CharSourceRange range = Lexer::makeFileCharRange(CharSourceRange::getTokenRange(tokens),
                                                         sources, source_->context().getLangOpts());
  if (range.isInvalid() || source_->isLibrary(range.getBegin()))
    return std::nullopt;
  const auto [file, begin] = sources.getDecomposedLoc(range.getBegin());
  if (source_->pathOf(file).empty())
    return std::nullopt;
  return Span{file, begin, sources.getFileOffset(range.getEnd())};
}

SourceEditor::Span SourceEditor::requireSpan(SourceRange tokens) const {
  if (const auto span = spanOf(tokens))
    return *span;
  throw Refusal(source_->locate(tokens.getBegin()),
                source_->isLibrary(tokens.getBegin())
                    ? "the code to change is in a system header"
                    : "the code to change is inside a macro, which other code may use too");
}

std::string SourceEditor::copy(SourceRange tokens) const {
  const Span span = requireSpan(tokens);
  return std::string(source_->contentsOf(span.file).substr(span.begin, span.end - span.begin));
}

void SourceEditor::add(FileID file, size_t offset, size_t length, const std::string &text) {
  const TextEdit edit{source_->pathOf(file), offset, length, text};
  // A macro's argument, or a template's text, is met once for each use.
  if ((text.empty() && length == 0) || llvm::is_contained(edits_, edit))
    return;
  for (const TextEdit &other : edits_)
    if (other.file == edit.file && offset < other.offset + other.length &&
        other.offset < offset + length)
      throw Refusal(source_->locate(source_->sources().getComposedLoc(file, offset)),
                    "this text would need two different changes");
  edits_.push_back(edit);
}

void SourceEditor::replace(SourceRange tokens, const std::string &text) {
  const Span span = requireSpan(tokens);
  const std::string_view old =
      source_->contentsOf(span.file).substr(span.begin, span.end - span.begin);
  if (old.find("/*") != std::string_view::npos || old.find("//") != std::string_view::npos)
    throw Refusal(source_->locate(tokens.getBegin()),
                  "a comment inside the expression would be lost");
  add(span.file, span.begin, span.end - span.begin, text);
}

void SourceEditor::insertLine(FileID file, size_t offset, const std::string &line) {
  add(file, offset, 0, concat(line, lineEndingAt(source_->contentsOf(file), offset)));
}

void SourceEditor::remove(const Stmt &statement) {
  Span span = requireSpan(statement.getSourceRange());
  const std::string_view text = source_->contentsOf(span.file);
  const size_t last = text.find_first_not_of(" \t", span.end);
  if (const std::string_view old = text.substr(span.begin, last - span.begin);
      text[last] != ';' || old.find("/*") != old.npos || old.find("//") != old.npos)
    throw Refusal(source_->locate(statement.getBeginLoc()),
                  "a comment inside the statement would be lost");
  const size_t before = text.find_last_not_of(" \t", span.begin - 1);
  span.end = std::min(text.find_first_not_of(" \t", last + 1), text.size());
  if (text[before] == '\n' && text.substr(span.end).starts_with('\n'))
    span = {span.file, before + 1, span.end + 1};
  overwrite(span, "");
}

void SourceEditor::wrap(SourceRange tokens, const std::string &before, const std::string &after) {
  const Span span = requireSpan(tokens);
  add(span.file, span.begin, 0, before);
  add(span.file, span.end, 0, after);
}

size_t SourceEditor::endOfStatement(const Stmt &statement, const Span &span) const {
  const std::string_view text = source_->contentsOf(span.file);
  size_t end = span.end;
  // Clang's ranges stop short of the semicolon that ends an expression.
  if (text[end - 1] != ';') {
    const SourceLocation last =
        source_->sources().getExpansionRange(statement.getEndLoc()).getEnd();
    const auto next =
        Lexer::findNextToken(last, source_->sources(), source_->context().getLangOpts());
    if (next && next->is(tok::semi))
      end = source_->sources().getFileOffset(next->getEndLoc());
    else if (text[end - 1] != '}')
      throw Refusal(source_->locate(statement.getEndLoc()), "the statement ends inside a macro");
  }
  // A comment on the same line stays with it.
  const size_t lineEnd = std::min(text.find_first_of("\r\n", end), text.size());
  return trim(text.substr(end, lineEnd - end)).starts_with("//") ? lineEnd : end;
}

void SourceEditor::insertLines(const Stmt &statement, const Strings &before, const Strings &after) {
  const auto *attributed = dyn_cast<AttributedStmt>(&statement);
  const Stmt &code = attributed ? *attributed->getSubStmt() : statement;
  if (source_->sources().isMacroArgExpansion(code.getBeginLoc()))
    throw Refusal(source_->locate(code.getBeginLoc()), "the statement is an argument of a macro");
  const Span span = requireSpan(code.getSourceRange());
  const std::string_view text = source_->contentsOf(span.file);
  std::string indentation(indentationAt(text, span.begin));
  const std::string_view lineEnding = lineEndingAt(text, span.begin);

  const size_t begin = attributed ? source_->sources().getFileOffset(
                                        source_->sources().getExpansionLoc(statement.getBeginLoc()))
                                  : span.begin;
  const std::string_view lead =
      trim(text.substr(startOfLine(text, begin), begin - startOfLine(text, begin)));
  const bool startsLine = lead.empty() || lead.starts_with('#');
  // A statement that shares its line with a header moves to a line of its own, one level in.
  const bool movesDown = !startsLine && !lead.ends_with(';');
  if (movesDown)
    indentation += indentation.starts_with('\t') ? "\t" : "  ";
  std::string above = movesDown ? concat(lineEnding, indentation) : "";
  for (const std::string &line : before)
    above +=
        startsLine ? concat(indentation, line, lineEnding) : concat(line, lineEnding, indentation);
  const size_t from = startsLine  ? startOfLine(text, begin)
                      : movesDown ? text.find_last_not_of(" \t", begin - 1) + 1
                                  : begin;
  add(span.file, from, startsLine ? 0 : begin - from, above);
  std::string below;
  for (const std::string &line : after)
    below += concat(lineEnding, indentation, line);
  if (!below.empty())
    add(span.file, endOfStatement(code, span), 0, below);
}

void SourceEditor::insertLinesInBlock(const Stmt &statement, const Stmt &header,
                                      const Strings &before, const Strings &after) {
  const auto *attributed = dyn_cast<AttributedStmt>(&statement);
  const Stmt &code = attributed ? *attributed->getSubStmt() : statement;
  const auto *choice = dyn_cast<IfStmt>(&header);
  const auto *counted = dyn_cast<ForStmt>(&header);
  const auto *repeated = dyn_cast<WhileStmt>(&header);
  const SourceLocation headerEnd =
      choice     ? (choice->getThen() == &statement ? choice->getRParenLoc() : choice->getElseLoc())
      : counted  ? counted->getRParenLoc()
      : repeated ? repeated->getRParenLoc()
                 : SourceLocation();
  if (headerEnd.isInvalid() || headerEnd.isMacroID())
    throw Refusal(source_->locate(code.getBeginLoc()),
                  "there is no place for a declaration in front of this statement");
  const Span end = requireSpan(headerEnd);
  const std::string_view text = source_->contentsOf(end.file);
  add(end.file, end.end, 0, " {");
  insertLines(statement, before, after);
  const size_t headerStart =
      source_->sources().getFileOffset(source_->sources().getExpansionLoc(header.getBeginLoc()));
  add(end.file, endOfStatement(code, requireSpan(code.getSourceRange())), 0,
      concat(lineEndingAt(text, end.end), indentationAt(text, headerStart), "}"));
}

void SourceEditor::replaceLines(SourceRange tokens, std::string_view lines) {
  const Span span = requireSpan(tokens);
  const std::string_view text = source_->contentsOf(span.file);
  const std::string ending(lineEndingAt(text, span.begin));
  std::string added;
  for (std::string_view line : splitLines(lines)) {
    line = line.substr(0, line.find_first_of("\r\n"));
    const bool isIndented = !added.empty() && !line.empty() && !line.starts_with('#');
    added +=
        concat(added.empty() ? "" : ending, isIndented ? indentationAt(text, span.end) : "", line);
  }
  overwrite(span, added);
}

void SourceEditor::appendLines(SourceRange declaration, std::string_view lines) {
  const Span span = requireSpan(declaration.getEnd());
  const std::string_view text = source_->contentsOf(span.file);
  size_t end = span.end;
  if (const size_t next = text.find_first_not_of(" \t\r\n", end);
      next != std::string_view::npos && text[next] == ';')
    end = next + 1;
  const size_t lineEnd = std::min(text.find_first_of("\r\n", end), text.size());
  if (const std::string_view rest = trim(text.substr(end, lineEnd - end));
      rest.empty() || rest.starts_with("//"))
    end = lineEnd;
  std::string added;
  for (const std::string_view line : splitLines(lines))
    added += concat(lineEndingAt(text, span.begin), line.substr(0, line.find_first_of("\r\n")));
  // The last line may be a comment.
  add(span.file, end, 0, end == lineEnd ? added : concat(added, lineEndingAt(text, span.begin)));
}

std::string SourceEditor::freshName(const std::string &wanted, const FunctionDecl &function) {
  const std::string text = source_->textOf(function.getSourceRange());
  const IdentifierTable &identifiers = source_->context().Idents;
  for (int attempt = 1;; ++attempt) {
    std::string name = attempt == 1 ? wanted : concat(wanted, attempt);
    const auto known = identifiers.find(name);
    const bool isReserved =
        known != identifiers.end() &&
        (known->second->hadMacroDefinition() || known->second->getTokenID() != tok::identifier);
    const bool isParameter = llvm::any_of(function.parameters(), [&](const ParmVarDecl *parameter) {
      return parameter->getName() == name;
    });
    if (!isReserved && !isParameter && findWord(text, name) == std::string::npos &&
        !mentions(function.getBody(), name) && !isInMacroOf(function, name, *source_) &&
        !llvm::is_contained(givenNames_, name))
      return givenNames_.emplace_back(std::move(name));
  }
}

} // namespace cuperf
