#include "rewriters/Copy/Redirection.h"

#include "Kernel/Facts/Copies.h"
#include "Kernel/Facts/LaunchOperands.h"

#include <clang/AST/Attr.h>
#include <clang/Lex/Lexer.h>

using namespace clang;

namespace cuperf {
namespace {

std::vector<const Expr *> writtenArguments(const CallExpr &call) {
  std::vector<const Expr *> arguments;
  llvm::copy_if(call.arguments(), std::back_inserter(arguments),
                [](const Expr *argument) { return !isa<CXXDefaultArgExpr>(argument); });
  return arguments;
}

bool isDeviceCode(const FunctionDecl &function) {
  const FunctionDecl *outer = dyn_cast_or_null<FunctionDecl>(function.getParentFunctionOrMethod());
  const auto *device = function.getAttr<CUDADeviceAttr>();
  return isKernel(function) || (device && !device->isImplicit()) || (outer && isDeviceCode(*outer));
}

/// As by `#x` in a macro that prints what it times.
bool isQuoted(const CUDAKernelCallExpr &launch, const FunctionDecl &user, const SourceMap &source) {
  const SourceManager &sources = source.sources();
  bool isFound = false;
  if (launch.getBeginLoc().isMacroID())
    forEach<StringLiteral>(user.getBody(), [&](const StringLiteral &text) {
      isFound |=
          text.getBytes().contains("<<<") && sources.getExpansionLoc(text.getEndLoc()) ==
                                                 sources.getExpansionLoc(launch.getBeginLoc());
    });
  return isFound;
}

} // namespace

const CUDAKernelCallExpr *hostLaunchOf(const UnitIndex::Reference &reference,
                                       const FunctionDecl &kernel, const UnitIndex &index) {
  const SourceMap &source = index.source();
  const auto *launch = dyn_cast_or_null<CUDAKernelCallExpr>(reference.call);
  return launch && launch->getConfig() && reference.user && !isDeviceCode(*reference.user) &&
                 !isLauncher(*reference.user, source) &&
                 !dependsOnOrder(*launch, *reference.user, index) &&
                 !isQuoted(*launch, *reference.user, source) &&
                 isa<DeclRefExpr>(launch->getCallee()->IgnoreImpCasts()) &&
                 source.textOf(reference.location) == kernel.getName()
             ? launch
             : nullptr;
}

bool hasStreamOrSharedBytes(const CUDAKernelCallExpr &launch) {
  return writtenArguments(*launch.getConfig()).size() > 2;
}

std::string launchKeyOf(const FunctionDecl &kernel) {
  const bool isPerThread =
      kernel.getASTContext().Idents.get("CUDA_API_PER_THREAD_DEFAULT_STREAM").hasMacroDefinition();
  return linkName(kernel) + (isPerThread ? " per thread" : "");
}

std::string gridLimitText(size_t axis) { return axis == 0 ? "0x7fffffff" : "65535"; }

Strings shapeArguments(const CUDAKernelCallExpr &launch, bool passesStream,
                       const SourceEditor &editor) {
  Strings arguments;
  for (const Expr *argument : writtenArguments(*launch.getConfig()))
    arguments.push_back(editor.copy(argument->getSourceRange()));
  if (passesStream)
    arguments.resize(4, "0");
  return arguments;
}

void redirectLaunch(const CUDAKernelCallExpr &launch, const Redirection &redirection,
                    SourceEditor &editor, const SourceMap &source) {
  const CallExpr &shape = *launch.getConfig();
  Strings arguments = shapeArguments(launch, redirection.passesStream, editor);
  llvm::append_range(arguments, redirection.moreArguments);
  const auto *callee = cast<DeclRefExpr>(launch.getCallee()->IgnoreImpCasts());
  const SourceManager &sources = source.sources();
  const auto after = [&](SourceLocation token) {
    return Lexer::findNextToken(sources.getSpellingLoc(token), sources,
                                source.context().getLangOpts());
  };
  const auto opening = after(callee->getEndLoc());
  const auto parenthesis = after(shape.getRParenLoc());
  // In a macro's definition, the same text may serve other kernels.
  editor.requireSpan(callee->getLocation());
  editor.requireSpan(shape.getRParenLoc());
  if (!opening || !parenthesis || !parenthesis->is(tok::l_paren) ||
      source.conditionalIn(launch.getSourceRange()))
    throw Refusal(source.locate(launch.getBeginLoc()), "the launch cannot be edited");
  const std::string qualifier =
      callee->hasQualifier() ? editor.copy(callee->getQualifierLoc().getSourceRange()) : "";
  editor.replace({callee->getBeginLoc(), callee->getLocation()},
                 concat(redirection.prefix, qualifier, redirection.function));
  const bool endsLine = llvm::isSpace(*sources.getCharacterData(parenthesis->getEndLoc()));
  editor.replace({opening->getLocation(), parenthesis->getLocation()},
                 concat("(", join(arguments, ", "),
                        writtenArguments(launch).empty() ? ""
                        : endsLine                       ? ","
                                                         : ", "));
}

} // namespace cuperf
