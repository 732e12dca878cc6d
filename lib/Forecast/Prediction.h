#pragma once

#include "Forecast/Workload.h"
#include "Gpus/GpuSpec.h"

namespace cuperf {

/// What a launch can run out of.
enum class Resource {
  Dram,
  L2,
  L1,
  Shared,
  Issue,
  Fp64,
  Integer,
  Special,
  Tensor,
  Latency,
  Atomics,
  BlockStarts,
  Launch
};
constexpr size_t kResources = static_cast<size_t>(Resource::Launch) + 1;

struct ResourceNames {
  std::string_view key;
  /// "memory", "compute" or "latency".
  std::string_view bound;
  std::string_view description;
};
const ResourceNames &namesOf(Resource resource);

/// One launch on one GPU, with a cold L2 cache. Nothing here is measured.
struct Prediction {
  double milliseconds = 0;
  /// What the launch would take if each resource were the only limit.
  std::array<double, kResources> millisecondsBy{};
  Resource limiter = Resource::Launch;

  double operations = 0;
  /// To and from the GPU's memory.
  double bytes = 0;
  /// "fp32", "fp64", "integer" or "tensor": what most operations are, and the peaks for those.
  std::string_view precision;
  double peakOperationsPerSecond = 0;
  double peakBytesPerSecond = 0;

  double warps = 0;
  /// The share of lanes that take part in an instruction.
  double laneUse = 1;
  int blocksPerSm = 0;
  double waves = 0;
  /// The share of block slots that stay empty over all waves.
  double idleTail = 0;
  /// The share of issue slots that go unused, and what warps wait for; those three add up to 1.
  double stalled = 0;
  double onMemory = 0, onArithmetic = 0, onBarriers = 0;

  double intensity() const { return bytes > 0 ? operations / bytes : 0; }
  double ridgePoint() const { return peakOperationsPerSecond / peakBytesPerSecond; }
  double operationsPerSecond() const { return 1e3 * operations / milliseconds; }
};

/// Nothing where the workload was not counted, or its blocks do not fit the GPU.
std::optional<Prediction> predict(const Workload &workload, const GpuSpec &gpu);

/// The time in which the best of kernels would do these operations and move each byte once.
double rooflineMilliseconds(const Workload &workload, const Prediction &prediction);
/// The time in which a buffer's reads come from the GPU's memory once.
double readingMilliseconds(const BufferTraffic &buffer, const GpuSpec &gpu);

/// What any launch takes, and a copy between the host and the GPU.
constexpr double kLaunchMilliseconds = 0.004;
double copyMilliseconds(double bytes);
/// What remains of a launch's cost in a graph, and what an allocation with its release takes.
constexpr double kShareLeftInGraph = 0.25;
constexpr double kAllocationMilliseconds = 0.1;

/// A kernel over all of its launches.
struct Forecast {
  const GpuSpec *gpu = nullptr;
  /// The launch that takes most of the time.
  Workload workload;
  std::optional<Prediction> prediction;
  /// Of all launches that could be predicted, in one run of the program.
  double launches = 0;
  double runMilliseconds = 0;

  /// Why there is no prediction, and what to do about it.
  std::string whyUnknown() const;
};

/// `workloads` is not empty.
Forecast forecast(const std::vector<const Workload *> &workloads, const GpuSpec &gpu);

/// The GPU that was named, or else the smallest known one of the nearest architecture.
const GpuSpec &targetGpu(const Gpu *named, Arch arch);

} // namespace cuperf
