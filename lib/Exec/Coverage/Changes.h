#pragma once

#include "Exec/Coverage/DeviceCode.h"
#include "Exec/Judge/Case.h"

namespace cuperf {

/// What a match must cover, from the device code of the two programs.
Changes changesBetween(const DeviceCodes &codes, std::vector<Revision> revisions);

/// The changes that no replay could vouch for, a clause each.
Strings gapsIn(const DeviceCodes &codes, const std::vector<Revision> &revisions, bool resultsMoved);

/// Takes over what a run with a forced variant has covered.
void addForcedRun(Coverage &coverage, const Coverage &forced);

/// Why the coverage does not allow a match, with what to do; nothing if it does. `advice` is for
/// kernels that were never launched.
std::optional<std::string> shortfallOf(const Coverage &coverage, const std::string &advice);

/// The gap that a fast division or root leaves where the bits must be the same, as the CPU backend
/// computes those exactly.
std::optional<std::string> findChangedApproximation(const DeviceCodes &codes);

/// The gap for code that only the baseline has, at these places.
std::string unreachedOriginals(const std::set<std::string> &places);

/// Takes over a counter that never ran.
void addUnreached(ChangedKernel &kernel, const std::string &place);

/// The gap for data such as "the initial value of weights".
std::string unreadData(const std::string &what);

} // namespace cuperf
