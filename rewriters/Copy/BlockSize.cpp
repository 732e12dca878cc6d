#include "rewriters/Copy/BlockSize.h"

#include "Edit/Excerpt.h"
#include "Kernel/Facts/Callers.h"
#include "Kernel/Facts/Configuration.h"
#include "Kernel/Facts/Definitions.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Directives.h"
#include "Kernel/Facts/Uses.h"

#include <clang/AST/TypeLoc.h>

using namespace clang;

namespace cuperf {
namespace {

/// Reads the block of one launch from the syntax, so that it holds on every path.
class BlockReader {
public:
  BlockReader(const RewriteContext &context, const CUDAKernelCallExpr &launch)
      : context_(context), source_(context.source), launch_(launch) {}

  std::optional<BlockSize> read() {
    if (!addBlock(*launch_.getConfig()->getArg(1)))
      return std::nullopt;
    if (!hasName_)
      size_.factors.clear();
    return size_;
  }

private:
  /// What a local variable was set to, where all builds agree on that.
  const Expr *definitionOf(const Expr &use) const {
    const VarDecl *variable = variableOf(&use);
    const FunctionDecl *owner = variable ? ownerOf(*variable) : nullptr;
    return owner && !source_.inactiveUseOf(variable->getName(), owner->getSourceRange())
               ? definitionAt(*variable, use, context_.index)
               : nullptr;
  }

  bool addBlock(const Expr &written) {
    const Expr &block = *written.IgnoreImplicit()->IgnoreParens();
    if (const auto *conversion = dyn_cast<CXXFunctionalCastExpr>(&block))
      return addBlock(*conversion->getSubExpr());
    const auto *construction = dyn_cast<CXXConstructExpr>(&block);
    if (!construction) {
      const Expr *definition = definitionOf(block);
      return definition && !isInside(block, *definition) && addBlock(*definition);
    }
    if (construction->getConstructor()->isCopyOrMoveConstructor())
      return addBlock(*construction->getArg(0));
    return llvm::all_of(construction->arguments(),
                        [&](const Expr *extent) { return addExtent(*extent); });
  }

  bool addExtent(const Expr &extent) {
    if (isa<CXXDefaultArgExpr>(extent))
      return true;
    const auto value = constantOf(&extent, context_.index.context());
    const auto parameter = value ? templateParameterFor(extent) : std::nullopt;
    if (const Expr *definition = parameter ? nullptr : definitionOf(extent))
      return !isInside(extent, *definition) && addExtent(*definition);
    if (!value || !SourceEditor(source_).isEditable(extent.getSourceRange()) ||
        (!parameter && !isVisibleAtKernel(extent)))
      return false;
    const std::string text = parameter.value_or(excerptOf(extent, {}, source_));
    size_.threads *= *value;
    hasName_ |= !parseInteger(text);
    // A launch converts a size such as 1e2, and the attribute does not.
    const bool converts =
        !parameter &&
        (!extent.IgnoreImplicit()->getType()->isIntegralOrEnumerationType() ||
         dependenciesOf(extent, context_.kernel, context_.index).find({Variation::Kind::Value}));
    const bool isLoose =
        !parameter && isa<BinaryOperator, ConditionalOperator>(extent.IgnoreImplicit());
    if (text != "1")
      size_.factors.push_back(converts || isLoose ? concat(converts ? "int(" : "(", text, ")")
                                                  : text);
    return true;
  }

  /// `kernel<Size><<<grid, Size>>>`.
  std::optional<std::string> templateParameterFor(const Expr &extent) const {
    const auto *name = dyn_cast<DeclRefExpr>(launch_.getCallee()->IgnoreParenImpCasts());
    const FunctionTemplateDecl *pattern =
        writtenForm(context_.kernel).getDescribedFunctionTemplate();
    if (!name || !pattern)
      return std::nullopt;
    for (const auto [argument, parameter] :
         llvm::zip(name->template_arguments(), *pattern->getTemplateParameters()))
      if (isa<NonTypeTemplateParmDecl>(parameter) && parameter->getIdentifier() &&
          !parameter->isParameterPack() &&
          source_.textOf(argument.getSourceRange()) == source_.textOf(extent.getSourceRange()))
        return parameter->getNameAsString();
    return std::nullopt;
  }

