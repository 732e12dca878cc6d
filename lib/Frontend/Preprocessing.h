#pragma once

#include <clang/Basic/SourceLocation.h>

#include <optional>
#include <string>
#include <vector>

namespace clang {
class IdentifierInfo;
class MacroInfo;
class Preprocessor;
} // namespace clang

namespace cuperf {

/// What the preprocessor did in the user's files, which the AST cannot show.
struct Preprocessing {
  /// From an #if to its #endif.
  struct Conditional {
    clang::SourceRange range;
    /// Those of the arms up to the one that was taken, as expressions. An #else has none.
    std::vector<std::string> tests;
    /// Whether the last of those tests held.
    bool holds = false;
  };
  struct MacroLine {
    const clang::IdentifierInfo *name;
    clang::SourceLocation where;
    /// Null for an #undef.
    const clang::MacroInfo *definition;
  };
  struct MacroUse {
    const clang::IdentifierInfo *name;
    const clang::MacroInfo *definition;
    /// Of the outermost use, if one macro calls another.
    clang::SourceRange range;
    bool dropsArgument;
  };

  /// The text that #if left out, and the uses of the user's macros that leave an argument out.
  std::vector<clang::SourceRange> inactive, dropped;
  std::vector<Conditional> conditionals;
  std::vector<MacroLine> macroLines;
  std::vector<MacroUse> macroUses;
};

/// Fills `record` as the preprocessor runs.
void recordPreprocessing(clang::Preprocessor &preprocessor, Preprocessing &record);

} // namespace cuperf
