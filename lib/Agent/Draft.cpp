#include "Agent/Draft.h"

#include "Agent/Untrusted.h"
#include "Core/Error.h"
#include "Core/Patch.h"

#include <algorithm>

namespace cuperf::agent {
namespace {

constexpr size_t kMaxDraftBytes = 64 << 10;

/// Without carriage returns. What a reviewer cannot see, or sees in another order, is refused.
std::string screened(std::string text) {
  if (text.size() > kMaxDraftBytes)
    throw UserError("a proposal may have at most ", kMaxDraftBytes >> 10, " KiB");
  std::erase(text, '\r');
  if (displayable(text) != text)
    throw UserError("a proposal may not hold control characters");
  return text;
}

std::string withLineEndsOf(const std::string &contents, const std::string &text) {
  if (contents.find("\r\n") == std::string::npos)
    return text;
  std::string converted;
  for (const char c : text)
    converted += c == '\n' ? "\r\n" : std::string(1, c);
  return converted;
}

/// Models seldom count a hunk's lines correctly, and may give no numbers at all.
std::string recounted(const std::string &diff) {
  const std::string whole = diff.substr(0, diff.find_last_not_of('\n') + 1) + '\n';
  const std::vector<std::string_view> lines = splitLines(whole);
  const auto isInHunk = [&](size_t at) {
    const bool startsFile =
        at + 1 < lines.size() && lines[at].starts_with("--- ") && lines[at + 1].starts_with("+++ ");
    return at < lines.size() && !startsFile &&
           std::string_view(" +-\\\n").find(lines[at][0]) != whole.npos;
  };
  std::string result;
  for (size_t at = 0; at < lines.size();) {
    const std::string_view line = lines[at++];
    if (!line.starts_with("@@")) {
      if (!result.empty() && !line.starts_with("--- ") && !line.starts_with("+++ ") &&
          !line.starts_with("diff ") && !line.starts_with("index ") && !line.starts_with("```"))
        throw UserError("line ", at, " of the diff starts with none of ' ', '+' and '-'");
      if (line.starts_with("--- ") || line.starts_with("+++ "))
        result += line;
      continue;
    }
    const std::string_view start = line.substr(std::min(line.find('-'), line.size() - 1) + 1);
    size_t oldCount = 0, newCount = 0;
    std::string body;
    for (; isInHunk(at); body += lines[at++]) {
      oldCount += lines[at][0] != '+' && lines[at][0] != '\\';
      newCount += lines[at][0] != '-' && lines[at][0] != '\\';
    }
    result += concat("@@ -", parseInteger(start.substr(0, start.find_first_of(", "))).value_or(1),
                     ",", oldCount, " +1,", newCount, " @@\n", body);
  }
  return result;
}

} // namespace

FileContents applyDraftDiff(const Sources &sources, const std::string &diff) {
  FileContents files;
  for (FilePatch &patch : parsePatch(recounted(screened(diff)))) {
    if (patch.createsFile || !patch.oldPath.empty())
      throw UserError("a proposal may not create a file");
    const std::string file = sources.resolve(patch.path);
    const std::string contents = files.contains(file) ? files[file] : readFile(file);
    for (FilePatch::Hunk &hunk : patch.hunks)
      for (Strings *lines : {&hunk.oldLines, &hunk.newLines})
        for (std::string &line : *lines)
          line = withLineEndsOf(contents, line);
    files[file] = patch.applyTo(contents);
  }
  if (files.empty())
    throw UserError("that is no unified diff: it needs lines with ---, +++ and @@");
  return files;
}

FileContents applyDraftEdit(const Sources &sources, const std::string &path,
                            const std::string &oldText, const std::string &newText) {
  const std::string file = sources.resolve(path);
  std::string contents = readFile(file);
  const std::string wanted = withLineEndsOf(contents, screened(oldText));
  const size_t at = contents.find(wanted);
  if (at == std::string::npos)
    throw UserError("old_text is not in the file; copy it exactly, without line numbers");
  if (contents.find(wanted, at + 1) != std::string::npos)
    throw UserError("old_text is in the file more than once; give more of it");
  contents.replace(at, wanted.size(), withLineEndsOf(contents, screened(newText)));
  return {{file, contents}};
}

void requireDeviceOnly(const std::map<std::string, Outline> &before,
                       const std::map<std::string, Outline> &after) {
  constexpr std::string_view kRule =
      "a proposal may change only device functions, launches and the constants that only they use";
  for (const auto &[file, outline] : after) {
    const Outline &old = before.at(file);
    const auto [was, is] =
        std::ranges::mismatch(old.host, outline.host, {}, &RawToken::text, &RawToken::text);
    if (was != old.host.end() || is != outline.host.end()) {
      const RawToken &token = is != outline.host.end() ? *is : *was;
      throw UserError(kRule, ", but this changes ",
                      token.text.starts_with('#') ? "a directive" : "host code", " at ",
                      displayPath(file), ":", token.line);
    }
    for (const std::string &action : outline.hostActions)
      if (!old.hostActions.contains(action))
        throw UserError(kRule, ", but this makes the host run '", shortened(action, 40), "'");
  }
}

} // namespace cuperf::agent
