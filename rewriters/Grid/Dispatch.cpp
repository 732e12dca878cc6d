#include "rewriters/Grid/Dispatch.h"

#include "Edit/Formatter.h"
#include "Kernel/Facts/Uses.h"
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
  findLaunches();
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

bool Dispatch::canRedirect(const UnitIndex::Reference &reference) {
  const CUDAKernelCallExpr *launch = hostLaunchOf(reference, written_, context_.source);
  if (!launch)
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

/// A launch that the runtime would reject must go on being rejected.
void Dispatch::requireValidShape() {
  Strings tests;
  Strings threads;
  for (const char *axis : {".x", ".y", ".z"}) {
    if (const std::string size = names_("block") + axis;
        !llvm::is_contained(conditions_, size + " == 1"))
      threads.push_back(size);
    if (const std::string size = names_("grid") + axis;
        axis[1] != 'x' && !llvm::is_contained(conditions_, size + " == 1"))
      tests.push_back(concat(size, " <= ", ArchLimits::kMaxGridHeight));
  }
  if (!threads.empty())
    tests.push_back(concat(join(threads, " * "), " <= ", ArchLimits::kMaxThreadsPerBlock));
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

void Dispatch::specialise(const VarDecl &parameter, int64_t value) {
  specialised_[&parameter] = value;
  require(concat(parameter.getNameAsString(), " == ", value));
}

std::string Dispatch::templateHeader(Strings parameters) const {
  if (const FunctionTemplateDecl *generic = written_.getDescribedFunctionTemplate())
    for (const NamedDecl *parameter : *generic->getTemplateParameters())
      parameters.push_back(attempt_.editor.copy(parameter->getSourceRange()));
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
  const bool isInHeader = !context_.source.sources().isInMainFile(written_.getLocation());
  return concat(templateHeader({}),
                isExported_  ? ""
                : isInHeader ? "static inline "
                             : "static ",
                steps_ ? "int " : "void ", name, "(", join(parameters, ", "), ")");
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
  return concat(join(attempt_.comments(kernel.why), "\n"), "\n",
                templateHeader(kernel.templateParameters),
                "static __global__ void __launch_bounds__(", kernel.launchBounds, ") ", name, "(",
                join(parameters, ", "), ") {\n", constants, trim(kernel.body), "\n}\n");
}

void Dispatch::finish(const NewKernel &kernel, const std::vector<Variant> &variants) {
  requireValidShape();
  if (steps_)
    require(names_.fill("$steps <= (1 << 30)"));
  const std::string original = written_.getNameAsString();
  const std::string name = names_.beside("", kernel.suffix);
  const std::string chooser = names_.beside(
      "launch", "", isExported_ ? context_.program.definedElsewhere : std::set<std::string>());
  Strings arguments;
  std::string text = kernelText(kernel, name, arguments);

  Strings choices;
  for (const Variant &variant : variants)
    choices.push_back(concat(
        variant.condition.empty() ? "" : concat("if (", variant.condition, ")\n"), name,
        templateArguments(variant.templateArguments), "<<<", variant.grid, ", ", variant.block,
        passesStream_ ? names_.fill(", 0, $stream") : "", ">>>(", join(arguments, ", "), ");\n"));
  // A parameter may hide the kernel.
  const std::string qualified = fullName(context_.kernel);
  Strings own;
  for (const ParmVarDecl *parameter : written_.parameters())
    own.push_back(nameOf(parameter->getFunctionScopeIndex(), false));
  text +=
      concat("\n// Stands for a launch of ", original, ", which runs where the test fails.\n",
             steps_ ? "// Returns how many of the loop's later steps it has run as well.\n" : "",
             signature(chooser), " {\n", join(statements_, "\n"), statements_.empty() ? "" : "\n",
             "if (", join(conditions_, " && "), ") {\n", join(choices, "else "),
             steps_ ? names_.fill("return (int)$steps - 1;\n") : "", "} else {\n",
             llvm::is_contained(own, original) ? "::" + qualified.substr(0, qualified.find('<'))
                                               : original,
             templateArguments({}),
             names_.fill(passesStream_ ? "<<<$grid, $block, $sharedBytes, $stream>>>("
                                       : "<<<$grid, $block>>>("),
             join(own, ", "), ");\n", steps_ ? "return 0;\n" : "", "}\n}\n");

  const std::string example = context_.source.textOf(written_.getSourceRange());
  text = formatLike(example, text);
  if (const auto *linkage = dyn_cast<LinkageSpecDecl>(written_.getLexicalDeclContext());
      linkage && linkage->hasBraces())
    text = concat("extern \"C++\" {\n", text, "}\n");
  attempt_.editor.appendLines(written_.getSourceRange(), "\n" + text);
  if (prototype_)
    attempt_.editor.appendLines(prototype_->getSourceRange(),
                                formatLike(example, signature(chooser) + ";\n"));
  SourceEditor launches(context_.source);
  for (const UnitIndex::Reference &launch : launches_)
    redirect(launch, chooser, launches);
  attempt_.launchEdits = launches.edits();
  if (isExported_)
    attempt_.exported = {launchKeyOf(written_), chooser};
}

} // namespace cuperf::grid
