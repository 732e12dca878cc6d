#include "Core/Patch.h"

#include "Core/Error.h"

#include <algorithm>
#include <utility>

namespace cuperf {
namespace {

using Lines = std::vector<std::string_view>;

std::string unquote(std::string_view quoted) {
  std::string path;
  for (size_t i = 1; i < quoted.size() && quoted[i] != '"'; ++i) {
    if (quoted[i] != '\\' || i + 1 == quoted.size()) {
      path += quoted[i];
      continue;
    }
    ++i;
    if (quoted[i] >= '0' && quoted[i] <= '3') {
      path += static_cast<char>(std::stoi(std::string(quoted.substr(i, 3)), nullptr, 8));
      i += 2;
    } else {
      path += quoted[i] == 't' ? '\t' : quoted[i] == 'n' ? '\n' : quoted[i];
    }
  }
  return path;
}

std::string nameIn(std::string_view rest) {
  const std::string_view name = trim(rest.substr(0, rest.find('\t')));
  return name.starts_with('"') ? unquote(name) : std::string(name);
}

/// What two names of one file have in common, once each has lost its prefix.
std::string commonPath(const std::string &one, const std::string &other) {
  for (size_t at = 0; at != std::string::npos;
       at = other.find('/', at), at += at != std::string::npos)
    if (const std::string tail = other.substr(at); one == tail || one.ends_with("/" + tail))
      return tail;
  return "";
}

/// `gitLine` is the file's `diff --git` line, if it has one, which names even a new file twice.
std::string pathOf(const std::string &name, std::string_view gitLine) {
  const std::string_view names = trim(gitLine.substr(std::min<size_t>(11, gitLine.size())));
  const std::string first = names.starts_with('"') ? unquote(names)
                            : names.ends_with(" " + name)
                                ? std::string(names.substr(0, names.size() - name.size() - 1))
                                : "";
  if (const std::string common = commonPath(first, name); !common.empty())
    return common;
  return name.starts_with("a/") || name.starts_with("b/") ? name.substr(2) : name;
}

/// The start and count of "-12,3" or "+12".
std::pair<int64_t, int64_t> parseRange(const std::string &word, size_t lineIndex) {
  const Strings parts = split(word.substr(1), ',');
  const auto start = parts.empty() ? std::nullopt : parseInteger(parts[0]);
  const auto count = parts.size() == 2 ? parseInteger(parts[1]) : 1;
  if (!start || !count || *start < 0 || *count < 0)
    throw UserError("line ", lineIndex + 1, " of the patch is not a valid hunk header");
  return {*start, *count};
}

FilePatch::Hunk parseHunk(const Lines &lines, size_t &at) {
  Strings header = split(lines[at], ' ');
  header.resize(3, "?");
  auto [oldStart, oldCount] = parseRange(header[1], at);
  int64_t newCount = parseRange(header[2], at).second;
  FilePatch::Hunk hunk{static_cast<size_t>(std::max<int64_t>(0, oldStart - (oldCount > 0)))};
  for (++at; oldCount > 0 || newCount > 0; ++at) {
    if (at == lines.size() || !lines[at].ends_with('\n'))
      throw UserError("the patch ends in the middle of a hunk");
    // Editors strip the space from an empty context line.
    const bool blank = lines[at] == "\n" || lines[at] == "\r\n";
    const char mark = blank ? ' ' : lines[at][0];
    std::string text(lines[at].substr(blank ? 0 : 1));
    if ((mark != ' ' && mark != '-' && mark != '+') || (mark != '+' && --oldCount < 0) ||
        (mark != '-' && --newCount < 0))
      throw UserError("line ", at + 1, " of the patch does not fit its hunk");
    if (at + 1 < lines.size() && lines[at + 1].starts_with('\\')) {
      text.pop_back();
      ++at;
    }
    if (mark != '+')
      hunk.oldLines.push_back(text);
    if (mark != '-')
      hunk.newLines.push_back(text);
  }
  return hunk;
}

/// The match at or after `earliest` that is nearest to where the hunk says it is.
std::optional<size_t> locate(const FilePatch::Hunk &hunk, const Lines &lines, size_t earliest) {
  const auto distance = [&](size_t at) {
    return std::max(at, hunk.oldBegin) - std::min(at, hunk.oldBegin);
  };
  std::optional<size_t> best;
  for (size_t at = earliest; at + hunk.oldLines.size() <= lines.size(); ++at)
    if ((!best || distance(at) < distance(*best)) &&
        std::equal(hunk.oldLines.begin(), hunk.oldLines.end(), lines.begin() + at))
      best = at;
  return best;
}

} // namespace

std::string FilePatch::applyTo(std::string_view contents) const {
  const Lines lines = splitLines(contents);
  std::string result;
  size_t copied = 0;
  const auto copyUpTo = [&](size_t end) {
    while (copied < end)
      result += lines[copied++];
  };
  for (const Hunk &hunk : hunks) {
    const auto at = locate(hunk, lines, copied);
    if (!at)
      throw UserError("the patch does not apply to ", path, " at line ", hunk.oldBegin + 1);
    copyUpTo(*at);
    result += join(hunk.newLines, "");
    copied += hunk.oldLines.size();
  }
  copyUpTo(lines.size());
  return result;
}

std::vector<FilePatch> parsePatch(std::string_view diff) {
  const Lines lines = splitLines(withoutByteOrderMark(diff));
  std::vector<FilePatch> files;
  std::string_view gitLine;
  bool isMoved = false;
  for (size_t at = 0; at < lines.size();) {
    const bool renames = lines[at].starts_with("rename from ");
    if (lines[at].starts_with("diff --git ")) {
      gitLine = lines[at++];
      isMoved = false;
    } else if ((renames || lines[at].starts_with("copy from ")) && !gitLine.empty() &&
               at + 1 < lines.size() &&
               lines[at + 1].starts_with(renames ? "rename to " : "copy to ")) {
      files.push_back({.path = nameIn(lines[at + 1].substr(renames ? 10 : 8)),
                       .oldPath = nameIn(lines[at].substr(renames ? 12 : 10)),
                       .removesOld = renames});
      isMoved = true;
      at += 2;
    } else if (lines[at].starts_with("--- ") && at + 1 < lines.size() &&
               lines[at + 1].starts_with("+++ ")) {
      const std::string before = nameIn(lines[at].substr(4));
      const std::string after = nameIn(lines[at + 1].substr(4));
      if (after == "/dev/null")
        throw UserError("the patch deletes ", pathOf(before, ""), ", which is not supported");
      if (!std::exchange(isMoved, false))
        files.push_back({pathOf(after, gitLine), before == "/dev/null"});
      gitLine = {};
      at += 2;
    } else if (lines[at].starts_with("@@ ") && !files.empty()) {
      files.back().hunks.push_back(parseHunk(lines, at));
    } else {
      ++at;
    }
  }
  return files;
}

} // namespace cuperf
