#include "Exec/Host/Output.h"

#include "Core/Diff.h"
#include "Core/Error.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

namespace cuperf {
namespace {

constexpr size_t kMaxQuoted = 160;
constexpr size_t kMaxTextBytes = size_t{32} << 20;
constexpr size_t kUnpaired = -1;

struct Line {
  std::string_view text;
  std::vector<std::string_view> words;
};
using Lines = std::vector<Line>;

bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isWide(unsigned char c) { return c >= 0x80; }
bool hasDigit(std::string_view word) { return std::ranges::any_of(word, isDigit); }

/// Each other mark is a word of its own. Blanks mean nothing, as numbers are padded to columns.
Line lineOf(std::string_view text) {
  Line line{trim(text)};
  // But they do in a picture made of marks.
  if (std::ranges::none_of(text, isIdentifierChar))
    return {line.text, {text.substr(0, text.find_last_not_of(" \t\r\n") + 1)}};
  const auto isPart = [](char c) {
    return isIdentifierChar(c) || isWide(c) || c == '.' || c == '+' || c == '-' || c == '/';
  };
  // In "0.12/306.5", a time that varies must not excuse the other number.
  const auto joinsNumbers = [&](size_t at) {
    return at + 1 < text.size() &&
           (text[at] == '_'   ? isDigit(text[at - 1]) || isDigit(text[at + 1])
            : text[at] == '/' ? isDigit(text[at + 1]) || text[at + 1] == '-'
                              : (text[at] == '+' || text[at] == '-') && isDigit(text[at - 1]));
  };
  for (size_t at = 0; at < text.size();) {
    size_t end = at + 1;
    const bool isPath = text[at] == '/' && (at == 0 || !isPart(text[at - 1]));
    while (isPart(text[at]) && end < text.size() && isPart(text[end]) &&
           (isPath || (text[at] != '/' && !joinsNumbers(end))))
      ++end;
    const std::string_view word = text.substr(at, end - at);
    // A path leads to a copy, which each program has its own of.
    if (word.starts_with('/') && word.rfind('/') > 1)
      line.words.emplace_back("/");
    else if (!trim(word).empty())
      line.words.push_back(word);
    at = end;
  }
  // The time in a result line is no answer, even where it is made up.
  for (size_t index = 0; index + 2 < line.words.size(); ++index)
    if (line.words[index] == "elapsed_ms")
      line.words[index + 2] = "0";
  return line;
}

/// For each line of `one`, its counterpart in `other`.
std::vector<size_t> pairUp(const Lines &one, const Lines &other) {
  const auto outline = [](const Lines &lines) {
    std::string text;
    for (const Line &line : lines) {
      for (const std::string_view word : line.words)
        text += hasDigit(word) ? "#" : word;
      text += "\n";
    }
    return text;
  };
  std::vector<LineChange> changes;
  if (one.size() != other.size())
    changes = changedLines(outline(one), outline(other));
  changes.push_back({one.size(), one.size(), other.size(), other.size()});
  std::vector<size_t> pairs;
  size_t next = 0;
  for (const LineChange &change : changes) {
    while (pairs.size() < change.oldBegin)
      pairs.push_back(next++);
    while (pairs.size() < change.oldEnd)
      pairs.push_back(next < change.newEnd ? next++ : kUnpaired);
    next = change.newEnd;
  }
  return pairs;
}

/// By the line of the first text that they come before, the lines of the second that have no
/// counterpart.
std::map<size_t, size_t> insertionsOf(const std::vector<size_t> &pairs, size_t otherSize) {
  std::map<size_t, size_t> insertions;
  size_t next = 0;
  for (size_t index = 0; index <= pairs.size(); ++index)
    if (const size_t pair = index < pairs.size() ? pairs[index] : otherSize; pair != kUnpaired) {
      if (pair > next)
        insertions[index] = next;
      next = pair + 1;
    }
  return insertions;
}

bool isUnit(std::string_view word) {
  std::string unit = lowerCase(word);
  unit.erase(unit.find_last_not_of('.') + 1);
  return unit.ends_with("/s") || unit.ends_with("/sec") || unit.ends_with("flops") ||
         isOneOf(unit, {"ns", "us", "µs", "ms", "s", "sec", "secs", "seconds", "usec", "msec",
                        "microseconds", "milliseconds"});
}

/// A time with few digits may be the same in every run of the baseline by chance.
bool isCoarseTime(const Line &line, size_t index) {
  const std::string_view word = line.words[index];
  const std::string_view number = word.substr(0, word.find_first_not_of("0123456789."));
  const std::string_view digits =
      number.substr(std::min(number.find_first_not_of("0."), number.size()));
  if (!hasDigit(number) || std::ranges::count_if(digits, isDigit) > 3)
    return false;
  if (number.size() < word.size())
    return isUnit(word.substr(number.size()));
  const auto isWord = [](std::string_view other) {
    return isIdentifierChar(other[0]) || isWide(other[0]);
  };
  const auto place = line.words.begin() + static_cast<ptrdiff_t>(index);
  const auto after = std::find_if(place + 1, line.words.end(), isWord);
  if (after != line.words.end() && isUnit(*after))
    return true;
  const auto before = std::find_if(std::reverse_iterator(place), line.words.rend(), isWord);
  if (before == line.words.rend())
    return false;
  // "time (ms): 3", "gpu_ms=3", "CPU time: 0.01"; but not "s = 3".
  const std::string label = lowerCase(before->substr(before->rfind('_') + 1));
  return (isUnit(label) && (label.size() > 1 || *std::prev(before) == ")")) ||
         (number.starts_with("0.") && isOneOf(label, {"time", "elapsed", "runtime"}));
}

/// Whether a word that differs among the baseline's runs may be the candidate's.
bool isWithinVariation(std::string_view expected, const std::vector<std::string_view> &others,
                       std::string_view actual) {
  if (std::ranges::all_of(others, [&](std::string_view other) { return other == expected; }))
    return false;
  const auto wanted = parseReal(expected), got = parseReal(actual);
  if (!wanted || !got)
    return true;
  // A sum in varying order moves in its last digits, and a time by much more.
  double spread = 0;
  for (const std::string_view other : others)
    spread = std::max(spread, std::abs(parseReal(other).value_or(INFINITY) - *wanted));
  return std::isfinite(*got) == std::isfinite(*wanted) &&
         (spread > 1e-5 * std::abs(*wanted) || std::abs(*got - *wanted) < 1e-3 * std::abs(*wanted));
}

/// `reruns` has null for a run that lacks the line.
bool linesAgree(const Line &expected, const std::vector<const Line *> &reruns, const Line *actual,
                const OutputComparer::Sides &sides, size_t &excused) {
  if (actual && actual->words == expected.words)
    return true;
  const auto isShapedAlike = [&](const Line *other) {
    return other && other->words.size() == expected.words.size();
  };
  if (!std::ranges::all_of(reruns, isShapedAlike)) {
    ++excused;
    return true;
  }
  if (!isShapedAlike(actual))
    return false;
  for (size_t index = 0; index < expected.words.size(); ++index) {
    const std::string_view wanted = expected.words[index], got = actual->words[index];
    if (wanted == got)
      continue;
    std::vector<std::string_view> others;
    others.reserve(reruns.size());
    for (const Line *rerun : reruns)
      others.push_back(rerun->words[index]);
    const bool isTime = hasDigit(got) && isCoarseTime(expected, index) && !sides.mayHostDiffer;
    const bool isOtherUnit = isUnit(wanted) && isUnit(got) && index > 0 &&
                             expected.words[index - 1] != actual->words[index - 1];
    if (!isWithinVariation(wanted, others, got) && !isTime && !isOtherUnit &&
        std::ranges::count(sides.settings, got) == 0)
      return false;
    ++excused;
  }
  return true;
}

std::string quoted(const Line &line) { return concat("'", line.text.substr(0, kMaxQuoted), "'"); }

std::optional<std::string> compareLines(const Lines &expected, const std::vector<Lines> &reruns,
                                        const Lines &actual, const OutputComparer::Sides &sides,
                                        size_t &excused) {
  std::vector<std::vector<size_t>> rerunPairs;
  std::set<size_t> mayGrow;
  for (const Lines &rerun : reruns) {
    const std::vector<size_t> &pairs = rerunPairs.emplace_back(pairUp(expected, rerun));
    for (const auto &[before, first] : insertionsOf(pairs, rerun.size()))
      mayGrow.insert(before);
  }
  const std::vector<size_t> pairs = pairUp(expected, actual);
  const auto lineIn = [](const Lines &lines, size_t index) {
    return index == kUnpaired ? nullptr : &lines[index];
  };
  for (size_t index = 0; index < expected.size(); ++index) {
    std::vector<const Line *> others;
    others.reserve(reruns.size());
    for (size_t run = 0; run < reruns.size(); ++run)
      others.push_back(lineIn(reruns[run], rerunPairs[run][index]));
    const Line *own = lineIn(actual, pairs[index]);
    if (!linesAgree(expected[index], others, own, sides, excused))
      return concat(own ? quoted(*own) : "nothing", " in place of ", quoted(expected[index]));
  }
  for (const auto &[before, first] : insertionsOf(pairs, actual.size()))
    if (!mayGrow.contains(before))
      return quoted(actual[first]) + ", which the baseline does not";
  return std::nullopt;
}

void sortLines(Lines &lines) { std::ranges::stable_sort(lines, {}, &Line::words); }

bool isText(std::string_view bytes) {
  return std::ranges::none_of(bytes, [](unsigned char c) { return c < '\t'; });
}

std::optional<size_t> firstChangedByte(std::string_view expected,
                                       const std::vector<std::string_view> &reruns,
                                       std::string_view actual) {
  constexpr size_t kWord = 8;
  if (std::ranges::any_of(reruns,
                          [&](std::string_view rerun) { return rerun.size() != expected.size(); }))
    return std::nullopt;
  for (size_t at = 0; at < std::min(expected.size(), actual.size()); at += kWord) {
    const auto differs = [&](std::string_view other) {
      return other.substr(at, kWord) != expected.substr(at, kWord);
    };
    if (differs(actual) && std::ranges::none_of(reruns, differs))
      return std::ranges::mismatch(expected.substr(at), actual.substr(at)).in1 - expected.begin();
  }
  return expected.size() == actual.size() ? std::nullopt
                                          : std::optional(std::min(expected.size(), actual.size()));
}

} // namespace

OutputComparer::OutputComparer(const Strings &ignored) {
  for (const std::string &pattern : ignored)
    try {
      ignored_.emplace_back(pattern, std::regex::extended);
    } catch (const std::regex_error &) {
      throw UserError("'", pattern, "' is not a regular expression");
    }
}

bool OutputComparer::ignores(std::string_view text) const {
  // The matcher recurses for each character.
  constexpr size_t kMaxMatched = 2000;
  const std::string start(text.substr(0, kMaxMatched));
  return std::ranges::any_of(
      ignored_, [&](const std::regex &pattern) { return std::regex_search(start, pattern); });
}

std::optional<std::string> OutputComparer::compareTexts(std::string_view expected,
                                                        const std::vector<std::string_view> &reruns,
                                                        std::string_view actual, const Sides &sides,
                                                        size_t &excused) const {
  if (expected == actual)
    return std::nullopt;
  const auto linesOf = [&](std::string_view text) {
    Lines lines;
    for (const std::string_view line : splitLines(text))
      if (!trim(line).empty() && !ignores(trim(line)))
        lines.push_back(lineOf(line));
    return lines;
  };
  Lines ours = linesOf(expected), theirs = linesOf(actual);
  std::vector<Lines> others;
  std::ranges::transform(reruns, std::back_inserter(others), linesOf);
  if (sides.expected.isCut || sides.actual.isCut) {
    // The last line may have been cut too.
    const size_t count = std::max<size_t>(std::min(ours.size(), theirs.size()), 1) - 1;
    for (Lines &lines : others)
      lines.resize(std::min(lines.size(), count));
    ours.resize(count);
    theirs.resize(count);
  }
  auto difference = compareLines(ours, others, theirs, sides, excused);
  if (!difference || !sides.isUnordered)
    return difference;
  sortLines(ours);
  sortLines(theirs);
  std::ranges::for_each(others, sortLines);
  return compareLines(ours, others, theirs, sides, excused) ? difference : std::nullopt;
}

OutputComparer::Result OutputComparer::compare(const Sides &sides) const {
  Result result;
  std::vector<std::string_view> reruns;
  reruns.reserve(sides.reruns.size());
  for (const HostOutput &rerun : sides.reruns)
    reruns.emplace_back(rerun.printed);
  if (const auto difference =
          compareTexts(sides.expected.printed, reruns, sides.actual.printed, sides, result.excused))
    return {"prints " + *difference};
  for (const auto &[path, actual] : sides.actual.files)
    if (!sides.expected.isCut && !sides.expected.files.contains(path) && isFile(path) &&
        isWithin(path, canonicalPath(".")) && !ignores(displayPath(path)) &&
        readFile(path) != actual)
      return {concat("overwrites ", displayPath(path), ", which the baseline does not")};
  for (const auto &[path, expected] : sides.expected.files) {
    reruns.clear();
    for (const HostOutput &rerun : sides.reruns)
      if (rerun.files.contains(path))
        reruns.emplace_back(rerun.files.at(path));
    // A file's name may hold the time.
    if (ignores(displayPath(path)) || reruns.size() < sides.reruns.size() || sides.expected.isCut ||
        sides.actual.isCut)
      continue;
    if (!sides.actual.files.contains(path))
      return {"does not write " + displayPath(path)};
    const std::string &actual = sides.actual.files.at(path);
    if (expected.size() > kMaxTextBytes || !isText(expected)) {
      if (const auto at = firstChangedByte(expected, reruns, actual))
        return {concat("writes other data to ", displayPath(path), ", from byte ", *at)};
    } else if (const auto difference =
                   compareTexts(expected, reruns, actual, sides, result.excused)) {
      return {concat("writes to ", displayPath(path), " ", *difference)};
    }
  }
  return result;
}

} // namespace cuperf
