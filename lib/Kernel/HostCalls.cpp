#include "Kernel/HostCalls.h"

#include "Kernel/Facts/Copies.h"
#include "Kernel/HostPatterns.h"
#include "Kernel/HostSteps.h"

using namespace clang;

namespace cuperf {
namespace {

/// More distinct launches of one kernel than this are folded into the earlier ones.
constexpr size_t kMaxCallsPerFunction = 6;

void widen(HostValue &value, const HostValue &other) {
  if (value == other)
    return;
  const bool unknown =
      value.certainty == Certainty::Unknown || other.certainty == Certainty::Unknown;
  value = unknown ? HostValue() : HostValue{std::max(value.value, other.value), Certainty::Assumed};
}

/// Makes `call` stand for `other` too.
void widen(HostCall &call, const HostCall &other) {
  for (size_t axis = 0; axis < 3; ++axis) {
    widen(call.grid[axis], other.grid[axis]);
    widen(call.block[axis], other.block[axis]);
  }
  widen(call.dynamicSharedBytes, other.dynamicSharedBytes);
  for (ArgumentPart &part : call.arguments) {
    const auto match = llvm::find_if(other.arguments, [&](const ArgumentPart &candidate) {
      return candidate.parameter == part.parameter && candidate.offset == part.offset;
    });
    widen(part.value, match == other.arguments.end() ? HostValue() : match->value);
    if (match == other.arguments.end() || match->product != part.product)
      part.product = {};
  }
}

void addDistinct(std::vector<HostCall> &calls, const HostCall &call) {
  const auto repeats = [&](HostCall known) {
    known.where = call.where;
    return known == call;
  };
  if (llvm::any_of(calls, repeats))
    return;
  const auto sameBlock =
      llvm::find_if(calls, [&](const HostCall &known) { return known.block == call.block; });
  if (calls.size() < kMaxCallsPerFunction ||
      (sameBlock == calls.end() && calls.size() < 2 * kMaxCallsPerFunction))
    calls.push_back(call);
  else
    widen(sameBlock == calls.end() ? calls.back() : *sameBlock, call);
}

class HostSearch {
public:
  HostSearch(const UnitIndex &index, const CallsByName &incoming, bool followOutgoing,
             Counting *counting = nullptr)
      : index_(index), incoming_(incoming), counting_(counting) {
    for (const UnitIndex::LaunchSite &site : index.launchSites())
      markAsLeading(site.user);
    for (const FunctionDecl *function : index.functions())
      if (function->isExternallyVisible() &&
          (isKernel(*function) || leading_.contains(function->getCanonicalDecl())))
        result_.entryPoints.push_back(linkName(*function));
    if (followOutgoing)
      for (const FunctionDecl *function : index.undefinedFunctions())
        if (!function->isVariadic() &&
            llvm::any_of(function->parameters(), [](const ParmVarDecl *parameter) {
              return !parameter->getType()->isPointerType();
            }))
          markAsLeading(function);
  }

  HostCalls run() {
    for (const FunctionDecl *function : index_.functions()) {
      const std::vector<HostCall> *calls = incomingCallsOf(*function);
      if (calls && isKernel(*function))
        for (const HostCall &call : *calls) {
          addDistinct(result_.launches[function], call);
          steps_.push_back(
              {.callee = function, .call = call, .times = {1, false}, .startsRun = true});
        }
      else if (calls && leading_.contains(function->getCanonicalDecl()))
        for (const HostCall &call : *calls)
          runFrom(*function, call.arguments);
      else if (leading_.contains(function->getCanonicalDecl()) &&
               index_.referencesTo(*function).empty())
        runFrom(*function, {});
    }
    // A size may be given as the caller of a callback names it.
    for (const FunctionDecl *function : index_.functions())
      if (counting_ && leading_.contains(function->getCanonicalDecl()) &&
          !entered_.contains(function) &&
          llvm::any_of(index_.referencesTo(*function),
                       [](const UnitIndex::Reference &reference) { return !reference.call; }))
        runFrom(*function, {}, true);
    // Launches behind a budget, a callback or a virtual call: their own function is all there is.
    llvm::DenseSet<const FunctionDecl *> retried;
    const size_t reachedSteps = steps_.size();
    for (const UnitIndex::LaunchSite &site : index_.launchSites())
      if (site.user && !reached_.contains(site.call) && !isLaunchedElsewhere(*site.call) &&
          !(counting_ && entered_.contains(site.user) && isLauncher(*site.user, index_.source())) &&
          retried.insert(site.user).second)
        runFrom(*site.user, {}, true);
    for (HostInterpreter::Step &step : llvm::drop_begin(steps_, reachedSteps))
      step.isBypassed = true;
    if (!counting_)
      result_.patterns = findHostPatterns(steps_, index_);
    return std::move(result_);
  }

