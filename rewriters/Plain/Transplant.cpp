#include "rewriters/Plain/Transplant.h"

#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"

#include <clang/AST/DeclTemplate.h>
#include <clang/AST/TypeLoc.h>

using namespace clang;

namespace cuperf::plain {
namespace {

/// Variables that each use the last one twice would double the text with each.
constexpr size_t kLongestTransplant = 4000;

} // namespace

Transplant::Transplant(Restatement &restatement, const MacroLines &macros, const CallExpr &call,
                       const FunctionDecl &helper, const Expr *object)
    : restatement_(restatement), macros_(macros), helper_(helper) {
  const SourceMap &source = restatement.source;
  const SourceManager &sources = source.sources();
  const FunctionDecl &kernel = restatement.kernel;
  const SourceRange own = sources.getExpansionRange(helper.getSourceRange()).getAsRange();
  const SourceRange other = sources.getExpansionRange(kernel.getSourceRange()).getAsRange();
  between_ = sources.isBeforeInTranslationUnit(own.getBegin(), other.getBegin())
                 ? SourceRange(own.getBegin(), other.getEnd())
                 : SourceRange(other.getBegin(), own.getEnd());
  Restatement::need(!variantCodeIn(*helper.getBody(), helper, source) &&
                    (!helper.getIdentifier() || !source.inactiveUseOf(helper.getName())) &&
                    helper.getTemplateSpecializationKind() != TSK_ExplicitSpecialization);

  forEach<CallExpr>(writtenForm(kernel).getBody(), [&](const CallExpr &written) {
    isDependent_ |= written.getRParenLoc() == call.getRParenLoc() && written.isTypeDependent();
  });

  // Names are looked up from the kernel now, in its namespaces and at its place.
  Restatement::need(isa<CXXMethodDecl>(helper) ||
                    !writtenForm(helper).getLexicalDeclContext()->isRecord());
  noteDoubtfulNames(*restatement.ast.getTranslationUnitDecl(), true);
  for (const NamedDecl *declaration : declarationsIn(kernel))
    doubtful_.insert(declaration->getNameAsString());
  if (const FunctionTemplateDecl *generic = kernel.getPrimaryTemplate())
    for (const NamedDecl *parameter : *generic->getTemplateParameters())
      doubtful_.insert(parameter->getNameAsString());
  doubtful_.insert(restatement.freshNames().begin(), restatement.freshNames().end());
  doubtful_.insert({"__func__", "__FUNCTION__", "__PRETTY_FUNCTION__", "__LINE__", "__FILE__",
                    "__COUNTER__", "decltype", "#", "##"});

  std::set<std::string> locals;
  for (const NamedDecl *declaration : declarationsIn(helper)) {
    const auto *variable = dyn_cast<VarDecl>(declaration);
    Restatement::need((variable ? variable->hasLocalStorage() && !isa<DecompositionDecl>(variable)
                                : isa<TypedefNameDecl>(declaration)));
    locals.insert(declaration->getNameAsString());
  }
  forEach<DeclRefExpr>(helper.getBody(), [&](const DeclRefExpr &name) {
    const Decl *first = name.getDecl()->getCanonicalDecl();
    const std::string spelling = name.getDecl()->getNameAsString();
    if (first->getParentFunctionOrMethod())
      return;
    // An operator is looked up too, though the text does not name it.
    Restatement::need(
        !locals.contains(spelling) &&
        (name.getDecl()->getIdentifier() || first->getDeclContext()->isRecord() ||
         !doubtful_.contains(spelling)) &&
        (first->getDeclContext()->isRecord() || first->getLocation().isInvalid() ||
         sources.isBeforeInTranslationUnit(first->getLocation(), between_.getBegin())));
  });
  forEach<MemberExpr>(helper.getBody(), [&](const MemberExpr &member) {
    if (member.getMemberLoc().isMacroID() && !member.isImplicitAccess() &&
        sources.isMacroArgExpansion(member.getMemberLoc()) &&
        !sources.isMacroArgExpansion(member.getOperatorLoc()))
      membersInMacros_.insert(member.getMemberDecl()->getNameAsString());
  });
  doubtful_.merge(locals);

  if (const FunctionTemplateDecl *generic = helper.getPrimaryTemplate()) {
    const auto *name = dyn_cast<DeclRefExpr>(call.getCallee()->IgnoreParenImpCasts());
    const FunctionTemplateDecl *defined = writtenForm(helper).getDescribedFunctionTemplate();
    bindTemplateArguments(*(defined ? defined : generic)->getTemplateParameters(),
                          *helper.getTemplateSpecializationArgs(),
                          name ? name->template_arguments()
                               : llvm::ArrayRef<TemplateArgumentLoc>());
  }
  if (const auto *method = dyn_cast<CXXMethodDecl>(&helper)) {
    Restatement::need(object);
    bindMembers(*method, *object);
  }
}

void Transplant::noteDoubtfulNames(const DeclContext &scope, bool isShared) {
  const SourceManager &sources = restatement_.source.sources();
  for (const Decl *declaration : scope.noload_decls()) {
    const SourceLocation first = declaration->getCanonicalDecl()->getLocation();
    const bool counts =
        first.isValid() &&
        (!isShared || !sources.isBeforeInTranslationUnit(first, between_.getBegin()));
    if (counts && isa<UsingDirectiveDecl>(declaration) && !declaration->isImplicit())
      Restatement::need(isShared && sources.isBeforeInTranslationUnit(between_.getEnd(), first));
    if (const auto *named = dyn_cast<NamedDecl>(declaration); named && counts)
      doubtful_.insert(named->getNameAsString());
    const auto *inner = dyn_cast<DeclContext>(declaration);
    const auto *space = dyn_cast<NamespaceDecl>(declaration);
    const bool hasHelper = space && space->Encloses(helper_.getDeclContext());
    const bool hasKernel = space && space->Encloses(restatement_.kernel.getDeclContext());
    if (hasHelper || hasKernel)
      noteDoubtfulNames(*space, hasHelper && hasKernel);
    else if (space ? space->isInline() || space->isAnonymousNamespace()
                   : inner && inner->isTransparentContext())
      noteDoubtfulNames(*inner, isShared);
  }
}

std::string Transplant::nameOf(QualType type) const {
  if (isDependent_) {
    const auto name = templateParameterFor(type, restatement_.kernel);
    Restatement::need(name.has_value());
    return name.value_or("");
  }
  Restatement::need(type->isBuiltinType() && !type.getCanonicalType().hasQualifiers());
  return type.getCanonicalType().getAsString(restatement_.ast.getPrintingPolicy());
}

void Transplant::bindTemplateArguments(const TemplateParameterList &parameters,
                                       const TemplateArgumentList &arguments,
                                       llvm::ArrayRef<TemplateArgumentLoc> written) {
  for (const auto [position, argument] : llvm::enumerate(arguments.asArray())) {
    const NamedDecl &parameter = *parameters.getParam(position);
    if (argument.getKind() == TemplateArgument::Type) {
      const std::string name = nameOf(argument.getAsType());
      // `T(0)` needs a type of one word.
      const std::string code = restatement_.source.textOf(helper_.getSourceRange());
      for (const char *opening : {"(", "{"})
        Restatement::need(name.find(' ') == std::string::npos ||
                          code.find(parameter.getNameAsString() + opening) == std::string::npos);
      bind(parameter, name);
      continue;
    }
    Restatement::need(argument.getKind() == TemplateArgument::Integral &&
                      position < written.size());
    const Expr &value = *written[position].getSourceExpression();
    Restatement::need(
        restatement_.ast.hasSameUnqualifiedType(value.getType(), argument.getIntegralType()));
    bind(parameter, restatement_.operand(value));
  }
}

void Transplant::bindMembers(const CXXMethodDecl &method, const Expr &object) {
  const CXXRecordDecl &record = *method.getParent();
  Restatement::need(record.getNumBases() == 0 && record.getDeclContext()->isFileContext() &&
                    !writtenForm(method).isOutOfLine());
  if (const auto *instance = dyn_cast<ClassTemplateSpecializationDecl>(&record)) {
    Restatement::need(!instance->isExplicitSpecialization() &&
                      isa<ClassTemplateDecl *>(instance->getSpecializedTemplateOrPartial()));
    const auto *pattern = cast<CXXRecordDecl>(writtenForm(method).getDeclContext());
    bindTemplateArguments(*pattern->getDescribedClassTemplate()->getTemplateParameters(),
                          instance->getTemplateArgs(), {});
  }
  for (const Decl *member : record.decls()) {
    Restatement::need(!isa<EnumDecl, IndirectFieldDecl>(member));
    if (const auto *named = dyn_cast<NamedDecl>(member))
      doubtful_.insert(named->getNameAsString());
  }
  const std::string owner = renames_["this"] = restatement_.operand(object);
  forEach<MemberExpr>(method.getBody(), [&](const MemberExpr &member) {
    const ValueDecl &own = *member.getMemberDecl();
    Restatement::need(own.getAccess() == AS_public);
    if (member.isImplicitAccess()) {
      Restatement::need(own.getIdentifier() && !member.hasQualifier());
      bind(own, concat(owner, ".", own.getNameAsString()));
    }
  });
}

void Transplant::bind(const NamedDecl &own, const std::string &text) {
  Restatement::need(!membersInMacros_.contains(own.getNameAsString()));
  doubtful_.insert(own.getNameAsString());
  Restatement::need(renames_.try_emplace(own.getNameAsString(), text).first->second == text ||
                    own.getName().empty());
}

void Transplant::rename(const NamedDecl &own) {
  // Scopes keep namesakes apart, as they did.
  if (!renamed_.insert(own.getNameAsString()).second)
    return;
  const std::string name = restatement_.freshName(own.getNameAsString());
  doubtful_.insert(name);
  bind(own, name);
}

std::string Transplant::text(SourceRange tokens) {
  const std::string code = restatement_.editor().copy(tokens);
  for (const std::string &name : macros_.namesIn(code, renames_))
    Restatement::need(!doubtful_.contains(name) && !macros_.changesWithin(name, between_));
  std::string moved = reworded(code, renames_, restatement_.ast.getLangOpts());
  Restatement::need(moved.size() <= kLongestTransplant);
  return moved;
}

std::string Transplant::operand(const Expr &code) {
  return operandOf(code, text(code.getSourceRange()));
}

std::string Transplant::converted(const std::string &operand, const Expr &value,
                                  const DeclaratorDecl &declared, bool copies) {
  const ASTContext &ast = restatement_.ast;
  const auto *function = dyn_cast<FunctionDecl>(&declared);
  const QualType to =
      (function ? function->getReturnType() : declared.getType()).getNonReferenceType();
  const QualType from = value.getType();
  Restatement::need(!isa<InitListExpr, CXXDefaultArgExpr>(value) && !to.isVolatileQualified() &&
                    to.isTriviallyCopyableType(ast));
  if (to->isPointerType()) {
    Restatement::need(from->isPointerType() || from->isArrayType());
    const QualType target =
        from->isArrayType() ? ast.getAsArrayType(from)->getElementType() : from->getPointeeType();
    Restatement::need(ast.hasSameUnqualifiedType(target, to->getPointeeType()) &&
                      !to->getPointeeType().isVolatileQualified());
    return copies || from->isArrayType() ? concat("(", operand, " + 0)") : operand;
  }
  const bool isSame = ast.hasSameUnqualifiedType(from, to) && !value.refersToBitField();
  if (isSame && !copies)
    return operand;
  Restatement::need(isSame || (from->isArithmeticType() && to->isArithmeticType()));
  TypeLoc written = declared.getTypeSourceInfo()->getTypeLoc();
  if (function)
    written = function->getFunctionTypeLoc().getReturnLoc();
  if (const auto reference = written.getUnqualifiedLoc().getAs<ReferenceTypeLoc>())
    written = reference.getPointeeLoc();
  return concat("((",
                written.getType()->getContainedAutoType() ? nameOf(to.getUnqualifiedType())
                                                          : text(written.getSourceRange()),
                ")", operand, ")");
}

} // namespace cuperf::plain
