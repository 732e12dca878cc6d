#include "Markdown/MarkdownText.h"

namespace cuperf::markdown {

std::string plain(std::string_view text) {
  std::string safe;
  for (const char c : printable(text))
    if (c == '\n' || c == '\t')
      safe += ' ';
    else if (std::string_view("\\`*_[]<>|&~#$@!").find(c) != std::string_view::npos)
      safe += concat("\\", c);
    else
      safe += c;
  return safe;
}

std::string fenced(std::string text, std::string_view language) {
  std::erase(text, '\r');
  std::string fence = "```";
  while (text.find(fence) != std::string::npos)
    fence += '`';
  return concat(fence, language, "\n", printable(text), text.ends_with('\n') ? "" : "\n", fence,
                "\n");
}

std::string row(const Strings &cells) { return "| " + join(cells, " | ") + " |\n"; }

std::string tableHead(const Strings &headings) {
  return "\n" + row(headings) + row(Strings(headings.size(), "---"));
}

} // namespace cuperf::markdown
