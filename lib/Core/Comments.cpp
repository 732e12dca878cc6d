#include "Core/Comments.h"

#include "Core/Text.h"

#include <algorithm>

namespace cuperf {
namespace {

/// The end of the comment or literal that starts at `at`; else `at`.
size_t endOfQuotation(std::string_view text, size_t at) {
  const std::string_view rest = text.substr(at);
  const auto past = [&](std::string_view close) {
    return std::min(text.find(close, at + 2), text.size() - close.size()) + close.size();
  };
  if (rest.starts_with("//"))
    return std::min(text.find('\n', at), text.size());
  if (rest.starts_with("/*"))
    return past("*/");
  if (const size_t open = rest.substr(0, 20).find('(');
      rest.starts_with("R\"") && open != std::string_view::npos)
    return past(concat(")", rest.substr(2, open - 2), "\""));
  // A quote within a number separates digits.
  if (rest[0] != '"' && (rest[0] != '\'' || (at > 0 && isIdentifierChar(text[at - 1]))))
    return at;
  size_t end = at + 1;
  for (; end < text.size() && text[end] != rest[0] && text[end] != '\n'; ++end)
    end += text[end] == '\\';
  return std::min(end + 1, text.size());
}

} // namespace

std::string withoutComments(std::string_view text, bool keepsLiterals) {
  std::string code(text);
  for (size_t at = 0; at < text.size();) {
    const size_t end = endOfQuotation(text, at);
    for (size_t index = at; index < end && (!keepsLiterals || text[at] == '/'); ++index)
      code[index] = text[index] == '\n' ? '\n' : ' ';
    at = std::max(end, at + 1);
  }
  return code;
}

std::string withoutBlanks(std::string_view text) {
  std::string kept(text);
  std::erase_if(kept, [](unsigned char c) { return c <= ' '; });
  return kept;
}

} // namespace cuperf
