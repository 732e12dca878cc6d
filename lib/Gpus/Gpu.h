#pragma once

#include "Core/Gpu.h"

namespace cuperf {

struct Gpu {
  std::string_view name;
  int arch;
  int multiprocessors;
};

/// Ignores case, spaces and the maker's name. Throws UserError, with the known names.
const Gpu &findGpu(std::string_view name);
/// The smallest known GPU of the architecture, or null.
const Gpu *smallestGpuOf(Arch arch);

/// For `Serialize.h`, which stores a pointer by its name.
inline void lookUp(std::string_view name, const Gpu *&gpu) { gpu = &findGpu(name); }

} // namespace cuperf
