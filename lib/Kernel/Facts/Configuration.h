#pragma once

#include "Kernel/Facts/Directives.h"
#include "Kernel/Facts/Variation.h"
#include "Kernel/UnitIndex.h"

namespace cuperf {

/// Tells which macros and declarations other configurations may change, and how to test for that
/// at the end of one function. What decides whether that function is compiled at all is given.
class Configuration {
public:
  Configuration(const clang::FunctionDecl &function, const UnitIndex &index);
  /// For code in any function: the tests are for the end of the unit.
  explicit Configuration(const UnitIndex &index);

  std::optional<Variation> ofMacro(const Preprocessing::MacroUse &use) const;
  /// For a word that is no macro here.
  std::optional<Variation> ofWord(const std::string &word, clang::SourceLocation where) const;
  std::optional<Variation> ofDeclaration(const clang::NamedDecl &declaration) const;
  /// For the conditionals in a declaration's text.
  std::optional<Variation> ofText(const clang::NamedDecl &declaration) const;
  /// For the conditionals around a `#pragma pack` ahead of the class in its file.
  std::optional<Variation> ofPacking(const clang::RecordDecl &record) const;
  std::vector<Variation> ofTemplateArguments() const;

  /// The first macro used in the range for which another configuration may have other code.
  std::optional<Variation> codeMacroIn(clang::SourceRange range) const;

private:
  using Conditionals = std::vector<const Directives::Conditional *>;

  std::optional<Variation> decidedBy(Conditionals conditionals, Variation variation) const;
  std::optional<Variation::Kind> kindOf(const Directives::MacroLine &line, int depth = 0) const;
  bool isQualifier(const std::string &macro, int depth = 0) const;
  bool choosesANumber(const Preprocessing::MacroUse &use) const;
  /// For a macro that names the place's header, or one that includes that.
  std::optional<Variation> ofInclusion(clang::SourceLocation place) const;
  bool isInFunction(clang::SourceLocation place) const;
  bool isVisibleAtEnd(const clang::Decl &declaration) const;
  std::optional<std::string> nameAtEnd(clang::QualType type) const;
  std::optional<std::string> nameAtEnd(const clang::FunctionDecl &function) const;

  const clang::FunctionDecl *function_;
  const UnitIndex &index_;
  const SourceMap &source_;
  const Directives &directives_;
  const clang::SourceLocation end_;
  const Conditionals given_;
};

} // namespace cuperf
