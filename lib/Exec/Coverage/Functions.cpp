#include "Exec/Coverage/Functions.h"

#include <algorithm>

namespace cuperf {
namespace {

/// The words that mark a function of the device alone, each with whether it marks a kernel.
std::vector<std::pair<std::string_view, bool>> specifiersIn(const RevisedText &text) {
  std::vector<std::pair<std::string_view, bool>> words{{"__global__", true}, {"__device__", false}};
  const std::vector<RevisedText::Macro> macros = text.macros();
  for (size_t index = 0; index < words.size(); ++index)
    for (const RevisedText::Macro &macro : macros)
      if (hasWord(macro.body, {words[index].first}) && !hasWord(macro.body, {"__host__"}) &&
          !macro.body.starts_with('(') && macro.body.find('{') == std::string_view::npos &&
          std::ranges::none_of(words, [&](const auto &word) { return word.first == macro.name; }))
        words.emplace_back(macro.name, bool{words[index].second});
  return words;
}

/// The arrays whose elements are assigned to.
std::vector<std::string_view> arraysWrittenIn(std::string_view code) {
  std::vector<std::string_view> names;
  for (size_t at = 0; (at = code.find(']', at)) != std::string_view::npos;) {
    const size_t next = std::min(code.find_first_not_of(" \t\r\n+-*/|&^", ++at), code.size());
    if (code.substr(next).starts_with('=') && !code.substr(next).starts_with("=="))
      names.push_back(wordBefore(code, code.find('[', code.find_last_of(";{}", at) + 1)));
  }
  return names;
}

bool seemsToStore(std::string_view code) {
  return !arraysWrittenIn(code).empty() || code.find("atomic") != std::string_view::npos;
}

/// A branch that holds all of a kernel's stores has run if the kernel had any effect.
std::optional<int> findChangeInBranch(const RevisedText &text, const DeviceFunction &function) {
  const std::string_view code = std::string_view(text.code()).substr(0, function.end);
  for (const std::string_view keyword : {"if", "else", "switch"})
    for (size_t at = function.body; (at = findWord(code, keyword, at)) != std::string::npos; ++at) {
      const size_t begin =
          keyword == "else" ? at + keyword.size() : endOfBrackets(code, code.find('(', at));
      const size_t end = endOfStatement(code, begin);
      if (keyword == "if" && function.isKernel && seemsToStore(code.substr(begin, end - begin)) &&
          !seemsToStore(code.substr(function.body, at - function.body)) &&
          !seemsToStore(code.substr(end)))
        continue;
      for (const int line : function.lines)
        if (line >= text.lineAt(begin) && line <= text.lineAt(end - 1))
          return line;
    }
  return std::nullopt;
}

} // namespace

std::string_view functionNameIn(std::string_view head) {
  if (hasWord(head, {"operator"}))
    return {};
  for (size_t open = 0; (open = head.find('(', open)) != std::string_view::npos;
       open = endOfBrackets(head, open))
    if (const std::string_view word = wordBefore(head, open); !word.starts_with("__"))
      return word;
  return {};
}

std::vector<DeviceFunction> deviceFunctionsIn(const RevisedText &text) {
  constexpr size_t kNone = std::string_view::npos;
  std::vector<DeviceFunction> functions;
  const std::string_view code = text.code();
  for (const auto &[specifier, isKernel] : specifiersIn(text))
    for (size_t at = 0; (at = findWord(code, specifier, at)) != kNone; ++at) {
      const size_t open = code.find_first_of("{;", at);
      const size_t head = code.find_last_of(";{}", at) + 1;
      if (open == kNone || code[open] != '{' || code.substr(at, open - at).find(')') == kNone ||
          hasWord(code.substr(head, open - head), {"__host__"}) ||
          trim(text.line(text.lineAt(at))).starts_with('#') ||
          trim(text.line(text.lineAt(at))).ends_with('\\') ||
          std::ranges::find(functions, open, &DeviceFunction::body) != functions.end())
        continue;
      const size_t after = at + specifier.size(), end = endOfBrackets(code, open);
      DeviceFunction function{functionNameIn(code.substr(after, open - after)),
                              isKernel,
                              std::max(head, text.offsetOf(text.lineAt(at))),
                              open,
                              end,
                              text.lineAt(at),
                              text.lineAt(end - 1)};
      for (int line = text.lineAt(open); line <= function.last; ++line)
        if (text.line(line).find(';') != kNone && text.isNewLine(line) && !text.isGenerated(line))
          function.lines.push_back(line);
      functions.push_back(function);
    }
  return functions;
}

bool writesMemory(const RevisedText &text, const DeviceFunction &function, size_t begin,
                  size_t end) {
  const std::string_view code = text.code();
  return std::ranges::any_of(
      arraysWrittenIn(code.substr(begin, end - begin)), [&](std::string_view name) {
        const size_t declared =
            name.empty() ? end : std::min(findWord(code, name, function.head), end);
        const size_t start = std::max(function.head, code.find_last_of(";{}", declared) + 1);
        const std::string_view type = code.substr(start, declared - start);
        return declared < begin &&
               (type.find('*') != std::string_view::npos || hasWord(type, {"__shared__"}));
      });
}

std::optional<std::string> findUnfollowedChange(const std::vector<Revision> &revisions) {
  for (const Revision &revision : revisions)
    for (const RevisedText &text : {RevisedText(revision.after, revision.before),
                                    RevisedText(revision.before, revision.after)})
      for (const DeviceFunction &function : deviceFunctionsIn(text))
        if (const auto line = findChangeInBranch(text, function))
          return concat(
              "nothing shows that the change at ", text.placeOf(*line),
              " ran, as its branch could not be followed; --compare line skips this check");
  return std::nullopt;
}

} // namespace cuperf