  /// After `run`, while counting.
  std::vector<HostInterpreter::Step> takeSteps() { return std::move(steps_); }

private:
  void markAsLeading(const FunctionDecl *function) {
    if (function && leading_.insert(function->getCanonicalDecl()).second)
      for (const UnitIndex::Reference &reference : index_.referencesTo(*function))
        markAsLeading(reference.user);
  }

  /// Code that the constants rule out adds nothing for a kernel whose real launches are known.
  bool isLaunchedElsewhere(const CallExpr &site) const {
    const FunctionDecl *kernel =
        site.getDirectCallee() ? site.getDirectCallee()->getDefinition() : nullptr;
    return !missedCode_ && result_.launches.contains(kernel) && enteredAllCallers(*kernel);
  }

  bool enteredAllCallers(const FunctionDecl &kernel) const {
    return llvm::all_of(index_.referencesTo(kernel), [&](const UnitIndex::Reference &reference) {
      return entered_.contains(reference.user);
    });
  }

  const std::vector<HostCall> *incomingCallsOf(const FunctionDecl &function) const {
    const auto found = incoming_.empty() || !function.isExternallyVisible()
                           ? incoming_.end()
                           : incoming_.find(linkName(function));
    return found == incoming_.end() ? nullptr : &found->second;
  }

  void runFrom(const FunctionDecl &root, const std::vector<ArgumentPart> &arguments,
               bool onlyUnreached = false) {
    HostInterpreter interpreter(index_, leading_, counting_);
    interpreter.run(root, arguments);
    missedCode_ |= interpreter.trace().exceededBudget;
    entered_.insert_range(interpreter.trace().functions);
    bool startsRun = true;
    for (HostInterpreter::Step &step : interpreter.hostSteps())
      if (!onlyUnreached || !reached_.contains(step.site)) {
        step.startsRun = std::exchange(startsRun, false);
        step.isGuess = onlyUnreached;
        steps_.push_back(std::move(step));
      }
    // What changes from one turn of a loop to the next is one launch with a varying argument.
    std::vector<HostInterpreter::Observed> merged;
    std::map<std::tuple<const FunctionDecl *, uint64_t>, size_t> places;
    for (const HostInterpreter::Observed &seen : interpreter.observed()) {
      if (onlyUnreached && reached_.contains(seen.site))
        continue;
      uint64_t key = seen.callPath;
      for (const HostValue &extent : seen.call.block)
        key = mixHash(key, extent.value);
      const auto [place, isNew] = places.try_emplace({seen.callee, key}, merged.size());
      isNew ? merged.push_back(seen) : widen(merged[place->second].call, seen.call);
    }
    for (const HostInterpreter::Observed &seen : merged) {
      reached_.insert(seen.site);
      const FunctionDecl *definition = seen.callee->getDefinition();
      addDistinct(definition ? result_.launches[definition]
                             : result_.outgoing[linkName(*seen.callee)],
                  seen.call);
    }
  }

  const UnitIndex &index_;
  const CallsByName &incoming_;
  Counting *counting_;
  std::vector<HostInterpreter::Step> steps_;
  /// The functions through which a launch, or a call into another unit, can be reached.
  llvm::DenseSet<const Decl *> leading_;
  llvm::DenseSet<const FunctionDecl *> entered_;
  llvm::DenseSet<const Expr *> reached_;
  bool missedCode_ = false;
  HostCalls result_;
};

} // namespace

HostCalls findHostCalls(const UnitIndex &index, const CallsByName &incoming, bool followOutgoing) {
  return HostSearch(index, incoming, followOutgoing).run();
}

std::vector<HostInterpreter::Step> findHostSteps(const UnitIndex &index,
                                                 const CallsByName &incoming, Counting &counting) {
  HostSearch search(index, incoming, false, &counting);
  search.run();
  return search.takeSteps();
}

} // namespace cuperf
