#pragma once

#include "Record/Device.h"

namespace cuperf::record {

enum class MemoryKind {
  Device,
  Managed,
  /// Page-locked host memory, which kernels can reach too.
  Pinned,
  /// Device memory from a stream's pool, for which no kind of free waits.
  Pooled
};

/// Any value that tells live streams apart; 0 is the legacy default stream.
using StreamHandle = uint64_t;
using EventHandle = uint64_t;

/// The launches of this image are only listed.
constexpr uint32_t kUnrecordedImage = UINT32_MAX;

/// A copy or fill of several rows, each of the stated number of bytes.
struct Rows {
  size_t count = 1;
  size_t targetPitch = 0;
  size_t sourcePitch = 0;
};

/// Writes down what a program asks of its device. It lives in the program's process, where the
/// CUPTI library or the CPU runtime tells it of each call that succeeds. Calls may come from any
/// thread, and none throws.
class Recorder {
public:
  /// Null unless cuda-bench started this process. The recorder is never destroyed.
  static Recorder *start(DeviceMemory &memory);
  virtual ~Recorder() = default;

  /// A pair around each call to a GPU's driver. The first waits for the program's turn on the GPU.
  virtual void calling() = 0;
  virtual void called() = 0;

  /// Device code, as `Device::load` takes it. Needed only before its first launch or variable.
  /// `origin` is where the program holds it.
  virtual uint32_t addImage(std::string_view image, const void *origin) = 0;
  /// A __device__ or __constant__ variable, before its first use.
  virtual void addVariable(uint32_t image, const std::string &name, Address address,
                           size_t bytes) = 0;
  /// With a stream, only what follows in its order may use the memory.
  virtual void allocated(Address address, size_t bytes, MemoryKind kind,
                         std::optional<StreamHandle> stream = {}) = 0;
  /// With a stream, the free is only enqueued.
  virtual void freed(Address address, std::optional<StreamHandle> stream) = 0;
  /// Every allocation, image and variable is gone, as after cudaDeviceReset.
  virtual void reset() = 0;
  /// Whether the capture has been given up, so that allocations are no longer followed.
  virtual bool hasHalted() = 0;
  /// Whether the address is in device or managed memory that the recorder was told of.
  virtual bool isDeviceMemory(Address address) = 0;

  /// Before a copy or fill, for each of its ends: notes what the host wrote to managed memory.
  virtual void touching(Address address, size_t bytes) = 0;
  /// Either end may be host memory. A copy to the host must have finished.
  virtual void copied(Address target, Address source, size_t bytes, StreamHandle stream,
                      Rows rows = {}) = 0;
  /// After `copied`, if the call takes no stream and one end is the host's.
  virtual void waitedForCopy(StreamHandle stream) { waitedForStream(stream); }
  /// After a copy, for each end of which its direction says where it is.
  virtual void named(Address address, bool asDevice) = 0;
  /// `pattern` has 1, 2 or 4 bytes.
  virtual void filled(Address target, std::string_view pattern, size_t bytes, StreamHandle stream,
                      Rows rows = {}) = 0;
  /// A pair around each launch. Returns the launch's number.
  virtual uint64_t launching(uint32_t image, const Launch &launch, StreamHandle stream) = 0;
  /// Between the two: whether the launch must do nothing in this run. It is reported all the same.
  virtual bool omitsLaunch() const = 0;
  virtual void launched(bool accepted) = 0;
  /// From a GPU's own clock, at any time after the launch.
  virtual void launchTook(uint64_t launch, uint64_t nanoseconds) = 0;

  /// A blocking stream is ordered with the default stream. Streams never announced are blocking.
  virtual void streamCreated(StreamHandle stream, bool blocking) = 0;
  virtual void eventRecorded(EventHandle event, StreamHandle stream) = 0;
  virtual void streamWaits(StreamHandle stream, EventHandle event) = 0;
  /// The host has learnt that work is over: by waiting, or by a synchronous copy.
  virtual void waitedForStream(StreamHandle stream) = 0;
  virtual void waitedForEvent(EventHandle event) = 0;
  virtual void waitedForDevice() = 0;
  /// A query has found the work over. If these return false, it must answer that the work is not:
  /// a program that asks only once has not waited.
  virtual bool foundStreamIdle(StreamHandle stream) = 0;
  virtual bool foundEventDone(EventHandle event) = 0;
  /// Before a host function is enqueued.
  virtual void callingBack(StreamHandle stream) = 0;

  /// The program uses something that a capture cannot hold, such as "CUDA graphs".
  virtual void unsupported(const std::string &feature) = 0;
  /// The backend cannot run the program, which is not to blame: it needs `feature`.
  virtual void cannotRun(const std::string &feature) = 0;
  /// The backend caught the program's own fault, such as an access out of bounds.
  virtual void faulted(const std::string &message) = 0;
};

} // namespace cuperf::record
