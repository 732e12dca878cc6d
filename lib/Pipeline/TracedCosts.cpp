#include "Pipeline/TracedCosts.h"

#include "Core/Files.h"
#include "Core/Symbol.h"

#include <cmath>

namespace cuperf {
namespace {

bool isOnLineOf(const TracedAccess &traced, const Access &access) {
  return traced.line == access.where.line && traced.space == nameOf(access.space) &&
         traced.kind == nameOf(access.kind) && fileName(traced.file) == fileName(access.where.file);
}

/// In `a[index[i]]`, the line's instructions that cost what `index[i]` is known to are that one's.
TracedAccess sumFor(const Access &access, const KernelModel &kernel,
                    const std::vector<TracedAccess> &traces) {
  constexpr double kTolerance = 0.3;
  TracedAccess all, unexplained;
  for (const TracedAccess &traced : traces) {
    if (!isOnLineOf(traced, access) ||
        readableSymbol(traced.kernel) != readableSymbol(kernel.mangledName))
      continue;
    const bool isExplained = std::ranges::any_of(kernel.accesses, [&](const Access &other) {
      return other.certainty != Certainty::Unknown && isOnLineOf(traced, other) &&
             std::abs(traced.cost / traced.requests - other.cost) <= kTolerance * other.cost;
    });
    for (TracedAccess *sum : {&all, isExplained ? nullptr : &unexplained})
      if (sum) {
        sum->requests += traced.requests;
        sum->cost += traced.cost;
        sum->ideal += traced.ideal;
        sum->lanesOnOneAddress += traced.lanesOnOneAddress;
      }
  }
  return unexplained.requests > 0 ? unexplained : all;
}

/// In place of the guess at addresses that data choose.
Tally tallyOf(const Access &access, double requests) {
  Tally tally = access.tally;
  const auto set = [&](Tally::Item item, Tally::Item wasted, double perUnit) {
    tally[item] = requests * perUnit * access.cost;
    tally[wasted] = requests * perUnit * (access.cost - access.ideal);
  };
  if (access.space == Space::Shared) {
    set(Tally::SharedPasses, Tally::WastedSharedPasses, 1);
  } else {
    set(Tally::GlobalPasses, Tally::WastedGlobalPasses, 0.5);
    set(Tally::L2Sectors, Tally::WastedL2Sectors, 1);
  }
  return tally;
}

} // namespace

void addTracedCosts(KernelModel &kernel, const std::vector<TracedAccess> &traces) {
  const KernelModel before = kernel;
  for (Access &access : kernel.accesses) {
    const TracedAccess sum =
        access.certainty == Certainty::Unknown ? sumFor(access, before, traces) : TracedAccess();
    if (sum.requests == 0)
      continue;
    const auto meanOf = [&](double total) { return std::round(100 * total / sum.requests) / 100; };
    access.cost = access.alignedCost = meanOf(sum.cost);
    access.ideal = meanOf(sum.ideal);
    access.lanesOnOneAddress = access.kind == AccessKind::Load ? 0 : meanOf(sum.lanesOnOneAddress);
    access.pattern = access.needsSize ? AccessPattern::Other : AccessPattern::Gather;
    access.certainty = Certainty::Assumed;
    access.caveat = "the data are like those of the capture, of which a few blocks were emulated";
    access.spacing.clear();
    access.requests.clear();
    const Tally tally = tallyOf(access, access.executions * kernel.warpsPerBlock());
    kernel.tally.add(tally - std::exchange(access.tally, tally));
  }
}

} // namespace cuperf
