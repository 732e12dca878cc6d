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

/// For each kernel of that build, its counters and whether they ran. One of a function that
/// several kernels call may run in any, but it must run in each instantiation of a template.
std::map<std::string, std::map<size_t, bool>>
countersIn(const std::map<std::string, std::vector<Site>> &kernels);

/// The gap that new code leaves whose counters are not among those that were compiled.
std::optional<std::string> findRuledOutChange(const Instrumented &sources,
                                              const std::set<size_t> &held);

} // namespace cuperf
