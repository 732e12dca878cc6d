#pragma once

#include <string>
#include <vector>

namespace cuperf {

/// The statements and branches of C++ code, as far as its brackets and keywords show them. The
/// code may hold macros, so what is not recognised is a simple statement.
class Outline {
public:
  /// Offsets in the code.
  struct Range {
    size_t begin = 0, end = 0;

    bool isEmpty() const { return begin >= end; }
  };
  struct Statement {
    Range text;
    /// It is all of a loop's body or a branch, without braces.
    bool isBody = false;
  };
  /// An `if`, a loop or a `?:`.
  struct Branch {
    enum class Kind { If, Loop, Conditional };

    Kind kind = Kind::If;
    /// Up to the first arm. The condition is empty where it declares a variable, or is constexpr.
    Range head, condition, taken;
    /// With its `else` or colon.
    Range other;
  };

  /// Of an `&&` or an `||`.
  struct Operand {
    Range text;
    bool isOfAnd = false;
    /// The others may not be evaluated.
    bool isFirst = false;
  };

  /// `code` has blanks for comments, literals and directives.
  explicit Outline(std::string_view code) : code_(code) {}

  /// The bodies of the functions that are not within another, with their braces.
  std::vector<Range> functionBodies() const;
  /// The declarations and functions' heads with a `?:`, as in a member's initialiser.
  std::vector<Range> choicesOutsideFunctions() const;
  void addFunction(Range body);
  void addExpression(Range expression);
  /// Nothing can be put ahead of a macro's own statements, as it may be used as an expression.
  void addMacroBody(Range body);

  /// The operands of the outermost `||`, or the whole.
  std::vector<Range> alternativesOf(Range condition) const;
  /// Those of each `||` in parentheses that are an operand of `&&`.
  std::vector<Range> nestedAlternativesOf(Range condition) const;

  /// Of functions and lambdas.
  std::vector<Range> bodies;
  std::vector<Statement> statements;
  /// From `case` or `default` to just past the colon.
  std::vector<Range> labels;
  std::vector<Branch> branches;
  std::vector<Operand> operands;

private:
  enum class Position { InBlock, Body, Unknown };

  void addBlock(Range block);
  size_t skipBlanks(size_t at) const;
  std::string_view wordAt(size_t at) const;
  bool opensFunction(size_t brace) const;
  /// After a macro's arguments: whether a statement follows, rather than the rest of a declaration.
  bool startsBody(size_t at) const;
  /// The first of these characters that is outside brackets, or else the closing bracket of those
  /// around `at`. `::` is no colon.
  size_t find(std::string_view characters, size_t at, size_t end) const;
  /// These return the end of what they add.
  size_t addStatement(size_t at, size_t end, Position position);
  size_t addControl(size_t at, size_t end);
  size_t addSimple(size_t at, size_t end, Position position);
  /// Where the operand starts that ends here, but for `&&` and `||`.
  size_t startOfOperand(size_t end, Range within) const;
  void addOperand(size_t operation, Range within);
  void addConditional(size_t question, Range within);

  std::string_view code_;
};

} // namespace cuperf
