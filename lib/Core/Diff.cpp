#include "Core/Diff.h"

#include "Core/Text.h"

#include <algorithm>
#include <cstdio>
#include <dtl/dtl.hpp>
#include <unordered_map>

namespace cuperf {
namespace {

using Lines = std::vector<std::string_view>;
constexpr size_t kContext = 3;

/// Lines as numbers, equal where their texts are.
using LineIds = std::vector<size_t>;
/// An old line and the new line that it is kept as.
using KeptLine = std::pair<size_t, size_t>;

/// Adds a longest common subsequence of the two ranges. Its search has a fixed bound on memory.
void keepCommonLines(const LineIds &before, const LineIds &after, LineChange range,
                     std::vector<KeptLine> &kept) {
  if (range.oldBegin == range.oldEnd || range.newBegin == range.newEnd)
    return;
  dtl::Diff<size_t> diff({before.begin() + range.oldBegin, before.begin() + range.oldEnd},
                         {after.begin() + range.newBegin, after.begin() + range.newEnd});
  diff.compose();
  for (const auto &[line, edit] : diff.getSes().getSequence()) {
    if (edit.type == dtl::SES_COMMON)
      kept.emplace_back(range.oldBegin, range.newBegin);
    range.oldBegin += edit.type != dtl::SES_ADD;
    range.newBegin += edit.type != dtl::SES_DELETE;
  }
}

/// As in a patience diff: the lines that each text has once, and in the same order.
std::vector<KeptLine> anchorsOf(const LineIds &before, const LineIds &after, size_t ids) {
  struct Occurrences {
    size_t inOld = 0, inNew = 0;
    KeptLine last;
  };
  std::vector<Occurrences> lines(ids);
  for (size_t line = 0; line < before.size(); ++line) {
    ++lines[before[line]].inOld;
    lines[before[line]].last.first = line;
  }
  for (size_t line = 0; line < after.size(); ++line) {
    ++lines[after[line]].inNew;
    lines[after[line]].last.second = line;
  }
  const auto uniqueIn = [&](LineIds text) {
    std::erase_if(text, [&](size_t id) { return lines[id].inOld != 1 || lines[id].inNew != 1; });
    return text;
  };
  const LineIds unique = uniqueIn(before);
  std::vector<KeptLine> anchors;
  keepCommonLines(unique, uniqueIn(after), {0, unique.size(), 0, unique.size()}, anchors);
  for (KeptLine &anchor : anchors)
    anchor = lines[unique[anchor.first]].last;
  return anchors;
}

/// What lies between the kept lines of texts that end at `end`.
std::vector<LineChange> gapsBetween(std::vector<KeptLine> kept, KeptLine end) {
  kept.push_back(end);
  std::vector<LineChange> gaps;
  KeptLine next;
  for (const KeptLine &line : kept) {
    if (line != next)
      gaps.push_back({next.first, line.first, next.second, line.second});
    next = {line.first + 1, line.second + 1};
  }
  return gaps;
}

std::vector<LineChange> changesBetween(const Lines &oldLines, const Lines &newLines) {
  std::unordered_map<std::string_view, size_t> ids;
  const auto idsOf = [&](const Lines &lines) {
    LineIds numbers;
    for (const std::string_view line : lines)
      numbers.push_back(ids.try_emplace(line, ids.size()).first->second);
    return numbers;
  };
  const LineIds before = idsOf(oldLines);
  const LineIds after = idsOf(newLines);
  const KeptLine end{before.size(), after.size()};
  // One search over a whole file would cost its added lines times its removed ones.
  std::vector<KeptLine> kept = anchorsOf(before, after, ids.size());
  for (const LineChange &gap : gapsBetween(kept, end))
    keepCommonLines(before, after, gap, kept);
  std::sort(kept.begin(), kept.end());
  return gapsBetween(std::move(kept), end);
}

std::string headerPath(const std::string &path) {
  std::string quoted;
  for (const char c : path) {
    char escape[5];
    std::snprintf(escape, sizeof escape, "\\%03o", static_cast<unsigned char>(c));
    quoted +=
        static_cast<unsigned char>(c) < ' ' || c == '"' || c == '\\' ? escape : std::string(1, c);
  }
  if (quoted != path)
    return concat('"', quoted, '"');
  // Without the tab, patch would end the name at its first space.
  return path.find(' ') == std::string::npos ? path : path + "\t";
}

std::string range(size_t begin, size_t end) {
  return concat(begin + (end > begin), ",", end - begin);
}

void appendLines(std::string &diff, char mark, const Lines &lines, size_t begin, size_t end) {
  for (size_t i = begin; i < end; ++i)
    diff +=
        concat(mark, lines[i], lines[i].ends_with('\n') ? "" : "\n\\ No newline at end of file\n");
}

} // namespace

std::vector<LineChange> changedLines(std::string_view before, std::string_view after) {
  return changesBetween(splitLines(before), splitLines(after));
}

unsigned originalLine(const std::vector<LineChange> &changes, unsigned line) {
  size_t original = line;
  for (const LineChange &change : changes) {
    if (line > change.newEnd)
      original = line - change.newEnd + change.oldEnd;
    else if (line > change.newBegin)
      original = std::min(line - change.newBegin + change.oldBegin,
                          std::max(change.oldEnd, change.oldBegin + 1));
  }
  return original;
}

std::string unifiedDiff(const std::string &path, std::string_view before, std::string_view after) {
  const Lines oldLines = splitLines(before);
  const Lines newLines = splitLines(after);
  const std::vector<LineChange> changes = changesBetween(oldLines, newLines);
  if (changes.empty())
    return {};
  std::string diff = concat("--- ", before.empty() ? "/dev/null" : headerPath("a/" + path),
                            "\n+++ ", headerPath("b/" + path), "\n");
  for (size_t first = 0; first < changes.size();) {
    size_t last = first;
    while (last + 1 < changes.size() &&
           changes[last + 1].oldBegin - changes[last].oldEnd <= 2 * kContext)
      ++last;
    const size_t lead = std::min(kContext, changes[first].oldBegin);
    const size_t trail = std::min(kContext, oldLines.size() - changes[last].oldEnd);
    size_t copied = changes[first].oldBegin - lead;
    diff += concat("@@ -", range(copied, changes[last].oldEnd + trail), " +",
                   range(changes[first].newBegin - lead, changes[last].newEnd + trail), " @@\n");
    for (; first <= last; ++first) {
      const LineChange &change = changes[first];
      appendLines(diff, ' ', oldLines, copied, change.oldBegin);
      appendLines(diff, '-', oldLines, change.oldBegin, change.oldEnd);
      appendLines(diff, '+', newLines, change.newBegin, change.newEnd);
      copied = change.oldEnd;
    }
    appendLines(diff, ' ', oldLines, copied, copied + trail);
  }
  return diff;
}

} // namespace cuperf
