#pragma once

#include "Core/Json.h"
#include "Exec/Comparison.h"

namespace cuperf {

std::string renderText(const Comparison &comparison, bool withTimes);
std::string renderJson(const Comparison &comparison, bool withTimes);
Json toJson(const Comparison &comparison, bool withTimes);

/// "1.72x (1.7 to 1.74, 99% confidence)", or "no difference (...)". Only with a speedup.
std::string describeSpeedup(const Comparison &comparison);
/// "2 of 3 changed kernels".
std::string describeCoverage(const Coverage &coverage);

} // namespace cuperf
