#pragma once

#include "Pipeline/Request.h"
#include "Report/Results.h"
#include "rewriters/Rewriter.h"

namespace cuperf {

/// Rewrites in memory, one change to a kernel at a time and parsing again after each, until
/// nothing is left. No file that a unit with errors reads is changed.
Rewrites fix(const Request &request, const RewritePolicy &policy);

/// The same, after making each stale copy again or, where that is refused, removing it.
Rewrites regenerateAndFix(const Request &request, const RewritePolicy &policy);

/// Fix-its and exported fixes cannot do that.
bool addsFile(const Proposal &proposal);

/// Writes the changed files, all or none. Throws UserError if one changed on disk meanwhile.
void applyInPlace(const Rewrites &rewrites);

} // namespace cuperf
