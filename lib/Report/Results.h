#pragma once

#include "Core/Files.h"
#include "Core/FixIt.h"
#include "Forecast/Opportunity.h"
#include "Forecast/Prediction.h"
#include "Kernel/Model.h"
#include "Report/Trials.h"

namespace cuperf {

/// Partial: there are errors, but the kernels that they do not touch were analysed.
enum class UnitStatus { Ok, Partial, Failed };

constexpr const char *nameOf(UnitStatus status) {
  return status == UnitStatus::Ok ? "ok" : status == UnitStatus::Partial ? "partial" : "failed";
}

struct UnitReport {
  std::string file;
  UnitStatus status = UnitStatus::Ok;
  /// The targets that were analysed: one for each version of the code.
  std::vector<Arch> targets;
  std::vector<Remark> errors;
  /// What was left out, and why.
  std::vector<Remark> notes;
};

/// A kernel across its launches, units and targets.
struct KernelReport {
  /// The costliest launch's model, with each access at its worst over all of them.
  KernelModel model;
  std::vector<Launch> launches;
  /// Where the request gave `sizes`: as it is, and after the rewrites if they change it.
  std::optional<Forecast> forecast, rewritten;
};

/// What a profiler counted for all of a line's accesses of one space and kind.
struct MeasuredCost {
  double cost = 0;
  double ideal = 0;
  uint64_t requests = 0;
};

struct Analysis {
  std::vector<UnitReport> units;
  std::vector<KernelReport> kernels;
  /// As `rankFindings` orders them.
  std::vector<Finding> findings;
  /// Those whose fix would save too little to show.
  std::vector<Finding> minor;
  /// Left out by the configuration, NOLINT, a baseline or the diff's base.
  std::vector<Finding> hidden;
  /// Mistakes in the configuration or in NOLINT comments.
  std::vector<Remark> problems;
  /// From a profile, where one was given.
  std::map<std::tuple<Location, Space, AccessKind>, MeasuredCost> measured;
  std::string measuredOn;
  bool hasCapture = false;
  /// Where the request gave `sizes`.
  std::vector<RepeatedCall> repeatedCalls;
  std::vector<Handover> handovers;
  /// What searches found, to be shown with it.
  std::vector<Trials> trials;

  const MeasuredCost *measuredCostOf(const Access &access) const {
    const auto found = measured.find({access.where, access.space, access.kind});
    return found == measured.end() ? nullptr : &found->second;
  }
  /// The first kernel whose copy computes what the kernel no longer says, or null.
  const KernelModel *staleKernel() const {
    for (const KernelReport &kernel : kernels)
      if (kernel.model.copy && kernel.model.copy->isStale)
        return &kernel.model;
    return nullptr;
  }
  bool isComplete() const {
    for (const UnitReport &unit : units)
      if (unit.status != UnitStatus::Ok)
        return false;
    return true;
  }
};

struct Rewrites {
  Analysis analysis;
  /// Locations are those of the original text.
  std::vector<Proposal> applied;
  std::vector<Proposal> refused;
  /// The files that change.
  FileContents before;
  FileContents after;
  std::string diff;
};

struct Plan {
  /// At the levels that were allowed, with the analysis and its forecasts.
  Rewrites rewrites;
  /// The largest expected gain first; those without one follow, the most wasteful first.
  std::vector<Opportunity> opportunities;
  /// Null where there is no kernel.
  const GpuSpec *gpu = nullptr;
  /// Of the kernels that could be predicted, in one run of each program.
  double kernelMilliseconds = 0;
};

} // namespace cuperf
