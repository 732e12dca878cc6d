#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace cuperf::record {

using Address = uint64_t;

/// 48.6 as a float: above the random inputs in every floating-point type, yet a plausible number.
constexpr uint8_t kStaleByte = 0x42;

struct LaunchShape {
  std::array<uint32_t, 3> grid{1, 1, 1};
  std::array<uint32_t, 3> block{1, 1, 1};
  uint32_t sharedBytes = 0;
  bool cooperative = false;
  /// Zeros where the launch names no cluster.
  std::array<uint32_t, 3> cluster{};
  /// A programmatic dependent launch: it may start before its stream's previous kernel has ended.
  bool dependent = false;

  bool operator==(const LaunchShape &) const = default;
};

struct Launch {
  /// Mangled.
  std::string kernel;
  LaunchShape shape;
  /// The bytes of each parameter.
  std::vector<std::string> arguments;

  bool operator==(const Launch &) const = default;
};

/// A kernel's fault, or a request that the device refuses. The device may be unusable afterwards.
class DeviceError : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
  /// The device lacks a feature, so the program is not to blame.
  bool unsupported = false;
};

struct Hazards {
  enum class Doubt {
    AcrossLaunches,
    Cached,
    WithinWarp,
    LostUpdate,
    LoadAndStore,
    UnfinishedCopy,
    Alignment,
    OutOfBounds,
    /// Any other that ends a launch on the CPU backend.
    Fault
  };

  /// One that no correct program has.
  std::optional<std::string> race;
  /// The first of each kind that some programs live with.
  std::map<Doubt, std::string> doubts;
  /// The results may depend on the order of blocks and warps, or on undefined values.
  bool mayVary = false;
  /// Why the search ended early, if it did.
  std::optional<std::string> interruption;
};

/// One memory instruction of one warp.
struct TracedRequest {
  /// The same for each run of one instruction.
  const void *instruction = nullptr;
  /// Empty without line information.
  std::string_view file;
  int line = 0;
  /// Else it is to global memory.
  bool isShared = false;
  /// "load", "store" or "atomic".
  std::string_view kind;
  int bytes = 0;
  uint32_t lanes = 0;
  std::array<int64_t, 32> addresses{};
};

/// How much of a launch ran.
enum class Progress { Unfinished, SomeBlocks, AllBlocks };

/// What a recorder needs of the device that the program is using.
class DeviceMemory {
public:
  virtual ~DeviceMemory() = default;
  virtual void read(void *host, Address source, size_t bytes) = 0;
  virtual void write(Address target, const void *host, size_t bytes) = 0;
  virtual void fill(Address target, uint8_t value, size_t bytes) = 0;
  /// Waits for every stream.
  virtual void synchronize() = 0;
  /// The recorder may soon end the program: the last chance to report to it.
  virtual void finishing() {}
};

/// Where captures are replayed. Work takes effect in the order of the calls; any of them may throw
/// DeviceError.
class Device : public DeviceMemory {
public:
  using Module = void *;

  /// Aligned to 256 bytes.
  virtual Address allocate(size_t bytes) = 0;
  virtual void release(Address address) = 0;
  virtual void copy(Address target, Address source, size_t bytes) = 0;

  /// Loads what `Recorder::addImage` was given, or PTX, with its variables at their initial values.
  virtual Module load(std::string_view image) = 0;
  virtual void unload(Module module) = 0;
  virtual Address variable(Module module, const std::string &name) = 0;
  virtual void launch(Module module, const Launch &launch) = 0;

  /// Where the host can reach this memory, or null.
  virtual char *expose(Address, size_t) { return nullptr; }
  /// Keeps a copy of the memory, if there is room, to spare later uploads of the same data.
  virtual void stash(uint64_t /*key*/, Address, size_t) {}
  /// Returns false if there is no such copy.
  virtual bool restore(uint64_t /*key*/, Address, size_t) { return false; }

  /// Runs some blocks of each launch, for at most about `seconds`, as if the launches overlapped.
  /// It leaves memory in no particular state. `guards` has the bytes at either end of an allocation
  /// that are not the program's.
  virtual Hazards findHazards(const std::vector<std::pair<Module, Launch>> &,
                              const std::map<Address, size_t> & /*guards*/, double /*seconds*/) {
    return {};
  }
  /// Runs the same blocks each time: about `threads` threads, but at least three blocks.
  virtual Progress launchSample(Module, const Launch &, uint64_t /*threads*/, double /*seconds*/) {
    return Progress::Unfinished;
  }
  /// Where that can be done: later launches show `tracer` the requests of a few of their blocks, if
  /// there is one, and throw once they have run for `seconds`.
  virtual void trace(const std::function<void(const TracedRequest &)> & /*tracer*/,
                     double /*seconds*/) {}
  /// The same for all their blocks, whose warps also count their instructions. Nulls end that.
  virtual void meter(const std::function<void(const TracedRequest &)> & /*tracer*/,
                     uint64_t * /*instructions*/) {}
  /// What unwritten shared memory and absent lanes yield, where that can be chosen.
  virtual void setUndefinedByte(uint8_t) {}
  /// Whether the last blocks and warps run first, where that can be chosen.
  virtual void setReversed(bool) {}
};

/// The CPU backend's library exports `extern "C" Device *cuperfOpenDevice()`.
constexpr const char *kOpenDeviceSymbol = "cuperfOpenDevice";

} // namespace cuperf::record
