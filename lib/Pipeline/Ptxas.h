#pragma once

#include "Frontend/CompileUnit.h"
#include "Pipeline/Request.h"

namespace cuperf {

/// Compiles the unit with nvcc, if the request calls for it, and gives the models their registers
/// and spills. Returns why that could not be done, or nothing.
std::optional<std::string> addResources(std::vector<KernelModel> &models, const CompileUnit &unit,
                                        const Request &request);

} // namespace cuperf
