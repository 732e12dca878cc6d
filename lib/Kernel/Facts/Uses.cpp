#include "Kernel/Facts/Uses.h"

#include "Kernel/Facts/Effects.h"

#include <clang/AST/DeclTemplate.h>
#include <clang/Lex/Lexer.h>

using namespace clang;

namespace cuperf {

const FunctionDecl *ownerOf(const VarDecl &variable) {
  return dyn_cast_or_null<FunctionDecl>(variable.getParentFunctionOrMethod());
}

const FunctionDecl &writtenForm(const FunctionDecl &function) {
  const FunctionDecl *pattern = function.getTemplateInstantiationPattern();
  return *(pattern ? pattern : &function);
}

std::optional<std::string> templateParameterFor(QualType type, const FunctionDecl &function) {
  const FunctionTemplateDecl *generic = writtenForm(function).getDescribedFunctionTemplate();
  const TemplateArgumentList *arguments = function.getTemplateSpecializationArgs();
  Strings names;
  if (generic && arguments)
    for (const auto [parameter, argument] :
         llvm::zip(*generic->getTemplateParameters(), arguments->asArray()))
      if (argument.getKind() == TemplateArgument::Type && parameter->getIdentifier() &&
          function.getASTContext().hasSameType(argument.getAsType(), type))
        names.push_back(parameter->getNameAsString());
  return names.size() == 1 ? std::optional(names.front()) : std::nullopt;
}

Use useOf(const Expr &lvalue, const FunctionDecl &function, const UnitIndex &index) {
  const Stmt *parent = index.parentOf(lvalue, function);
  const auto use = [&](Use::Kind kind) { return Use{kind, &lvalue, parent}; };
  const auto *cast = dyn_cast_or_null<CastExpr>(parent);
  const auto *member = dyn_cast_or_null<MemberExpr>(parent);
  const auto *choice = dyn_cast_or_null<ConditionalOperator>(parent);
  if (!parent)
    return use(Use::Kind::Other);
  if (isa<ParenExpr>(parent) || (cast && cast->getCastKind() == CK_NoOp) ||
      (choice && choice->isGLValue()) ||
      (member && isa<FieldDecl>(member->getMemberDecl()) && !member->getType()->isArrayType())) {
    Use outer = useOf(*llvm::cast<Expr>(parent), function, index);
    outer.lvalue = &lvalue;
    return outer;
  }
  // What a lambda does with a capture shows in its body, unless that gives it another name.
  if (const auto *lambda = dyn_cast<LambdaExpr>(parent))
    for (const auto [capture, value] : llvm::zip(lambda->captures(), lambda->capture_inits()))
      if (value == &lvalue && lambda->isInitCapture(&capture))
        return use(Use::Kind::Other);
  if ((cast && isOneOf(cast->getCastKindName(), {"LValueToRValue", "ToVoid"})) ||
      isa<UnaryExprOrTypeTraitExpr, LambdaExpr>(parent))
    return use(Use::Kind::Read);
  if (targetOf(*parent) == &lvalue) {
    // An assignment is an lvalue again, and may be bound to a reference in turn.
    const Stmt *next = index.parentOf(*parent, function);
    const bool handedOn = llvm::cast<Expr>(parent)->isGLValue() && next &&
                          isa<DeclStmt, CallExpr, UnaryOperator>(next);
    return use(handedOn ? Use::Kind::Other : Use::Kind::Write);
  }
  if (const auto *unary = dyn_cast<UnaryOperator>(parent); unary && unary->getOpcode() == UO_AddrOf)
    return use(Use::Kind::AddressTaken);
  const auto *construction = dyn_cast<CXXConstructExpr>(parent);
  const auto *call = dyn_cast<CallExpr>(parent);
  const FunctionDecl *callee = construction ? construction->getConstructor()
                               : call       ? call->getDirectCallee()
                               : member     ? dyn_cast<FunctionDecl>(member->getMemberDecl())
                                            : nullptr;
  const bool copies =
      callee && (callee->isTrivial() ||
                 (lvalue.getType().isConstQualified() &&
                  !callee->getReturnType()->isReferenceType() && isPure(*callee, index.source())));
  return use(copies ? Use::Kind::Read : Use::Kind::Other);
}

std::vector<Use> usesOf(const VarDecl &variable, const UnitIndex &index) {
  std::vector<Use> uses;
  const FunctionDecl *owner = ownerOf(variable);
  for (const FunctionDecl *function :
       owner ? llvm::ArrayRef(owner) : llvm::ArrayRef(index.functions()))
    forEach<DeclRefExpr>(function->getBody(), [&](const DeclRefExpr &name) {
      if (name.getDecl()->getCanonicalDecl() == variable.getCanonicalDecl())
        uses.push_back(useOf(name, *function, index));
    });
  for (const Expr *initializer : !owner || isa<CXXConstructorDecl>(owner)
                                     ? index.initializers()
                                     : llvm::ArrayRef<const Expr *>())
    forEach<DeclRefExpr>(initializer, [&](const DeclRefExpr &name) {
      if (name.getDecl()->getCanonicalDecl() == variable.getCanonicalDecl())
        uses.push_back({Use::Kind::Other, &name, nullptr});
    });
  return uses;
}

bool isInside(const Stmt &inner, const Stmt &outer) {
  bool found = false;
  walk(&outer, [&](const Stmt &statement) { return !(found |= &statement == &inner); });
  return found;
}

const Stmt *changeOf(const VarDecl &variable, const Stmt &scope, const UnitIndex &index) {
  if (variable.getType().isConstQualified())
    return nullptr;
  for (const Use &use : usesOf(variable, index))
    if (use.kind != Use::Kind::Read &&
        (use.kind != Use::Kind::Write || isInside(*use.lvalue, scope)))
      return use.lvalue;
  return nullptr;
}

const Stmt *varyingPartOf(const Expr &expression, const Stmt &scope, const UnitIndex &index) {
  const Stmt *varying = nullptr;
  // Even a constant means something else outside the scope that declares it.
  forEach<DeclRefExpr>(&expression, [&](const DeclRefExpr &name) {
    if (index.source().contains(scope.getSourceRange(), name.getDecl()->getLocation()))
      varying = &name;
  });
  walk(&expression, [&](const Stmt &part) {
    if (varying || coordinateOf(part) || constantOf(dyn_cast<Expr>(&part), index.context()))
      return false;
    if (const auto *name = dyn_cast<DeclRefExpr>(&part);
        name && !isa<FunctionDecl>(name->getDecl())) {
      const auto *variable = dyn_cast<VarDecl>(name->getDecl());
      const bool isPlain = variable && !variable->getType()->isReferenceType() &&
                           !variable->getType().isVolatileQualified();
      if (isPlain && variable->hasLocalStorage() && !spaceOf(*variable))
        varying = changeOf(*variable, scope, index);
      else if (!isPlain || !variable->getType().isConstQualified())
        varying = name;
    } else if (const auto *call = dyn_cast<CallExpr>(&part)) {
      varying = call->getDirectCallee() && isPure(*call->getDirectCallee(), index.source())
                    ? nullptr
                    : call;
    } else if (isMemoryAccess(part) || targetOf(part) || isa<StmtExpr, LambdaExpr>(part)) {
      varying = &part;
    }
    return true;
  });
  return varying;
}

bool isSameExpression(const Expr &a, const Expr &b, const ASTContext &context) {
  llvm::FoldingSetNodeID first;
  llvm::FoldingSetNodeID second;
  a.IgnoreParenImpCasts()->Profile(first, context, true);
  b.IgnoreParenImpCasts()->Profile(second, context, true);
  if (first != second)
    return false;
  // The canonical profile tells parameters apart by position only.
  const auto namesIn = [](const Expr &expression) {
    std::vector<const Decl *> names;
    forEach<DeclRefExpr>(&expression,
                         [&](const DeclRefExpr &name) { names.push_back(name.getDecl()); });
    return names;
  };
  return namesIn(a) == namesIn(b);
}

bool isMemoryAccess(const Stmt &statement) {
  const auto *unary = dyn_cast<UnaryOperator>(&statement);
  const auto *member = dyn_cast<MemberExpr>(&statement);
  const auto *name = dyn_cast<DeclRefExpr>(&statement);
  const auto *binding = name ? dyn_cast<BindingDecl>(name->getDecl()) : nullptr;
  if ((member && member->getMemberDecl()->getType()->isReferenceType()) ||
      (binding &&
       (binding->getHoldingVar() || binding->getDecomposedDecl()->getType()->isReferenceType() ||
        (isa<MemberExpr>(binding->getBinding()) && isMemoryAccess(*binding->getBinding())))))
    return true;
  return (isa<ArraySubscriptExpr>(statement) || (unary && unary->getOpcode() == UO_Deref) ||
          (member && member->isArrow())) &&
         !cast<Expr>(statement).getType()->isArrayType();
}

std::optional<Location> unseenUseOf(StringRef name, const FunctionDecl &function,
                                    const SourceMap &source) {
  const SourceManager &sources = source.sources();
  llvm::DenseSet<SourceLocation> seen;
  forEach<Stmt>(function.getBody(), [&](const Stmt &statement) {
    if (const auto *reference = dyn_cast<DeclRefExpr>(&statement))
      seen.insert(sources.getFileLoc(reference->getLocation()));
    else if (const auto *member = dyn_cast<MemberExpr>(&statement))
      seen.insert(sources.getFileLoc(member->getMemberLoc()));
    else if (const auto *declarations = dyn_cast<DeclStmt>(&statement))
      for (const Decl *declaration : declarations->decls())
        seen.insert(sources.getFileLoc(declaration->getLocation()));
  });
  const CharSourceRange body = sources.getExpansionRange(function.getBody()->getSourceRange());
  const auto [file, offset] = sources.getDecomposedLoc(body.getBegin());
  const StringRef text = sources.getBufferData(file);
  Lexer lexer(sources.getLocForStartOfFile(file), source.context().getLangOpts(), text.begin(),
              text.begin() + offset, text.end());
  for (Token token; !lexer.LexFromRawLexer(token) && token.getLocation() < body.getEnd();)
    if (token.is(tok::raw_identifier) && token.getRawIdentifier() == name &&
        !seen.contains(token.getLocation()))
      return source.locate(token.getLocation());
  return macroHiding(name, function, source);
}

std::optional<Location> macroHiding(StringRef name, const FunctionDecl &function,
                                    const SourceMap &source) {
  const SourceRange body = function.getBody()->getSourceRange();
  for (const SourceMap::MacroDefinition &macro : source.macrosUsing(name)) {
    const bool inspectsType = llvm::any_of(std::array{"sizeof", "decltype"}, [&](const char *word) {
      return findWord(macro.text, word) != std::string::npos;
    });
    if (inspectsType || source.inactiveUseOf(macro.name, body) ||
        (!macro.isActive && findWord(source.textOf(body), macro.name) != std::string::npos))
      return macro.where;
  }
  return std::nullopt;
}

} // namespace cuperf
