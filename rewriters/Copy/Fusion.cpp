#include "rewriters/Copy/Fusion.h"

#include "Frontend/RawTokens.h"
#include "IR/Rewrite.h"
#include "Kernel/Facts/Directives.h"
#include "Kernel/Facts/Uses.h"
#include "Transform/Canonicalise.h"
#include "rewriters/Copy/Redirection.h"

using namespace clang;

namespace cuperf {
namespace {

/// Without its name and its qualifiers.
Strings wordsOfType(const ParmVarDecl &parameter, const SourceMap &source) {
  Strings words;
  for (const RawToken &token : rawTokensOf(source.textOf(parameter.getSourceRange())))
    if (token.text != parameter.getName() &&
        !isOneOf(token.text, {"const", "__restrict__", "__restrict"}))
      words.push_back(token.text);
  return words;
}

/// In every configuration, but for a `const` on what a pointer points to.
bool haveSameType(const ParmVarDecl &one, const ParmVarDecl &other, const SourceMap &source) {
  const auto core = [](const ParmVarDecl &each) {
    return each.getType()->isPointerType() ? each.getType()->getPointeeType() : each.getType();
  };
  return wordsOfType(one, source) == wordsOfType(other, source) &&
         source.context().hasSameUnqualifiedType(core(one), core(other));
}

void requireBeside(const FunctionDecl &kernel, const FunctionDecl &first, const Expr &launch,
                   const UnitIndex &index) {
  const SourceManager &sources = index.source().sources();
  const auto refuse = [&](const char *reason) {
    throw Refusal(index.source().locate(launch.getBeginLoc()), "`", kernel.getNameAsString(), "` ",
                  reason);
  };
  if (kernel.getTemplatedKind() != FunctionDecl::TK_NonTemplate)
    refuse("is a template");
  if (!sources.isWrittenInSameFile(kernel.getLocation(), first.getLocation()) ||
      !sources.isBeforeInTranslationUnit(kernel.getEndLoc(), launch.getBeginLoc()) ||
      !kernel.getLexicalDeclContext()->Equals(first.getLexicalDeclContext()) ||
      index.directives().around(kernel.getLocation()) !=
          index.directives().around(first.getLocation()))
    refuse("is not defined beside the other kernels, ahead of the launch");
  if (kernel.getMinRequiredArguments() != kernel.getNumParams() ||
      !launchBoundsArgumentsOf(kernel).empty())
    refuse("has default arguments or launch bounds");
}

} // namespace

Fusion fusionOf(const FunctionDecl &kernel) {
  const auto positions = llvm::seq(kernel.getNumParams());
  return {{&kernel},
          {kernel.param_begin(), kernel.param_end()},
          {std::vector(positions.begin(), positions.end())}};
}

Fusion fusionOf(const LaunchChain &chain, const UnitIndex &index) {
  const SourceMap &source = index.source();
  Fusion fusion;
  std::vector<const Expr *> operands;
  for (const CUDAKernelCallExpr *launch : chain) {
    const FunctionDecl *kernel = launch->getDirectCallee()->getDefinition();
    if (!kernel)
      throw Refusal(source.locate(launch->getBeginLoc()),
                    "another translation unit defines this kernel");
    fusion.kernels.push_back(kernel);
    requireBeside(*kernel, *fusion.kernels.front(), *chain.front(), index);
    std::vector<unsigned> &positions = fusion.arguments.emplace_back();
    for (const auto [parameter, operand] : llvm::zip(kernel->parameters(), launch->arguments())) {
      unsigned at = 0;
      while (at < operands.size() && !(isSameOperand(*operands[at], *operand, source) &&
                                       haveSameType(*fusion.parameters[at], *parameter, source)))
        ++at;
      positions.push_back(at);
      if (at == operands.size()) {
        operands.push_back(operand);
        fusion.parameters.push_back(parameter);
      } else if (const QualType held = fusion.parameters[at]->getType()->getPointeeType();
                 !held.isNull() && held.isConstQualified()) {
        fusion.parameters[at] = parameter;
      }
    }
  }
  return fusion;
}

FactsOfKernel factsOf(const Fusion &fusion, const RewriteContext &first, ir::Refs &bodies) {
  FactsOfKernel facts{first.dependencies(), first.lowered()};
  std::vector<ir::Var> &parameters = facts.lowered->parameters;
  parameters.clear();
  for (const ParmVarDecl *declared : fusion.parameters) {
    const RewriteContext owner = first.contextOf(*cast<FunctionDecl>(declared->getDeclContext()));
    // One kernel may be launched twice, so each is a new variable.
    parameters.push_back(std::make_shared<const ir::Variable>(
        *owner.lowered().parameters[declared->getFunctionScopeIndex()]));
  }
  for (const auto [kernel, positions] : llvm::zip(fusion.kernels, fusion.arguments)) {
    const RewriteContext own = first.contextOf(*kernel);
    std::map<ir::Var, ir::Var> names;
    for (const auto [parameter, position] : llvm::zip(own.lowered().parameters, positions))
      names[parameter] = parameters[position];
    ir::Algebra algebra;
    bodies.push_back(ir::duplicate(ir::canonicalise(own.lowered(), algebra), names));
    llvm::append_range(facts.dependencies->variations, own.dependencies().variations);
    facts.dependencies->macros.insert(own.dependencies().macros.begin(),
                                      own.dependencies().macros.end());
  }
  facts.lowered->body = bodies.front();
  return facts;
}

void redirectChain(const LaunchChain &chain, const Fusion &fusion, const std::string &launcher,
                   bool passesStream, SourceEditor &editor) {
  Strings operands(fusion.parameters.size());
  for (const auto [launch, positions] : llvm::zip(chain, fusion.arguments))
    for (const auto [operand, position] : llvm::zip(launch->arguments(), positions))
      operands[position] = editor.copy(operand->getSourceRange());
  Strings all = shapeArguments(*chain.front(), passesStream, editor);
  llvm::append_range(all, operands);
  const auto *callee = cast<DeclRefExpr>(chain.front()->getCallee()->IgnoreImpCasts());
  editor.replace({callee->getLocation(), chain.front()->getEndLoc()},
                 concat(launcher, "(", join(all, ", "), ")"));
  for (const CUDAKernelCallExpr *launch : llvm::drop_begin(chain))
    editor.remove(*launch);
}

} // namespace cuperf
