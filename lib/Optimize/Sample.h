// A long program is searched and validated on the first part of its run.
#pragma once

#include "Exec/Capture/Capture.h"

namespace cuperf::optimize {

/// No more launches than this are recorded to choose a sample from.
constexpr uint64_t kMostLaunchesSeen = 200'000;

/// Where each run ends, counted from 1; one of the two is 0. See `record::Plan`.
struct Cut {
  uint64_t lastDownload = 0, lastLaunch = 0;
};

/// The end of the shortest part of a run that is typical of it, if the run is too long to be made
/// many times. `seconds` is what it took; `isUnfinished` says that it was stopped.
std::optional<Cut> chooseCut(const Capture &run, double seconds, bool isUnfinished);

} // namespace cuperf::optimize
