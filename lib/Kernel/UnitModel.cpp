#include "Kernel/UnitModel.h"

#include "Kernel/BlockShape.h"
#include "Kernel/Facts/Copies.h"
#include "Kernel/Facts/LaunchChains.h"
#include "Kernel/Facts/LaunchLoops.h"
#include "Kernel/Facts/LocalTables.h"
#include "Kernel/Facts/Uses.h"
#include "Kernel/Fusion.h"
#include "Kernel/KernelEvaluation.h"

#include <clang/AST/Mangle.h>

using namespace clang;

namespace cuperf {
namespace {

std::string mangledName(const FunctionDecl &kernel) {
  const std::unique_ptr<MangleContext> mangler(kernel.getASTContext().createMangleContext());
  if (!mangler->shouldMangleDeclName(&kernel))
    return kernel.getNameAsString();
  std::string name;
  llvm::raw_string_ostream stream(name);
  mangler->mangleName(GlobalDecl(&kernel, KernelReferenceKind::Kernel), stream);
  return name;
}

bool isStrided(const Access &access) {
  return access.space == Space::Global && access.certainty != Certainty::Unknown &&
         access.alignedCost > 1.5 * access.ideal;
}

/// Tries the other lane order, which tells swapped axes from a transpose, and returns its cost.
std::optional<double> compareWithOtherLaneOrder(const UnitIndex &index, const FunctionDecl &kernel,
                                                KernelModel &model) {
  if (model.launch.block[1] == 1 || !model.readsThreadAxis[1] ||
      llvm::none_of(model.accesses, isStrided))
    return std::nullopt;
  const std::optional<KernelModel> other =
      evaluateKernel(index, kernel, model.launch, LaneOrder::AlongY);
  if (!other || other->accesses.size() != model.accesses.size())
    return std::nullopt;
  const double cost = memoryCostOf(*other);
  std::vector<Access *> cured;
  double curedRequests = 0;
  double spoiltRequests = 0;
  for (const auto [access, swapped] : llvm::zip(model.accesses, other->accesses)) {
    if (swapped.certainty == Certainty::Unknown && access.certainty != Certainty::Unknown)
      return std::nullopt;
    spoiltRequests += isStrided(swapped) && !isStrided(access) ? swapped.executions : 0;
    if (isStrided(access) && 1.5 * swapped.cost <= access.cost &&
        access.pattern != AccessPattern::ArrayOfStructs) {
      cured.push_back(&access);
      curedRequests += access.executions;
    }
  }
  const bool pays = 1.25 * cost < memoryCostOf(model) && 2 * spoiltRequests <= curedRequests;
  for (Access *access : cured)
    if (pays || (spoiltRequests > 0 && (access->pattern == AccessPattern::Other ||
                                        model.shape == KernelShape::Transpose)))
      access->pattern = pays ? AccessPattern::SwappedAxes : AccessPattern::Transpose;
  return cost;
}

} // namespace

UnitModel::UnitModel(const SourceMap &source, const ModelOptions &options)
    : options_(options), index_(std::make_unique<UnitIndex>(source, options.precision)),
      hostCalls_(findHostCalls(*index_, options.incoming, options.followOutgoing)) {
  for (const FunctionDecl *kernel : index_->kernels()) {
    const auto launches = hostCalls_.launches.find(kernel);
    if (auto modelled =
            modelKernel(*kernel, launches == hostCalls_.launches.end() ? std::vector<HostCall>(1)
                                                                       : launches->second))
      kernels_.push_back(std::move(*modelled));
    else
      broken_.push_back(
          {source.locate(writtenForm(*kernel).getLocation()),
           concat("kernel `", kernel->getNameAsString(), "` has errors, so it was not analysed")});
  }
  addHostContexts(kernels_);
  for (const FunctionDecl *pattern : index_->unusedKernelTemplates())
    unused_.push_back({source.locate(pattern->getLocation()),
                       concat("kernel template `", pattern->getNameAsString(),
                              "` is never instantiated, so it was not analysed")});
}

UnitModel::~UnitModel() = default;

std::vector<KernelModel> UnitModel::modelsFor(const CallsByKernel &launches) const {
  std::vector<Kernel> kernels;
  for (const Kernel &kernel : kernels_) {
    const auto calls = launches.find(kernel.declaration);
    const std::optional<Kernel> sized =
        calls == launches.end() ? std::nullopt : modelKernel(*kernel.declaration, calls->second);
    kernels.push_back(sized.value_or(kernel));
  }
  addHostContexts(kernels);
  std::vector<KernelModel> models;
  for (const Kernel &kernel : kernels)
    llvm::append_range(models, kernel.models);
  return models;
}

void UnitModel::addHostContexts(std::vector<Kernel> &kernels) const {
  const HostPatterns &patterns = hostCalls_.patterns;
  std::multimap<std::string, KernelModel *> models;

  for (Kernel &kernel : kernels)
    for (KernelModel &model : kernel.models) {
      model.host = {};
      models.emplace(model.instantiation, &model);
    }

  // Equal launches from several places share a model.
  const auto modelAt = [&](const LaunchSite &site) {
    KernelModel *found = nullptr;
    for (const auto &[name, model] : llvm::make_range(models.equal_range(site.instantiation)))
      found = !found || model->launch.call.where == site.where ? model : found;
    return found;
  };
  // The kernel that does most of a loop's work is the one to compare the host's with.
  const auto workAt = [&](const LaunchSite &site) {
    return modelAt(site) ? modelAt(site)->work : -1;
  };
  for (const RepeatedCall &call : patterns.repeatedCalls)
    if (KernelModel *model = modelAt(std::ranges::max(call.launches, {}, workAt)))
      model->host.repeatedCalls.push_back(call);
  std::map<Location, const RepeatedLaunch *> loops;
  for (const RepeatedLaunch &launch : patterns.repeatedLaunches)
    if (const RepeatedLaunch *&kept = loops[launch.loop];
        !kept || workAt(launch.site) > workAt(kept->site))
      kept = &launch;
  for (const auto &[loop, launch] : loops)
    if (KernelModel *model = modelAt(launch->site))
      model->host.repeatedLaunches.push_back(*launch);
  for (const Handover &handover : patterns.handovers) {
    const KernelModel *first = modelAt({handover.first.site, handover.first.instantiation});
    KernelModel *second = modelAt({handover.second.site, handover.second.instantiation});
    if (first && second && looksFusable(handover, *first, *second, patterns.handovers))
      second->host.producers.push_back(
          {first->name, handover.first.site, handover.second.site, handover.second.parameterName});
  }
}

std::optional<UnitModel::Kernel> UnitModel::modelKernel(const FunctionDecl &declaration,
                                                        const std::vector<HostCall> &calls) const {
  const SourceMap &source = index_->source();
  const Location where = source.locate(writtenForm(declaration).getLocation());
  const std::vector<int64_t> bounds = launchBoundsOf(declaration);
  Kernel kernel{&declaration};
  KernelModel described;
  describeCopy(declaration, *index_, described);
  for (const HostCall &call : calls) {
    described.launch = chooseBlock(call, declaration, source, options_.fallbackBlock);
    const bool isSkipped =
        options_.isForRewrites &&
        (!described.takesRewrites() ||
         options_.settled.contains({where.file, declaration.getNameAsString()})) &&
        !source.hasErrorIn(declaration.getSourceRange());
    std::optional<KernelModel> model =
        isSkipped ? described : evaluateKernel(*index_, declaration, described.launch);
    if (!model)
      return std::nullopt;
    model->name = declaration.getNameAsString();
    model->instantiation = fullName(declaration);
    model->mangledName = mangledName(declaration);
    model->where = where;
    model->role = described.role;
    model->copy = described.copy;
    model->hasLaunchLoop = hasLaunchLoop(declaration, *index_);
    model->leadsLaunchChain = leadsLaunchChain(declaration, *index_);
    model->hasLocalTable = !localTablesOf(declaration, *index_).empty();
    model->arch = options_.arch;
    model->hasFastMath = index_->hasFastMath();
    model->isMainTarget = options_.isMainTarget;
    model->gpu = options_.gpu ? options_.gpu : smallestGpuOf(options_.arch);
    model->isGpuNamed = options_.gpu != nullptr;
    model->maxThreadsPerBlock = bounds.empty() ? 0 : bounds[0];
    model->minBlocksPerSm = bounds.size() < 2 ? 0 : bounds[1];
    model->mayRaiseSharedLimit =
        call.where.file != where.file || source.hasErrors() ||
        llvm::any_of(index_->referencesTo(declaration),
                     [](const UnitIndex::Reference &reference) { return !reference.call; }) ||
        source.inactiveUseOf("cudaFuncSetAttribute");
    kernel.costAlongY.push_back(compareWithOtherLaneOrder(*index_, declaration, *model));
    kernel.models.push_back(std::move(*model));
  }
  return kernel;
}

std::set<std::string> UnitModel::definedNames() const {
  std::set<std::string> names;
  for (const FunctionDecl *function : index_->functions())
    if (function->isExternallyVisible() && !isa<CXXMethodDecl>(function))
      names.insert(function->getNameAsString());
  return names;
}

std::set<std::string> UnitModel::undefinedNames() const {
  std::set<std::string> names;
  for (const FunctionDecl *function : index_->undefinedFunctions())
    names.insert(function->getNameAsString());
  return names;
}

} // namespace cuperf
