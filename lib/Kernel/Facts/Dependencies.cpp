#include "Kernel/Facts/Dependencies.h"

#include "Core/Digest.h"
#include "Frontend/RawTokens.h"
#include "Kernel/Facts/Configuration.h"
#include "Kernel/Facts/Definitions.h"
#include "Kernel/Facts/Uses.h"

#include <clang/AST/DynamicRecursiveASTVisitor.h>
#include <clang/Lex/Lexer.h>
#include <clang/Lex/MacroInfo.h>

using namespace clang;

namespace cuperf {
namespace {

constexpr size_t kShownDigits = 10;

class DependencyCollector : public DynamicRecursiveASTVisitor {
public:
  DependencyCollector(const FunctionDecl &function, const UnitIndex &index)
      : configuration_(function, index), source_(index.source()), directives_(index.directives()) {
    ShouldVisitImplicitCode = true;
  }

  Dependencies ofKernel(const FunctionDecl &kernel) {
    isWhole_ = true;
    found_.variations = configuration_.ofTemplateArguments();
    std::string own;
    for (const RawToken &token : rawTokensOf(source_.textOf(rangeOf(kernel))))
      own += token.text + " ";
    found_.ownDigest = digestOf(own).substr(0, kShownDigits);
    add(&kernel);
    // Attributes and default arguments may stand on a declaration alone.
    for (const FunctionDecl *declaration : writtenForm(kernel).redecls())
      if (!declaration->isThisDeclarationADefinition() &&
          (declaration->hasAttr<AnnotateAttr>() || declaration->hasAttr<CUDALaunchBoundsAttr>()))
        readText(declaration->getSourceRange());
    if (const TemplateArgumentList *arguments = kernel.getTemplateSpecializationArgs())
      TraverseTemplateArguments(arguments->asArray());
    return finish();
  }

  Dependencies ofCode(const Stmt &code) {
    readText(code.getSourceRange());
    TraverseStmt(const_cast<Stmt *>(&code));
    return finish();
  }

  Dependencies ofVariable(const VarDecl &variable) {
    add(&variable);
    return finish();
  }

  bool VisitDeclRefExpr(DeclRefExpr *name) override {
    // What a launch does on the host does not depend on the kernel's code.
    if (const auto *function = dyn_cast<FunctionDecl>(name->getDecl());
        function && isKernel(*function))
      return true;
    // A variable is what it is, wherever its value came from.
    if (const auto *variable = dyn_cast<VarDecl>(name->getDecl());
        variable && variable->hasLocalStorage() && !variable->getType().isConstQualified())
      return isWhole_ || readTypeOf(*variable);
    add(name->getDecl());
    if (const auto *shadow = dyn_cast<UsingShadowDecl>(name->getFoundDecl()))
      add(shadow->getIntroducer());
    return true;
  }
  bool VisitMemberExpr(MemberExpr *member) override { return add(member->getMemberDecl()); }
  bool VisitCXXConstructExpr(CXXConstructExpr *construction) override {
    return add(construction->getConstructor());
  }
  bool VisitTypedefType(TypedefType *type) override { return add(type->getDecl()); }
  bool VisitUsingType(UsingType *type) override {
    return add(type->getDecl()->getIntroducer()) && add(type->getDecl()->getTargetDecl());
  }
  bool VisitTagType(TagType *type) override { return add(type->getDecl()); }
  bool VisitTemplateSpecializationType(TemplateSpecializationType *type) override {
    if (type->isTypeAlias())
      return add(type->getTemplateName().getAsTemplateDecl()) &&
             TraverseType(type->getAliasedType());
    return add(type->getAsTagDecl());
  }
  bool TraverseNestedNameSpecifierLoc(NestedNameSpecifierLoc qualifier) override {
    if (qualifier &&
        qualifier.getNestedNameSpecifier().getKind() == NestedNameSpecifier::Kind::Namespace)
      add(dyn_cast<NamespaceAliasDecl>(
          qualifier.getNestedNameSpecifier().getAsNamespaceAndPrefix().Namespace));
    return DynamicRecursiveASTVisitor::TraverseNestedNameSpecifierLoc(qualifier);
  }
  // A whole kernel has all of its template's arguments listed.
  bool VisitSubstNonTypeTemplateParmExpr(SubstNonTypeTemplateParmExpr *argument) override {
    if (!isWhole_)
      note(Variation{Variation::Kind::Value,
                     concat("`", argument->getParameter()->getNameAsString(), "`"),
                     source_.locate(argument->getNameLoc())});
    return true;
  }
  bool VisitSubstTemplateTypeParmType(SubstTemplateTypeParmType *argument) override {
    const TemplateTypeParmDecl &parameter = *argument->getReplacedParameter();
    if (!isWhole_)
      note(Variation{Variation::Kind::Type, concat("`", parameter.getNameAsString(), "`"),
                     source_.locate(parameter.getLocation())});
    return true;
  }

private:
  bool add(const NamedDecl *declaration) {
    if (!declaration ||
        (isWhole_ && declaration->getParentFunctionOrMethod() && !isa<FunctionDecl>(declaration)))
      return true;
    if (const auto *function = dyn_cast<FunctionDecl>(declaration);
        function && function->isDefined())
      declaration = function->getDefinition();
    else if (const auto *tag = dyn_cast<TagDecl>(declaration); tag && tag->getDefinition())
      declaration = tag->getDefinition();
    else if (const auto *variable = dyn_cast<VarDecl>(declaration);
             variable && variable->getInitializingDeclaration())
      declaration = variable->getInitializingDeclaration();
    // Its value may be the count of those ahead of it.
    if (isa<EnumConstantDecl>(declaration))
      add(cast<EnumDecl>(declaration->getDeclContext()));
    if (!source_.isLibrary(*declaration))
      declarations_.insert(declaration);
    return true;
  }

