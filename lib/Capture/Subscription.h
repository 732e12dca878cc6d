#pragma once

namespace cuperf::capture {

/// Has CUPTI report the program's driver calls to the recorder, if cuda-bench started the process.
/// Call it once.
void subscribe();

} // namespace cuperf::capture
