#pragma once

#include "Core/Diff.h"
#include "Core/Text.h"

namespace cuperf {

/// One source file, as the baseline and the candidate have it.
struct Revision {
  struct Side {
    /// Canonical. The copy that was compiled has a path that ends in it.
    std::string path;
    std::string text;

    /// Whether a build's name for a file is this one's.
    bool isCalled(std::string_view name) const;
  };
  Side before, after;
};

bool hasWord(std::string_view code, std::initializer_list<std::string_view> words);
/// The identifier or number that ends at the offset, but for blanks.
std::string_view wordBefore(std::string_view code, size_t offset);
/// Just past what closes the parenthesis or brace at `open`.
size_t endOfBrackets(std::string_view code, size_t open);
/// Just past the block or simple statement that comes next.
size_t endOfStatement(std::string_view code, size_t begin);

/// One side of a revision: what is written there, and whether the other side has it too.
class RevisedText {
public:
  struct Macro {
    std::string_view name, body;
    int line = 0;
  };

  RevisedText(const Revision::Side &ours, const Revision::Side &theirs);

  /// "app.cu:12".
  std::string placeOf(int line) const;
  bool isCalled(std::string_view name) const { return Revision::Side{path_}.isCalled(name); }
  const std::string &path() const { return path_; }
  const std::string &source() const { return source_; }
  /// With blanks in place of comments and literals.
  const std::string &code() const { return code_; }
  /// With blanks in place of directives too.
  std::string withoutDirectives() const;
  /// Lines count from 1. One that is not there is empty.
  std::string_view line(int number) const;
  int lineCount() const { return static_cast<int>(starts_.size()); }
  /// The last line that backslashes join to this one.
  int lastLineOf(int number) const;
  /// What follows the `#`, with its continued lines, or nothing.
  std::string_view directiveAt(int number) const;
  std::vector<Macro> macros() const;
  int lineAt(size_t offset) const;
  size_t offsetOf(int line) const { return starts_.at(line - 1); }
  /// Whether the change brought the code between these offsets, which starts on one of its lines.
  bool isNew(size_t begin, size_t end) const;
  bool isNewLine(int number) const;
  /// From the line or from ahead of it, and within the same `#if` group.
  bool dropsCodeAt(int line) const;
  /// Of an `#if`, `#elif` or `#else`: whether it is more than another condition for an old group.
  bool opensNewGroup(int line) const;
  /// Of the same: whether the group's first lines were replaced along with its condition.
  bool dropsStartOfGroup(int line) const;
  /// Whether `isNew` holds of the part that some line has between these offsets, or code was
  /// dropped from between them.
  bool hasNewPart(size_t begin, size_t end) const;
  /// Whether a part of a declaration has changed in more than its qualifiers.
  bool hasNewType(size_t begin, size_t end) const;
  /// Whether the other side has the same statements and branches there, if with other contents.
  bool keepsShape(size_t begin, size_t end) const;
  /// Whether the other side has none of these in place of the line, and gains none elsewhere.
  bool isReplacedWithout(int line, std::initializer_list<std::string_view> parts) const;
  /// Whether this comparison is gone, and the other side has none of the same things in its place.
  bool dropsBoundsCheck(size_t begin, size_t end) const;
  bool changesOnlyQualifiers(size_t begin, size_t end) const;
  /// It lies between the comments that mark a rewrite's specialised kernel, and the change has
  /// made that anew, and nobody has edited it.
  bool isGenerated(int line) const;
  /// Whether some code launches a kernel, itself or by a generated launcher, or shapes a launch.
  bool isLaunch(std::string_view code) const;

private:
  struct Hunk {
    size_t begin = 0, end = 0;
    /// Without blanks.
    std::string ours, theirs;
    bool dropsStartOfGroup = false;
    bool keepsShape = false;
  };

  const Hunk *hunkAt(int line) const;

  std::string path_, source_, code_;
  /// The code with its literals.
  std::string written_;
  /// All that of each side, without blanks.
  std::string ours_, theirs_;
  std::vector<size_t> starts_;
  std::vector<Hunk> hunks_;
  std::vector<std::pair<size_t, size_t>> generated_, moved_;
  Strings launchers_;
};

} // namespace cuperf
