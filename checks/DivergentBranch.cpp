#include "checks/Check.h"

namespace cuperf {
namespace {

/// A count beyond this mostly comes from loops of unknown length.
constexpr double kLongWork = 10000;

Advice adviceFor(const Branch &branch) {
  if (branch.thinsOut)
    return {"give the work to the lowest-numbered threads, so that whole warps fall idle, or use "
            "shuffles",
            "shuffle-reduce"};
  if (branch.kind == Branch::Kind::Loop)
    return {"give the lanes of a warp equal shares, or let them work through one share together"};
  return {"decide by warp instead of by lane, or move what the arms have in common out of the "
          "branch",
          "merge-branches,group-threads"};
}

/// The part of all that a warp does, other than the bytes that it moves.
Tally shareOfWork(const KernelModel &kernel, double share) {
  Tally part = std::min(share, 1.0) * kernel.tally;
  part[Tally::DramBytes] = part[Tally::L2Sectors] = part[Tally::SerialAtomics] =
      part[Tally::ScatteredAtomics] = 0;
  return part;
}

void run(const KernelModel &kernel, CheckContext &context) {
  // The cases of one selector have one cause.
  std::vector<std::vector<const Branch *>> groups;
  for (const Branch &branch : kernel.branches) {
    const bool predicated =
        branch.longestArm <= context.option("PredicatedInstructions") && !branch.thinsOut;
    if (branch.isGuard || predicated || branch.idleShare < context.option("MinIdleShare") ||
        (branch.dependsOnData && context.option("ReportDataDependent") == 0))
      continue;
    const auto same = std::ranges::find_if(groups, [&](const auto &group) {
      return !branch.selector.empty() && group.front()->selector == branch.selector;
    });
    (same == groups.end() ? groups.emplace_back() : *same).push_back(&branch);
  }
  for (const std::vector<const Branch *> &group : groups) {
    const Branch &branch = *group.front();
    double lost = 0;
    std::vector<Remark> cases;
    for (const Branch *each : group) {
      lost += each->idleShare * each->work * each->executions;
      cases.push_back({each->where, each->condition});
    }
    const char *cause = branch.kind == Branch::Kind::Loop
                            ? "gives the lanes of a warp different trip counts"
                        : branch.kind == Branch::Kind::EarlyExit ? "sends some lanes of a warp away"
                        : branch.dependsOnData                   ? "may split a warp"
                                                                 : "splits a warp";
    context.report(branch.where,
                   concat("`", branch.condition, "` ", cause, ": ", percent(branch.idleShare),
                          " of the lanes are idle over ",
                          branch.work < kLongWork
                              ? concat("about ", formatNumber(branch.work, 0), " instructions")
                              : "a long loop"),
                   lost, adviceFor(branch));
    context.addRelated(cases);
    context.removes(shareOfWork(kernel, lost / std::max(1.0, kernel.work)));
    if (branch.dependsOnData)
      context.assumes("the data sends half of the lanes each way");
  }
}

const Registered<Check> check{{
    "cuda-divergent-branch",
    "The lanes of a warp take different paths through real work.",
    R"(A warp runs each arm that any of its lanes takes, while the others wait. The finding gives the share of
lanes that are idle and the work at stake, counted in source operations. It covers `if`, `?:`, `switch`,
early exits, and loops whose length differs between lanes.

It stays silent on bounds guards, on `if (tid == 0)` and other elections of one lane, on conditions that
whole warps agree on, on the ragged end of a strided loop, and on arms short enough to be predicated.
A short arm is still reported where a loop spreads ever fewer lanes over all the warps, as
`tid % (2 * s) == 0` does.)",
    R"(__global__ void alternate(float *x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i % 2 == 0)
    x[i] = sinf(x[i]) * expf(x[i]);
  else
    x[i] = cosf(x[i]) * logf(x[i]);
})",
    {{"MinIdleShare", 0.25, "Report from this share of idle lanes."},
     {"PredicatedInstructions", 8, "Arms up to this long are taken to be predicated."},
     {"ReportDataDependent", 0, "Also report branches on loaded data, assuming an even split."},
     minSaving()},
    run,
}};

} // namespace
} // namespace cuperf