  /// Whether the name, or its first qualifier, finds something else first from the kernel's head.
  bool isHiddenAtKernel(const DeclRefExpr &name) const {
    if (name.hasQualifier())
      return !context_.kernel.getDeclContext()->getRedeclContext()->isTranslationUnit() &&
             !source_.textOf(name.getSourceRange()).starts_with("::");
    const DeclarationName word = name.getDecl()->getDeclName();
    const FunctionDecl &written = writtenForm(context_.kernel);
    const auto isNamesake = [&](const NamedDecl *other) { return other->getDeclName() == word; };
    if (const FunctionTemplateDecl *generic = written.getDescribedFunctionTemplate();
        generic && llvm::any_of(*generic->getTemplateParameters(), isNamesake))
      return true;
    for (const DeclContext *scope = written.getDeclContext(); scope; scope = scope->getParent()) {
      if (scope->isTransparentContext())
        continue;
      if (const auto found = scope->lookup(word); !found.empty())
        return found.front()->getUnderlyingDecl()->getCanonicalDecl() !=
               name.getDecl()->getCanonicalDecl();
      if (!scope->using_directives().empty() && !scope->isTranslationUnit())
        return true;
    }
    return false;
  }

  /// Whether its names mean the same in front of the kernel's first declaration.
  bool isVisibleAtKernel(const Expr &extent) const {
    const FunctionDecl &kernel = *writtenForm(context_.kernel).getFirstDecl();
    const SourceManager &sources = source_.sources();
    const auto precedes = [&](SourceLocation location) {
      return sources.isBeforeInTranslationUnit(location,
                                               sources.getExpansionLoc(kernel.getBeginLoc()));
    };
    bool isVisible = true;
    forEach<Expr>(&extent, [&](const Expr &part) {
      const auto *name = dyn_cast<DeclRefExpr>(&part);
      const SourceLocation spelling = sources.getSpellingLoc(part.getBeginLoc());
      isVisible &= !isa<SubstNonTypeTemplateParmExpr, UnaryExprOrTypeTraitExpr>(part) &&
                   (!sources.isMacroBodyExpansion(part.getBeginLoc()) || precedes(spelling)) &&
                   (!name || (precedes(sources.getExpansionLoc(name->getDecl()->getLocation())) &&
                              name->getDecl()->getDeclContext()->getRedeclContext()->Encloses(
                                  kernel.getDeclContext()) &&
                              !isHiddenAtKernel(*name)));
    });
    for (const Preprocessing::MacroUse &use :
         context_.index.directives().usesIn(extent.getSourceRange()))
      isVisible &= !context_.index.directives().changesBetween(
          use.name->getName().str(), extent.getBeginLoc(), kernel.getBeginLoc());
    return isVisible;
  }

  const RewriteContext &context_;
  const SourceMap &source_;
  const CUDAKernelCallExpr &launch_;
  BlockSize size_;
  bool hasName_ = false;
};

} // namespace

std::variant<BlockSize, Remark> blockSizeOf(const RewriteContext &context) {
  std::optional<BlockSize> bound;
  for (const RewriteContext &each : context.instantiations()) {
    const Callers callers = callersOf(each.kernel, each.index, each.program);
    if (callers.incomplete)
      return *callers.incomplete;
    for (const UnitIndex::Reference &reference : callers.calls) {
      const auto *launch = dyn_cast<CUDAKernelCallExpr>(reference.call);
      const auto size =
          launch && launch->getConfig() && !each.source.conditionalIn(launch->getSourceRange()) &&
                  !Configuration(each.index).codeMacroIn(launch->getConfig()->getSourceRange())
              ? BlockReader(each, *launch).read()
              : std::nullopt;
      if (!size || (bound && bound->factors != size->factors))
        return Remark{each.source.locate(reference.location),
                      "the size of this block cannot be written at the kernel"};
      if (!bound || size->threads > bound->threads)
        bound = size;
    }
  }
  return *bound;
}

bool limitsRegisters(const RewriteContext &context) {
  return !launchBoundsOf(context.kernel).empty() ||
         llvm::any_of(writtenForm(context.kernel).redecls(), [&](const FunctionDecl *declaration) {
           return llvm::any_of(context.index.directives().usesIn(
                                   {declaration->getBeginLoc(), declaration->getLocation()}),
                               [](const Preprocessing::MacroUse &use) {
                                 return isOneOf(use.name->getName(),
                                                {"__maxnreg__", "__launch_bounds__"});
                               });
         });
}

} // namespace cuperf
