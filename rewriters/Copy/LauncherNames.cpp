#include "rewriters/Copy/LauncherNames.h"

#include "Frontend/RawTokens.h"
#include "Kernel/Facts/Directives.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"

#include <clang/AST/DeclTemplate.h>
#include <clang/AST/DynamicRecursiveASTVisitor.h>

using namespace clang;

namespace cuperf {
namespace {

/// What the first word of each name stands for. The kernel's text is copied as it is, while a
/// helper's types are spelled from the outermost scope.
struct Meanings : DynamicRecursiveASTVisitor {
  std::multimap<std::string, const NamedDecl *> byWord;
  bool isInKernel = false, hasUsingDirective = false;

  void add(const NamedDecl *named, bool isQualified) {
    if (named && isInKernel && !isQualified)
      byWord.emplace(simpleName(*named), named);
  }

  bool addType(const NamedDecl *named, bool isQualified) {
    add(named, isQualified);
    if (!named || named->getParentFunctionOrMethod())
      return true;
    for (const DeclContext *scope = named->getDeclContext(); scope; scope = scope->getParent())
      if (const auto *outer = dyn_cast<NamedDecl>(scope); outer && outer->getIdentifier())
        named = outer;
    byWord.emplace(simpleName(*named), named);
    return true;
  }

