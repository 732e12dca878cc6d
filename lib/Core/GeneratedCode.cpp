#include "Core/GeneratedCode.h"

#include "Core/Comments.h"
#include "Core/Digest.h"

#include <algorithm>
#include <sstream>

namespace cuperf {
namespace {

constexpr std::string_view kRegionBegin = "// cuda-rewrite begin";
constexpr std::string_view kVariants = "// cuda-rewrite variants: ";
constexpr size_t kCommentWidth = 80;
constexpr size_t kSealLength = 10;

/// The next place where a line has nothing but indentation in front of the marker.
size_t findMarker(std::string_view text, std::string_view marker, size_t from) {
  for (; (from = text.find(marker, from)) != std::string_view::npos; ++from) {
    const size_t before = text.substr(0, from).find_last_not_of(" \t");
    if (before == std::string_view::npos || text[before] == '\n' || text[before] == '\r')
      break;
  }
  return from;
}

/// Those of the comment that the text starts with. A formatter may have moved its line breaks.
Strings wordsOfComment(std::string_view text) {
  Strings words;
  while (trim(text.substr(0, text.find_first_of("\r\n"))).starts_with("//")) {
    text.remove_prefix(text.find("//") + 2);
    const size_t length = std::min(text.find_first_of("\r\n"), text.size());
    std::istringstream line{std::string(text.substr(0, length))};
    for (std::string word; line >> word;)
      words.push_back(word.substr(0, word.find_last_not_of(".:") + 1));
    text.remove_prefix(std::min(text.size(), length + 1 + text.substr(length).starts_with("\r\n")));
  }
  return words;
}

int variantsAt(std::string_view text, size_t marker) {
  const std::string_view rest = text.substr(marker + kVariants.size());
  return static_cast<int>(
      parseInteger(rest.substr(0, rest.find_first_not_of("0123456789"))).value_or(0));
}

/// Or 0.
size_t lastIfIn(std::string_view code) {
  size_t last = 0;
  for (size_t at = 0; (at = findWord(code, "if", at)) != std::string_view::npos; ++at)
    last = trim(code.substr(at + 2)).starts_with('(') ? at : last;
  return last;
}

std::string sealOf(std::string_view code) {
  return " " + digestOf(withoutBlanks(withoutComments(code, true))).substr(0, kSealLength);
}

} // namespace

bool GeneratedRegion::isMadeFrom(std::string_view name) const {
  return name == kernel || std::ranges::count(followers, name) > 0;
}

std::string openingOf(const GeneratedRegion &region) {
  std::string text = concat(kRegionBegin, " ", region.launcher);
  if (region.kernel.empty())
    return text;
  const std::string sentences = concat(
      "Generated from ", region.kernel,
      region.followers.empty() ? ". Edit that"
                               : concat(" and ", join(region.followers, " and "), ". Edit those"),
      ", and run cuda-rewrite again. Made with ", join(region.options, " "), ", digests ",
      join(region.digests, " "));
  size_t column = kCommentWidth;
  for (const std::string &word : split(sentences, ' ')) {
    if (column + 1 + word.size() > kCommentWidth) {
      text += "\n//";
      column = 2;
    }
    text += " " + word;
    column += 1 + word.size();
  }
  return text;
}

std::vector<GeneratedRegion> generatedRegionsIn(std::string_view text) {
  std::vector<GeneratedRegion> regions;
  for (size_t at = findMarker(text, kRegionBegin, 0), next = 0; at != std::string_view::npos;
       at = next) {
    next = findMarker(text, kRegionBegin, at + 1);
    const Strings words = wordsOfComment(text.substr(at));
    if (words.size() < 3)
      continue;
    GeneratedRegion &region = regions.emplace_back();
    region.begin = region.end = text.substr(0, at).find_last_of("\r\n") + 1;
    if (const size_t end = findMarker(text, kRegionEnd, at); end < next) {
      const size_t lineEnd = std::min(text.find_first_of("\r\n", end), text.size());
      region.end = std::min(text.size(), lineEnd + 1 + text.substr(lineEnd).starts_with("\r\n"));
    }
    region.launcher = words[2];
    if (words.size() > 5 && words[3] == "Generated")
      region.kernel = words[5];
    for (size_t word = 6; word + 1 < words.size() && words[word] == "and"; word += 2)
      region.followers.push_back(words[word + 1]);
    for (const std::string &word : words)
      if (word.starts_with("--"))
        region.options.push_back(word.substr(0, word.find_last_not_of(',') + 1));
    if (const auto last = std::find(words.rbegin(), words.rend(), "digests"); last != words.rend())
      region.digests.assign(last.base(), words.end());
  }
  return regions;
}

std::string sealed(std::string code) {
  const size_t end = findMarker(code, kRegionEnd, 0);
  return code.insert(end + kRegionEnd.size(), sealOf(code));
}

bool isSealed(std::string_view code) {
  const size_t end = findMarker(code, kRegionEnd, 0);
  return end != std::string_view::npos &&
         code.substr(end + kRegionEnd.size()).starts_with(sealOf(code));
}

std::string variantsComment(size_t variants) {
  return concat(kVariants, variants, ", chosen for speed. 0 is the original.");
}

int mostVariantsIn(std::string_view text) {
  int most = 0;
  for (size_t at = 0; (at = findMarker(text, kVariants, at)) != std::string_view::npos; ++at)
    most = std::max(most, variantsAt(text, at));
  return most;
}

std::string withVariantsForced(std::string_view text) {
  std::string forced(text);
  const std::string setting = concat("::getenv(\"", kForcedVariantVariable, "\")");
  for (size_t at = 0; (at = findMarker(forced, kVariants, at)) != std::string::npos; ++at)
    if (const size_t equals = forced.find('=', at); equals != std::string::npos) {
      const int last = variantsAt(forced, at);
      forced.insert(equals + 1, concat(" ", setting, " ? (::atoi(", setting, ") < ", last,
                                       " ? ::atoi(", setting, ") : ", last, ") :"));
    }
  for (size_t at = 0; (at = findMarker(forced, kLauncherComment, at)) != std::string::npos; ++at)
    if (const size_t launch = forced.find("<<<", at);
        launch < std::min(findMarker(forced, kRegionEnd, at), findMarker(forced, kVariants, at)))
      if (const size_t test =
              lastIfIn(std::string_view(forced).substr(0, forced.rfind('{', launch)));
          test > at)
        forced.insert(forced.find('(', test) + 1,
                      concat("(!", setting, " || ::atoi(", setting, ") != 0) && "));
  return forced;
}

} // namespace cuperf
