#include "Edit/Excerpt.h"

#include <clang/AST/Stmt.h>
#include <clang/Lex/Lexer.h>

using namespace clang;

namespace cuperf {
namespace {

using Text = SourceEditor::Span;

Text textAt(SourceRange tokens, const SourceMap &source) {
  return SourceEditor(source).requireSpan(tokens);
}

/// With the semicolon, which Clang leaves out of an expression's range.
Text textOfStatements(const Stmt &first, const Stmt &last, const SourceMap &source) {
  Text whole = textAt({first.getBeginLoc(), last.getEndLoc()}, source);
  const SourceManager &sources = source.sources();
  if (const auto next = Lexer::findNextToken(sources.getExpansionRange(last.getEndLoc()).getEnd(),
                                             sources, source.context().getLangOpts());
      next && next->is(tok::semi))
    whole.end = sources.getFileOffset(next->getEndLoc());
  return whole;
}

std::string substituted(const Text &whole, const Substitutions &substitutions,
                        const SourceMap &source) {
  SourceEditor scratch(source);
  for (const auto &[part, replacement] : substitutions)
    if (const Text text = textAt(part->getSourceRange(), source);
        text.file == whole.file && text.begin >= whole.begin && text.end <= whole.end)
      scratch.replace(part->getSourceRange(), replacement);
  EditSet edits = scratch.edits();
  for (TextEdit &edit : edits)
    edit.offset -= whole.begin;
  return applyEdits(source.pathOf(whole.file),
                    source.contentsOf(whole.file).substr(whole.begin, whole.end - whole.begin),
                    edits);
}

std::string_view lineUpTo(std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return before.substr(before.rfind('\n') + 1);
}

std::string_view indentationOf(std::string_view line) {
  return line.substr(0, line.find_first_not_of(" \t"));
}

std::string_view indentationOfLineAt(SourceLocation location, const SourceMap &source) {
  const auto [file, offset] = source.sources().getDecomposedExpansionLoc(location);
  return indentationOf(lineUpTo(source.contentsOf(file), offset));
}

} // namespace

std::string excerptOf(const Expr &code, const Substitutions &substitutions,
                      const SourceMap &source) {
  const std::string text =
      substituted(textAt(code.getSourceRange(), source), substitutions, source);
  if (text.find("//") != std::string::npos)
    throw Refusal(source.locate(code.getBeginLoc()),
                  "a comment inside the expression is in the way");
  Strings lines;
  for (const std::string_view line : splitLines(text))
    lines.emplace_back(trim(line));
  return join(lines, " ");
}

Strings excerptOf(const Stmt &first, const Stmt &last, const Substitutions &substitutions,
                  const SourceMap &source) {
  const Text whole = textOfStatements(first, last, source);
  const std::string_view margin =
      indentationOf(lineUpTo(source.contentsOf(whole.file), whole.begin));
  const std::string text = substituted(whole, substitutions, source);
  Strings lines;
  for (std::string_view line : splitLines(text)) {
    line.remove_prefix(std::min(margin.size(), indentationOf(line).size()));
    if (!trim(line).empty())
      lines.emplace_back(line.substr(0, line.find_last_not_of(" \t\r\n") + 1));
  }
  return lines;
}

std::optional<std::string> spelledTypeOf(const DeclaratorDecl &variable, int depth,
                                         const SourceMap &source) {
  const ASTContext &context = source.context();
  TypeLoc written =
      variable.getTypeSourceInfo() ? variable.getTypeSourceInfo()->getTypeLoc() : TypeLoc();
  QualType type = variable.getType();
  for (int level = 0; level < depth; ++level) {
    const ArrayType *array = context.getAsArrayType(type);
    type = array ? array->getElementType() : type->getPointeeType();
    const TypeLoc outer = written ? written.getUnqualifiedLoc() : TypeLoc();
    written = !outer ? TypeLoc()
              : outer.getAsAdjusted<ArrayTypeLoc>()
                  ? outer.getAsAdjusted<ArrayTypeLoc>().getElementLoc()
              : outer.getAsAdjusted<PointerTypeLoc>()
                  ? outer.getAsAdjusted<PointerTypeLoc>().getPointeeLoc()
                  : TypeLoc();
  }
  const SourceEditor editor(source);
  if (written && !written.getType()->getContainedDeducedType() &&
      editor.isEditable(written.getUnqualifiedLoc().getSourceRange())) {
    std::string text = editor.copy(written.getUnqualifiedLoc().getSourceRange());
    // A qualifier may stand between the words of a type, or come with its name.
    if (findWord(text, "volatile") == std::string::npos &&
        findWord(text, "const") == std::string::npos &&
        !written.getUnqualifiedLoc().getType().getCanonicalType().hasQualifiers())
      return text;
  }
  const auto *function = dyn_cast_or_null<FunctionDecl>(variable.getParentFunctionOrMethod());
  if (!function || function->isTemplateInstantiation() || !type->isBuiltinType())
    return std::nullopt;
  return type.getCanonicalType().getUnqualifiedType().getAsString(context.getPrintingPolicy());
}

std::string indentationStepOf(const FunctionDecl &function, const SourceMap &source) {
  const auto *body = dyn_cast<CompoundStmt>(function.getBody());
  if (!body || body->body_empty())
    return "  ";
  const std::string_view outer = indentationOfLineAt(body->getRBracLoc(), source);
  const std::string_view inner = indentationOfLineAt(body->body_front()->getBeginLoc(), source);
  return inner.size() > outer.size() ? std::string(inner.substr(outer.size())) : "  ";
}

void indent(SourceEditor &editor, const Stmt &statement, const std::string &step,
            const SourceMap &source) {
  const SourceManager &sources = source.sources();
  const CharSourceRange range = sources.getExpansionRange(statement.getSourceRange());
  const auto [file, begin] = sources.getDecomposedLoc(range.getBegin());
  const StringRef text = sources.getBufferData(file);
  Lexer lexer(sources.getLocForStartOfFile(file), source.context().getLangOpts(), text.begin(),
              text.begin() + begin, text.end());
  lexer.SetCommentRetentionState(true);
  Token token;
  for (lexer.LexFromRawLexer(token); token.isNot(tok::eof) && token.getLocation() <= range.getEnd();
       lexer.LexFromRawLexer(token))
    if (token.isNot(tok::hash) &&
        trim(lineUpTo(text, sources.getFileOffset(token.getLocation()))).empty())
      editor.wrap(token.getLocation(), step, "");
}

void replaceStatement(SourceEditor &editor, const Stmt &statement, const Strings &lines,
                      const SourceMap &source) {
  if (source.sources().isMacroArgExpansion(statement.getBeginLoc()))
    throw Refusal(source.locate(statement.getBeginLoc()),
                  "the statement is an argument of a macro");
  const Text whole = textOfStatements(statement, statement, source);
  const std::string_view text = source.contentsOf(whole.file);
  const char *lineEnding = text.find("\r\n") == std::string_view::npos ? "\n" : "\r\n";
  editor.overwrite(whole,
                   join(lines, concat(lineEnding, indentationOf(lineUpTo(text, whole.begin)))));
}

void IndentedLines::addAll(const Strings &lines) {
  for (const std::string &line : lines)
    add(line);
}

void IndentedLines::nest(const std::string &header, llvm::function_ref<void()> body) {
  add(header);
  const std::string outer = std::exchange(indentation_, indentation_ + step_);
  body();
  indentation_ = outer;
}

} // namespace cuperf
