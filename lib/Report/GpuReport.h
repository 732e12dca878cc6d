#pragma once

#include "Core/Json.h"
#include "Gpus/GpuSpec.h"

namespace cuperf {

Json toJson(const GpuSpec &spec);

} // namespace cuperf
