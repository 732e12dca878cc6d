#pragma once

#include "Core/Finding.h"
#include "Core/GeneratedCode.h"
#include "Core/Text.h"
#include "Frontend/Preprocessing.h"

#include <clang/AST/ASTContext.h>
#include <clang/Basic/SourceManager.h>

namespace cuperf {

/// Relates one translation unit's AST to the text that it came from.
class SourceMap {
public:
  SourceMap(clang::ASTContext &context, Preprocessing preprocessing,
            std::vector<clang::SourceLocation> errors = {})
      : context_(context), preprocessing_(std::move(preprocessing)), errors_(std::move(errors)) {}

  clang::ASTContext &context() const { return context_; }
  const clang::SourceManager &sources() const { return context_.getSourceManager(); }

  /// Where the user wrote it: for code from a macro, at the macro's use.
  Location locate(clang::SourceLocation location) const;
  /// Just past what `textOf` gives.
  Location locateEnd(clang::SourceRange range) const;
  const std::string &pathOf(clang::FileID file) const;
  /// In the toolkit or another system header.
  bool isLibrary(clang::SourceLocation location) const;
  bool isLibrary(const clang::Decl &declaration) const;
  /// In the headers of the toolkit, the compiler or the C++ library, whose functions are known.
  bool isPlatform(clang::SourceLocation location) const;
  /// The text of the tokens, or of the macro uses that they come from.
  std::string textOf(clang::SourceRange range) const;

  /// Whether the location, or the macro use that it comes from, lies in the range.
  bool contains(clang::SourceRange range, clang::SourceLocation location) const;
  bool hasErrors() const { return !errors_.empty(); }
  bool hasErrorIn(clang::SourceRange range) const;
  const Preprocessing &preprocessing() const { return preprocessing_; }
  /// The first #if, #ifdef or #ifndef within the range.
  std::optional<Location> conditionalIn(clang::SourceRange range) const;
  /// Where code that #if or a macro leaves out uses `name`: within the range, or else anywhere.
  std::optional<Location> inactiveUseOf(std::string_view name,
                                        clang::SourceRange within = {}) const;
  struct MacroDefinition {
    std::string_view name;
    /// Up to the end of its last line.
    std::string_view text;
    Location where;
    bool isActive;
  };
  /// The user's macros whose definitions use `name`, also those under an #if that is not taken.
  std::vector<MacroDefinition> macrosUsing(std::string_view name) const;
  /// The text of a file as it was parsed.
  std::string_view contentsOf(clang::FileID file) const { return sources().getBufferData(file); }
  const std::vector<GeneratedRegion> &generatedRegionsOf(clang::FileID file) const;
  /// The main file and the headers that are not system headers.
  const std::vector<clang::FileID> &userFiles() const;

private:
  clang::CharSourceRange charactersOf(clang::SourceRange range) const;

  clang::ASTContext &context_;
  Preprocessing preprocessing_;
  std::vector<clang::SourceLocation> errors_;
  mutable std::map<clang::FileID, std::string> paths_;
  mutable std::map<clang::FileID, std::vector<GeneratedRegion>> regions_;
  mutable std::vector<clang::FileID> userFiles_;
  mutable std::optional<std::string> toolkitFolder_;
  mutable llvm::DenseMap<clang::FileID, bool> isOfPlatform_;
};

/// The canonical path of a file that Clang opened; empty for a buffer that is no file.
std::string canonicalPathOf(const clang::SourceManager &sources, clang::FileID file);
/// The reverse of `SourceMap::locate`, within the file that `where` names.
clang::SourceLocation sourceLocationOf(const clang::SourceManager &sources, clang::FileID file,
                                       const Location &where);
std::vector<clang::FileID> userFilesOf(const clang::SourceManager &sources);

} // namespace cuperf
