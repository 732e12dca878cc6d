#include "Emulator/Machine/Block.h"
#include "Emulator/Machine/Trace.h"

#include <atomic>
#include <cfenv>
#include <chrono>
#include <numeric>
#include <thread>

namespace cuperf::emulator {
namespace {

using Clock = std::chrono::steady_clock;

/// Blocks that wait for others make room for more, up to this many threads.
constexpr uint64_t kMaxResidentThreads = uint64_t{1} << 19;
/// Shorter launches are not worth starting threads for.
constexpr std::chrono::microseconds kSerialTime{500};

/// Keeps the host program's rounding mode and flushing of denormals away from kernels.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved); }

private:
  std::fenv_t saved{};
};

class Grid {
public:
  explicit Grid(Launch &launch)
      : state(launch), options(launch.options),
        count(launch.chosenBlocks.empty() ? launch.grid.count() : launch.chosenBlocks.size()) {
    if (options.schedule != Settings::Random)
      return;
    std::mt19937_64 random(options.seed + launch.number);
    shift = random() % count;
    do
      stride = random() % count;
    while (std::gcd(stride, count) != 1);
  }

  bool run() {
    const bool mayUseThreads = options.threads > 1 && !state.launch.program.dependsOnOrder &&
                               !options.checksGlobal && options.schedule == Settings::Forward &&
                               !state.launch.isTraced();
    work(mayUseThreads);
    helpers.clear();
    if (failure)
      std::rethrow_exception(failure);
    return !isCut;
  }

private:
  uint64_t blockAt(uint64_t position) const {
    if (options.schedule == Settings::Reverse)
      position = count - 1 - position;
    else if (options.schedule == Settings::Random)
      position = (static_cast<__uint128_t>(position) * stride + shift) % count;
    return state.launch.chosenBlocks.empty() ? position : state.launch.chosenBlocks[position];
  }

  /// Of several faults, that of the earliest block is kept, as one thread would have found it.
  void work(bool mayStartHelpers) {
    const DefaultFloatEnvironment environment;
    uint64_t position = 0;
    try {
      runBlocks(mayStartHelpers, position);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (position < failedPosition) {
        failedPosition = position;
        failure = std::current_exception();
      }
    }
  }

  void runBlocks(bool mayStartHelpers, uint64_t &position) {
    const uint64_t maxResident =
        kMaxResidentThreads / std::max<uint64_t>(state.launch.block.count(), kLanes);
    std::deque<std::unique_ptr<Block>> resident;
    std::unique_ptr<Block> spare;
    const Clock::time_point start = Clock::now();
    Clock::time_point lastProgress = start;
    bool hasProgressed = false;
    // Reading the clock costs as much as a small warp, so it is read once in a while.
    for (unsigned round = 1, waitingBlocks = 0;; ++round) {
      if (waitingBlocks >= resident.size() && resident.size() < maxResident &&
          next < std::min<uint64_t>(count, failedPosition)) {
        const size_t wanted =
            std::min<uint64_t>(std::max<size_t>(resident.size(), 1), maxResident - resident.size());
        for (size_t added = 0; added < wanted && (position = next++) < count; ++added) {
          resident.push_front(spare ? std::move(spare) : std::make_unique<Block>(state));
          resident.front()->start(blockAt(position));
        }
        waitingBlocks = 0;
      }
      if (resident.empty() || (failedPosition < count && position > failedPosition))
        return;
      if (resident.front()->runRound()) {
        spare = std::move(resident.front());
        resident.pop_front();
        hasProgressed = true;
        waitingBlocks = 0;
      } else if (resident.front()->isWaiting) {
        resident.push_back(std::move(resident.front()));
        resident.pop_front();
        ++waitingBlocks;
      }
      if (round % 8 != 0 && !mayStartHelpers)
        continue;
      const Clock::time_point now = Clock::now();
      if (std::exchange(hasProgressed, false))
        lastProgress = now;
      if (std::chrono::duration<double>(now - lastProgress).count() > options.timeoutSeconds)
        resident.front()->reportHang(options.timeoutSeconds);
      if (std::chrono::duration<double>(now - start).count() > state.launch.timeLimitSeconds) {
        isCut = true;
        return;
      }
      if (mayStartHelpers && now - start > kSerialTime) {
        mayStartHelpers = false;
        const uint64_t left = count - std::min<uint64_t>(next, count);
        while (helpers.size() < std::min<uint64_t>(options.threads - 1, left))
          helpers.emplace_back([this] { work(false); });
      }
    }
  }

  LaunchState state;
  const Settings &options;
  const uint64_t count;
  /// A random order is `position * stride + shift`, which needs no memory for a large grid.
  uint64_t stride = 1;
  uint64_t shift = 0;
  std::atomic<uint64_t> next = 0;
  std::atomic<uint64_t> failedPosition = UINT64_MAX;
  std::atomic<bool> isCut = false;
  std::mutex mutex;
  std::exception_ptr failure;
  std::vector<std::jthread> helpers;
};

} // namespace

bool run(Launch &launch) {
  traceLaunch(launch);
  const bool isFinished = Grid(launch).run();
  launch.memory.forgetRetired();
  return isFinished;
}

} // namespace cuperf::emulator