  void note(std::optional<Variation> variation) {
    if (variation && llvm::none_of(found_.variations, [&](const Variation &known) {
          return known.name == variation->name && known.kind == variation->kind &&
                 known.directiveTests == variation->directiveTests &&
                 known.constantTest == variation->constantTest;
        }))
      found_.variations.push_back(std::move(*variation));
  }

  static SourceRange rangeOf(const NamedDecl &declaration) {
    if (const auto *function = dyn_cast<FunctionDecl>(&declaration)) {
      const FunctionDecl &written = writtenForm(*function);
      const FunctionTemplateDecl *generic = written.getDescribedFunctionTemplate();
      return generic ? generic->getSourceRange() : written.getSourceRange();
    }
    // What a variable holds at first is no part of the code, unless it holds that for good.
    if (const auto *variable = dyn_cast<VarDecl>(&declaration);
        variable && !variable->hasLocalStorage() && !variable->getType().isConstQualified())
      return variable->DeclaratorDecl::getSourceRange();
    return declaration.getSourceRange();
  }

  void readText(SourceRange range) {
    if (range.isInvalid())
      return;
    const SourceLocation begin = source_.sources().getExpansionLoc(range.getBegin());
    std::set<std::string> expanded;
    std::vector<std::pair<std::string, SourceLocation>> words;
    for (const RawToken &token : rawTokensOf(source_.textOf(range))) {
      text_ += token.text + " ";
      if (token.isWord)
        words.emplace_back(token.text, begin.getLocWithOffset(static_cast<int>(token.offset)));
    }
    for (const Preprocessing::MacroUse &use : directives_.usesIn(range)) {
      expanded.emplace(use.name->getName());
      found_.macros.emplace(use.name->getName());
      const std::optional<Variation> variation = configuration_.ofMacro(use);
      note(variation);
      // What is tested for need not be digested: -D may give it as well as a #define.
      if ((variation && !variation->constantTest.empty()) ||
          !llvm::any_of(directives_.linesOf(use.name->getName().str()), [&](const auto &line) {
            return line.where == use.definition->getDefinitionLoc();
          }))
        continue;
      const Directives::MacroLine line = directives_.lineOf(*use.definition);
      text_ += concat("(", join(line.parameters, ","), ") ", join(line.tokens, " "), "\n");
      for (const std::string &token : line.tokens)
        if (!llvm::is_contained(line.parameters, token))
          words.emplace_back(token, use.range.getBegin());
    }
    for (const auto &[word, where] : words)
      if (!expanded.contains(word))
        note(configuration_.ofWord(word, where));
  }

  bool readTypeOf(const VarDecl &variable) {
    if (const TypeSourceInfo *written = variable.getTypeSourceInfo())
      readText(written->getTypeLoc().getSourceRange());
    return TraverseType(variable.getType());
  }

  /// They may stand on any declaration, and `defined` is the one whose text is read anyway.
  void readDefaults(const Decl &declaration, const Decl *defined) {
    for (const Decl *each : declaration.redecls()) {
      std::vector<const NamedDecl *> parameters;
      if (const auto *function = dyn_cast<FunctionDecl>(each))
        llvm::append_range(parameters, function->parameters());
      if (const TemplateParameterList *generic = each->getDescribedTemplateParams())
        llvm::append_range(parameters, *generic);
      for (const NamedDecl *parameter : parameters)
        if (source_.textOf(parameter->getSourceRange()).find('=') != std::string::npos) {
          if (each != defined)
            readText(parameter->getSourceRange());
          if (!isa<ParmVarDecl>(parameter))
            TraverseDecl(const_cast<NamedDecl *>(parameter));
        }
    }
  }

  /// Another configuration may choose another overload, or another partial specialisation.
  void readRivals(const NamedDecl &declaration) {
    if (const auto *instance = dyn_cast<ClassTemplateSpecializationDecl>(&declaration)) {
      llvm::SmallVector<ClassTemplatePartialSpecializationDecl *> partials;
      instance->getSpecializedTemplate()->getPartialSpecializations(partials);
      for (const ClassTemplatePartialSpecializationDecl *partial : partials)
        readText({partial->getBeginLoc(), partial->getBraceRange().getBegin()});
    }
    const auto *function = dyn_cast<FunctionDecl>(&declaration);
    if (!function || isKernel(*function))
      return;
    for (const NamedDecl *found :
         function->getDeclContext()->getRedeclContext()->lookup(function->getDeclName()))
      if (const FunctionDecl *rival = found->getAsFunction();
          rival && !rival->isImplicit() && !source_.isLibrary(*rival) &&
          rival->getCanonicalDecl() != writtenForm(*function).getCanonicalDecl() &&
          rival->getCanonicalDecl() != function->getCanonicalDecl() && rival->getTypeSourceInfo()) {
        readText({found->getBeginLoc(), rival->getTypeSourceInfo()->getTypeLoc().getEndLoc()});
        for (const ParmVarDecl *parameter : rival->parameters())
          if (const auto *alias = parameter->getType().getNonReferenceType()->getAs<TypedefType>())
            add(alias->getDecl());
      }
  }

