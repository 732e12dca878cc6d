#include "Report/SourceLines.h"

#include "Core/LineEnds.h"
#include "Core/Text.h"

#include <algorithm>

namespace cuperf {

const SourceLines::Source &SourceLines::sourceOf(const std::string &file) {
  const auto [entry, isNew] = sources_.try_emplace(file);
  Source &source = entry->second;
  if (isNew && (unsaved_.contains(file) || isFile(file))) {
    source.text = withLineFeeds(unsaved_.contains(file) ? unsaved_.at(file) : readFile(file));
    source.lines = splitLines(withoutByteOrderMark(source.text));
  }
  return source;
}

std::string_view SourceLines::lineAt(const Location &where) {
  if (where.line == 0 || where.line > sourceOf(where.file).lines.size())
    return {};
  const std::string_view line = sourceOf(where.file).lines[where.line - 1];
  return line.substr(0, line.find_last_not_of("\r\n") + 1);
}

size_t SourceLines::offsetOf(const Location &where) {
  const std::string_view line = lineAt(where);
  return line.data() ? line.data() - sourceOf(where.file).text.data() +
                           std::min<size_t>(std::max(where.column, 1U) - 1, line.size())
                     : 0;
}

Location SourceLines::locationOf(const std::string &file, size_t offset) {
  const Source &source = sourceOf(file);
  const char *at = source.text.data() + std::min(offset, source.text.size());
  const auto after = std::partition_point(source.lines.begin(), source.lines.end(),
                                          [&](std::string_view line) { return line.data() <= at; });
  if (after == source.lines.begin())
    return {file, 1, 1};
  const auto line = static_cast<unsigned>(after - source.lines.begin());
  if (offset >= source.text.size() && source.text.ends_with('\n'))
    return {file, line + 1, 1};
  return {file, line, static_cast<unsigned>(at - std::prev(after)->data() + 1)};
}

} // namespace cuperf
