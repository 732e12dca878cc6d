#include "rewriters/Tree/Names.h"

namespace cuperf {
namespace {

size_t endOfWord(std::string_view text, size_t from) {
  while (from < text.size() && isIdentifierChar(text[from]))
    ++from;
  return from;
}

} // namespace

const std::string &Names::operator()(const std::string &wanted) {
  const auto [entry, isNew] = given_.try_emplace(wanted);
  if (isNew)
    entry->second = editor_.freshName(wanted, kernel_);
  return entry->second;
}

std::string Names::fill(std::string_view pattern, const Arguments &arguments) {
  std::string text;
  for (size_t at = 0; at < pattern.size();) {
    if (pattern[at] != '$') {
      text += pattern[at++];
    } else if (pattern[at + 1] == '{') {
      const size_t end = pattern.find('}', at);
      const std::string &argument = arguments.at(std::string(pattern.substr(at + 2, end - at - 2)));
      at = end + 1;
      // An empty argument on a line of its own leaves no blank line.
      if (argument.empty() && trim(text.substr(text.rfind('\n') + 1)).empty() &&
          pattern.substr(at).starts_with('\n'))
        ++at;
      text += argument.ends_with('\n') ? trim(argument) : std::string_view(argument);
    } else {
      const size_t end = endOfWord(pattern, at + 1);
      text += (*this)(std::string(pattern.substr(at + 1, end - at - 1)));
      at = end;
    }
  }
  return text;
}

} // namespace cuperf
