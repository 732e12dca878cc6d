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

double meanCostOf(const TracedAccess *traced) { return traced->cost / traced->requests; }

/// Instructions are known only by their line. In `a[index[i]]`, those that come closest to the
/// known cost of `index[i]` are that one's. Several unknown accesses must agree, or they stay
/// unknown.
TracedAccess sumFor(const Access &access, const KernelModel &kernel,
                    const std::vector<TracedAccess> &traces) {
  constexpr double kAgreement = 1.3;
  std::vector<const TracedAccess *> left;
  for (const TracedAccess &traced : traces)
    if (isOnLineOf(traced, access) &&
        readableSymbol(traced.kernel) == readableSymbol(kernel.mangledName))
      left.push_back(&traced);
  if (left.empty())
    return {};
  std::vector<double> known;
  size_t unknown = 0;
  for (const Access &other : kernel.accesses)
    if (isOnLineOf(*left.front(), other) && other.certainty == Certainty::Unknown)
      ++unknown;
    else if (isOnLineOf(*left.front(), other))
      known.push_back(other.cost);
  const size_t copies = left.size() / (known.size() + unknown);
  for (const double cost : known)
    for (size_t copy = 0; copy < std::max<size_t>(copies, 1) && left.size() > 1; ++copy)
      left.erase(std::ranges::min_element(left, {}, [&](const TracedAccess *traced) {
        return std::abs(meanCostOf(traced) - cost);
      }));
  const auto [least, most] = std::ranges::minmax(left, {}, meanCostOf);
  TracedAccess sum;
  if (unknown > 1 && meanCostOf(most) > kAgreement * meanCostOf(least))
    return sum;
  for (const TracedAccess *traced : left) {
    sum.requests += traced->requests;
    sum.cost += traced->cost;
    sum.ideal += traced->ideal;
    sum.lanesOnOneAddress += traced->lanesOnOneAddress;
  }
  return sum;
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
