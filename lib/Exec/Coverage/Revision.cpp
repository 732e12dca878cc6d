#include "Exec/Coverage/Revision.h"

#include "Core/Comments.h"
#include "Core/Files.h"
#include "Core/GeneratedCode.h"

#include <algorithm>

namespace cuperf {
namespace {

size_t occurrences(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = 0; (at = text.find(part, at)) != std::string_view::npos; at += part.size())
    ++count;
  return count;
}

bool endsOperand(char next) {
  return std::string_view(")&|?:,;").find(next) != std::string_view::npos;
}

std::string withoutQualifiers(std::string text) {
  for (const std::string_view qualifier :
       {"__restrict__", "__restrict", "constexpr", "const", "static", "__forceinline__",
        "__noinline__", "inline", "__host__", "__device__"})
    for (size_t at = 0; (at = text.find(qualifier, at)) != std::string::npos;)
      text.erase(at, qualifier.size());
  return text;
}

bool compares(std::string_view code) {
  return code.find_first_of("<>!") != std::string_view::npos ||
         code.find("==") != std::string_view::npos;
}

/// How many comparisons or clamps in code without blanks name both words.
size_t testsOf(std::string_view index, std::string_view bound, std::string_view code) {
  size_t count = 0;
  for (size_t begin = 0, end = 0; begin < code.size(); begin = end + 1) {
    end = std::min({code.find_first_of(";{}?", begin), code.find("&&", begin),
                    code.find("||", begin), code.size()});
    const std::string_view part = code.substr(begin, end - begin);
    count += (compares(part) || hasWord(part, {"min", "max"})) &&
             (hasWord(part, {index}) || hasWord(part, {concat("return", index)})) &&
             hasWord(part, {bound});
  }
  return count;
}

std::vector<size_t> lineStarts(std::string_view text) {
  std::vector<size_t> starts;
  for (const std::string_view line : splitLines(text))
    starts.push_back(line.data() - text.data());
  return starts;
}

/// Code that moves into a branch or a loop is still the same code.
std::string withoutIndentation(std::string_view code) {
  std::string text;
  for (const std::string_view line : splitLines(code))
    text += line.substr(std::min(line.find_first_not_of(" \t"), line.size()));
  return text;
}

/// Whether code follows an `#if`, `#elif` or `#else` whose group these lines do not close.
bool endsInGroup(std::string_view lines) {
  std::vector<bool> hasCode;
  for (const std::string_view written : splitLines(lines)) {
    const std::string line = withoutBlanks(written);
    if ((line.starts_with("#el") || line.starts_with("#endif")) && !hasCode.empty())
      hasCode.pop_back();
    if (line.starts_with("#if") || line.starts_with("#el"))
      hasCode.push_back(false);
    else if (!line.empty())
      hasCode.assign(hasCode.size(), true);
  }
  return !hasCode.empty() && hasCode.front();
}

/// Only what ends statements, and what branches.
std::string shapeOf(std::string_view code) {
  std::string shape;
  for (size_t at = 0; at < code.size(); ++at) {
    const std::string_view word = wordBefore(code, at + 1);
    if (std::string_view(";{}?#").find(code[at]) != std::string_view::npos ||
        isOneOf(code.substr(at, 2), {"||", "&&"}))
      shape += code[at];
    else if (isIdentifierChar(code[at]) &&
             isOneOf(word, {"if", "else", "for", "while", "case", "default", "return", "break",
                            "continue"}))
      shape += word;
  }
  return shape;
}

} // namespace

std::string_view wordBefore(std::string_view code, size_t offset) {
  const size_t end = code.substr(0, offset).find_last_not_of(" \t\r\n") + 1;
  size_t begin = end;
  while (begin > 0 && isIdentifierChar(code[begin - 1]))
    --begin;
  return code.substr(begin, end - begin);
}

bool hasWord(std::string_view code, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return findWord(code, word) != std::string_view::npos; });
}

