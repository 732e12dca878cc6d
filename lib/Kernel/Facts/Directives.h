#pragma once

#include "Frontend/SourceMap.h"

#include <set>

namespace cuperf {

/// The user's conditionals and macro definitions, also those that this configuration left out.
class Directives {
public:
  using Conditional = Preprocessing::Conditional;

  /// A #define or an #undef.
  struct MacroLine {
    clang::SourceLocation where;
    bool isActive = true;
    bool undefines = false;
    bool isFunctionLike = false;
    Strings parameters, tokens;
    /// The tokens, spaced as they were written.
    std::string text;
  };

  explicit Directives(const SourceMap &source);

  MacroLine lineOf(const clang::MacroInfo &definition) const;
  llvm::ArrayRef<MacroLine> linesOf(const std::string &macro) const;
  /// Where left-out text may declare the name. A using-directive declares "namespace".
  llvm::ArrayRef<clang::SourceLocation> inactiveDeclarationsOf(const std::string &name) const;
  /// Whether a left-out definition of some macro has the name, other than as its parameter.
  bool isInInactiveMacro(const std::string &name) const { return inInactiveMacros_.contains(name); }
  llvm::ArrayRef<Preprocessing::MacroUse> usesIn(clang::SourceRange range) const;

  /// The names, and those in their definitions.
  std::set<std::string> closureOf(const Strings &names) const;

  /// Those that may go another way, around the place or around the #include of its file.
  std::vector<const Conditional *> around(clang::SourceLocation place) const;
  std::vector<const Conditional *> within(clang::SourceRange range) const;
  /// Whether the host's pass and the device's may take different arms.
  bool testsArchitecture(const Conditional &conditional) const;
  /// Whether the macro, or one that it uses, is defined or undefined between the two places.
  bool changesBetween(const std::string &macro, clang::SourceLocation one,
                      clang::SourceLocation other) const;
  /// Tests that all hold at `place` only if the conditional went as it did, if there are such.
  std::optional<Strings> outcomeAt(const Conditional &conditional,
                                   clang::SourceLocation place) const;

private:
  bool isIncludeGuard(const Conditional &conditional) const;
  /// With `isIncluded`, all of the text counts as standing at `start`.
  void readInactive(const std::string &code, clang::SourceLocation start, bool isIncluded);
  /// A header of the user's that only a left-out arm includes.
  void readInactiveHeader(const std::string &name, clang::SourceLocation place);

  const SourceMap &source_;
  std::vector<const Conditional *> open_;
  std::map<std::string, std::vector<MacroLine>> lines_;
  std::map<std::string, std::vector<clang::SourceLocation>> inactiveDeclarations_;
  std::set<std::string> inInactiveMacros_;
  std::set<std::pair<std::string, clang::SourceLocation>> inactiveHeaders_;
  std::vector<Preprocessing::MacroUse> uses_;
};

} // namespace cuperf