  bool VisitUsingDirectiveDecl(UsingDirectiveDecl *) override { return hasUsingDirective = true; }
  bool VisitDeclRefExpr(DeclRefExpr *use) override {
    const ValueDecl *named = use->getDecl();
    if (!isa<FunctionDecl, NonTypeTemplateParmDecl>(named) && !named->getParentFunctionOrMethod())
      add(named, use->hasQualifier());
    else if (isa<UsingShadowDecl>(use->getFoundDecl()) ||
             (hasUsingDirective && isa<FunctionDecl>(named)))
      add(use->getFoundDecl()->getUnderlyingDecl(), use->hasQualifier());
    return true;
  }
  bool VisitTypedefTypeLoc(TypedefTypeLoc type) override {
    return addType(type.getDecl(), type.getQualifierLoc().hasQualifier());
  }
  bool VisitTagTypeLoc(TagTypeLoc type) override {
    return addType(type.getDecl(), type.getQualifierLoc().hasQualifier());
  }
  bool VisitUsingTypeLoc(UsingTypeLoc type) override {
    return addType(type.getDecl()->getUnderlyingDecl(), type.getQualifierLoc().hasQualifier());
  }
  bool VisitTemplateSpecializationTypeLoc(TemplateSpecializationTypeLoc type) override {
    const TemplateDecl *generic = type.getTypePtr()->getTemplateName().getAsTemplateDecl();
    return isa_and_nonnull<TemplateTemplateParmDecl>(generic) ||
           addType(generic, type.getQualifierLoc().hasQualifier());
  }
  bool TraverseNestedNameSpecifierLoc(NestedNameSpecifierLoc scope) override {
    if (const NestedNameSpecifier name = scope.getNestedNameSpecifier();
        name.getKind() == NestedNameSpecifier::Kind::Namespace)
      add(name.getAsNamespaceAndPrefix().Namespace, bool(name.getAsNamespaceAndPrefix().Prefix));
    return DynamicRecursiveASTVisitor::TraverseNestedNameSpecifierLoc(scope);
  }
};

/// What is declared after the kernel is after its launcher too.
bool precedes(const Decl &declared, const FunctionDecl &kernel) {
  const SourceLocation where = declared.getCanonicalDecl()->getLocation();
  return where.isInvalid() || kernel.getASTContext().getSourceManager().isBeforeInTranslationUnit(
                                  where, kernel.getEndLoc());
}

void addVisible(const DeclContext &scope, DeclarationName name, const FunctionDecl &kernel,
                std::set<const DeclContext *> &visited, std::vector<const NamedDecl *> &found) {
  if (!visited.insert(scope.getPrimaryContext()).second)
    return;
  llvm::copy_if(scope.lookup(name), std::back_inserter(found),
                [&](const NamedDecl *each) { return precedes(*each, kernel); });
  for (const UsingDirectiveDecl *directive : scope.using_directives())
    if (precedes(*directive, kernel))
      addVisible(*directive->getNominatedNamespace(), name, kernel, visited, found);
}

/// What the word stands for next to the kernel.
std::vector<const NamedDecl *> lookUp(const std::string &word, const FunctionDecl &kernel) {
  if (const FunctionTemplateDecl *generic = kernel.getDescribedFunctionTemplate())
    for (const NamedDecl *parameter : *generic->getTemplateParameters())
      if (simpleName(*parameter) == word)
        return {parameter};
  std::set<const DeclContext *> visited;
  std::vector<const NamedDecl *> found;
  for (const DeclContext *scope = kernel.getDeclContext(); scope && found.empty();
       scope = scope->getParent())
    addVisible(*scope->getRedeclContext(), &kernel.getASTContext().Idents.get(word), kernel,
               visited, found);
  return found;
}

const Decl *entityOf(const NamedDecl &named) {
  const NamedDecl *entity = named.getUnderlyingDecl();
  if (const auto *generic = dyn_cast<TemplateDecl>(entity); generic && generic->getTemplatedDecl())
    entity = generic->getTemplatedDecl();
  else if (const auto *instance = dyn_cast<ClassTemplateSpecializationDecl>(entity))
    entity = instance->getSpecializedTemplate()->getTemplatedDecl();
  else if (const auto *value = dyn_cast<VarTemplateSpecializationDecl>(entity))
    entity = value->getSpecializedTemplate()->getTemplatedDecl();
  else if (const auto *function = dyn_cast<FunctionDecl>(entity))
    entity = &writtenForm(*function);
  return entity->getCanonicalDecl();
}

} // namespace

void requireSameMeanings(const Specialisation &owner, const std::string &code,
                         const std::set<std::string> &declared) {
  const RewriteContext &context = owner.context;
  Meanings meanings;
  for (const FunctionDecl *kernel : owner.originals.kernels) {
    const FunctionDecl &instance = kernel == &owner.written ? context.kernel : *kernel;
    std::set<const FunctionDecl *> functions = {&instance};
    forEachReachable(instance, context.source, [&](const Stmt &, const FunctionDecl &function) {
      functions.insert(&function);
    });
    for (const FunctionDecl *function : functions) {
      meanings.isInKernel =
          context.source.contains(kernel->getSourceRange(), function->getLocation());
      meanings.TraverseTypeLoc(function->getFunctionTypeLoc());
      meanings.TraverseStmt(function->getBody());
      for (const Expr *bound : launchBoundsArgumentsOf(*function))
        meanings.TraverseStmt(const_cast<Expr *>(bound));
    }
  }
  Strings words;
  std::string_view before;
  for (const std::vector<RawToken> tokens = rawTokensOf(code); const RawToken &token : tokens)
    if (!isOneOf(std::exchange(before, token.text), {"::", ".", "->"}) && token.isWord)
      words.push_back(token.text);
  for (const std::string &word : context.index.directives().closureOf(words)) {
    const auto refuse = [&](SourceLocation where) {
      throw Refusal(context.source.locate(where), "the launcher needs `", word,
                    "`, which would mean something else there");
    };
    // What it pastes together cannot be looked up.
    for (const Directives::MacroLine &line : context.index.directives().linesOf(word))
      if (llvm::is_contained(line.tokens, "##") && !context.source.isLibrary(line.where))
        refuse(line.where);
    if (isOneOf(word, {"__func__", "__FUNCTION__", "__PRETTY_FUNCTION__"}))
      refuse(owner.written.getLocation());
    for (const FunctionDecl *kernel : owner.originals.kernels)
      if (context.index.directives().changesBetween(word, kernel->getBeginLoc(),
                                                    owner.lastWritten().getEndLoc()))
        refuse(kernel->getLocation());
    for (const auto &[_, meant] : llvm::make_range(meanings.byWord.equal_range(word)))
      if (declared.contains(word) ||
          llvm::none_of(lookUp(word, owner.written),
                        [&](const NamedDecl *each) { return entityOf(*each) == entityOf(*meant); }))
        refuse(context.source.isLibrary(meant->getLocation()) ? owner.written.getLocation()
                                                              : meant->getLocation());
  }
}

} // namespace cuperf