size_t endOfBrackets(std::string_view code, size_t open) {
  int depth = 0;
  for (size_t at = open; at < code.size(); ++at) {
    depth += (code[at] == '(' || code[at] == '{') - (code[at] == ')' || code[at] == '}');
    if (depth == 0)
      return at + 1;
  }
  return code.size();
}

RevisedText::RevisedText(const Revision::Side &ours, const Revision::Side &theirs)
    : path_(ours.path), source_(ours.text), code_(withoutComments(ours.text, false)),
      written_(withoutComments(ours.text, true)), starts_(lineStarts(code_)) {
  const std::string other = withoutComments(theirs.text, true);
  std::tie(ours_, theirs_) = std::pair(withoutBlanks(written_), withoutBlanks(other));
  const std::vector<size_t> otherStarts = lineStarts(other);
  const auto startIn = [](const std::vector<size_t> &starts, size_t line, const std::string &text) {
    return line < starts.size() ? starts[line] : text.size();
  };
  for (const LineChange &change :
       changedLines(withoutIndentation(other), withoutIndentation(written_))) {
    const size_t begin = startIn(starts_, change.newBegin, code_);
    const size_t end = startIn(starts_, change.newEnd, code_);
    const size_t old = startIn(otherStarts, change.oldBegin, other);
    const std::string replaced =
        other.substr(old, startIn(otherStarts, change.oldEnd, other) - old);
    hunks_.push_back({begin, end, withoutBlanks(written_.substr(begin, end - begin)),
                      withoutBlanks(replaced), endsInGroup(replaced),
                      shapeOf(written_.substr(begin, end - begin)) == shapeOf(replaced)});
  }
  // Where a statement crosses a brace, the diff may move the brace.
  const auto gained = [](const Hunk &hunk, char brace) {
    return std::ranges::count(hunk.ours, brace) - std::ranges::count(hunk.theirs, brace);
  };
  ptrdiff_t deeper = 0;
  bool isMoving = false;
  for (size_t index = 0; index + 1 < hunks_.size(); ++index) {
    const Hunk &hunk = hunks_[index];
    isMoving = deeper == 0 ? gained(hunk, '{') == 0 : isMoving;
    deeper += gained(hunk, '{') - gained(hunk, '}');
    if (isMoving && deeper != 0)
      moved_.emplace_back(hunk.end, hunks_[index + 1].begin);
  }
  if (ours.text.starts_with(kHeaderBegin) && isSealed(ours.text))
    generated_.emplace_back(0, ours.text.size());
  const std::vector<GeneratedRegion> others = generatedRegionsIn(theirs.text);
  for (const GeneratedRegion &region : generatedRegionsIn(ours.text)) {
    if (isSealed(std::string_view(ours.text).substr(region.begin, region.end - region.begin)) &&
        std::ranges::none_of(others, [&](const GeneratedRegion &known) {
          return !known.kernel.empty() &&
                 std::tie(known.launcher, known.options, known.digests) ==
                     std::tie(region.launcher, region.options, region.digests);
        }))
      generated_.emplace_back(region.begin, region.end);
    launchers_.push_back(region.launcher);
  }
}

bool RevisedText::isLaunch(std::string_view code) const {
  return code.find("<<<") != std::string_view::npos || hasWord(code, {"dim3"}) ||
         std::ranges::any_of(launchers_,
                             [&](const std::string &name) { return hasWord(code, {name}); });
}

size_t endOfStatement(std::string_view code, size_t begin) {
  const size_t first = std::min(code.find_first_not_of(" \t\r\n", begin), code.size() - 1);
  return code[first] == '{' ? endOfBrackets(code, first)
                            : std::min(code.find(';', first), code.size() - 1) + 1;
}

std::string RevisedText::placeOf(int line) const { return concat(displayPath(path_), ":", line); }

bool Revision::Side::isCalled(std::string_view name) const {
  return !name.empty() && !path.empty() &&
         (name.ends_with(path) || canonicalPath(std::string(name)).ends_with(path));
}

