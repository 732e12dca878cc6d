#pragma once

#include "Core/Text.h"
#include "Gpus/Gpu.h"

#include <deque>

namespace cuperf {

/// What is published about a GPU. Rates are peaks at the boost clock.
struct GpuSpec {
  /// Its name is a view of `name`.
  Gpu gpu;
  std::string name;
  /// Which of the boards of that name the figures are for.
  std::string variant;
  double bandwidthGbPerSecond = 0;
  double fp32Teraflops = 0;
  /// Dense, with single-precision sums.
  std::optional<double> tensorTeraflops;
  std::optional<double> fp64Teraflops, boostMegahertz, memoryGb, l2Mb;
  Strings sources;
  bool isBuiltIn = false;

  /// The operations for each byte of memory traffic above which arithmetic is the limit.
  double ridgePoint() const { return fp32Teraflops * 1000 / bandwidthGbPerSecond; }
};

/// The user's entries, which come first, and the built-in ones. Throws UserError for a bad file.
const std::deque<GpuSpec> &knownGpus();
const GpuSpec &specOf(const Gpu &gpu);

/// How to write kernels for it, derived from its figures and limits.
Strings tuningAdvice(const GpuSpec &spec);

} // namespace cuperf
