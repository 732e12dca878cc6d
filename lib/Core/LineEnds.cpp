#include "Core/LineEnds.h"

#include "Core/Diff.h"
#include "Core/Text.h"

namespace cuperf {
namespace {

size_t findLoneCarriageReturn(std::string_view text, size_t from) {
  size_t at = text.find('\r', from);
  while (at != std::string_view::npos && text.substr(at, 2) == "\r\n")
    at = text.find('\r', at + 1);
  return at;
}

} // namespace

bool hasLoneCarriageReturn(std::string_view text) {
  return findLoneCarriageReturn(text, 0) != std::string_view::npos;
}

std::string withLineFeeds(std::string_view text) {
  std::string result(text);
  for (size_t at = 0; (at = findLoneCarriageReturn(text, at)) != std::string_view::npos; ++at)
    result[at] = '\n';
  return result;
}

std::string withLineEndsOf(std::string_view original, std::string_view edited) {
  if (!hasLoneCarriageReturn(original))
    return std::string(edited);
  const std::string before = withLineFeeds(original);
  const std::vector<std::string_view> oldLines = splitLines(before);
  const std::vector<std::string_view> newLines = splitLines(edited);
  const auto startOf = [&](size_t line) {
    return line < oldLines.size() ? oldLines[line].data() - before.data() : before.size();
  };
  std::string result;
  const auto append = [&](std::string_view lines) {
    // An empty line's LF would join a CR before it into one line end.
    if (result.ends_with('\r') && lines.starts_with('\n'))
      result += '\n';
    result += lines;
  };
  size_t copied = 0;
  for (const LineChange &change : changedLines(before, edited)) {
    append(original.substr(copied, startOf(change.oldBegin) - copied));
    copied = startOf(change.oldEnd);
    const bool usesCarriageReturn =
        result.empty() ? original[before.find('\n')] == '\r' : result.ends_with('\r');
    for (size_t index = change.newBegin; index < change.newEnd; ++index) {
      std::string line(newLines[index]);
      if (usesCarriageReturn && line.ends_with('\n') && !line.ends_with("\r\n"))
        line.back() = '\r';
      append(line);
    }
  }
  append(original.substr(copied));
  return result;
}

} // namespace cuperf
