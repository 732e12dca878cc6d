#include "rewriters/Copy/Launches.h"

#include "Kernel/Facts/Configuration.h"
#include "Kernel/Facts/Copies.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Directives.h"
#include "Kernel/Facts/Uses.h"
#include "rewriters/Copy/Redirection.h"

#include <clang/AST/DeclTemplate.h>

using namespace clang;

namespace cuperf {
namespace {

void addOnce(Strings &list, const std::string &text) {
  if (!llvm::is_contained(list, text))
    list.push_back(text);
}

} // namespace

Launches::Launches(const RewriteContext &context, const std::optional<Steps> &steps, Fusion fusion)
    : context_(context), written_(writtenForm(context.kernel)), steps_(steps),
      fusion_(std::move(fusion)) {
  requireCopyable();
  readConfiguration();
  for (const FunctionDecl *kernel : llvm::drop_begin(fusion_.kernels)) {
    const RewriteContext own = context.contextOf(*kernel);
    requirePlainDeclaration(own);
    for (const Launches alone(own, std::nullopt, fusionOf(*kernel));
         const UnitIndex::Reference &launch : alone.launches_)
      followers_.insert(launch.call);
  }
  findLaunches();
  if (steps_)
    testSteppedArguments();
}

void requirePlainDeclaration(const RewriteContext &context) {
  const FunctionDecl &written = writtenForm(context.kernel);
  const Location &where = context.models.front().where;
  const FunctionTemplateDecl *generic = written.getDescribedFunctionTemplate();
  const auto isUnnamedOrPack = [](const NamedDecl *each) {
    return each->getName().empty() || each->isParameterPack();
  };
  if (!written.getLexicalDeclContext()->getRedeclContext()->isFileContext() ||
      written.getQualifier() || written.getLocation().isMacroID() ||
      !written.getReturnType()->isVoidType() || written.getTrailingRequiresClause() ||
      llvm::any_of(written.parameters(), isUnnamedOrPack) ||
      (generic && (generic->getTemplateParameters()->getRequiresClause() ||
                   llvm::any_of(*generic->getTemplateParameters(), isUnnamedOrPack))))
    throw Refusal(where, "the kernel's declaration cannot be copied for a generated kernel");
  if (written.isFunctionTemplateSpecialization() ||
      (generic && llvm::any_of(generic->specializations(), [](const FunctionDecl *instance) {
         return instance->getTemplateSpecializationKind() == TSK_ExplicitSpecialization;
       })))
    throw Refusal(where,
                  "the template has explicit specialisations, which its launches may choose");
  // The body's directives are resolved in the copy, but the parameters are copied as they stand.
  const std::string head =
      context.source.textOf({written.getBeginLoc(), written.getBody()->getBeginLoc()});
  for (const std::string_view line : splitLines(head))
    if (trim(line).starts_with('#'))
      throw Refusal(where, "the kernel's declaration has preprocessor directives");
}

/// The launcher copies the arguments once more, even where it falls back.
void Launches::requireCopyable() const {
  for (const FunctionDecl *instance : context_.instances())
    for (const ParmVarDecl *parameter : instance->parameters())
      if (const CXXRecordDecl *record = parameter->getType()->getAsCXXRecordDecl();
          record && record->hasDefinition() && !context_.source.isLibrary(*record) &&
          (record->hasNonTrivialCopyConstructor() || record->hasNonTrivialDestructor()))
        throw Refusal(context_.source.locate(parameter->getLocation()), "a launcher would copy `",
                      parameter->getNameAsString(),
                      "` again, which runs its copy constructor or destructor");
}

void Launches::readConfiguration() {
  const Location &where = context_.models.front().where;
  for (const FunctionDecl *declaration : written_.redecls())
    for (const auto &use : context_.index.directives().usesIn(
             {declaration->getBeginLoc(), declaration->getLocation()}))
      if (isOneOf(use.name->getName(), {"__cluster_dims__", "__block_size__"}))
        throw Refusal(where, "`", use.name->getName().str(), "` changes what a launch means");
  const Configuration configuration(context_.kernel, context_.index);
  // The launcher copies each parameter's text, and a macro that is empty here is no part of that.
  for (const auto &use : context_.index.directives().usesIn(
           {written_.getLocation(), written_.getBody()->getBeginLoc()}))
    if (const auto variation = configuration.ofMacro(use);
        variation && llvm::none_of(written_.parameters(), [&](const ParmVarDecl *parameter) {
          return context_.source.contains(parameter->getSourceRange(), use.range.getBegin());
        }))
      throw Refusal(variation->remark("and the launcher's parameters would not follow it"));
  if (const auto rival = configuration.ofDeclaration(written_))
    throw Refusal(rival->remark("and its launches would still go to this one's launcher"));
  for (const Variation &variation : context_.dependencies().variations)
    testFor(variation);
}

void Launches::testFor(const Variation &variation) {
  if (!variation.isTestable())
    throw Refusal(variation.remark("which cannot be tested for at compile time"));
  if (variation.kind == Variation::Kind::Type && !variation.constantTest.empty() &&
      !context_.index.context().getLangOpts().CPlusPlus17)
    throw Refusal(variation.remark("and a test for that needs C++17"));
  for (const std::string &test : variation.directiveTests)
    addOnce(directiveTests, test);
  if (!variation.constantTest.empty())
    addOnce(constantTests, variation.constantTest);
}

/// With another macro or type in it, an argument may no longer grow by the same amount.
void Launches::testSteppedArguments() {
  for (const UnitIndex::Reference &launch : launches_) {
    const auto loop = std::get<LaunchLoop>(launchLoopOf(launch, context_.index));
    for (const Steps::Argument &stepped : steps_->arguments)
      for (const Expr *part : loop.partsOf(*launch.call->getArg(stepped.position))) {
        const bool hasMacro = !context_.index.directives().usesIn(part->getSourceRange()).empty();
        const Dependencies used = dependenciesOf(*part, context_.kernel, context_.index);
        // The value of a variable is passed as it is, and what a pointer points to has no say.
        for (const Variation &variation : used.variations)
          if (variation.kind == Variation::Kind::Type ? !part->getType()->isPointerType()
                                                      : hasMacro)
            testFor(variation);
      }
  }
}

bool Launches::canRedirect(const UnitIndex::Reference &reference) {
  const CUDAKernelCallExpr *launch = hostLaunchOf(reference, written_, context_.index);
  if (!launch)
    return false;
  // The launcher is there only where the kernel's definition is.
  const Directives &directives = context_.index.directives();
  if (written_.getFirstDecl() != &written_ &&
      !llvm::all_of(directives.around(written_.getLocation()), [&](const auto *conditional) {
        return llvm::is_contained(directives.around(launch->getBeginLoc()), conditional);
      }))
    return false;
  // With other types, the same text may launch an overload.
  if (!written_.getDeclContext()
           ->getRedeclContext()
           ->lookup(written_.getDeclName())
           .isSingleResult() &&
      dependenciesOf(*launch, *reference.user, context_.index).find({Variation::Kind::Type}))
    return false;
  // In a template, the same text may launch an overload.
  for (const UnitIndex::LaunchSite &site : context_.index.launchSites())
    if (site.call->getBeginLoc() == launch->getBeginLoc() &&
        (!site.call->getDirectCallee() || !site.call->getDirectCallee()->getDefinition() ||
         &writtenForm(*site.call->getDirectCallee()->getDefinition()) != &written_))
      return false;
  try {
    SourceEditor trial(context_.source);
    redirect(reference, "trial", trial);
  } catch (const Refusal &) {
    return false;
  }
  const SourceManager &sources = context_.source.sources();
  if (sources.isBeforeInTranslationUnit(written_.getEndLoc(), launch->getBeginLoc()))
    return true;
  const FunctionDecl *first = written_.getFirstDecl();
  if (!sources.isWrittenInSameFile(first->getEndLoc(), written_.getLocation()) ||
      !first->getLexicalDeclContext()->isFileContext() ||
      first->getMinRequiredArguments() != first->getNumParams())
    return false;
  prototype = first;
  return true;
}

void Launches::findLaunches() {
  const bool isInHeader = !context_.source.sources().isInMainFile(written_.getLocation());
  isExported = !isInHeader && !steps_ && !isFused() && &written_ == &context_.kernel &&
               !written_.isExternC() && written_.isExternallyVisible() &&
               context_.program.launchedElsewhere.contains(written_.getNameAsString());
  passesStream = isInHeader || isExported;
  // In a template, one text serves every instantiation.
  std::set<SourceLocation> kept;
  const auto placeOf = [&](const UnitIndex::Reference &reference) {
    return context_.source.sources().getSpellingLoc(reference.location);
  };
  for (const RewriteContext &instance : context_.instantiations())
    for (const UnitIndex::Reference &reference : context_.index.referencesTo(instance.kernel))
      if (canRedirect(reference))
        launches_.push_back(reference);
      else
        kept.insert(placeOf(reference));
  llvm::erase_if(launches_, [&](const auto &each) { return kept.contains(placeOf(each)); });
  for (const UnitIndex::Reference &launch : launches_)
    passesStream |= hasStreamOrSharedBytes(*cast<CUDAKernelCallExpr>(launch.call));
  const Location &where = context_.models.front().where;
  if (launches_.empty() && !isExported)
    throw Refusal(where, kNoLaunchToEdit);
}

void Launches::redirect(const UnitIndex::Reference &reference, const std::string &name,
                        SourceEditor &editor) const {
  const auto &launch = *cast<CUDAKernelCallExpr>(reference.call);
  if (isFused()) {
    const LaunchChain chain = launchChainFrom(reference, context_.index, fusion_.kernels.size());
    if (chain.empty() || fusionOf(chain, context_.index) != fusion_ ||
        !llvm::all_of(llvm::drop_begin(chain),
                      [&](const CallExpr *each) { return followers_.contains(each); }))
      throw Refusal(
          context_.source.locate(launch.getBeginLoc()),
          "this launch is not followed by the same launches as the others that would be fused");
    return redirectChain(chain, fusion_, name, passesStream, editor);
  }
  Redirection redirection{name, passesStream};
  if (steps_) {
    const auto found = launchLoopOf(reference, context_.index);
    const auto *loop = std::get_if<LaunchLoop>(&found);
    if (!loop || stepsOf(*loop) != *steps_)
      throw Refusal(
          context_.source.locate(launch.getBeginLoc()),
          "this launch is not in the same kind of host loop as the kernel's other launches");
    redirection.moreArguments = stepArguments(*loop, editor);
    redirection.prefix = concat(loop->counter->getNameAsString(), loop->descends ? " -= " : " += ");
  }
  redirectLaunch(launch, redirection, editor, context_.source);
}

EditSet Launches::redirectedTo(const std::string &launcher, std::set<std::string> &digests) const {
  SourceEditor editor(context_.source);
  for (const UnitIndex::Reference &launch : launches_) {
    redirect(launch, launcher, editor);
    if (steps_)
      digests.insert(digestOfLoop(launch, 0, context_.index));
  }
  return editor.edits();
}

} // namespace cuperf
