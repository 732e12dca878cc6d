#include "Agent/Prose.h"

#include "Agent/Untrusted.h"
#include "Markdown/MarkdownText.h"

namespace cuperf::agent {
namespace {

struct ProseBlock {
  bool isCode;
  /// One line, unless it is code.
  std::string text;
};

std::vector<ProseBlock> blocksOf(std::string_view answer) {
  std::vector<ProseBlock> blocks;
  std::string_view fence;
  for (const std::string_view line : splitLines(answer)) {
    const std::string_view bare = trim(line);
    if (!fence.empty() && bare.starts_with(fence)) {
      fence = {};
    } else if (!fence.empty()) {
      blocks.back().text += line;
    } else if (bare.starts_with("```") || bare.starts_with("~~~")) {
      fence = bare.substr(0, bare.find_first_not_of(bare[0]));
      blocks.push_back({true});
    } else {
      blocks.push_back({false, std::string(bare)});
    }
  }
  return blocks;
}

void replaceAll(std::string &text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
}

/// Renderers also make links of bare addresses.
std::string withoutLinks(std::string text) {
  replaceAll(text, "://", "\\://");
  const std::string lower = lowerCase(text);
  for (size_t at = lower.size(); at > 0 && (at = lower.rfind("www.", at - 1)) != lower.npos;)
    text.insert(at + 3, "\\");
  return text;
}

std::string proseLine(std::string_view line, const Figures &figures) {
  const size_t space = line.find(' ');
  const std::string_view mark = space == std::string_view::npos ? "" : line.substr(0, space);
  const bool isHeading = !mark.empty() && mark.find_first_not_of('#') == std::string_view::npos;
  const bool isBullet = isOneOf(mark, {"-", "*", "+"});
  const bool isNumbered =
      mark.size() <= 3 && mark.ends_with('.') && parseInteger(mark.substr(0, mark.size() - 1));
  std::string rest(trim(line.substr(isHeading || isBullet || isNumbered ? space : 0)));
  replaceAll(rest, "**", "");
  std::string text = textWithCode(rest, &figures);
  // These would make a rule, or a heading of the line above.
  if (text.starts_with('-') || text.starts_with('=') || text.starts_with('+'))
    text.insert(0, "\\");
  return isHeading    ? concat("**", text, "**")
         : isBullet   ? "- " + text
         : isNumbered ? concat(mark, " ", text)
                      : text;
}

} // namespace

std::string textWithCode(std::string_view text, const Figures *figures) {
  std::string line = displayable(figures ? figures->checked(text) : text);
  std::ranges::replace(line, '\n', ' ');
  std::string result;
  bool isCode = false;
  for (size_t begin = 0; begin <= line.size(); isCode = !isCode) {
    const size_t end = std::min(line.find('`', begin), line.size());
    const std::string_view part = std::string_view(line).substr(begin, end - begin);
    // Two spans in a row would make one delimiter of their backticks, and a bar may end a cell.
    const bool isSpan = isCode && end < line.size() && !part.empty() && !result.ends_with('`') &&
                        part.find('|') == std::string_view::npos;
    result += isSpan ? concat("`", part, "`") : markdown::plain(part);
    begin = end + 1;
  }
  return withoutLinks(result);
}

std::string quotedProse(std::string_view answer, const Figures &figures) {
  std::string quotation;
  for (const auto &[isCode, text] : blocksOf(trim(answer)))
    quotation += isCode         ? ">\n> (code left out: only the diffs under Changes count)\n>\n"
                 : text.empty() ? ">\n"
                                : concat("> ", proseLine(text, figures), "\n");
  return quotation;
}

Strings diffsIn(std::string_view answer) {
  Strings diffs;
  for (auto &[isCode, text] : blocksOf(answer))
    if (isCode && text.find("\n+++ ") != std::string::npos)
      diffs.push_back(std::move(text));
  return diffs;
}

} // namespace cuperf::agent
