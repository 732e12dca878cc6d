#include "Kernel/HostPatterns.h"

#include "Kernel/Facts/Uses.h"

#include <llvm/ADT/MapVector.h>

using namespace clang;

namespace cuperf {
namespace {

using Step = HostInterpreter::Step;
using Steps = std::vector<const Step *>;

StringRef nameOf(const Step &step) { return step.callee ? simpleName(*step.callee) : ""; }

class PatternFinder {
public:
  explicit PatternFinder(const UnitIndex &index) : source_(index.source()) {}

  HostPatterns run(const std::vector<Step> &steps) {
    llvm::MapVector<const Stmt *, Steps> loops;
    for (const Step &step : steps)
      if (step.loop && step.site)
        loops[step.loop].push_back(&step);
    for (const auto &[loop, inside] : loops)
      if (llvm::any_of(inside, [](const Step *step) { return userKernelOf(*step); }) &&
          llvm::none_of(inside,
                        [](const Step *step) { return nameOf(*step) == "cudaSetDevice"; })) {
        findRepeatedCalls(*loop, inside);
        findRepeatedLaunches(*loop, inside);
      }
    findHandovers(steps);
    return std::move(found_);
  }

private:
  Location locate(const Stmt &statement) const { return source_.locate(statement.getBeginLoc()); }

  static LaunchSite siteOf(const Step &step) {
    return {step.call.where, fullName(*userKernelOf(step))};
  }

  static llvm::MapVector<const Expr *, Steps> bySite(const Steps &steps) {
    llvm::MapVector<const Expr *, Steps> sites;
    for (const Step *step : steps)
      sites[step->site].push_back(step);
    return sites;
  }

  static Steps nextTurns(const Steps &steps) {
    for (const auto [first, second] : llvm::zip(steps, llvm::drop_begin(steps)))
      if (first->loopRun == second->loopRun && !second->startsRun)
        return {first, second};
    return {};
  }

  /// A loop that times a kernel puts the same input back before each launch.
  static bool restoresInput(const Steps &copies, const Steps &all) {
    const Steps turns = nextTurns(copies);
    const Step &copy = *copies.front();
    return (turns.empty() || (turns[0]->offsets == turns[1]->offsets &&
                              turns[0]->versions[1] == turns[1]->versions[1])) &&
           llvm::any_of(all,
                        [&](const Step *step) {
                          return step->call.isLaunch &&
                                 llvm::is_contained(step->buffers, copy.buffers[0]);
                        }) &&
           llvm::none_of(all, [&](const Step *step) {
             return !step->call.isLaunch && step->buffers.size() > 1 &&
                    step->buffers[1] == copy.buffers[0];
           });
  }

  void findRepeatedCalls(const Stmt &loop, const Steps &inside) {
    std::vector<LaunchSite> launches;
    size_t launchingTurns = SIZE_MAX;
    std::set<unsigned> arms;
    const auto sites = bySite(inside);
    for (const auto &[site, steps] : sites)
      if (userKernelOf(*steps.front())) {
        launches.push_back(siteOf(*steps.front()));
        launchingTurns = std::min(launchingTurns, steps.size());
        for (const Step *step : steps)
          arms.insert(step->arm);
      }
    for (const auto &[site, steps] : sites) {
      const Step &last = *steps.back();
      const StringRef name = nameOf(last);
      // Asynchronous copies in a loop are how transfers are overlapped with kernels.
      const bool isCopy = name == "cudaMemcpy";
      if (!isCopy && !isOneOf(name, {"cudaMalloc", "cudaMallocManaged", "cudaMallocHost"}))
        continue;
      // One that some condition keeps for a few of the iterations.
      if (steps.size() < launchingTurns || !arms.contains(last.arm))
        continue;
      RepeatedCall &call = found_.repeatedCalls.emplace_back(
          RepeatedCall{locate(*site), locate(loop), name.str(), isCopy});
      for (const Step *step : steps) {
        call.count += step->times.weight;
        call.isCountKnown &= step->times.isWeightKnown;
      }
      if (last.bytes.certainty != Certainty::Unknown)
        call.bytes = last.bytes.value;
      call.turns = last.turns;
      call.restoresInput = isCopy && restoresInput(steps, inside);
      call.launches = launches;
    }
  }

