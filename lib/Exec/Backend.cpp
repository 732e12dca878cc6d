#include "Exec/Backend.h"

#include "Core/Error.h"

namespace cuperf {

const Backend &findBackend(const std::string &name) {
  if (name.empty())
    return cudaBackend().gpu().empty() && !cpuBackend().absence() ? cpuBackend() : cudaBackend();
  for (const Backend *backend : {&cudaBackend(), &cpuBackend()})
    if (backend->name() == name)
      return *backend;
  throw UserError("no backend named ", name, "; there are cuda and cpu");
}

} // namespace cuperf
