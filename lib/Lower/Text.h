#pragma once

#include "Frontend/RawTokens.h"
#include "Frontend/SourceMap.h"
#include "IR/Node.h"

#include <span>

namespace cuperf::lower {

/// One function's text, with blanks for its conditional directives and for what they left out.
class FunctionText {
public:
  FunctionText(const clang::FunctionDecl &function, const SourceMap &source);

  ir::Source sourceOf(clang::SourceRange tokens) const;
  /// With its `#pragma` and its semicolon.
  ir::Source sourceOf(const clang::Stmt &statement) const;
  /// The comments and the blank line that stand right before a part of the text.
  std::string commentBefore(std::string_view part) const;
  /// The names in a part of the text, but for members and qualified names. `threadIdx.x` is one.
  std::vector<std::string_view> namesIn(std::string_view part) const;
  /// A #define, #undef or #include within the function.
  const std::optional<Location> &directive() const { return directive_; }

private:
  std::span<const RawToken> tokensIn(std::string_view part) const;
  void blankDirectives(std::string &text);

  const SourceMap &source_;
  clang::FileID file_;
  size_t begin_ = 0;
  std::shared_ptr<const std::string> text_;
  std::vector<RawToken> tokens_;
  std::optional<Location> directive_;
  /// The template's own branches and loops, which still have what `if constexpr` discards.
  std::map<clang::SourceLocation, const clang::Stmt *> generic_;
};

} // namespace cuperf::lower
