// Atomic counters that hand out slots.
#pragma once

#include "Transform/Nest.h"

namespace cuperf::ir {

/// Each call of a helper that adds 1 for each of the coalesced threads becomes `atomicAdd(p, 1)`,
/// which hands out the same slots if all of them pass one address.
Ref withPlainCounters(const Ref &body);

/// The one `atomicAdd` of a constant whose result is used. A thread makes it at most once, at an
/// address that is the same in all, and nothing else uses its buffer. Throws Refusal.
const MemoryAccess &findCounter(Nest &nest);

/// Code without effects that runs `mark` just where the body would make the access, however often
/// and whenever it runs. Throws Refusal.
Ref codeThatReaches(const Nest &nest, const MemoryAccess &access, const Ref &mark);

} // namespace cuperf::ir
