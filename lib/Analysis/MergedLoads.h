#pragma once

#include "Analysis/Execution.h"

namespace cuperf::ir {

/// The buffers that are only read, by a load that the compiler may merge with one of a written
/// buffer, as in `first ? in[i] : out[i - 1]`. If such a pointer is `__restrict__`, nvcc 13.0 makes
/// the merged load a read-only one, which need not see the thread's own stores. `repeats`: a thread
/// will run the code again and again.
std::set<Symbol> buffersLoadedWithWritten(const Ref &code, const Execution &execution,
                                          bool repeats);

} // namespace cuperf::ir
