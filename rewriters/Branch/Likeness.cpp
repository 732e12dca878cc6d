#include "rewriters/Branch/Likeness.h"

#include "Kernel/Facts/Definitions.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "Kernel/Library.h"

using namespace clang;

namespace cuperf {
namespace {

std::string withoutSpaceOrComments(const Strings &lines) {
  std::string text;
  for (const std::string &line : lines)
    llvm::copy_if(line.substr(0, line.find("//")), std::back_inserter(text),
                  [](char c) { return c != ' ' && c != '\t'; });
  return text;
}

} // namespace

bool Likeness::add(const Stmt &first, const Stmt &second) {
  const Likeness before = *this;
  if (match(&first, &second) && readAlike(first, second))
    return true;
  operands = before.operands;
  names = before.names;
  return false;
}

Substitutions Likeness::renamingsIn(const Stmt &code) const {
  Substitutions renamings;
  forEach<DeclRefExpr>(&code, [&](const DeclRefExpr &name) {
    if (const VarDecl *twin = names.lookup(name.getDecl());
        twin && twin->getName() != name.getDecl()->getName())
      renamings.emplace_back(&name, twin->getNameAsString());
  });
  return renamings;
}

bool Likeness::match(const Stmt *first, const Stmt *second) {
  if (!first || !second)
    return first == second;
  const size_t known = operands.size();
  if (haveOneShape(*first, *second) &&
      (coordinateOf(*first) ||
       (llvm::range_size(first->children()) == llvm::range_size(second->children()) &&
        llvm::all_of(llvm::zip(first->children(), second->children()), [&](const auto &pair) {
          return match(std::get<0>(pair), std::get<1>(pair));
        }))))
    return true;
  operands.resize(known);
  if (!isa<Expr>(first) || !isa<Expr>(second) ||
      !canSelect(*cast<Expr>(first), *cast<Expr>(second)))
    return false;
  operands.emplace_back(cast<Expr>(first), cast<Expr>(second));
  return true;
}

bool Likeness::haveOneShape(const Stmt &first, const Stmt &second) {
  const ASTContext &ast = context_.index.context();
  if (first.getStmtClass() != second.getStmtClass())
    return false;
  if (const auto *declarations = dyn_cast<DeclStmt>(&first))
    return declareAlike(*declarations, cast<DeclStmt>(second));
  if (!isa<Expr>(first))
    return isa<CompoundStmt, ForStmt, WhileStmt, DoStmt, AttributedStmt, BreakStmt, ContinueStmt,
               ReturnStmt, NullStmt>(first) ||
           (isa<IfStmt>(first) && !cast<IfStmt>(first).isConstexpr());
  if (!ast.hasSameType(cast<Expr>(first).getType(), cast<Expr>(second).getType()))
    return false;
  const auto textOf = [&](const Stmt &code) {
    return context_.source.textOf(code.getSourceRange());
  };
  if (const auto *name = dyn_cast<DeclRefExpr>(&first)) {
    const Decl *other = cast<DeclRefExpr>(second).getDecl();
    return name->getDecl() == (names.contains(other) ? names.lookup(other) : other);
  }
  if (coordinateOf(first) || isa<IntegerLiteral, FloatingLiteral, CXXBoolLiteralExpr,
                                 CharacterLiteral, SubstNonTypeTemplateParmExpr>(first))
    return textOf(first) == textOf(second) &&
           isSameExpression(cast<Expr>(first), cast<Expr>(second), ast);
  if (const auto *binary = dyn_cast<BinaryOperator>(&first))
    return binary->getOpcode() == cast<BinaryOperator>(second).getOpcode();
  if (const auto *unary = dyn_cast<UnaryOperator>(&first))
    return unary->getOpcode() == cast<UnaryOperator>(second).getOpcode();
  if (const auto *member = dyn_cast<MemberExpr>(&first))
    return member->getMemberDecl() == cast<MemberExpr>(second).getMemberDecl();
  if (const auto *conversion = dyn_cast<CastExpr>(&first))
    return conversion->getCastKind() == cast<CastExpr>(second).getCastKind();
  // In braces, only a constant may be narrowed.
  if (const auto *construction = dyn_cast<CXXConstructExpr>(&first))
    return !construction->isListInitialization() ||
           isSameExpression(*construction, cast<Expr>(second), ast);
  return isa<ParenExpr, ArraySubscriptExpr, ConditionalOperator, CallExpr, MaterializeTemporaryExpr,
             ExprWithCleanups>(first);
}

bool Likeness::declareAlike(const DeclStmt &first, const DeclStmt &second) {
  return llvm::range_size(first.decls()) == llvm::range_size(second.decls()) &&
         llvm::all_of(llvm::zip(first.decls(), second.decls()), [&](const auto &pair) {
           const auto *own = dyn_cast<VarDecl>(std::get<0>(pair));
           const auto *other = dyn_cast<VarDecl>(std::get<1>(pair));
           // Selected at run time, it would no longer serve where a constant is needed.
           if (own && other && own->isUsableInConstantExpressions(context_.index.context()) &&
               !(other->getInit() &&
                 isSameExpression(*own->getInit(), *other->getInit(), context_.index.context())))
             return false;
           return own && other && own->getIdentifier() && other->getIdentifier() &&
                  isThreadVariable(*own) && isThreadVariable(*other) && !own->isConstexpr() &&
                  !own->getType().isDestructedType() &&
                  context_.index.context().hasSameType(own->getType(), other->getType()) &&
                  names.try_emplace(other, own).second;
         });
}

bool Likeness::canSelect(const Expr &first, const Expr &second) const {
  const ASTContext &ast = context_.index.context();
  const auto isOperand = [&](const Expr &operand) {
    const Expr &written = *operand.IgnoreImpCasts();
    const Stmt *user = context_.parentOf(operand);
    const VarDecl *root = rootVariableOf(&operand);
    const auto *call = dyn_cast<CallExpr>(user);
    // The compiler has ways of its own with some constant arguments, as with pow(x, 2).
    const bool isFolded = call && calleeOf(*call) &&
                          isLibraryFunction(*calleeOf(*call), context_.source) &&
                          operand.isEvaluatable(ast) &&
                          (call->getNumArgs() == 1 || simpleName(*calleeOf(*call)).contains("pow"));
    return operand.isPRValue() && !operand.HasSideEffects(ast, false) && !isFolded &&

           (written.getType()->isArithmeticType() ||
            ((written.getType()->isObjectPointerType() || written.getType()->isArrayType()) &&
             (!root || !root->getType()->isArrayType() || spaceOf(*root)))) &&
           !written.refersToBitField() && !isa<InitListExpr, CXXDefaultArgExpr>(written) &&
           !context_.source.sources().isMacroArgExpansion(operand.getBeginLoc()) &&
           SourceEditor(context_.source).isEditable(operand.getSourceRange());
  };
  const QualType own = first.IgnoreImpCasts()->getType();
  const QualType other = second.IgnoreImpCasts()->getType();
  // In a template, one type in this instantiation may be two in another.
  return isOperand(first) && isOperand(second) && ast.hasSameUnqualifiedType(own, other) &&
         (!context_.kernel.isTemplateInstantiation() || own.getTypePtr() == other.getTypePtr());
}

bool Likeness::readAlike(const Stmt &first, const Stmt &second) const {
  Substitutions own, other;
  for (const auto &[a, b] : operands) {
    own.emplace_back(a, "@");
    other.emplace_back(b, "@");
  }
  try {
    std::string expected = withoutSpaceOrComments(excerptOf(first, first, own, context_.source));
    Strings lines = excerptOf(second, second, other, context_.source);
    for (std::string &line : lines)
      line = renamed(line);
    return expected == withoutSpaceOrComments(lines);
  } catch (const Refusal &) {
    return false;
  }
}

std::string Likeness::renamed(std::string_view line) const {
  std::string result;
  while (!line.empty()) {
    const size_t length =
        std::max<size_t>(1, llvm::find_if_not(line, isIdentifierChar) - line.begin());
    const std::string_view word = line.substr(0, length);
    const auto found = llvm::find_if(names, [&](const auto &entry) {
      return cast<VarDecl>(entry.first)->getName() == StringRef(word);
    });
    result += found == names.end() || result.ends_with('.') ? std::string(word)
                                                            : found->second->getNameAsString();
    line.remove_prefix(length);
  }
  return result;
}

} // namespace cuperf