  void read(const NamedDecl &declaration) {
    // The lambda's text is read with the function around it.
    if (declaration.isImplicit() && !isa<FieldDecl>(declaration))
      return;
    const auto *function = dyn_cast<FunctionDecl>(&declaration);
    const NamedDecl &written = function ? writtenForm(*function) : declaration;
    note(configuration_.ofDeclaration(written));
    note(configuration_.ofText(written));
    readRivals(declaration);
    add(dyn_cast<CXXRecordDecl>(declaration.getDeclContext()));
    if (function)
      readDefaults(written, &written);
    else if (const auto *instance = dyn_cast<ClassTemplateSpecializationDecl>(&declaration))
      readDefaults(*instance->getSpecializedTemplate()->getTemplatedDecl(), nullptr);
    else if (const auto *constant = dyn_cast<VarTemplateSpecializationDecl>(&declaration))
      readDefaults(*constant->getSpecializedTemplate()->getTemplatedDecl(), nullptr);
    const auto *record = dyn_cast<CXXRecordDecl>(&declaration);
    if (!record) {
      readText(rangeOf(declaration));
      TraverseDecl(const_cast<NamedDecl *>(&declaration));
      return;
    }
    // Of a class, only the data and the functions that are used.
    text_ += concat(record->getKindName().str(), " ", record->getNameAsString(), " ");
    if (!record->hasDefinition() || record->isLambda())
      return;
    // Its layout may follow from a macro in it or just after it, or from a pragma.
    const CXXRecordDecl &defined = *record->getDefinition();
    if (const SourceRange braces = defined.getBraceRange(); braces.isValid()) {
      readText({defined.getInnerLocStart(), braces.getBegin()});
      // One that is empty here belongs to no member.
      for (const Preprocessing::MacroUse &use : directives_.usesIn(braces))
        if (llvm::none_of(defined.decls(), [&](const Decl *member) {
              return !member->isImplicit() &&
                     source_.contains(member->getSourceRange(), use.range.getBegin());
            }))
          note(configuration_.ofMacro(use));
      if (const auto next = Lexer::findNextToken(braces.getEnd(), source_.sources(),
                                                 source_.context().getLangOpts());
          next && next->is(tok::raw_identifier))
        readText(next->getLocation());
    }
    note(configuration_.ofPacking(defined));
    for (const CXXBaseSpecifier &base : record->bases()) {
      readText(base.getSourceRange());
      TraverseType(base.getType());
    }
    for (const FieldDecl *field : record->fields())
      add(field);
    add(record->hasUserDeclaredDestructor() ? record->getDestructor() : nullptr);
  }

  Dependencies finish() {
    // The list grows as it is read.
    for (size_t next = 0; next < declarations_.size();)
      read(*declarations_[next++]);
    found_.digest = digestOf(text_).substr(0, kShownDigits);
    return std::move(found_);
  }

  const Configuration configuration_;
  const SourceMap &source_;
  const Directives &directives_;
  llvm::SetVector<const NamedDecl *> declarations_;
  std::string text_;
  Dependencies found_;
  bool isWhole_ = false;
};

} // namespace

Dependencies dependenciesOf(const FunctionDecl &kernel, const UnitIndex &index) {
  return DependencyCollector(kernel, index).ofKernel(kernel);
}

Dependencies dependenciesOf(const Stmt &code, const FunctionDecl &function,
                            const UnitIndex &index) {
  return DependencyCollector(function, index).ofCode(code);
}

Dependencies dependenciesOf(const VarDecl &variable, const FunctionDecl &function,
                            const UnitIndex &index) {
  return DependencyCollector(function, index).ofVariable(variable);
}

std::optional<int64_t> settledConstantOf(const Expr *value, const FunctionDecl &function,
                                         const UnitIndex &index) {
  if (const VarDecl *variable = variableOf(value);
      variable && variable->isLocalVarDecl() && variable->getType()->isIntegerType() &&
      sizeOf(variable->getType(), index.context()) >= 4) {
    const Expr *definition =
        index.source().inactiveUseOf(variable->getName(), function.getSourceRange())
            ? nullptr
            : definitionAt(*variable, *value, index);
    return definition && !isInside(*value, *definition)
               ? settledConstantOf(definition, function, index)
               : std::nullopt;
  }
  const auto number = constantOf(value, index.context());
  return number && dependenciesOf(*value, function, index).variations.empty() ? number
                                                                              : std::nullopt;
}

} // namespace cuperf
