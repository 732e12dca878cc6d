#pragma once

#include "Emit/Naming.h"

namespace cuperf::emit {

/// Turns IR into CUDA: the user's text for what did not change, and the tree for what did. The
/// result has line breaks but no indentation. Throws Refusal for what cannot be written.
class Printer {
public:
  /// `nameOfFunction` spells a function of the toolkit so that nothing of the user's hides it.
  Printer(Naming &names, std::function<std::string(const std::string &)> nameOfFunction)
      : names_(names), nameOfFunction_(std::move(nameOfFunction)) {}

  std::string statement(const ir::Ref &code);
  /// A block's statements, without braces.
  std::string contents(const ir::Ref &block);
  /// Fit to be an argument.
  std::string expression(const ir::Ref &code);
  /// Fit to be an operand of `&&`.
  std::string condition(const ir::Ref &code);
  std::string declaration(const ir::Var &variable);

private:
  struct Text {
    std::string code;
    /// That of C++, where higher binds more tightly.
    int precedence;
  };
  struct Patch {
    std::string_view span;
    std::string code;
  };

  // Splice.cpp
  std::optional<std::string> spliced(const ir::Ref &node);
  bool addPatches(const ir::Ref &node, const ir::Ref &old, std::string_view whole,
                  std::vector<Patch> &patches);
  std::string replacementOf(const ir::Ref &parent, size_t position, const ir::Ref &old,
                            const ir::Ref &spanned, std::string_view whole);

  // Expressions.cpp
  static int precedenceOf(const ir::Node &node);
  static int neededBy(const ir::Node &parent, size_t position);
  Text text(const ir::Ref &node);
  /// Without the conversions that the parent makes by itself.
  Text operandText(const ir::Ref &parent, size_t position);
  std::string operand(const ir::Ref &parent, size_t position);
  std::string list(const ir::Ref &parent, size_t first);
  Text structure(const ir::Ref &node);
  Text conversion(const ir::Ref &node);
  std::string memberAccess(const ir::Ref &parent, const std::string &name);
  std::string call(const ir::Ref &node);
  std::string number(const ir::Node &node);
  std::string declarator(const ir::Type &type, const std::string &name, const ir::Ref &user);

  // Statements.cpp
  std::string braced(const ir::Ref &code);
  /// After `if (...)` or a loop's head.
  std::string body(const ir::Ref &code);
  std::string let(const ir::Ref &node);
  std::string loop(const ir::Ref &node);
  std::string choice(const ir::Ref &node);

  Naming &names_;
  std::function<std::string(const std::string &)> nameOfFunction_;
};

} // namespace cuperf::emit
