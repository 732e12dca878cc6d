#pragma once

#include <condition_variable>
#include <mutex>
#include <string>

namespace cuperf::record {

/// Named pipes in a plan's folder, where cuda-bench takes the GPU's lock on a program's behalf.
constexpr const char *kRequestsPipe = "/requests";
constexpr const char *kGrantsPipe = "/grants";
/// Only the first is answered, with any byte.
constexpr char kWantsGpu = 'w';
constexpr char kLeavesGpu = 'l';

/// Asks for the GPU when the program needs it, and gives it up while the host works alone. Without
/// the pipes it does nothing. It must never be destroyed, as it has a thread of its own.
class TurnRequests {
public:
  explicit TurnRequests(const std::string &directory);

  /// A pair around each call to the driver. The first waits for the turn.
  void enter();
  /// `isIdle`: no kernel can still be running.
  void leave(bool isIdle);

private:
  void watch();

  int requests_, grants_;
  std::mutex mutex_;
  std::condition_variable taken_;
  bool isHeld_ = false, isIdle_ = true, isWatched_ = false;
  uint64_t entered_ = 0, left_ = 0;
};

} // namespace cuperf::record
