#include "rewriters/Grid/Dispatch.h"

#include "Edit/Formatter.h"
#include "Frontend/RawTokens.h"
#include "Kernel/Facts/Configuration.h"
#include "Kernel/Facts/Copies.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Uses.h"
#include "rewriters/Grid/Algebra.h"
#include "rewriters/Grid/CopyText.h"
#include "rewriters/Grid/Redirection.h"

#include <clang/AST/DeclTemplate.h>

using namespace clang;

namespace cuperf::grid {
namespace {

void addOnce(Strings &list, const std::string &text) {
  if (!llvm::is_contained(list, text))
    list.push_back(text);
}

} // namespace

Dispatch::Dispatch(RewriteContext &context, Attempt &attempt, Names &names,
                   const std::optional<Steps> &steps)
    : context_(context), attempt_(attempt), names_(names), written_(writtenForm(context.kernel)),
      steps_(steps) {
  requirePlainDeclaration();
  requireCopyable();
  readConfiguration();
  findLaunches();
  if (steps_)
    testSteppedArguments();
  offer("dim3", names_("grid"));
  offer("dim3", names_("block"));
  for (const auto &[position, stride] : steps.value_or(Steps()).arguments)
    if (!stride)
      offer("long long",
            strides_.emplace_back(strideNameOf(*written_.getParamDecl(position), names)));
}

/// The host function's tests name buffers as the original does.
std::string Dispatch::nameOf(unsigned position, bool forKernel) const {
  const ParmVarDecl &parameter = *context_.kernel.getParamDecl(position);
  const bool isStepped =
      steps_ && llvm::any_of(steps_->arguments, [&](const Steps::Argument &each) {
        return each.position == position;
      });
  return isStepped && (forKernel || !parameter.getType()->isPointerType())
             ? firstNameOf(parameter, names_)
             : written_.getParamDecl(position)->getNameAsString();
}

void Dispatch::requirePlainDeclaration() const {
  const Location &where = context_.models.front().where;
  const FunctionTemplateDecl *generic = written_.getDescribedFunctionTemplate();
  const auto isUnnamedOrPack = [](const NamedDecl *each) {
    return each->getName().empty() || each->isParameterPack();
  };
  if (!written_.getLexicalDeclContext()->getRedeclContext()->isFileContext() ||
      written_.getQualifier() || written_.getLocation().isMacroID() ||
      !written_.getReturnType()->isVoidType() || written_.getTrailingRequiresClause() ||
      llvm::any_of(written_.parameters(), isUnnamedOrPack) ||
      (generic && (generic->getTemplateParameters()->getRequiresClause() ||
                   llvm::any_of(*generic->getTemplateParameters(), isUnnamedOrPack))))
    throw Refusal(where, "the kernel's declaration cannot be repeated for a second kernel");
  if (written_.isFunctionTemplateSpecialization() ||
      (generic && llvm::any_of(generic->specializations(), [](const FunctionDecl *instance) {
         return instance->getTemplateSpecializationKind() == TSK_ExplicitSpecialization;
       })))
    throw Refusal(where,
                  "the template has explicit specialisations, which its launches may choose");
  const std::string definition = context_.source.textOf(written_.getSourceRange());
  for (const std::string_view line : splitLines(definition))
    if (trim(line).starts_with('#') && !trim(trim(line).substr(1)).starts_with("pragma"))
      throw Refusal(where, "the kernel has preprocessor directives, so other builds or a copy of "
                           "it may mean something else");
}

/// The kernel's text and its arguments are each copied once more.
void Dispatch::requireCopyable() const {
  for (const char *macro : {"__LINE__", "__COUNTER__"})
    if (context_.dependencies().macros.contains(macro))
      throw Refusal(context_.models.front().where, "`", macro,
                    "` would be another number in a second kernel");
  forEach<PredefinedExpr>(context_.kernel.getBody(), [&](const PredefinedExpr &name) {
    context_.refuse(name, "a second kernel would have another name");
  });
  const Stmt &body = *context_.kernel.getBody();
  forEach<DeclRefExpr>(&body, [&](const DeclRefExpr &name) {
    const SourceManager &sources = context_.source.sources();
    if (name.getDecl()->getParentFunctionOrMethod() &&
        sources.isWrittenInScratchSpace(sources.getSpellingLoc(name.getLocation())))
      context_.refuse(name, "a macro puts the name of `", name.getDecl()->getNameAsString(),
                      "` together, which hides its uses");
  });
  std::string text = context_.source.textOf(body.getSourceRange());
  const Directives &directives = context_.index.directives();
  for (const Preprocessing::MacroUse &use : directives.usesIn(body.getSourceRange()))
    text += "\n" + directives.lineOf(*use.definition).text;
  for (const RawToken &token : rawTokensOf(text))
    if (isOneOf(token.text, {"decltype", "typeof", "__typeof", "__typeof__"}))
      context_.refuse(body,
                      "a second kernel declares variables as constants or references, which `",
                      token.text, "` may show");
  for (const ParmVarDecl *parameter : context_.kernel.parameters())
    if (const CXXRecordDecl *record = parameter->getType()->getAsCXXRecordDecl();
        record && record->hasDefinition() && !context_.source.isLibrary(*record) &&
        (record->hasNonTrivialCopyConstructor() || record->hasNonTrivialDestructor()))
      throw Refusal(context_.source.locate(parameter->getLocation()), "a launcher would copy `",
                    parameter->getNameAsString(), "` once more, which runs code of its class");
}

void Dispatch::readConfiguration() {
  const Location &where = context_.models.front().where;
  for (const FunctionDecl *declaration : written_.redecls())
    for (const auto &use : context_.index.directives().usesIn(
             {declaration->getBeginLoc(), declaration->getLocation()}))
      if (isOneOf(use.name->getName(), {"__cluster_dims__", "__block_size__"}))
        throw Refusal(where, "`", use.name->getName().str(), "` changes what a launch means");
  if (const auto rival = Configuration(context_.kernel, context_.index).ofDeclaration(written_))
    throw Refusal(rival->remark("and its launches would still go to this one's launcher"));
  for (const Variation &variation : context_.dependencies().variations)
    testFor(variation);
}

void Dispatch::testFor(const Variation &variation) {
  if (!variation.isTestable())
    throw Refusal(variation.remark("which cannot be tested for at compile time"));
  if (variation.kind == Variation::Kind::Type && !variation.constantTest.empty() &&
      !context_.index.context().getLangOpts().CPlusPlus17)
    throw Refusal(variation.remark("and a test for that needs C++17"));
  for (const std::string &test : variation.directiveTests)
    addOnce(directiveTests_, test);
  if (!variation.constantTest.empty())
    addOnce(constantTests_, variation.constantTest);
}

/// With another macro or type in it, an argument may no longer grow by the same amount.
void Dispatch::testSteppedArguments() {
  for (const UnitIndex::Reference &launch : launches_)
    for (const Steps::Argument &stepped : steps_->arguments) {
      const Expr &argument = *launch.call->getArg(stepped.position);
      const bool hasMacro = !context_.index.directives().usesIn(argument.getSourceRange()).empty();
      const Dependencies used = dependenciesOf(argument, context_.kernel, context_.index);
      // The value of a variable is passed as it is, and what a pointer points to has no say.
      for (const Variation &variation : used.variations)
        if (variation.kind == Variation::Kind::Type ? !argument.getType()->isPointerType()
                                                    : hasMacro)
          testFor(variation);
    }
}

bool Dispatch::canRedirect(const UnitIndex::Reference &reference) {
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
  prototype_ = first;
  return true;
}

void Dispatch::findLaunches() {
  const bool isInHeader = !context_.source.sources().isInMainFile(written_.getLocation());
  isExported_ = !isInHeader && !steps_ && &written_ == &context_.kernel && !written_.isExternC() &&
                written_.isExternallyVisible() &&
                context_.program.launchedElsewhere.contains(written_.getNameAsString());
  passesStream_ = isInHeader || isExported_;
  for (const RewriteContext &instance : context_.instantiations())
    for (const UnitIndex::Reference &reference : context_.index.referencesTo(instance.kernel)) {
      if (!canRedirect(reference))
        continue;
      launches_.push_back(reference);
      passesStream_ |= hasStreamOrSharedBytes(*cast<CUDAKernelCallExpr>(reference.call));
    }
  const Location &where = context_.models.front().where;
  if (launches_.empty() && !isExported_)
    throw Refusal(where, kNoLaunchToEdit);
}

/// A launch that the runtime would reject must go on being rejected, and one whose indexes would
/// wrap around must go on doing that.
void Dispatch::requireValidLaunch() {
  const auto isFree = [&](const char *size, char axis) {
    return !llvm::is_contained(conditions_, concat(names_(size), ".", axis, " == 1"));
  };
  Strings tests;
  Strings threads;
  for (const char axis : {'x', 'y', 'z'})
    if (isFree("block", axis))
      threads.push_back(concat(names_("block"), ".", axis));
  Strings limits = {concat(ArchLimits::kMaxThreadsPerBlock)};
  if (const auto bounds = launchBoundsArgumentsOf(written_); !bounds.empty()) {
    const SourceRange bound = bounds.front()->getSourceRange();
    const bool isOwn = attempt_.editor.isEditable(bound) &&
                       context_.source.contains(written_.getSourceRange(), bound.getBegin());
    limits.push_back(isOwn ? concat("(size_t)(", attempt_.editor.copy(bound), ")")
                           : concat(launchBoundsOf(context_.kernel).at(0)));
  }
  // Less one, a size of zero is out of range too.
  for (const std::string &limit : threads.empty() ? Strings() : limits)
    tests.push_back(
        concat(threads.size() > 1 ? "(size_t)" : "", join(threads, " * "), " - 1 < ", limit));
  if (isFree("block", 'z'))
    tests.push_back(names_.fill("$block.z <= 64"));
  if (isFree("grid", 'x'))
    tests.push_back(names_.fill(isFree("block", 'x') ? "(size_t)$grid.x * $block.x - 1 < (1u << 31)"
                                                     : "$grid.x - 1 < (1u << 31) - 1"));
  for (const char axis : {'y', 'z'})
    if (isFree("grid", axis))
      tests.push_back(concat(names_("grid"), ".", axis, " - 1 < ", ArchLimits::kMaxGridHeight));
  if (passesStream_)
    tests.push_back(
        concat(names_("sharedBytes"), sharedBytes_ == 0 ? " == " : " <= ", sharedBytes_));
  conditions_.insert(conditions_.begin(), tests.begin(), tests.end());
}

void Dispatch::redirect(const UnitIndex::Reference &reference, const std::string &name,
                        SourceEditor &editor) const {
  const auto &launch = *cast<CUDAKernelCallExpr>(reference.call);
  Redirection redirection{name, passesStream_};
  if (steps_) {
    const auto found = launchLoopOf(reference, context_.index);
    const auto *loop = std::get_if<LaunchLoop>(&found);
    if (!loop || stepsOf(*loop) != *steps_)
      throw Refusal(context_.source.locate(launch.getBeginLoc()), "the launch is in no such loop");
    redirection.moreArguments = stepArguments(*loop, editor);
    redirection.prefix = concat(loop->counter->getNameAsString(), loop->descends ? " -= " : " += ");
  }
  redirectLaunch(launch, redirection, editor, context_.source);
}

void Dispatch::compute(const std::string &statements) { addOnce(statements_, statements); }
void Dispatch::require(const std::string &condition) { addOnce(conditions_, condition); }

void Dispatch::prefer(const std::string &condition) { addOnce(preferences_, condition); }

void Dispatch::specialise(const VarDecl &parameter, int64_t value) {
  specialised_[&parameter] = value;
  require(concat(parameter.getNameAsString(), " == ", value));
}

std::string Dispatch::templateHeader(Strings parameters, const Strings &last) const {
  if (const FunctionTemplateDecl *generic = written_.getDescribedFunctionTemplate())
    for (const NamedDecl *parameter : *generic->getTemplateParameters())
      parameters.push_back(attempt_.editor.copy(parameter->getSourceRange()));
  llvm::append_range(parameters, last);
  return parameters.empty() ? "" : concat("template <", join(parameters, ", "), ">\n");
}

std::string Dispatch::templateArguments(Strings arguments) const {
  if (const FunctionTemplateDecl *generic = written_.getDescribedFunctionTemplate())
    for (const NamedDecl *parameter : *generic->getTemplateParameters())
      arguments.push_back(parameter->getNameAsString());
  return arguments.empty() ? "" : concat("<", join(arguments, ", "), ">");
}

std::string Dispatch::parameterText(unsigned position, bool forKernel) const {
  const ParmVarDecl &parameter = *written_.getParamDecl(position);
  std::string text = attempt_.editor.copy(parameter.getSourceRange());
  const size_t name = attempt_.editor.requireSpan(parameter.getLocation()).begin -
                      attempt_.editor.requireSpan(parameter.getSourceRange()).begin;
  text.replace(name, parameter.getName().size(), nameOf(position, forKernel));
  if (constexpr std::string_view kOnlyForKernels = "__grid_constant__"; !forKernel)
    return findWord(text, kOnlyForKernels) == std::string::npos
               ? text
               : text.erase(findWord(text, kOnlyForKernels), kOnlyForKernels.size());
  text = trim(text.substr(0, text.find('=', name)));
  if (restricted_.contains(context_.kernel.getParamDecl(position)) &&
      parameter.getOriginalType()->isPointerType() && !parameter.getType().isRestrictQualified() &&
      findWord(text, "__restrict__") == std::string::npos)
    text.insert(name, " __restrict__ ");
  return text;
}

std::string Dispatch::signature(const std::string &name) {
  Strings parameters = {names_.fill("dim3 $grid, dim3 $block")};
  if (passesStream_)
    parameters.push_back(names_.fill("size_t $sharedBytes, cudaStream_t $stream"));
  if (steps_)
    parameters.push_back("long long " + names_("steps"));
  for (const std::string &stride : strides_)
    parameters.push_back("long long " + stride);
  for (unsigned position = 0; position < written_.getNumParams(); ++position)
    parameters.push_back(parameterText(position, false));
  // Inline, so that a configuration that never launches the kernel draws no warning.
  return concat(templateHeader({}), isExported_ ? "" : "static inline ", steps_ ? "int " : "void ",
                name, "(", join(parameters, ", "), ")");
}

/// A template's code is compiled in every configuration, except where it depends on a parameter.
Strings Dispatch::deferConfiguredTypes(std::string &code) {
  const Directives &directives = context_.index.directives();
  const auto isConfigured = [&](const std::string &macro) {
    return context_.dependencies().macros.contains(macro) &&
           llvm::any_of(context_.dependencies().variations, [&](const Variation &each) {
             return each.kind == Variation::Kind::Type && each.name == concat("`", macro, "`") &&
                    !each.constantTest.empty() && each.constantTest.find('*') == std::string::npos;
           });
  };
  const auto isAlias = [&](const std::string &word) {
    const DeclarationName name(&context_.index.context().Idents.get(word));
    for (const DeclContext *scope = written_.getDeclContext(); scope; scope = scope->getParent())
      if (const auto found = scope->getRedeclContext()->lookup(name); !found.empty())
        return isa<TypedefNameDecl>(found.front()) &&
               llvm::any_of(
                   directives.usesIn(found.front()->getSourceRange()),
                   [&](const auto &use) { return isConfigured(use.name->getName().str()); });
    return false;
  };
  Strings parameters;
  const std::vector<RawToken> tokens = rawTokensOf(code);
  for (size_t at = tokens.size(); at-- > 0;) {
    const std::string &word = tokens[at].text;
    if (!tokens[at].isWord || (at > 0 && isOneOf(tokens[at - 1].text, {"::", ".", "->"})) ||
        !(isConfigured(word) || isAlias(word)))
      continue;
    const std::string &parameter = names_(word + "_");
    addOnce(parameters, concat("class ", parameter, " = ", word));
    code.replace(tokens[at].offset, word.size(), parameter);
  }
  return parameters;
}

std::string Dispatch::kernelText(const NewKernel &kernel, const std::string &name,
                                 Strings &arguments) {
  Strings parameters;
  std::string constants;
  for (const ParmVarDecl *parameter : context_.kernel.parameters()) {
    const unsigned position = parameter->getFunctionScopeIndex();
    if (!names_.isUsed(nameOf(position, true), kernel.body))
      continue;
    if (const auto fixed = specialised_.find(parameter); fixed != specialised_.end()) {
      constants += concat("constexpr ", parameterText(position, true), " = ", fixed->second, ";\n");
      continue;
    }
    parameters.push_back(parameterText(position, true));
    arguments.push_back(nameOf(position, false));
  }
  for (const auto &[type, offered] : offered_)
    if (names_.isUsed(offered, kernel.body)) {
      parameters.push_back(concat(type, " ", offered));
      arguments.push_back(type == "int" ? "(int)" + offered : offered);
    }
  std::string code =
      concat("(", join(parameters, ", "), ") {\n", constants, trim(kernel.body), "\n}\n");
  Strings deferred = deferConfiguredTypes(code);
  // A template is not compiled where its launch is discarded.
  if (!constantTests_.empty() && templateHeader(kernel.templateParameters, deferred).empty())
    deferred = {"int = 0"};
  return concat(join(attempt_.comments(kernel.why), "\n"), "\n",
                templateHeader(kernel.templateParameters, deferred),
                "static __global__ void __launch_bounds__(", kernel.launchBounds, ") ", name, code);
}

/// The user's macros must not reach the words that the rewrite brought in.
void Dispatch::requireOwnWords(const std::string &code) const {
  const std::vector<RawToken> tokens = rawTokensOf(code);
  std::set<std::string> own = context_.dependencies().macros;
  for (const RawToken &token : rawTokensOf(context_.source.textOf(written_.getSourceRange())))
    own.insert(token.text);
  for (const auto [token, next] : llvm::zip(tokens, llvm::drop_begin(tokens)))
    for (const Directives::MacroLine &line : context_.index.directives().linesOf(token.text))
      if (!own.contains(token.text) && !line.undefines &&
          (!line.isFunctionLike || next.text == "(") &&
          context_.source.sources().isBeforeInTranslationUnit(line.where, written_.getEndLoc()))
        throw Refusal(context_.source.locate(line.where), "the new code needs `", token.text,
                      "`, which this macro would replace");
}

std::string Dispatch::choiceText(const std::string &name, const Strings &arguments,
                                 const std::vector<Variant> &variants) {
  const bool weighs = !preferences_.empty() || llvm::any_of(variants, [](const Variant &each) {
    return !each.paysWhere.empty();
  });
  const bool areExclusive = !variants.back().condition.empty();
  std::string fastest;
  Strings launches;
  for (const auto [position, variant] : llvm::enumerate(variants)) {
    const bool isLast = position + 1 == variants.size();
    if (position == 0 || variant.paysWhere != variants[position - 1].paysWhere)
      fastest += variant.paysWhere.empty() ? concat(position + 1)
                                           : concat(variant.paysWhere, " ? ", position + 1, " : ");
    Strings tests;
    if (weighs && !areExclusive)
      tests.push_back(concat(names_("variant"), " <= ", position + 1));
    if (!variant.condition.empty())
      tests.push_back(variant.condition);
    launches.push_back(concat(isLast ? "" : concat("if (", join(tests, " && "), ")\n"), name,
                              templateArguments(variant.templateArguments), "<<<", variant.grid,
                              ", ", variant.block, passesStream_ ? names_.fill(", 0, $stream") : "",
                              ">>>(", join(arguments, ", "), ");\n"));
  }
  if (weighs) {
    if (!preferences_.empty())
      fastest = concat(join(preferences_, " && "), " ? ", asOperand(fastest), " : 0");
    compute(concat(variantsComment(areExclusive ? 1 : variants.size()), "\nconst int ",
                   names_("variant"), " = ", fastest, ";"));
    requireFirst(names_.fill("$variant != 0"));
  }
  const std::string exit =
      steps_ ? names_.fill("return cudaPeekAtLastError() == cudaSuccess ? (int)$steps - 1 : 0;\n")
             : "return;\n";
  // Outside a template, nvcc warns that a discarded launch has no kernel.
  const bool discards = context_.index.context().getLangOpts().CPlusPlus17;
  const bool needsTemplate = !constantTests_.empty() && discards && templateHeader({}).empty();
  std::string choice = concat(join(statements_, "\n"), statements_.empty() ? "" : "\n", "if (",
                              join(conditions_, " && "), ") {\n", join(launches, "else "),
                              needsTemplate ? "return true;\n" : exit, "}\n");
  if (!constantTests_.empty())
    choice = concat("// Other configurations were not checked.\nif ", discards ? "constexpr " : "",
                    "(", kOpenTests, ") {\n", choice, "}\n");
  return needsTemplate
             ? names_.fill("const auto $tryCopy = [&](auto) {\n${choice}\nreturn false;\n};\n"
                           "if ($tryCopy(0)) ${exit}\n",
                           {{"choice", choice}, {"exit", exit}})
             : choice;
}

std::string Dispatch::fallbackText() {
  const std::string original = written_.getNameAsString();
  Strings own;
  for (const ParmVarDecl *parameter : written_.parameters())
    own.push_back(nameOf(parameter->getFunctionScopeIndex(), false));
  // A parameter may hide the kernel.
  const std::string qualified = fullName(context_.kernel);
  return concat(llvm::is_contained(own, original) ? "::" + qualified.substr(0, qualified.find('<'))
                                                  : original,
                templateArguments({}),
                names_.fill(passesStream_ ? "<<<$grid, $block, $sharedBytes, $stream>>>("
                                          : "<<<$grid, $block>>>("),
                join(own, ", "), ");\n", steps_ ? "return 0;\n" : "");
}

void Dispatch::finish(const NewKernel &kernel, const std::vector<Variant> &variants) {
  requireValidLaunch();
  if (steps_) {
    require(names_.fill("$steps <= (1 << 30)"));
    // The loop's own check would meet an earlier error after its first step.
    require("cudaPeekAtLastError() == cudaSuccess");
  }
  for (const std::string &stride : strides_)
    require(concat("-(1 << 30) <= ", stride, " && ", stride, " <= (1 << 30)"));
  const std::string original = written_.getNameAsString();
  const std::string name = names_.beside("", kernel.suffix);
  const std::string chooser = names_.beside(
      "launch", "", isExported_ ? context_.program.definedElsewhere : std::set<std::string>());
  Strings arguments;
  const std::string definition = kernelText(kernel, name, arguments);
  const std::string choice = choiceText(name, arguments, variants);
  requireOwnWords(definition + choice);
  if (!constantTests_.empty() && !context_.index.context().getLangOpts().CPlusPlus17 &&
      findWord(definition, "__shared__") != std::string::npos)
    throw Refusal(context_.dependencies()
                      .find({Variation::Kind::Value})
                      ->remark("and a test for that needs C++17"));
  const auto whereChecked = [&](const std::string &code) {
    return directiveTests_.empty()
               ? code
               : concat("#if ", join(directiveTests_, " && "), "\n", code, "#endif\n");
  };
  const std::string example = context_.source.textOf(written_.getSourceRange());
  std::string text = formatLike(
      example,
      concat(whereChecked(definition), "\n// Stands for a launch of ", original,
             ", which runs where a test fails.\n",
             steps_ ? "// Returns how many of the loop's later steps it has run as well.\n" : "",
             signature(chooser), " {\n", whereChecked(choice), fallbackText(), "}\n"));
  const auto withLinkage = [](const FunctionDecl &after, const std::string &code) {
    const auto *linkage = dyn_cast<LinkageSpecDecl>(after.getLexicalDeclContext());
    return linkage && linkage->hasBraces() ? concat("extern \"C++\" {\n", code, "}\n") : code;
  };
  attempt_.editor.appendLines(
      written_.getSourceRange(),
      concat("\n", kOpenComment, "\n\n", withLinkage(written_, text), kRegionEnd));
  if (prototype_)
    attempt_.editor.appendLines(
        prototype_->getSourceRange(),
        declarationText(chooser, formatLike(example, signature(chooser) + ";\n")));
  const Dependencies &dependencies = context_.dependencies();
  attempt_.copy = {{.launcher = chooser,
                    .kernel = original,
                    .digests = {dependencies.ownDigest, dependencies.digest}},
                   {join(constantTests_, " && ")}};
  SourceEditor launches(context_.source);
  for (const UnitIndex::Reference &launch : launches_) {
    redirect(launch, chooser, launches);
    if (steps_)
      relyOn(digestOfLoop(launch, 0, context_.index));
  }
  llvm::append_range(attempt_.copy->region.digests, reliedOn_);
  attempt_.launchEdits = launches.edits();
  if (isExported_)
    attempt_.exported = {launchKeyOf(written_), chooser};
}

} // namespace cuperf::grid
