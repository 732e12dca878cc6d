#include "Edit/Formatter.h"

#include "Core/Diff.h"
#include "Core/Text.h"

#include <clang/Format/Format.h>

using namespace clang;

namespace cuperf {
namespace {

using LineRanges = std::vector<std::pair<size_t, size_t>>;

/// What clang-format would change within those lines. It also goes on into the lines that follow
/// them, and those are left as they are.
tooling::Replacements reformatLines(const format::FormatStyle &style, const std::string &path,
                                    const std::string &text, const LineRanges &wanted) {
  const std::vector<std::string_view> lines = splitLines(text);
  std::vector<tooling::Range> ranges;
  for (const auto &[first, end] : wanted)
    if (first < std::min(end, lines.size())) {
      const std::string_view last = lines[std::min(end, lines.size()) - 1];
      const size_t begin = lines[first].data() - text.data();
      ranges.emplace_back(begin,
                          last.data() - text.data() + last.find_last_not_of("\r\n") + 1 - begin);
    }
  tooling::Replacements kept;
  for (const tooling::Replacement &replacement : format::reformat(style, text, ranges, path)) {
    const unsigned end = replacement.getOffset() + replacement.getLength();
    if (llvm::any_of(ranges, [&](const tooling::Range &range) {
          return end >= range.getOffset() && end <= range.getOffset() + range.getLength();
        }))
      llvm::consumeError(kept.add(replacement));
  }
  return kept;
}

} // namespace

std::string formatChangedLines(const std::string &path, const std::string &before,
                               const std::string &after) {
  auto style = format::getStyle("file", path, "none", after, nullptr, true,
                                [](const llvm::SMDiagnostic &, void *) {});
  if (!style) {
    llvm::consumeError(style.takeError());
    return after;
  }
  if (style->DisableFormat)
    return after;
  style->LineEnding = format::FormatStyle::LE_DeriveLF;

  LineRanges oldLines;
  LineRanges newLines;
  for (const LineChange &change : changedLines(before, after)) {
    oldLines.emplace_back(change.oldBegin, std::max(change.oldEnd, change.oldBegin + 1));
    newLines.emplace_back(change.newBegin, change.newEnd);
  }
  // In code that is indented some other way, formatted lines would stick out.
  const auto reindents = [&](const tooling::Replacement &replacement) {
    const StringRef old =
        StringRef(before).substr(replacement.getOffset(), replacement.getLength());
    const StringRef wanted = replacement.getReplacementText();
    return old.contains('\n') && wanted.contains('\n') &&
           old.rsplit('\n').second != wanted.rsplit('\n').second;
  };
  if (llvm::any_of(reformatLines(*style, path, before, oldLines), reindents))
    return after;
  auto formatted =
      tooling::applyAllReplacements(after, reformatLines(*style, path, after, newLines));
  if (formatted)
    return *formatted;
  llvm::consumeError(formatted.takeError());
  return after;
}

std::string formatLike(std::string_view example, const std::string &code) {
  constexpr unsigned kColumns = 100;
  // The instantiations of a template ask for the same text, one after another.
  thread_local std::array<std::string, 3> last;
  if (last[0] == example && last[1] == code)
    return last[2];
  format::FormatStyle style = format::getLLVMStyle();
  style.ColumnLimit = kColumns;
  style.LineEnding = format::FormatStyle::LE_LF;
  style.BreakTemplateDeclarations = format::FormatStyle::BTDS_Yes;
  const size_t brace = example.find('{');
  const std::string_view signature = example.substr(0, brace);
  if (signature.find("* ") != std::string_view::npos &&
      signature.find(" *") == std::string_view::npos)
    style.PointerAlignment = format::FormatStyle::PAS_Left;
  if (trim(signature.substr(signature.rfind('\n') + 1)).empty())
    style.BreakBeforeBraces = example.find(") {", brace) == std::string_view::npos
                                  ? format::FormatStyle::BS_Allman
                                  : format::FormatStyle::BS_Linux;
  for (const std::string_view line : splitLines(example.substr(example.find('\n', brace) + 1)))
    if (const size_t indentation = line.find_first_not_of(" \t");
        indentation > 0 && !trim(line).empty()) {
      const bool hasTabs = line.front() == '\t';
      style.UseTab = hasTabs ? format::FormatStyle::UT_ForIndentation : style.UseTab;
      style.IndentWidth = style.TabWidth = hasTabs ? 4 : std::min<size_t>(indentation, 8);
      break;
    }
  auto formatted = tooling::applyAllReplacements(
      code, format::reformat(style, code, {tooling::Range(0, code.size())}, "new.cu"));
  if (!formatted) {
    llvm::consumeError(formatted.takeError());
    return code;
  }
  last = {std::string(example), code, *formatted};
  return *formatted;
}

} // namespace cuperf
