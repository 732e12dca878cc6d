#pragma once

#include <sys/types.h>

namespace cuperf {

/// Called in a new child of `parent`, it forks again and returns what `fork` does there: 0, or -1.
/// The process in between stays as a supervisor, and ends as its child does. When that child ends,
/// or the thread of `parent` does, or on SIGTERM, it kills all its descendants. A process group
/// would not do, as ninja, timeout and setsid leave theirs.
int forkSupervised(pid_t parent);

} // namespace cuperf
