// One loop whose iterations the threads of a group take in turn.
#pragma once

#include "Transform/Nest.h"
#include "Transform/Reductions.h"

namespace cuperf::ir {

using Carried = std::vector<std::pair<Var, Reduction>>;

/// The variables that pass from one iteration to the next. Refuses unless each is a reduction.
Carried reductionsOf(const Nest &nest, const LoopFacts &loop);
/// Where the partial results would combine in another order.
void requireRegrouping(Nest &nest, const Carried &carried);

/// A thread's last step leaps past the end, where the counter must not wrap around.
void requireRoomPastEnd(Nest &nest, const LoopFacts &loop);

/// The iterations of thread `rank` of `size`. `runs`: the launcher has checked the loop's ends, and
/// that it has an iteration; otherwise there must be room past its end.
Ref sharedLoop(const Nest &nest, const LoopFacts &loop, const Ref &size, const Ref &rank,
               int unroll, bool runs);

} // namespace cuperf::ir
