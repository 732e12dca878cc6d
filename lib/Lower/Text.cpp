#include "Lower/Text.h"

#include "Kernel/CudaSyntax.h"

#include <clang/AST/StmtCXX.h>
#include <clang/Lex/Lexer.h>

using namespace clang;

namespace cuperf::lower {
namespace {

/// Clang's range of such a statement stops short of its semicolon.
bool lacksSemicolon(const Stmt &statement) {
  if (const auto *choice = dyn_cast<IfStmt>(&statement))
    return lacksSemicolon(*(choice->getElse() ? choice->getElse() : choice->getThen()));
  if (isa<ForStmt, WhileStmt, CXXForRangeStmt, AttributedStmt, SwitchStmt>(statement)) {
    const Stmt *last = nullptr;
    for (const Stmt *child : statement.children())
      last = child;
    return last && lacksSemicolon(*last);
  }
  return isa<Expr, ReturnStmt, BreakStmt, ContinueStmt, DoStmt, AsmStmt>(statement);
}

void blank(std::string &text, size_t begin, size_t end) {
  for (size_t at = begin; at < std::min(end, text.size()); ++at)
    text[at] = text[at] == '\n' ? '\n' : ' ';
}

} // namespace

FunctionText::FunctionText(const FunctionDecl &function, const SourceMap &source)
    : source_(source) {
  const SourceManager &sources = source.sources();
  const CharSourceRange range =
      Lexer::getAsCharRange(sources.getExpansionRange(SourceRange(function.getLocation(),
                                                                  function.getBody()->getEndLoc())),
                            sources, source.context().getLangOpts());
  std::string text;
  if (range.isValid() && sources.isWrittenInSameFile(range.getBegin(), range.getEnd())) {
    std::tie(file_, begin_) = sources.getDecomposedLoc(range.getBegin());
    text = source.contentsOf(file_).substr(begin_, sources.getFileOffset(range.getEnd()) - begin_);
  }
  if (text.find('#') != std::string::npos)
    blankDirectives(text);
  if (const FunctionDecl *pattern = function.getTemplateInstantiationPattern())
    walk(pattern->getBody(), [&](const Stmt &part) {
      if (isa<IfStmt, ForStmt, WhileStmt, AttributedStmt>(part))
        generic_.emplace(part.getBeginLoc(), &part);
      return true;
    });
  tokens_ = rawTokensOf(text);
  text_ = std::make_shared<const std::string>(std::move(text));
}

void FunctionText::blankDirectives(std::string &text) {
  const SourceManager &sources = source_.sources();
  const std::vector<RawToken> tokens = rawTokensOf(text);
  for (auto token = tokens.begin(); token + 1 < tokens.end(); ++token) {
    if (token->text != "#" || !token->startsLine || token[1].text == "pragma")
      continue;
    if (!token[1].text.starts_with("if") && !token[1].text.starts_with("el") &&
        !isOneOf(token[1].text, {"endif", "error", "warning"}))
      directive_ = source_.locate(sources.getComposedLoc(file_, begin_ + token->offset));
    const auto next = std::find_if(token + 1, tokens.end(), std::mem_fn(&RawToken::startsLine));
    blank(text, token->offset, next == tokens.end() ? text.size() : next->offset);
  }
  for (const SourceRange range : source_.preprocessing().inactive)
    if (const auto [file, begin] = sources.getDecomposedLoc(range.getBegin());
        file == file_ && begin >= begin_)
      blank(text, begin - begin_, sources.getFileOffset(range.getEnd()) - begin_);
}

ir::Source FunctionText::sourceOf(SourceRange tokens) const {
  const SourceManager &sources = source_.sources();
  const LangOptions &language = source_.context().getLangOpts();
  const auto partOf = [&](CharSourceRange range) -> std::string_view {
    if (range.isInvalid() || !sources.isWrittenInSameFile(range.getBegin(), range.getEnd()))
      return {};
    const auto [file, begin] = sources.getDecomposedLoc(range.getBegin());
    const size_t end = sources.getFileOffset(range.getEnd());
    return file != file_ || begin < begin_ || end < begin || end - begin_ > text_->size()
               ? std::string_view()
               : std::string_view(*text_).substr(begin - begin_, end - begin);
  };
  ir::Source found{.where = source_.locate(tokens.getBegin()), .file = text_};
  if (tokens.isInvalid())
    return found;
  found.quotation =
      partOf(Lexer::makeFileCharRange(CharSourceRange::getTokenRange(tokens), sources, language));
  found.text = found.quotation;
  const std::string_view use =
      partOf(Lexer::getAsCharRange(sources.getExpansionRange(tokens), sources, language));
  found.isMacroArgument = use.size() > found.quotation.size();
  found.isMacro = !found.isMacroArgument && tokens.getBegin().isMacroID();
  if (found.quotation.empty())
    found.quotation = use;
  return found;
}

ir::Source FunctionText::sourceOf(const Stmt &instance) const {
  const auto pattern = generic_.find(instance.getBeginLoc());
  const Stmt &statement =
      pattern != generic_.end() && pattern->second->getStmtClass() == instance.getStmtClass()
          ? *pattern->second
          : instance;
  const auto *attributed = dyn_cast<AttributedStmt>(&statement);
  ir::Source found =
      sourceOf((attributed ? attributed->getSubStmt() : &statement)->getSourceRange());
  if (found.text.empty())
    return found;
  size_t begin = found.text.data() - text_->data();
  size_t end = begin + found.text.size();
  if (attributed) {
    const auto [file, at] = source_.sources().getDecomposedExpansionLoc(statement.getBeginLoc());
    if (file == file_ && at >= begin_ && at - begin_ < begin) {
      begin = at - begin_;
      if (const size_t line = text_->find_first_not_of(" \t", text_->rfind('\n', begin) + 1);
          (*text_)[line] == '#')
        begin = line;
    }
  }
  if (lacksSemicolon(statement)) {
    const auto next = tokensIn(std::string_view(*text_).substr(end));
    end = !next.empty() && next.front().text == ";" ? next.front().offset + 1 : begin;
  }
  found.text = std::string_view(*text_).substr(begin, end - begin);
  return found;
}

std::span<const RawToken> FunctionText::tokensIn(std::string_view part) const {
  const size_t begin = part.data() - text_->data();
  return {std::ranges::lower_bound(tokens_, begin, {}, &RawToken::offset),
          std::ranges::lower_bound(tokens_, begin + part.size(), {}, &RawToken::offset)};
}

std::string FunctionText::commentBefore(std::string_view part) const {
  const std::string_view ahead(text_->data(), part.data() - text_->data());
  const auto earlier = tokensIn(ahead);
  if (earlier.empty() || !isOneOf(earlier.back().text, {";", "{", "}"}))
    return {};
  // The first line is the rest of the previous statement's.
  const std::string_view gap = ahead.substr(earlier.back().offset + 1);
  const std::vector<std::string_view> lines = splitLines(gap);
  if (lines.empty() || gap.find("/*") != std::string_view::npos ||
      gap.find('\\') != std::string_view::npos)
    return {};
  std::string comment;
  for (const std::string_view line : llvm::drop_begin(lines))
    if (line.ends_with('\n') && (comment.empty() || !trim(line).empty()))
      comment += concat(trim(line), "\n");
  return comment;
}

std::vector<std::string_view> FunctionText::namesIn(std::string_view part) const {
  std::vector<std::string_view> names;
  for (const RawToken &token : tokensIn(part)) {
    const RawToken *const at = &token;
    if (!token.isWord || (at != tokens_.data() && isOneOf(at[-1].text, {".", "->", "::"})))
      continue;
    const bool hasAxis = isOneOf(token.text, {"threadIdx", "blockIdx", "blockDim", "gridDim"}) &&
                         at + 2 < tokens_.data() + tokens_.size() && at[1].text == ".";
    const RawToken &last = hasAxis ? at[2] : token;
    names.push_back(std::string_view(*text_).substr(token.offset,
                                                    last.offset + last.text.size() - token.offset));
  }
  return names;
}

} // namespace cuperf::lower
