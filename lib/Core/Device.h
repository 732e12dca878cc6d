#pragma once

#include "Core/Gpu.h"

#include <optional>

namespace cuperf {

struct Device {
  std::string name;
  Arch arch;
  /// The newest CUDA that the driver serves, as 12050 for 12.5.
  int driverVersion = 0;
};

/// Why programs cannot be captured with that driver, if they cannot.
std::optional<std::string> whyDriverIsTooOld(int driverVersion);

/// This machine's first GPU. The driver is loaded at run time, so programs start without it.
const std::optional<Device> &installedDevice();

} // namespace cuperf
