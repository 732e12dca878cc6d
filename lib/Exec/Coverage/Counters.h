#pragma once

#include "Exec/Coverage/Definitions.h"
#include "Exec/Coverage/Probes.h"
#include "Exec/Verdict.h"

namespace cuperf {

enum class Side { Baseline, Candidate };

/// Optimised code does not show which way a short branch went. So the program is built once more,
/// with a counter in each changed statement and branch that no compiler can fold or move.
/// `hasCode` tells which functions are the device's.
Instrumented withCounters(const std::vector<RevisedText> &texts, Side side, const Uses &uses,
                          const HasCode &hasCode);

/// For each kernel of that build, the counters that it holds and that ran in none of them.
std::vector<std::set<size_t>> idleCountersOf(const std::vector<std::vector<Site>> &kernels);

} // namespace cuperf
