#include "Forecast/Prediction.h"

#include "Warp/Lanes.h"
#include "Warp/MemoryCost.h"
#include "Warp/Occupancy.h"

#include <algorithm>
#include <cmath>

namespace cuperf {
namespace {

// Fitted to an H200; see docs/roofline.md. Times are in cycles of a multiprocessor.
constexpr double kAttainableShare = 0.9;
constexpr double kIssuesPerCycle = 4;
constexpr double kIntegerCycles = 0.28;
constexpr double kSpecialCycles = 2;
/// When all multiprocessors ask at once, and when one has L2 to itself.
constexpr double kL2SectorCycles = 1.2;
constexpr double kLoneL2SectorCycles = 0.6;
constexpr double kDramLatency = 560;
constexpr double kL2Latency = 260;
constexpr double kNearLatency = 30;
constexpr double kBarrierLatency = 60;
constexpr double kInstructionLatency = 2;
/// From the end of one block to the first instruction of the next in its place.
constexpr double kBlockTurnover = 250;
// For the GPU as a whole.
constexpr double kBlockStartCycles = 1.2;
constexpr double kSerialAtomicCycles = 3.5;
constexpr double kScatteredAtomicCycles = 0.5;
/// Limits overlap, but not perfectly: two equal ones take 2^(1/4) times as long as one.
constexpr double kOverlapNorm = 4;

// For entries of the GPU list that lack these figures.
constexpr double kUsualMegahertz = 1700;
constexpr double kUsualL2Mb = 6;
constexpr double kUsualFp64Share = 1.0 / 64;
constexpr double kUsualTensorFactor = 2;

constexpr double kCopyStartMilliseconds = 0.01;
constexpr double kHostLinkBytesPerSecond = 25e9;

double hertzOf(const GpuSpec &gpu) { return 1e6 * gpu.boostMegahertz.value_or(kUsualMegahertz); }
double fp64PeakOf(const GpuSpec &gpu) {
  return 1e12 * gpu.fp64Teraflops.value_or(kUsualFp64Share * gpu.fp32Teraflops);
}
double tensorPeakOf(const GpuSpec &gpu) {
  return 1e12 * gpu.tensorTeraflops.value_or(kUsualTensorFactor * gpu.fp32Teraflops);
}
double onceOver(const BufferTraffic &buffer, double bytes) {
  return buffer.span > 0 ? std::min(buffer.span, bytes) : bytes;
}

double dramBytes(const Workload &workload, const GpuSpec &gpu, double residentBlocks) {
  const double cache = 1e6 * gpu.l2Mb.value_or(kUsualL2Mb);
  double bytes = 0;
  for (const BufferTraffic &buffer : workload.buffers) {
    const double once = onceOver(buffer, buffer.read);
    // What L2 cannot keep is fetched again by each wave, whose blocks share it as a square's rows
    // do.
    const double again = once > cache ? buffer.read / std::sqrt(residentBlocks) : 0;
    bytes += std::max(once, again) + onceOver(buffer, buffer.written);
  }
  return bytes;
}

void choosePeak(const Tally &total, const GpuSpec &gpu, Prediction &prediction) {
  const double most = std::max({total[Tally::SingleOperations], total[Tally::DoubleOperations],
                                total[Tally::IntegerOperations]});
  if (total[Tally::TensorOperations] > most) {
    prediction.precision = "tensor";
    prediction.peakOperationsPerSecond =
        tensorPeakOf(gpu) * total[Tally::TensorOperations] / total[Tally::TensorWork];
  } else if (most == total[Tally::SingleOperations]) {
    prediction.precision = "fp32";
    prediction.peakOperationsPerSecond = 1e12 * gpu.fp32Teraflops;
  } else if (most == total[Tally::DoubleOperations]) {
    prediction.precision = "fp64";
    prediction.peakOperationsPerSecond = fp64PeakOf(gpu);
  } else {
    prediction.precision = "integer";
    prediction.peakOperationsPerSecond =
        kWarpSize * kIssuesPerCycle * gpu.gpu.multiprocessors * hertzOf(gpu);
  }
  prediction.peakBytesPerSecond = 1e9 * gpu.bandwidthGbPerSecond;
}

} // namespace

const ResourceNames &namesOf(Resource resource) {
  static constexpr ResourceNames kNames[kResources] = {
      {"dram", "memory", "the memory's bandwidth"},
      {"l2", "memory", "traffic to the L2 cache"},
      {"l1", "memory", "requests to the L1 cache"},
      {"shared", "memory", "shared memory"},
      {"issue", "compute", "the rate of instructions"},
      {"fp64", "compute", "double-precision arithmetic"},
      {"integer", "compute", "integer arithmetic"},
      {"special", "compute", "special functions"},
      {"tensor", "compute", "the tensor cores"},
      {"latency", "latency", "too few warps to hide their waits"},
      {"atomics", "latency", "atomics that queue"},
      {"block_starts", "latency", "the rate at which blocks start"},
      {"launch", "latency", "the launch itself"}};
  return kNames[static_cast<size_t>(resource)];
}

std::optional<Prediction> predict(const Workload &workload, const GpuSpec &gpu) {
  if (!workload.isCounted())
    return std::nullopt;
  const int64_t threads = volumeOf(workload.block);
  const Occupancy occupancy = computeOccupancy(limitsOf({gpu.gpu.arch}),
                                               {threads, workload.sharedBytes, workload.registers});
  if (occupancy.blocksPerSm == 0)
    return std::nullopt;
  const Tally &total = workload.total;
  const Tally &warp = workload.slowestWarp;
  const double sms = gpu.gpu.multiprocessors;
  const auto blocks = static_cast<double>(volumeOf(workload.grid));
  const double hertz = hertzOf(gpu);

  Prediction prediction;
  choosePeak(total, gpu, prediction);
  prediction.operations = total.operations();
  prediction.bytes = dramBytes(workload, gpu, std::min(blocks, sms * occupancy.blocksPerSm));
  prediction.warps = blocks * ceilDivide(threads, kWarpSize);
  if (total[Tally::Instructions] > 0)
    prediction.laneUse =
        std::min(1.0, total[Tally::LaneInstructions] / (kWarpSize * total[Tally::Instructions]));
  prediction.blocksPerSm = occupancy.blocksPerSm;
  prediction.waves = blocks / (sms * occupancy.blocksPerSm);
  prediction.idleTail = 1 - prediction.waves / std::ceil(prediction.waves);

  // The launch ends when the multiprocessor with the most blocks does.
  const double busiest = std::ceil(blocks / sms) / blocks;
  const double fromDram =
      std::min(1.0, prediction.bytes / std::max(1.0, kSectorBytes * total[Tally::L2Sectors]));
  // Loads go in batches, and one miss makes a whole batch wait.
  const double farLatency = kL2Latency + (kDramLatency - kL2Latency) * std::sqrt(fromDram);
  const double memoryWait =
      warp[Tally::FarWaits] * farLatency + warp[Tally::NearWaits] * kNearLatency;
  const double barrierWait = warp[Tally::Barriers] * kBarrierLatency;
  const double arithmeticWait = warp[Tally::Instructions] * kInstructionLatency;
  const double passes = busiest * (total[Tally::GlobalPasses] + total[Tally::SharedPasses]);
  const double fp64Cycles = 2 * kWarpSize * sms * hertz / fp64PeakOf(gpu);
  const double issueCycles =
      std::max(1 / kIssuesPerCycle, 2 * kWarpSize * sms * hertz / (1e12 * gpu.fp32Teraflops));

  std::array<double, kResources> cycles{};
  const auto of = [&](Resource resource) -> double & {
    return cycles[static_cast<size_t>(resource)];
  };
  of(Resource::Dram) =
      hertz * prediction.bytes / (kAttainableShare * prediction.peakBytesPerSecond);
  of(Resource::L2) =
      total[Tally::L2Sectors] * std::max(kL2SectorCycles / sms, kLoneL2SectorCycles * busiest);
  of(total[Tally::GlobalPasses] >= total[Tally::SharedPasses] ? Resource::L1 : Resource::Shared) =
      passes;
  const double singleInstructions = total[Tally::SingleOperations] / (2 * kWarpSize);
  of(Resource::Issue) = busiest * std::max(total[Tally::Instructions] / kIssuesPerCycle,
                                           singleInstructions * issueCycles);
  of(Resource::Fp64) = busiest * total[Tally::DoubleInstructions] * fp64Cycles;
  of(Resource::Integer) = busiest * total[Tally::IntegerInstructions] * kIntegerCycles;
  of(Resource::Special) = busiest * total[Tally::SpecialInstructions] * kSpecialCycles;
  of(Resource::Tensor) =
      busiest * total[Tally::TensorWork] * sms * hertz / (kAttainableShare * tensorPeakOf(gpu));
  of(Resource::Latency) = std::max(1.0, prediction.waves) *
                          (memoryWait + barrierWait + arithmeticWait + kBlockTurnover);
  of(Resource::Atomics) = total[Tally::SerialAtomics] * kSerialAtomicCycles +
                          total[Tally::ScatteredAtomics] * kScatteredAtomicCycles;
  of(Resource::BlockStarts) = blocks * kBlockStartCycles;

  double sum = 0;
  for (const double limit : cycles)
    sum += std::pow(limit, kOverlapNorm);
  const double running = std::pow(sum, 1 / kOverlapNorm);
  of(Resource::Launch) = kLaunchMilliseconds * hertz / 1e3;
  prediction.milliseconds = 1e3 * running / hertz + kLaunchMilliseconds;
  for (size_t resource = 0; resource < kResources; ++resource)
    prediction.millisecondsBy[resource] = 1e3 * cycles[resource] / hertz;
  prediction.limiter = static_cast<Resource>(std::ranges::max_element(cycles) - cycles.begin());

  // What a warp's life lasts beyond its own waits, it spends in the queue of the busiest units.
  const double queueing = std::max(0.0, running / std::max(1.0, prediction.waves) - memoryWait -
                                            barrierWait - arithmeticWait - kBlockTurnover);
  const double forMemory =
      std::max({of(Resource::Dram), of(Resource::L2), passes, of(Resource::Atomics)});
  const double forArithmetic =
      std::max({of(Resource::Issue), of(Resource::Fp64), of(Resource::Integer),
                of(Resource::Special), of(Resource::Tensor)});
  const double waiting = memoryWait + barrierWait + arithmeticWait + queueing;
  if (waiting > 0 && forMemory + forArithmetic > 0) {
    prediction.onMemory =
        (memoryWait + queueing * forMemory / (forMemory + forArithmetic)) / waiting;
    prediction.onBarriers = barrierWait / waiting;
    prediction.onArithmetic = std::max(0.0, 1 - prediction.onMemory - prediction.onBarriers);
  }
  prediction.stalled = 1 - total[Tally::Instructions] / (kIssuesPerCycle * sms * running);
  return prediction;
}

double rooflineMilliseconds(const Workload &workload, const Prediction &prediction) {
  double bytes = 0;
  for (const BufferTraffic &buffer : workload.buffers)
    bytes += onceOver(buffer, buffer.read) + onceOver(buffer, buffer.written);
  return kLaunchMilliseconds +
         1e3 / kAttainableShare *
             std::max(bytes / prediction.peakBytesPerSecond,
                      prediction.operations / prediction.peakOperationsPerSecond);
}

double readingMilliseconds(const BufferTraffic &buffer, const GpuSpec &gpu) {
  return 1e3 * onceOver(buffer, buffer.read) / (kAttainableShare * 1e9 * gpu.bandwidthGbPerSecond);
}

double copyMilliseconds(double bytes) {
  return kCopyStartMilliseconds + 1e3 * bytes / kHostLinkBytesPerSecond;
}

std::string Forecast::whyUnknown() const {
  if (!workload.obstacle.empty())
    return workload.obstacle;
  if (workload.missing.empty())
    return "a block needs more than a multiprocessor has";
  Strings settings;
  for (const std::string &name : workload.missing)
    settings.push_back(name + (name == "grid" ? "=XxY" : "=SIZE"));
  return concat("`", join(workload.missing, "`, `"), "` ",
                workload.missing.size() == 1 ? "is" : "are", " not known; give `--set ",
                join(settings, ","), "` or `--capture DIR`");
}

Forecast forecast(const std::vector<const Workload *> &workloads, const GpuSpec &gpu) {
  Forecast all{&gpu, *workloads.front()};
  double longest = 0;
  for (const Workload *workload : workloads)
    if (const std::optional<Prediction> prediction = predict(*workload, gpu)) {
      const double milliseconds = workload->count * prediction->milliseconds;
      all.launches += workload->count;
      all.runMilliseconds += milliseconds;
      if (milliseconds > longest) {
        longest = milliseconds;
        all.workload = *workload;
        all.prediction = prediction;
      }
    }
  if (all.prediction && !std::ranges::all_of(workloads, &Workload::isCounted))
    all.workload.assumptions.emplace_back("launches whose sizes are not known are left out");
  return all;
}

const GpuSpec &targetGpu(const Gpu *named, Arch arch) {
  if (named)
    return specOf(*named);
  const auto distance = [&](const GpuSpec &spec) {
    return std::tuple(!spec.isBuiltIn, std::abs(spec.gpu.arch - arch.number),
                      spec.gpu.multiprocessors);
  };
  return *std::ranges::min_element(knownGpus(), {}, distance);
}

} // namespace cuperf
