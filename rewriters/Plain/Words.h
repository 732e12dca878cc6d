#pragma once

#include "Frontend/SourceMap.h"

#include <set>

namespace cuperf::plain {

/// What names become. `this` stands for the object in `this->member`.
using Renames = std::map<std::string, std::string>;

/// The code on one line, without its comments and `#pragma unroll`. Throws Refusal at any other
/// directive.
std::string reworded(const std::string &code, const Renames &renames,
                     const clang::LangOptions &language);

/// The lines of the user's files that give a macro a meaning, or take it away.
class MacroLines {
public:
  explicit MacroLines(const SourceMap &source);

  /// The names that the code looks up: its own but for `renames`, and all of its macros', with
  /// their `#` and `##`.
  std::set<std::string> namesIn(const std::string &code, const Renames &renames) const;
  bool changesWithin(const std::string &name, clang::SourceRange range) const;

private:
  struct Line {
    clang::SourceLocation where;
    /// What follows the name.
    std::string rest;
  };

  const SourceMap &source_;
  std::multimap<std::string, Line> lines_;
};

} // namespace cuperf::plain
