#include "Kernel/Work/ProgramWork.h"

#include "Core/Symbol.h"
#include "Kernel/BlockShape.h"
#include "Kernel/Facts/Copies.h"
#include "Kernel/HostPatterns.h"
#include "Kernel/HostSteps.h"
#include "Kernel/Work/LaunchWork.h"

using namespace clang;

namespace cuperf {
namespace {

using Step = HostInterpreter::Step;

/// Of more distinct launches from one place, three stand for a third each.
constexpr size_t kMaxLaunchesOfSite = 4;
constexpr size_t kMaxLaunchesOfKernel = 12;

const FunctionDecl *definitionOf(const FunctionDecl *function) {
  return function ? function->getDefinition() : nullptr;
}

/// The integers among a recorded argument's bytes.
void addIntegers(QualType type, std::string_view bytes, ArgumentPart part,
                 const ASTContext &context, std::vector<ArgumentPart> &parts) {
  const int64_t size = sizeOf(type, context);
  if (size == 0 || part.offset + size > std::ssize(bytes))
    return;
  if (const CXXRecordDecl *record = type->getAsCXXRecordDecl(); record && !record->isUnion()) {
    for (const FieldDecl *field : record->fields())
      if (!field->isBitField())
        addIntegers(
            field->getType(), bytes,
            {part.parameter, part.offset + static_cast<int64_t>(context.getFieldOffset(field) / 8)},
            context, parts);
  } else if (type->isIntegralOrEnumerationType() && size <= 8) {
    uint64_t bits = 0;
    bytes.copy(reinterpret_cast<char *>(&bits), size, part.offset);
    part.bytes = static_cast<int>(size);
    part.value = {size >= 4 || type->isSignedIntegerOrEnumerationType()
                      ? llvm::SignExtend64(bits, 8 * size)
                      : static_cast<int64_t>(bits),
                  Certainty::Exact};
    parts.push_back(part);
  }
}

class WorkCounter {
public:
  WorkCounter(const UnitModel &unit, const Sizes &sizes, int multiprocessors, CallsByKernel &sized)
      : unit_(unit), index_(unit.index()), counting_{sizes, multiprocessors}, sized_(sized) {
    for (const UnitModel::Kernel &kernel : unit.kernels())
      models_[kernel.declaration] = &kernel.models.front();
    for (const FunctionDecl *function : index_.functions())
      for (const ParmVarDecl *parameter : function->parameters())
        if (isKernel(*function) && sizes.values.contains(parameter->getNameAsString()))
          followUp(*parameter, parameter->getNameAsString());
  }

  ProgramWork run(const CallsByName &incoming) {
    const std::vector<Step> steps = findHostSteps(index_, incoming, counting_);
    std::map<const FunctionDecl *, std::vector<Step>> launches;
    for (const Step &step : steps)
      if (const FunctionDecl *kernel = userKernelOf(step))
        launches[kernel].push_back(step);
    for (const UnitModel::Kernel &kernel : unit_.kernels())
      if (kernel.models.front().role != KernelRole::Specialised)
        addKernel(*kernel.declaration, std::move(launches[kernel.declaration]));
    work_.patterns = findHostPatterns(steps, index_);
    work_.usedSizes = counting_.used;
    return std::move(work_);
  }

private:
  Location locate(const Stmt &statement) const {
    return index_.source().locate(statement.getBeginLoc());
  }

  /// A size that is named as the kernel names it is set in the variable that the host passes.
  void followUp(const ParmVarDecl &parameter, const std::string &name) {
    const auto *function = dyn_cast<FunctionDecl>(parameter.getDeclContext());
    const unsigned position = parameter.getFunctionScopeIndex();
    if (!function || isa<CXXMethodDecl>(function))
      return;
    for (const UnitIndex::Reference &reference : index_.referencesTo(*function)) {
      const VarDecl *passed = reference.call && position < reference.call->getNumArgs()
                                  ? variableOf(reference.call->getArg(position)->IgnoreParenCasts())
                                  : nullptr;
      if (!passed || (counting_.sizes.values.contains(passed->getNameAsString()) &&
                      passed->getNameAsString() != name))
        continue;
      if (counting_.aliases.try_emplace(passed, name).second && isa<ParmVarDecl>(passed))
        followUp(*cast<ParmVarDecl>(passed), name);
    }
  }

