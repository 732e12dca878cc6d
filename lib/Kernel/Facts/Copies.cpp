#include "Kernel/Facts/Copies.h"

#include "Core/Digest.h"
#include "Frontend/RawTokens.h"
#include "Kernel/Facts/Aliasing.h"
#include "Kernel/Facts/Callers.h"
#include "Kernel/Facts/Definitions.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/ErrorChecks.h"
#include "Kernel/Facts/HostValues.h"
#include "Kernel/Facts/Uses.h"

using namespace clang;

namespace cuperf {
namespace {

/// The region that the function is the launcher of, or null.
const GeneratedRegion *regionOfLauncher(const FunctionDecl &function, const SourceMap &source) {
  const auto [file, offset] =
      source.sources().getDecomposedExpansionLoc(writtenForm(function).getLocation());
  for (const GeneratedRegion &region : llvm::reverse(source.generatedRegionsOf(file)))
    if (region.begin <= offset)
      return simpleName(function) == region.launcher && !region.kernel.empty() ? &region : nullptr;
  return nullptr;
}

/// Those that this configuration compiles.
std::vector<const CUDAKernelCallExpr *> launchesIn(const FunctionDecl &launcher) {
  std::vector<const CUDAKernelCallExpr *> launches;
  walk(launcher.getBody(), [&](const Stmt &statement) {
    if (const auto *launch = dyn_cast<CUDAKernelCallExpr>(&statement))
      launches.push_back(launch);
    const auto *choice = dyn_cast<IfStmt>(&statement);
    return !choice || constantOf(choice->getCond(), launcher.getASTContext()) != 0;
  });
  return launches;
}

std::string shortDigestOf(std::string_view text) {
  constexpr size_t kDigits = 10;
  return digestOf(text).substr(0, kDigits);
}

/// The operations that lead from the counter to the value, with the kinds of their types.
std::string arithmeticOn(llvm::ArrayRef<const Decl *> varying, const Expr &value) {
  std::string text;
  forEach<Expr>(&value, [&](const Expr &part) {
    bool follows = false;
    forEach<DeclRefExpr>(&part, [&](const DeclRefExpr &name) {
      follows |= llvm::is_contained(varying, name.getDecl());
    });
    if (!follows || isa<ImplicitCastExpr, ParenExpr>(part))
      return;
    const auto *operation = dyn_cast<BinaryOperator>(&part);
    const bool isWhole = part.getType()->isIntegerType() &&
                         varying.front()->getASTContext().getTypeSize(part.getType()) >= 32;
    text += concat(operation ? operation->getOpcodeStr().str() : part.getStmtClassName(),
                   isWhole ? " whole " : " ");
  });
  return text;
}

/// Whether the host code still shows what the copy took from it.
bool launchesAreAsTheyWere(const FunctionDecl &kernel, const FunctionDecl &launcher,
                           const Strings &digests, const UnitIndex &index) {
  // Other units were in sight when the copy was made.
  const ProgramView program{.coversBuild = true};
  for (unsigned one = 0; one < kernel.getNumParams(); ++one)
    for (unsigned other = one; other < kernel.getNumParams(); ++other)
      if (llvm::is_contained(digests, digestOfApart(one, other)) &&
          findOverlapAcrossLaunches(*kernel.getParamDecl(one),
                                    one == other ? nullptr : kernel.getParamDecl(other), index,
                                    program, Among::VisibleLaunches))
        return false;
  return launcher.getReturnType()->isVoidType() ||
         llvm::all_of(index.referencesTo(launcher), [&](const UnitIndex::Reference &call) {
           return llvm::is_contained(
               digests, digestOfLoop(call, launcher.getNumParams() - kernel.getNumParams(), index));
         });
}

} // namespace

std::string digestOfApart(unsigned one, unsigned other) {
  return shortDigestOf(concat("apart ", std::min(one, other), " ", std::max(one, other)));
}

std::string digestOfLoop(const UnitIndex::Reference &call, unsigned leading,
                         const UnitIndex &index) {
  if (!call.call || !call.user)
    return {};
  const Stmt *statement = call.call;
  const Stmt *outer = index.parentOf(*statement, *call.user);
  while (isa_and_nonnull<Expr>(outer))
    outer = index.parentOf(*(statement = outer), *call.user);
  const auto *loop = dyn_cast_or_null<ForStmt>(
      isa_and_nonnull<CompoundStmt>(outer) ? index.parentOf(*outer, *call.user) : outer);
  if (!loop)
    return {};
  std::vector<const Stmt *> parts = {loop->getCond(), loop->getInc()};
  // The grid, the block, and the bytes and the stream, for which a launcher is given 0 by default.
  const auto *launch = dyn_cast<CUDAKernelCallExpr>(call.call);
  const CallExpr &shape = launch ? *launch->getConfig() : *call.call;
  const bool hasStream = shape.getNumArgs() > 3 && (launch || leading > 4) &&
                         shape.getArg(3)->getType()->isPointerType();
  for (unsigned argument = 0; argument < std::min(shape.getNumArgs(), hasStream ? 4U : 2U);
       ++argument)
    if (const Expr *given = shape.getArg(argument);
        !isa<CXXDefaultArgExpr>(given) && index.source().textOf(given->getSourceRange()) != "0")
      parts.push_back(given);
  std::vector<const Stmt *> others = statementsOf(*loop->getBody());
  llvm::erase(others, statement);
  llvm::append_range(parts, others);
  // The text does not show what its macros, helpers and types have become.
  std::vector<const Stmt *> effects = others;
  llvm::erase_if(effects,
                 [&](const Stmt *each) { return namesValues(*each, *loop->getBody(), index); });
  std::string text = firstBesidesChecks(effects, index.source()) ? "does more\n" : "";
  const VarDecl *counter =
      loop->getInc() ? variableOf(targetOf(*loop->getInc()->IgnoreParens())) : nullptr;
  std::vector<const Decl *> varying = {counter};
  for (const Stmt *other : others)
    forEach<DeclStmt>(other, [&](const DeclStmt &group) {
      for (const Decl *each : group.decls())
        if (const auto *variable = dyn_cast<VarDecl>(each); variable && variable->hasInit())
          if (const std::string steps = arithmeticOn(varying, *variable->getInit());
              !steps.empty()) {
            text += steps;
            varying.push_back(variable);
          }
    });
  for (unsigned argument = leading; argument < call.call->getNumArgs(); ++argument) {
    parts.push_back(call.call->getArg(argument));
    text += arithmeticOn(varying, *call.call->getArg(argument));
  }
  for (const Stmt *part : parts) {
    if (part && !isa<CXXDefaultArgExpr>(part))
      for (const RawToken &token : rawTokensOf(index.source().textOf(part->getSourceRange())))
        text += token.text + " ";
    text += "\n";
  }
  return shortDigestOf(text);
}

std::vector<const CUDAKernelCallExpr *> fallbackLaunchesIn(const FunctionDecl &function,
                                                           const SourceMap &source) {
  const GeneratedRegion *region = regionOfLauncher(function, source);
  if (!region)
    return {};
  const auto launches = launchesIn(function);
  return llvm::ArrayRef(launches).take_back(1 + region->followers.size());
}

void describeCopy(const FunctionDecl &kernel, const UnitIndex &index, KernelModel &model) {
  const SourceMap &source = index.source();
  const SourceManager &sources = source.sources();
  const auto [file, offset] = sources.getDecomposedExpansionLoc(writtenForm(kernel).getLocation());
  const GeneratedRegion *own = nullptr;
  SourceLocation place;
  for (const GeneratedRegion &region : source.generatedRegionsOf(file)) {
    if (region.begin <= offset && offset < region.end) {
      model.role = KernelRole::Specialised;
      return;
    }
    // A change of the kernel's parameters breaks its launch in the launcher.
    const SourceRange text(sources.getComposedLoc(file, region.begin),
                           sources.getComposedLoc(file, region.end));
    if (!own && region.begin > offset && region.isMadeFrom(simpleName(kernel)) &&
        source.hasErrorIn(text))
      std::tie(own, place) = std::pair(&region, text.getBegin());
  }
  const FunctionDecl *launcherInUse = nullptr;
  bool hasOtherLaunches = kernel.isExternallyVisible() && !isWholeProgram(index);
  for (const UnitIndex::Reference &reference : index.referencesTo(kernel)) {
    const GeneratedRegion *region =
        reference.user ? regionOfLauncher(*reference.user, source) : nullptr;
    if (!region ||
        !llvm::is_contained(fallbackLaunchesIn(*reference.user, source), reference.call)) {
      hasOtherLaunches = true;
      continue;
    }
    own = region;
    place = sources.getComposedLoc(sources.getFileID(reference.location), region->begin);
    if (launchesIn(*reference.user).size() > 1 + region->followers.size())
      launcherInUse = reference.user;
  }
  if (!own)
    return;
  model.role = launcherInUse && !hasOtherLaunches ? KernelRole::Fallback : KernelRole::Ordinary;
  const Dependencies now = dependenciesOf(kernel, index);
  model.copy = {
      source.locate(place), own->launcher,
      own->begin == own->end || !llvm::is_contained(own->digests, now.ownDigest) ||
          (launcherInUse && (!llvm::is_contained(own->digests, now.digest) ||
                             !launchesAreAsTheyWere(kernel, *launcherInUse, own->digests, index)))};
}

} // namespace cuperf
