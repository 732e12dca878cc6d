#include "Kernel/Facts/Copies.h"

#include "Kernel/Facts/Callers.h"
#include "Kernel/Facts/Dependencies.h"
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

} // namespace

const CUDAKernelCallExpr *fallbackLaunchIn(const FunctionDecl &function, const SourceMap &source) {
  const auto launches = regionOfLauncher(function, source)
                            ? launchesIn(function)
                            : std::vector<const CUDAKernelCallExpr *>();
  return launches.empty() ? nullptr : launches.back();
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
    if (!own && region.begin > offset && simpleName(kernel) == region.kernel &&
        source.hasErrorIn(text))
      std::tie(own, place) = std::pair(&region, text.getBegin());
  }
  bool isInUse = false;
  bool hasOtherLaunches = kernel.isExternallyVisible() && !isWholeProgram(index);
  for (const UnitIndex::Reference &reference : index.referencesTo(kernel)) {
    const GeneratedRegion *region =
        reference.user ? regionOfLauncher(*reference.user, source) : nullptr;
    if (!region || reference.call != fallbackLaunchIn(*reference.user, source)) {
      hasOtherLaunches = true;
      continue;
    }
    own = region;
    place = sources.getComposedLoc(sources.getFileID(reference.location), region->begin);
    isInUse |= launchesIn(*reference.user).size() > 1;
  }
  if (!own)
    return;
  model.role = isInUse && !hasOtherLaunches ? KernelRole::Fallback : KernelRole::Ordinary;
  const Dependencies now = dependenciesOf(kernel, index);
  model.copy = {source.locate(place), own->launcher,
                own->begin == own->end || own->digests.empty() ||
                    own->digests.front() != now.ownDigest ||
                    (isInUse && !llvm::is_contained(own->digests, now.digest))};
}

} // namespace cuperf
