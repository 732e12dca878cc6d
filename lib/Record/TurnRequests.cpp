#include "Record/TurnRequests.h"

#include <cerrno>
#include <fcntl.h>
#include <thread>
#include <unistd.h>
#include <utility>

namespace cuperf::record {
namespace {

/// A shorter pause is not worth another wait for the turn.
constexpr std::chrono::milliseconds kHostsPause{50};
/// After so many, a kernel that nothing has waited for is taken to be over.
constexpr int kLongPause = 20;

} // namespace

TurnRequests::TurnRequests(const std::string &directory)
    : requests_(::open((directory + kRequestsPipe).c_str(), O_RDWR | O_CLOEXEC)),
      grants_(::open((directory + kGrantsPipe).c_str(), O_RDWR | O_CLOEXEC)) {}

void TurnRequests::enter() {
  const std::lock_guard lock(mutex_);
  ++entered_;
  if (requests_ < 0 || grants_ < 0 || isHeld_ || ::write(requests_, &kWantsGpu, 1) != 1)
    return;
  // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): every thread needs the turn.
  for (char grant = 0; ::read(grants_, &grant, 1) < 0 && errno == EINTR;) {
  }
  isHeld_ = true;
  if (!std::exchange(isWatched_, true))
    std::thread(&TurnRequests::watch, this).detach();
  taken_.notify_one();
}

void TurnRequests::leave(bool isIdle) {
  const std::lock_guard lock(mutex_);
  ++left_;
  isIdle_ = isIdle;
}

void TurnRequests::watch() {
  std::unique_lock lock(mutex_);
  for (int pauses = 0;;) {
    taken_.wait(lock, [&] { return isHeld_; });
    const uint64_t seen = left_;
    lock.unlock();
    std::this_thread::sleep_for(kHostsPause);
    lock.lock();
    pauses = entered_ == seen ? pauses + 1 : 0;
    if (pauses >= (isIdle_ ? 1 : kLongPause))
      isHeld_ = ::write(requests_, &kLeavesGpu, 1) != 1;
  }
}

} // namespace cuperf::record
