#pragma once

#include "Record/Recorder.h"

namespace cuperf::record {

bool isTorchLoaded();

/// Stands in front of a recorder, and shows it the program as if the host did all that installed
/// Python packages do on the device. A tensor is uploaded when a kernel of the project's own first
/// reaches it, and downloaded when anything else goes on. Like a recorder, it is never destroyed.
Recorder *withOnlyOwnKernels(Recorder &whole, DeviceMemory &memory, const std::string &directory);

} // namespace cuperf::record
