#include "rewriters/Plain/Restatement.h"

#include "rewriters/Plain/Words.h"

#include <clang/Lex/Lexer.h>

using namespace clang;

namespace cuperf::plain {

bool Restatement::attempt(llvm::function_ref<void()> change) {
  const SourceEditor before = *editor_;
  try {
    change();
    return true;
  } catch (const Refusal &) {
    editor_.emplace(before);
    return false;
  }
}

void Restatement::need(bool holds) {
  if (!holds)
    throw Refusal(Remark());
}

std::string Restatement::text(SourceRange tokens) const {
  return reworded(editor_->copy(tokens), {}, ast.getLangOpts());
}

std::string Restatement::operand(const Expr &code) const {
  return operandOf(code, text(code.getSourceRange()));
}

void Restatement::overwrite(const SourceEditor::Span &span, const std::string &text) {
  const std::string_view old =
      source.contentsOf(span.file).substr(span.begin, span.end - span.begin);
  editor_->overwrite(span,
                     concat(text.empty() ? " " : text, std::string(llvm::count(old, '\n'), '\n')));
}

void Restatement::replace(SourceRange tokens, const std::string &text) {
  overwrite(editor_->requireSpan(tokens), text);
}

SourceEditor::Span Restatement::spanOfStatement(const Stmt &statement) const {
  need(isStatement(statement));
  SourceEditor::Span span = editor_->requireSpan(statement.getSourceRange());
  const char last = source.contentsOf(span.file)[span.end - 1];
  const auto next =
      Lexer::findNextToken(source.sources().getExpansionRange(statement.getEndLoc()).getEnd(),
                           source.sources(), ast.getLangOpts());
  if (last != ';' && next && next->is(tok::semi))
    span.end = source.sources().getFileOffset(next->getEndLoc());
  else
    need(last == ';' || last == '}');
  return span;
}

bool Restatement::needsBraces(const Stmt &statement) const {
  const Stmt *parent = parentOf(statement);
  // Nothing may come between a #pragma and its loop.
  if (isa<AttributedStmt>(parent))
    need(isa<CompoundStmt>(parentOf(*parent)));
  return !isa<CompoundStmt, AttributedStmt>(parent);
}

void Restatement::replaceStatement(const Stmt &statement, const std::string &text) {
  const SourceEditor::Span span = spanOfStatement(statement);
  overwrite(span, needsBraces(statement) ? concat("{ ", text, " }") : text);
}

void Restatement::surround(const Stmt &statement, const std::string &before,
                           const std::string &after) {
  const SourceEditor::Span span = spanOfStatement(statement);
  const bool braces = needsBraces(statement);
  need(surrounded_.insert(&statement).second);
  editor_->overwrite({span.file, span.begin, span.begin}, concat(braces ? "{ " : "", before));
  // Insertions at one place that are alike would count as one, so each takes a character along.
  editor_->overwrite({span.file, span.end - 1, span.end},
                     concat(source.contentsOf(span.file)[span.end - 1], after, braces ? " }" : ""));
}

std::string Restatement::freshName(const std::string &wanted) {
  for (;;)
    if (const std::string name = editor_->freshName(wanted, kernel);
        llvm::none_of(editor_->edits(), [&](const TextEdit &edit) {
          return findWord(edit.text, name) != std::string::npos;
        }))
      return freshNames_.emplace_back(name);
}

bool Restatement::isStatement(const Stmt &code) const {
  const Stmt *parent = parentOf(code);
  if (!parent || !parent->getBeginLoc().isFileID() ||
      source.sources().isMacroArgExpansion(code.getBeginLoc()))
    return false;
  const auto *choice = dyn_cast<IfStmt>(parent);
  const auto *counted = dyn_cast<ForStmt>(parent);
  const auto *tested = dyn_cast<WhileStmt>(parent);
  return isa<CompoundStmt, AttributedStmt>(parent) ||
         (choice && (choice->getThen() == &code || choice->getElse() == &code)) ||
         (counted && counted->getBody() == &code) || (tested && tested->getBody() == &code);
}

const Stmt *Restatement::statementOf(const Expr &expression) const {
  const Stmt *part = &expression;
  while (!isStatement(*part)) {
    part = parentOf(*part);
    const auto *binary = dyn_cast_or_null<BinaryOperator>(part);
    const auto *declaration = dyn_cast_or_null<DeclStmt>(part);
    if (binary ? binary->isLogicalOp() || binary->isCommaOp()
        : declaration
            ? !declaration->isSingleDecl()
            : !isa_and_nonnull<UnaryOperator, CastExpr, ParenExpr, ArraySubscriptExpr, MemberExpr,
                               CallExpr, CXXConstructExpr, FullExpr, MaterializeTemporaryExpr>(
                  part))
      return nullptr;
  }
  return part;
}

bool Restatement::isNeverHidden(const Expr &code) const {
  const std::vector<const NamedDecl *> declared = declarationsIn(kernel);
  bool isHidden = false;
  forEach<DeclRefExpr>(&code, [&](const DeclRefExpr &name) {
    isHidden |= llvm::any_of(declared, [&](const NamedDecl *other) {
      return other != name.getDecl() && simpleName(*other) == simpleName(*name.getDecl()) &&
             source.sources().isBeforeInTranslationUnit(name.getLocation(), other->getLocation());
    });
  });
  return !isHidden;
}

std::string operandOf(const Expr &code, const std::string &text) {
  const bool isPrimary = isa<DeclRefExpr, IntegerLiteral, FloatingLiteral, CXXBoolLiteralExpr,
                             ParenExpr, ArraySubscriptExpr, MemberExpr>(code.IgnoreImplicit());
  return isPrimary ? text : concat("(", text, ")");
}

std::vector<const NamedDecl *> declarationsIn(const FunctionDecl &function) {
  std::vector<const NamedDecl *> all(function.param_begin(), function.param_end());
  forEach<DeclStmt>(function.getBody(), [&](const DeclStmt &statement) {
    for (const Decl *declaration : statement.decls())
      if (const auto *named = dyn_cast<NamedDecl>(declaration))
        all.push_back(named);
  });
  return all;
}

} // namespace cuperf::plain
