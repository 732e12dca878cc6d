#pragma once

#include "Exec/Build/Builder.h"
#include "Optimize/Lab.h"
#include "Record/Plan.h"

#include <memory>

namespace cuperf::optimize {

struct LabSettings {
  /// Empty: the GPU if there is one, else the CPU.
  std::string backend;
  std::string cudaPath;
  Checks checks;
  /// For the winners; screening takes only `cold` from it. What counts is the time in
  /// the program, with what that leaves in the cache.
  TimingOptions timing{.cold = false};
  record::Plan plan;
  double timeLimitSeconds = 120;
  /// Builds at a time; 0 for one a core.
  unsigned jobs = 0;
  /// A long program is run only in part. That does not suit changes to its host code.
  bool takesSample = false;
};

std::unique_ptr<Builder> builderFor(const Target &target, const LabSettings &settings);

/// Builds and captures the original. Throws UserError where it does not compile or run.
std::unique_ptr<Lab> openLab(const Target &target, const LabSettings &settings);

} // namespace cuperf::optimize