  void addKernel(const FunctionDecl &kernel, std::vector<Step> steps) {
    if (!llvm::all_of(steps, [](const Step &step) { return step.isGuess; }))
      std::erase_if(steps, [](const Step &step) { return step.isGuess; });
    if (std::vector<Step> recorded = recordedSteps(kernel, steps); !recorded.empty())
      steps = std::move(recorded);
    if (steps.empty())
      steps.push_back({.callee = &kernel, .times = {1, false}});
    const KernelModel &model = *models_.at(&kernel);
    for (const Step &step : representatives(steps)) {
      const FunctionDecl *runs = definitionOf(step.callee);
      if (!models_.contains(runs))
        continue;
      Workload &workload = work_.launches.emplace_back(
          Workload{model.where, model.instantiation, models_.at(runs)->mangledName, step.call.where,
                   step.times.weight, step.times.isWeightKnown});
      if (step.loop)
        workload.loop = locate(*step.loop);
      if (step.usesDefaults)
        workload.assumptions.emplace_back(kDefaultSizes);
      if (step.isBypassed)
        workload.assumptions.emplace_back("the launch happens, though no path to it was found");
      const Launch &modelled = models_.at(runs)->launch;
      Launch launch = chooseBlock(step.call, *runs, index_.source(), modelled.block);
      if (!launch.isBlockExact() && launch.block == modelled.block)
        launch.blockAssumption =
            modelled.isBlockExact() ? "as in another launch" : modelled.blockAssumption;
      countLaunch(index_, *runs, std::move(launch), counting_, workload);
      sized_[runs].push_back(withSizes(step.call, *runs, workload));
    }
  }

  /// With what `--set` gave the kernel itself.
  HostCall withSizes(HostCall call, const FunctionDecl &kernel, const Workload &workload) const {
    for (size_t axis = 0; axis < 3 && workload.isCounted(); ++axis)
      if (call.grid[axis].certainty == Certainty::Unknown)
        call.grid[axis] = {workload.grid[axis], Certainty::Exact};
    for (const ParmVarDecl *parameter : kernel.parameters())
      for (const auto &[name, value] : workload.arguments)
        if (const unsigned position = parameter->getFunctionScopeIndex();
            name == simpleName(*parameter) &&
            llvm::none_of(call.arguments, [&](const ArgumentPart &part) {
              return part.parameter == position && part.value.certainty != Certainty::Unknown;
            }))
          call.arguments.push_back(
              {position,
               0,
               static_cast<int>(sizeOf(parameter->getType(), index_.context())),
               false,
               {value, Certainty::Exact}});
    return call;
  }

  /// Joins equal launches, and thins out those of a loop. The most frequent come first.
  static std::vector<Step> representatives(const std::vector<Step> &steps) {
    llvm::MapVector<std::pair<const Expr *, const FunctionDecl *>, std::vector<Step>> bySite;
    for (const Step &step : steps) {
      std::vector<Step> &distinct = bySite[{step.site, step.callee}];
      const auto same = std::ranges::find(distinct, step.call, &Step::call);
      if (same == distinct.end())
        distinct.push_back(step);
      else
        same->times = {same->times.weight + step.times.weight,
                       same->times.isWeightKnown && step.times.isWeightKnown};
    }
    std::vector<Step> kept;
    for (const auto &[site, distinct] : bySite)
      if (distinct.size() <= kMaxLaunchesOfSite)
        llvm::append_range(kept, distinct);
      else
        for (const double position : {1.0 / 6, 3.0 / 6, 5.0 / 6})
          kept.push_back(thirdAround(position, distinct));
    std::ranges::stable_sort(kept, std::greater(),
                             [](const Step &step) { return step.times.weight; });
    kept.resize(std::min(kept.size(), kMaxLaunchesOfKernel));
    return kept;
  }