std::string_view RevisedText::line(int number) const {
  if (number < 1 || number > lineCount())
    return {};
  return std::string_view(code_).substr(
      offsetOf(number),
      number < lineCount() ? offsetOf(number + 1) - offsetOf(number) : std::string_view::npos);
}

int RevisedText::lineAt(size_t offset) const {
  return static_cast<int>(std::ranges::upper_bound(starts_, offset) - starts_.begin());
}

bool RevisedText::isNew(size_t begin, size_t end) const {
  if (std::ranges::any_of(
          moved_, [&](const auto &range) { return begin >= range.first && begin < range.second; }))
    return true;
  return std::ranges::any_of(hunks_, [&](const Hunk &hunk) {
    if (begin < hunk.begin || begin >= hunk.end)
      return false;
    const std::string text = withoutBlanks(written_.substr(begin, std::min(end, hunk.end) - begin));
    if (text.empty())
      return false;
    // `i < n` is new in place of `i < n - 1`.
    const bool isWhole = end < hunk.end && !text.ends_with(';') && endsOperand(written_[end]);
    const auto countIn = [&](std::string_view code) {
      size_t count = 0;
      for (size_t at = 0; (at = code.find(text, at)) != std::string_view::npos;) {
        at += text.size();
        count += !isWhole || at == code.size() || endsOperand(code[at]);
      }
      return count;
    };
    return countIn(hunk.ours) > countIn(hunk.theirs);
  });
}

bool RevisedText::isNewLine(int number) const {
  return !line(number).empty() && isNew(offsetOf(number), offsetOf(number) + line(number).size());
}

bool RevisedText::dropsCodeAt(int line) const {
  return std::ranges::any_of(hunks_, [&](const Hunk &hunk) {
    return hunk.begin == offsetOf(line) && hunk.ours.size() < hunk.theirs.size() &&
           !hunk.theirs.starts_with("#el") && !hunk.theirs.starts_with("#endif");
  });
}

const RevisedText::Hunk *RevisedText::hunkAt(int line) const {
  const auto found = std::ranges::find_if(hunks_, [&](const Hunk &hunk) {
    return offsetOf(line) >= hunk.begin && offsetOf(line) < hunk.end;
  });
  return found == hunks_.end() ? nullptr : &*found;
}

bool RevisedText::opensNewGroup(int line) const {
  const auto opened = [](std::string_view code) {
    return occurrences(code, "#if") + occurrences(code, "#el");
  };
  return isNewLine(line) && hunkAt(line) &&
         opened(hunkAt(line)->ours) > opened(hunkAt(line)->theirs);
}

bool RevisedText::dropsStartOfGroup(int line) const {
  return hunkAt(line) && hunkAt(line)->dropsStartOfGroup;
}

std::vector<RevisedText::Macro> RevisedText::macros() const {
  std::vector<Macro> macros;
  for (int number = 1; number <= lineCount(); ++number) {
    const std::string_view directive = directiveAt(number);
    if (!directive.starts_with("define"))
      continue;
    const std::string_view rest = trim(directive.substr(std::string_view("define").size()));
    const size_t length = std::ranges::find_if_not(rest, isIdentifierChar) - rest.begin();
    if (length > 0)
      macros.push_back({rest.substr(0, length), rest.substr(length), number});
  }
  return macros;
}

int RevisedText::lastLineOf(int number) const {
  while (number < lineCount() && trim(line(number)).ends_with('\\'))
    ++number;
  return number;
}

std::string_view RevisedText::directiveAt(int number) const {
  const std::string_view text = trim(withoutByteOrderMark(line(number)));
  if (!text.starts_with('#'))
    return {};
  return trim(std::string_view(text.begin() + 1, line(lastLineOf(number)).end()));
}

