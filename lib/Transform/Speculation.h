// A loop that is run with a cheaper form of some operations, and again if that was not right.
#pragma once

#include "IR/Build.h"

#include <optional>

namespace cuperf::ir {

/// What it takes to run a loop a second time.
struct Rollback {
  /// Declarations for ahead of the first run, and what restores the variables after it.
  Refs save, restore;
};

/// For a loop of `body` in whose first run the `guesses` may have any values. Nothing if that run
/// could then fault or hang, or would leave more behind than the thread's own variables.
std::optional<Rollback> rollbackOf(const Ref &body, const Ref &loop, const Refs &guesses);

} // namespace cuperf::ir