  static Step thirdAround(double position, const std::vector<Step> &steps) {
    double total = 0;
    for (const Step &step : steps)
      total += step.times.weight;
    auto middle = steps.begin();
    for (double passed = middle->times.weight; passed < position * total;)
      passed += (++middle)->times.weight;
    Step all = *middle;
    all.times.weight = total / 3;
    return all;
  }

  /// The launches of a capture, passed through the function that chooses a second kernel.
  std::vector<Step> recordedSteps(const FunctionDecl &kernel, const std::vector<Step> &written) {
    std::vector<Step> steps;
    for (const RecordedLaunch &recorded : counting_.sizes.recorded) {
      if (readableSymbol(recorded.kernel) != readableSymbol(models_.at(&kernel)->mangledName))
        continue;
      Step step = written.empty() ? Step() : written.front();
      step = {.callee = &kernel,
              .call = {.where = step.call.where,
                       .dynamicSharedBytes = {recorded.sharedBytes, Certainty::Exact},
                       .isLaunch = true},
              .loop = step.loop};
      for (size_t axis = 0; axis < 3; ++axis) {
        step.call.grid[axis] = {recorded.grid[axis], Certainty::Exact};
        step.call.block[axis] = {recorded.block[axis], Certainty::Exact};
      }
      // A rewrite that exchanges a block's axes has changed the launch since.
      const auto isLaunchedWith = [&](const HostCall &call) {
        return llvm::any_of(written, [&](const Step &own) { return own.call.block == call.block; });
      };
      HostCall swapped = step.call;
      std::swap(swapped.block[0], swapped.block[1]);
      if (!isLaunchedWith(step.call) && isLaunchedWith(swapped))
        step.call = swapped;
      for (const auto [parameter, bytes] : llvm::zip(kernel.parameters(), recorded.arguments))
        addIntegers(parameter->getType(), bytes, {parameter->getFunctionScopeIndex()},
                    index_.context(), step.call.arguments);
      // A capture lists the launches that it did not keep without their arguments.
      if (recorded.arguments.empty() && !written.empty() && !written.front().original)
        step.call.arguments = written.front().call.arguments;
      dispatch(kernel, step);
      step.times = {recorded.count};
      work_.usedRecorded = true;
      steps.push_back(std::move(step));
    }
    return steps;
  }

  void dispatch(const FunctionDecl &kernel, Step &step) {
    const auto references = index_.referencesTo(kernel);
    const auto *const reference = llvm::find_if(references, [&](const UnitIndex::Reference &use) {
      return use.call && use.user &&
             llvm::equal(fallbackLaunchesIn(*use.user, index_.source()), llvm::ArrayRef(use.call));
    });
    if (reference == references.end() ||
        reference->user->getNumParams() < kernel.getNumParams() + 2)
      return;
    std::vector<ArgumentPart> arguments = step.call.arguments;
    for (ArgumentPart &part : arguments)
      part.parameter += reference->user->getNumParams() - kernel.getNumParams();
    for (int64_t axis = 0; axis < 3; ++axis) {
      arguments.push_back({0, 4 * axis, 4, false, step.call.grid[axis]});
      arguments.push_back({1, 4 * axis, 4, false, step.call.block[axis]});
    }
    const llvm::DenseSet<const Decl *> leading;
    HostInterpreter host(index_, leading, &counting_);
    host.run(*reference->user, arguments);
    if (const std::vector<Step> chosen = host.hostSteps(); !chosen.empty()) {
      step.callee = chosen.front().callee;
      step.call = chosen.front().call;
    }
  }

  const UnitModel &unit_;
  const UnitIndex &index_;
  Counting counting_;
  CallsByKernel &sized_;
  std::map<const FunctionDecl *, const KernelModel *> models_;
  ProgramWork work_;
};

} // namespace

ProgramWork countWork(const UnitModel &unit, const CallsByName &incoming, const Sizes &sizes,
                      int multiprocessors, CallsByKernel &sized) {
  return WorkCounter(unit, sizes, multiprocessors, sized).run(incoming);
}

} // namespace cuperf
