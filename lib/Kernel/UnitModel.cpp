#include "Kernel/UnitModel.h"

#include "Kernel/BlockShape.h"
#include "Kernel/Facts/Copies.h"
#include "Kernel/Facts/LaunchChains.h"
#include "Kernel/Facts/LaunchLoops.h"
#include "Kernel/Facts/LocalTables.h"
#include "Kernel/KernelEvaluation.h"
#include "Kernel/SlowArithmetic.h"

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
    : index_(std::make_unique<UnitIndex>(source)),
      hostCalls_(findHostCalls(*index_, options.incoming, options.followOutgoing)) {
  for (const FunctionDecl *kernel : index_->kernels())
    addKernel(*kernel, options);
  for (const FunctionDecl *pattern : index_->unusedKernelTemplates())
    unused_.push_back({source.locate(pattern->getLocation()),
                       concat("kernel template `", pattern->getNameAsString(),
                              "` is never instantiated, so it was not analysed")});
}

UnitModel::~UnitModel() = default;

void UnitModel::addKernel(const FunctionDecl &declaration, const ModelOptions &options) {
  const SourceMap &source = index_->source();
  const FunctionDecl *pattern = declaration.getTemplateInstantiationPattern();
  const Location where = source.locate((pattern ? pattern : &declaration)->getLocation());
  const auto launches = hostCalls_.launches.find(&declaration);
  const std::vector<int64_t> bounds = launchBoundsOf(declaration);
  Kernel kernel{&declaration};
  KernelModel described;
  describeCopy(declaration, *index_, described);
  for (const HostCall &call :
       launches == hostCalls_.launches.end() ? std::vector<HostCall>(1) : launches->second) {
    described.launch = chooseBlock(call, declaration, source, options.fallbackBlock);
    const bool isSkipped = options.isForRewrites && !described.takesRewrites() &&
                           !source.hasErrorIn(declaration.getSourceRange());
    std::optional<KernelModel> model =
        isSkipped ? described : evaluateKernel(*index_, declaration, described.launch);
    if (!model) {
      broken_.push_back({where, concat("kernel `", declaration.getNameAsString(),
                                       "` has errors, so it was not analysed")});
      return;
    }
    model->name = declaration.getNameAsString();
    model->instantiation = fullName(declaration);
    model->mangledName = mangledName(declaration);
    model->where = where;
    model->role = described.role;
    model->copy = described.copy;
    model->hasLaunchLoop = hasLaunchLoop(declaration, *index_);
    model->leadsLaunchChain = leadsLaunchChain(declaration, *index_);
    model->hasLocalTable = !localTablesOf(declaration, *index_).empty();
    model->slowArithmetic = slowArithmeticOf(declaration, source);
    model->arch = options.arch;
    model->isMainTarget = options.isMainTarget;
    model->gpu = options.gpu ? options.gpu : smallestGpuOf(options.arch);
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
  kernels_.push_back(std::move(kernel));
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
