#include "Frontend/RawTokens.h"

#include <clang/Lex/Lexer.h>

namespace cuperf {

std::vector<RawToken> rawTokensOf(const std::string &source) {
  clang::LangOptions language;
  language.CPlusPlus = language.CPlusPlus11 = language.CPlusPlus14 = language.CPlusPlus17 = true;
  language.CUDA = language.LineComment = language.Digraphs = language.RawStringLiterals = true;
  const char *counted = source.c_str();
  clang::Lexer lexer({}, language, counted, counted, counted + source.size());
  std::vector<RawToken> tokens;
  unsigned line = 1;
  for (clang::Token token; lexer.LexFromRawLexer(token), token.isNot(clang::tok::eof);) {
    const char *end = lexer.getBufferLocation();
    const char *begin = end - token.getLength();
    line += std::count(counted, begin, '\n');
    counted = begin;
    const char *punctuator = clang::tok::getPunctuatorSpelling(token.getKind());
    std::string text = punctuator ? punctuator : "";
    while (!punctuator && begin < end) {
      const auto character = clang::Lexer::getCharAndSizeNoWarn(begin, language);
      text += character.Char;
      begin += character.Size;
    }
    tokens.push_back({std::move(text), line, token.is(clang::tok::raw_identifier),
                      token.isAtStartOfLine(), token.hasLeadingSpace(),
                      static_cast<size_t>(counted - source.c_str())});
  }
  return tokens;
}

} // namespace cuperf
