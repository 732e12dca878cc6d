#pragma once

#include "Gpus/Gpu.h"

#include <cstdint>

namespace cuperf::emulator {

/// The CUPERF_CPU_* environment variables.
struct Settings {
  enum Schedule { Forward, Reverse, Random };

  bool checksShared = true;
  bool checksGlobal = false;
  bool isStrict = false;
  Schedule schedule = Forward;
  uint64_t seed = 0;
  int threads = 1;
  /// How long a launch may go without finishing a block.
  double timeoutSeconds = 60;
  /// The byte that new device memory holds.
  int fill = 0;
  std::string tracePath;
  /// The GPU whose limits the device reports, or null for those of the program's own target.
  const Gpu *gpu = nullptr;
};

/// Reads them on first use. A bad value ends the process.
const Settings &settings();

} // namespace cuperf::emulator
