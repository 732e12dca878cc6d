#include "rewriters/Copy/Steps.h"

using namespace clang;

namespace cuperf {
namespace {

/// The syntax tree decides on parentheses, as a macro may stand for `1 << 10`.
std::string operandText(const Expr &value, const SourceEditor &editor, bool maySum) {
  const Expr *written = value.IgnoreImpCasts();
  const auto *operation = dyn_cast<BinaryOperator>(written);
  const bool isTight =
      isa<DeclRefExpr, IntegerLiteral, ParenExpr, MemberExpr, SubstNonTypeTemplateParmExpr>(
          written) ||
      (maySum && operation && (operation->isAdditiveOp() || operation->isMultiplicativeOp()));
  const std::string text = editor.copy(written->getSourceRange());
  // Another configuration may define it without parentheses.
  const bool hasMacro = written->getBeginLoc().isMacroID() || written->getEndLoc().isMacroID();
  return isTight && !hasMacro ? text : concat("(", text, ")");
}

} // namespace

Steps stepsOf(const LaunchLoop &loop) {
  Steps steps;
  for (const auto [position, stride] : llvm::enumerate(loop.strides))
    if (stride.factor != 0)
      steps.arguments.push_back({static_cast<unsigned>(position), stride.terms.empty()
                                                                      ? std::optional(stride.factor)
                                                                      : std::nullopt});
  return steps;
}

Strings stepArguments(const LaunchLoop &loop, const SourceEditor &editor) {
  const std::string counter = loop.counter->getNameAsString();
  const std::string bound = operandText(*loop.bound, editor, !loop.descends);
  const std::string distance = !loop.descends ? concat(bound, " - ", counter)
                               : bound == "0" ? counter
                                              : concat(counter, " - ", bound);
  Strings arguments = {distance + (loop.includesBound ? " + 1" : "")};
  for (const LaunchLoop::Stride &stride : loop.strides) {
    Strings terms;
    for (const Expr *term : stride.terms)
      terms.push_back(operandText(*term, editor, stride.factor > 0 && stride.terms.size() == 1));
    if (!terms.empty())
      arguments.push_back(concat(stride.factor < 0 ? "-" : "",
                                 stride.factor < 0 || terms.size() > 1 ? "(long long)" : "",
                                 join(terms, " * ")));
  }
  return arguments;
}

} // namespace cuperf