bool RevisedText::hasNewPart(size_t begin, size_t end) const {
  for (int number = lineAt(begin); begin < end && number <= lineAt(end - 1); ++number)
    if (isNew(std::max(begin, offsetOf(number)),
              std::min(end, offsetOf(number) + line(number).size())))
      return true;
  if (begin >= end || lineAt(begin) == lineAt(end - 1) ||
      std::ranges::none_of(hunks_,
                           [&](const Hunk &hunk) { return hunk.end > begin && hunk.begin < end; }))
    return false;
  const std::string text = withoutBlanks(written_.substr(begin, end - begin));
  return !text.empty() && occurrences(ours_, text) > occurrences(theirs_, text);
}

bool RevisedText::hasNewType(size_t begin, size_t end) const {
  if (!hasNewPart(begin, end))
    return false;
  const std::string text = withoutQualifiers(withoutBlanks(written_.substr(begin, end - begin)));
  return !text.empty() && occurrences(withoutQualifiers(ours_), text) >
                              occurrences(withoutQualifiers(theirs_), text);
}

std::string RevisedText::withoutDirectives() const {
  std::string code = code_;
  for (int number = 1; number <= lineCount(); ++number)
    if (const std::string_view directive = directiveAt(number); !directive.empty()) {
      const size_t length = directive.data() + directive.size() - &code_[offsetOf(number)];
      code.replace(offsetOf(number), length, length, ' ');
    }
  return code;
}

bool RevisedText::keepsShape(size_t begin, size_t end) const {
  return std::ranges::all_of(hunks_, [&](const Hunk &hunk) {
    return hunk.keepsShape || hunk.end <= begin || hunk.begin >= end;
  });
}

bool RevisedText::isReplacedWithout(int line, std::initializer_list<std::string_view> parts) const {
  return std::ranges::all_of(hunks_, [&](const Hunk &hunk) {
    const bool isOwn = offsetOf(line) >= hunk.begin && offsetOf(line) < hunk.end;
    return std::ranges::all_of(parts, [&](std::string_view part) {
      return occurrences(hunk.theirs, part) <= (isOwn ? 0 : occurrences(hunk.ours, part));
    });
  });
}

bool RevisedText::dropsBoundsCheck(size_t begin, size_t end) const {
  const std::string_view test = std::string_view(code_).substr(begin, end - begin);
  const auto first = std::ranges::find_if(test, isIdentifierChar);
  const std::string_view index(first, std::find_if_not(first, test.end(), isIdentifierChar));
  const std::string_view bound = wordBefore(test, test.find_last_not_of(" \t\r\n)]") + 1);
  if (index.empty() || bound.empty() || !compares(test) || !hasNewPart(begin, end))
    return false;
  const auto total = [&](std::string Hunk::*side, std::string_view name) {
    size_t count = 0;
    for (const Hunk &hunk : hunks_)
      count += testsOf(name, bound, hunk.*side);
    return count;
  };
  // An index that is gone or defined anew may be tested under another name.
  const bool isRedefined = std::ranges::any_of(hunks_, [&](const Hunk &hunk) {
    const std::string_view code = std::string_view(code_).substr(hunk.begin, hunk.end - hunk.begin);
    for (size_t at = 0; (at = findWord(code, index, at)) != std::string_view::npos; ++at)
      if (const std::string_view rest = trim(code.substr(at + index.size()));
          rest.starts_with('=') && !rest.starts_with("==") &&
          hunk.theirs.find(concat(index, withoutBlanks(rest.substr(0, rest.find(';') + 1)))) ==
              std::string::npos)
        return true;
    return false;
  });
  return isRedefined ? total(&Hunk::theirs, bound) == 0
                     : total(&Hunk::theirs, index) < total(&Hunk::ours, index);
}

bool RevisedText::changesOnlyQualifiers(size_t begin, size_t end) const {
  return std::ranges::all_of(hunks_, [&](const Hunk &hunk) {
    return hunk.end <= begin || hunk.begin >= end ||
           withoutQualifiers(hunk.ours) == withoutQualifiers(hunk.theirs);
  });
}

bool RevisedText::isGenerated(int line) const {
  return std::ranges::any_of(generated_, [&](const auto &region) {
    return offsetOf(line) >= region.first && offsetOf(line) < region.second;
  });
}

} // namespace cuperf
