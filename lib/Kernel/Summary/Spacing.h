#pragma once

#include "Kernel/Eval/Interpreter.h"

namespace cuperf {

/// An event's addresses as numbers, with what had to be assumed to get them.
struct PlacedRequest {
  WarpRequest request;
  /// Blocks start at every multiple of this within a sector.
  int64_t blockAlignment = kSectorBytes;
  std::string assumption;
  /// Set where no fair assumption gives the cost.
  std::string unknownReason;
  /// A stride that was taken to be large, though this event gives no sign that it is.
  std::string doubtfulStride;
};

PlacedRequest place(const Trace::MemoryEvent &event, const Interpreter &warp,
                    bool isLaunchSeen = false);

/// "neighbouring threads are `n` floats apart", or empty where all lanes are adjacent.
std::string describeSpacing(const Trace::MemoryEvent &event, const WarpRequest &request,
                            const Symbols &symbols);

} // namespace cuperf
