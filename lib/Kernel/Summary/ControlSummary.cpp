#include "Kernel/Summary/ControlSummary.h"

namespace cuperf {
namespace {

/// Whether the lanes are not simply the first few.
bool areSpreadOut(Mask lanes) {
  return !std::has_single_bit(uint64_t{lanes >> firstLane(lanes)} + 1);
}

} // namespace

void ControlSummary::add(const Trace &warp) {
  for (const Trace::BranchEvent &event : warp.branches) {
    BranchSite &site = branches_[event.condition];
    site.laneWork += event.weight * event.work * laneCount(event.entered);
    if (event.idleLaneWork <= 0)
      continue;
    Branch &branch = site.branch;
    site.idleLaneWork += event.weight * event.idleLaneWork;
    branch.kind = event.kind;
    branch.executions += event.weight;
    branch.work += event.weight * event.work;
    branch.longestArm = std::max(branch.longestArm, event.longestArm);
    branch.isGuard &= event.isGuard;
    branch.dependsOnData |= event.dependsOnData;
    if (event.kind == Branch::Kind::If && !event.isGuard && areSpreadOut(event.taken))
      site.lanesTaking.insert(laneCount(event.taken));
  }
  for (const Trace::BarrierEvent &event : warp.barriers) {
    BarrierSite &site = barriers_[event.site];
    ++site.arrivals[stayed_.size()];
    if (!event.condition)
      continue;
    site.condition = event.condition;
    site.lanesMissing |= event.lanesMissing;
    site.lanesMayBeMissing |= event.lanesMayBeMissing;
  }
  stayed_.push_back(!warp.exitedEarly);
  countsAreExact_ &= !warp.cutALoopShort && !warp.exceededBudget;
}

std::vector<Branch> ControlSummary::branches() const {
  std::vector<Branch> found;
  for (const auto &[condition, site] : branches_) {
    if (site.idleLaneWork <= 0)
      continue;
    Branch &branch = found.emplace_back(site.branch);
    branch.where = source_.locate(condition->getBeginLoc());
    branch.condition = source_.textOf(condition->getSourceRange());
    if (const clang::Expr *selector = selectorOf(*condition, source_.context()))
      branch.selector = excerptOf(*selector, source_);
    branch.idleShare = site.idleLaneWork / site.laneWork;
    branch.work /= branch.executions;
    branch.executions /= static_cast<double>(stayed_.size());
    branch.thinsOut =
        site.lanesTaking.size() >= 3 && *site.lanesTaking.rbegin() >= 4 * *site.lanesTaking.begin();
  }
  return found;
}

std::vector<DivergentBarrier> ControlSummary::divergentBarriers() const {
  std::vector<DivergentBarrier> found;
  for (const auto &[barrier, site] : barriers_) {
    // Threads that have exited count as arrived.
    std::set<int> counts;
    for (size_t warp = 0; warp < stayed_.size(); ++warp)
      if (const int count = site.arrivals.contains(warp) ? site.arrivals.at(warp) : 0;
          stayed_[warp])
        counts.insert(countsAreExact_ ? count : count > 0);
    const bool certain = site.lanesMissing || counts.size() > 1;
    if (site.condition && (certain || site.lanesMayBeMissing))
      found.push_back({source_.locate(barrier->getBeginLoc()),
                       source_.locate(site.condition->getBeginLoc()),
                       source_.textOf(site.condition->getSourceRange()),
                       certain ? Certainty::Exact : Certainty::Assumed});
  }
  return found;
}

} // namespace cuperf
