#include "Tune/Knobs.h"

#include "Core/Error.h"
#include "Core/LineEnds.h"
#include "Core/ShellWords.h"
#include "Tune/Constraint.h"

#include <algorithm>
#include <set>

namespace cuperf::tune {
namespace {

Strings identifiersIn(std::string_view text) {
  std::string words(text);
  std::replace_if(words.begin(), words.end(), [](char c) { return !isIdentifierChar(c); }, ' ');
  return split(words, ' ');
}

/// Nothing where the text has no definition of the macro that ignores -D.
std::optional<std::string> redefined(std::string_view text, const std::string &name,
                                     const std::string &value) {
  std::string result;
  bool isTested = false;
  bool changed = false;
  bool continues = false;
  for (const std::string_view line : splitLines(text)) {
    const bool isDirective = trim(withoutByteOrderMark(line)).starts_with('#');
    const Strings words = isDirective ? identifiersIn(line) : Strings();
    const size_t at = words.size() > 1 ? findWord(line, name) : std::string_view::npos;
    const bool names = at != std::string_view::npos;
    isTested |= names && (words[0] == "ifndef" || words[0] == "ifdef" || line.find("defined") < at);
    const bool defines = names && !isTested && words[0] == "define" && words[1] == name &&
                         line.substr(at + name.size(), 1) != "(";
    result += continues ? "\n"
              : defines ? concat("#define ", name, " ", value, "\n")
                        : std::string(line);
    continues = (continues || defines) && trim(line).ends_with('\\');
    changed |= defines;
  }
  return changed ? std::optional(result) : std::nullopt;
}

} // namespace

Knobs::Knobs(const Space &space, FileContents sources) : sources_(std::move(sources)) {
  std::set<std::string> used;
  for (const auto &[file, text] : sources_)
    for (const std::string &word : identifiersIn(text))
      used.insert(word);
  for (const Parameter &parameter : space.parameters)
    if (parameter.name != kFlagsParameter && !used.contains(parameter.name)) {
      const std::string hint = suggestion(parameter.name, {used.begin(), used.end()});
      throw UserError("the program's sources do not mention ", parameter.name,
                      hint.ends_with('?') ? hint : "");
    }
}

Variant Knobs::variantOf(const Settings &settings) const {
  Variant variant;
  for (const auto &[name, value] : settings) {
    if (name == kFlagsParameter) {
      const Strings words = splitWords(value);
      variant.flags.insert(variant.flags.end(), words.begin(), words.end());
      continue;
    }
    bool isInSource = false;
    for (const auto &[file, text] : sources_)
      if (auto changed =
              redefined(withLineFeeds(variant.files.contains(file) ? variant.files[file] : text),
                        name, value)) {
        variant.files[file] = std::move(*changed);
        isInSource = true;
      }
    // nvcc takes a comma for the start of another macro.
    std::string escaped;
    for (const char c : value)
      escaped += c == ',' ? "\\," : c == '"' ? "\\\"" : std::string(1, c);
    if (!isInSource)
      variant.flags.push_back(concat("-D", name, "=", escaped));
  }
  return variant;
}

} // namespace cuperf::tune