  static bool swapsBuffers(const Step &first, const Step &second) {
    return first.buffers != second.buffers &&
           std::ranges::is_permutation(first.buffers, second.buffers);
  }

  void findRepeatedLaunches(const Stmt &loop, const Steps &inside) {
    if (!llvm::all_of(inside,
                      [](const Step *step) { return userKernelOf(*step) && !step->original; }))
      return;
    // A loop that advances by chunks seldom goes round often.
    const auto *counted = dyn_cast<ForStmt>(&loop);
    if (!inside.front()->turns && !(counted && isa_and_nonnull<UnaryOperator>(counted->getInc())))
      return;
    for (const auto &[site, steps] : bySite(inside)) {
      const Steps turns = nextTurns(steps);
      // A loop of equal launches is there to time the kernel.
      if (turns.empty() ||
          (turns[0]->offsets == turns[1]->offsets && !swapsBuffers(*turns[0], *turns[1])))
        continue;
      const Step &first = *turns[0], &second = *turns[1];
      const auto *const call =
          llvm::find_if(first.calls, [&](const Expr *each) { return isInside(*each, loop); });
      RepeatedLaunch launch{locate(call == first.calls.end() ? *site : **call), locate(loop),
                            siteOf(first), first.turns};
      for (const auto [buffer, next, offset, nextOffset] :
           llvm::zip(first.buffers, second.buffers, first.offsets, second.offsets))
        launch.stepsThroughBuffer |= buffer && buffer == next && offset != nextOffset;
      found_.repeatedLaunches.push_back(std::move(launch));
    }
  }

  void findHandovers(const std::vector<Step> &steps) {
    const auto endOf = [&](const Step &step, size_t position) -> Handover::End {
      const FunctionDecl &kernel = *userKernelOf(step);
      return {step.call.where, source_.locate(writtenForm(kernel).getLocation()), fullName(kernel),
              static_cast<int>(position), kernel.getParamDecl(position)->getNameAsString()};
    };
    const auto isPlain = [&](const Step &step) {
      return !step.original && userKernelOf(step) &&
             step.buffers.size() == userKernelOf(step)->getNumParams();
    };
    std::map<std::tuple<const Expr *, size_t, const Expr *, size_t>, size_t> places;
    for (const auto [first, second] : llvm::zip(steps, llvm::drop_begin(steps, !steps.empty()))) {
      if (second.startsRun || !isPlain(first) || !isPlain(second) || first.loop != second.loop ||
          first.arm != second.arm || userKernelOf(first) == userKernelOf(second) ||
          (first.loop && second.call.where < first.call.where))
        continue;
      for (const auto [from, given] : llvm::enumerate(first.buffers))
        for (const auto [to, taken] : llvm::enumerate(second.buffers)) {
          if (!given || given != taken || first.offsets[from] != second.offsets[to] ||
              first.versions[from] != second.versions[to] ||
              !userKernelOf(first)->getParamDecl(from)->getType()->isPointerType())
            continue;
          const auto [place, isNew] =
              places.try_emplace({first.site, from, second.site, to}, found_.handovers.size());
          if (isNew)
            found_.handovers.push_back({endOf(first, from), endOf(second, to)});
          found_.handovers[place->second].count += second.times.weight;
        }
    }
  }

  const SourceMap &source_;
  HostPatterns found_;
};

} // namespace

const FunctionDecl *userKernelOf(const Step &step) {
  return step.call.isLaunch ? (step.original ? step.original : step.callee)->getDefinition()
                            : nullptr;
}

HostPatterns findHostPatterns(const std::vector<Step> &steps, const UnitIndex &index) {
  return PatternFinder(index).run(steps);
}

} // namespace cuperf
