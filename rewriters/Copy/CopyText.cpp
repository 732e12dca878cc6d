#include "rewriters/Copy/CopyText.h"

#include <llvm/ADT/StringExtras.h>

namespace cuperf {
namespace {

constexpr size_t kLineWidth = 96;

void addMissing(Strings &list, const Strings &more) {
  for (const std::string &each : more)
    if (!llvm::is_contained(list, each))
      list.push_back(each);
}

/// One configuration a line, and more lines where its tests do not fit.
std::string anyOf(const Strings &tests, std::string_view lead, std::string_view lineEnding) {
  std::string margin(lead);
  std::replace_if(margin.begin(), margin.end(), [](char c) { return c != '\t'; }, ' ');
  Strings alternatives;
  for (const std::string &test : tests) {
    std::string text;
    size_t column = margin.size();
    for (const llvm::StringRef part : llvm::split(test, " && ")) {
      const bool wraps = !text.empty() && column + part.size() > kLineWidth;
      text += concat(text.empty() ? ""
                     : wraps      ? concat(" &&", lineEnding, margin)
                                  : " && ",
                     part.str());
      column = (wraps ? margin.size() : column) + part.size() + 4;
    }
    const bool groups = tests.size() > 1 && test.find(" && ") != std::string::npos;
    alternatives.push_back(groups ? concat("(", text, ")") : text);
  }
  return join(alternatives, concat(" ||", lineEnding, margin));
}

} // namespace

void merge(OpenCopy &copy, const OpenCopy &other) {
  addMissing(copy.tests, other.tests);
  addMissing(copy.region.digests, other.region.digests);
  addMissing(copy.region.options, other.region.options);
}

void complete(EditSet &edits, const OpenCopy &copy) {
  for (TextEdit &edit : edits) {
    const char *lineEnding = edit.text.find("\r\n") == std::string::npos ? "\n" : "\r\n";
    if (const size_t at = edit.text.find(kOpenTests); at != std::string::npos) {
      const size_t line = edit.text.rfind('\n', at) + 1;
      edit.text.replace(at, kOpenTests.size(),
                        anyOf(copy.tests, edit.text.substr(line, at - line), lineEnding));
    }
    if (const size_t at = edit.text.find(kOpenComment); at != std::string::npos)
      edit.text = sealed(edit.text.replace(at, kOpenComment.size(),
                                           join(split(openingOf(copy.region), '\n'), lineEnding)));
  }
}

std::string declarationText(const std::string &launcher, const std::string &declaration) {
  return concat(openingOf({.launcher = launcher}), "\n", declaration, kRegionEnd);
}

} // namespace cuperf
