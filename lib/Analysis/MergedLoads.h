#pragma once

#include "Analysis/Execution.h"

namespace cuperf::ir {

/// A load of a written buffer that the compiler may merge with one of another buffer, as in
/// `first ? in[i] : out[i - 1]`; or null. If any pointer of the kernel is `__restrict__`, nvcc 13.0
/// may make the merged load a read-only one, which need not see the thread's own stores.
/// `repeats`: a thread will run the code again and again.
const MemoryAccess *findMergedLoad(const Ref &code, const Execution &execution,
                                   const Algebra &algebra, bool repeats);
/// Throws Refusal for one.
void requireNoMergedLoad(const Kernel &kernel);

/// A call or a declaration with a `__restrict__` that the kernel's parameters have no say in.
Ref findInnerPromise(const Ref &code);

} // namespace cuperf::ir
