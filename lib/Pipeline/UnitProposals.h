#pragma once

#include "Pipeline/UnitRun.h"
#include "rewriters/ForeignLaunches.h"
#include "rewriters/Rewriter.h"

namespace cuperf {

struct UnitProposals {
  UnitRun run;
  std::vector<KernelProposals> opinions;
  std::vector<ForeignLaunches> foreignLaunches;
};

/// What the rewriters make of a unit, from the cache where it can. `userFiles` are those that the
/// unit read before the overlay.
UnitProposals proposeInUnit(const CompileUnit &unit, const Request &request,
                            const UnitInputs &inputs, const std::set<std::string> &userFiles,
                            const ProgramView &program, const RewritePolicy &policy);

} // namespace cuperf
