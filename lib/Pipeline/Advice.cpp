#include "Pipeline/Advice.h"

#include "Kernel/Fusion.h"
#include "Report/ForecastText.h"

#include <algorithm>

namespace cuperf {
namespace {

using AdviceKind = Opportunity::Kind;

constexpr size_t kMaxFindingsQuoted = 3;
/// A library means new code and a new dependency, so it must promise this much.
constexpr double kLeastLibraryGain = 1.5;
constexpr double kLeastAdviceGain = 1.05;
constexpr double kFewestRepeatedLaunches = 16;
/// Of a loop whose loads no longer wait for its stores.
constexpr double kTurnsInFlight = 4;
constexpr int64_t kFullBlock = 256;
constexpr double kMostTaps = 1024;

bool hasAccess(const KernelModel &model, const std::function<bool(const Access &)> &test) {
  return std::ranges::any_of(model.accesses, [&](const Access &access) {
    return access.space == Space::Global && test(access);
  });
}

/// What the kernel looks like, and the library routine for that.
std::optional<std::pair<std::string, std::string>> libraryFor(const KernelModel &model) {
  if (hasAccess(model, [](const Access &access) {
        return access.kind == AccessKind::Atomic && access.isInteger &&
               access.certainty == Certainty::Unknown;
      }))
    return {{"a histogram", "CUB's `DeviceHistogram`"}};
  const bool isReal = hasAccess(model, [](const Access &access) {
    return access.kind == AccessKind::Load && !access.isInteger;
  });
  const bool sumsTogether =
      !model.sharedArrays.empty() ||
      hasAccess(model, [](const Access &access) { return access.kind == AccessKind::Atomic; });
  switch (model.shape) {
  case KernelShape::MatrixProduct:
    return {{"a matrix product", isReal ? "cuBLAS's `gemm`" : "CUTLASS"}};
  case KernelShape::Reduction:
    if (sumsTogether)
      return {{"a reduction", "CUB's `DeviceReduce` or `DeviceSegmentedReduce`"}};
    return {{"a sum along rows or columns", "cuBLAS's `gemv` or CUB's `DeviceSegmentedReduce`"}};
  case KernelShape::Transpose:
    return {{"a transpose", "cuBLAS's `geam` or cuTENSOR"}};
  case KernelShape::Stencil:
    // Long loops over neighbouring columns are no filter's.
    if (hasAccess(model, [](const Access &access) { return access.executions > kMostTaps; }))
      return std::nullopt;
    return {{"a convolution", "NPP's filters or cuDNN"}};
  default:
    return std::nullopt;
  }
}

/// The time of a launch once all that the check finds is gone, where the model can tell.
std::optional<double> millisecondsWithout(const Finding &finding, const Forecast &forecast) {
  const std::string &check = finding.check;
  Workload workload = forecast.workload;
  Tally &total = workload.total;
  if (check == "cuda-uncoalesced-access") {
    total[Tally::GlobalPasses] -= total[Tally::WastedGlobalPasses];
    total[Tally::L2Sectors] -= total[Tally::WastedL2Sectors];
    for (BufferTraffic &buffer : workload.buffers) {
      total[Tally::L2Sectors] -= buffer.unused / kSectorBytes;
      buffer.read -= buffer.unused;
    }
  } else if (check == "cuda-bank-conflict") {
    total[Tally::SharedPasses] -= total[Tally::WastedSharedPasses];
  } else if (check == "cuda-atomic-contention") {
    total[Tally::SerialAtomics] =
        std::min<double>(total[Tally::SerialAtomics], volumeOf(workload.grid));
    total[Tally::ScatteredAtomics] = 0;
  } else if (check == "cuda-double-promotion") {
    total[Tally::DoubleInstructions] = 0;
  } else if (check == "cuda-divergent-branch") {
    total[Tally::Instructions] = total[Tally::LaneInstructions] / kWarpSize;
  } else if (check == "cuda-global-accumulator") {
    total[Tally::L2Sectors] -= total[Tally::RepeatedL2Sectors];
    workload.slowestWarp[Tally::FarWaits] /= kTurnsInFlight;
    workload.slowestWarp[Tally::NearWaits] /= kTurnsInFlight;
  } else if (check == "cuda-occupancy") {
    // The same work, in whole warps that fill the GPU once.
    const double warps = 1.0 * forecast.gpu->gpu.multiprocessors *
                         limitsOf({forecast.gpu->gpu.arch}).maxThreadsPerSm / kWarpSize;
    const double threads = 1.0 * volumeOf(workload.grid) * volumeOf(workload.block);
    workload.slowestWarp = {};
    workload.slowestWarp.add(forecast.workload.slowestWarp, threads / (kWarpSize * warps));
    total[Tally::Instructions] *=
        1.0 * volumeOf(workload.block) / roundUp(volumeOf(workload.block), kWarpSize);
    workload.block = {kFullBlock, 1, 1};
    workload.grid = {static_cast<int64_t>(warps * kWarpSize / kFullBlock), 1, 1};
    workload.sharedBytes = workload.registers = 0;
  } else if (finding.saving) {
    const double running = forecast.prediction->milliseconds - kLaunchMilliseconds;
    return kLaunchMilliseconds + running * (1 - *finding.saving);
  } else {
    return std::nullopt;
  }
  return std::min(forecast.prediction->milliseconds,
                  predict(workload, *forecast.gpu)->milliseconds);
}

/// Lets the kernel's longest launch stand for all.
ExpectedGain atMost(const Forecast &forecast, double milliseconds) {
  return {forecast.runMilliseconds,
          forecast.runMilliseconds * milliseconds / forecast.prediction->milliseconds, true};
}

std::string whyNoGain(const std::optional<Forecast> &forecast) {
  return forecast && !forecast->prediction ? forecast->whyUnknown()
                                           : "the model puts no time on this";
}

bool asksForLayout(const Finding &finding, const KernelModel &model) {
  return finding.check == "cuda-uncoalesced-access" && hasAccess(model, [&](const Access &access) {
           return access.where == finding.where &&
                  (access.pattern == AccessPattern::ArrayOfStructs ||
                   access.pattern == AccessPattern::RowPerThread);
         });
}

const KernelReport *kernelAt(const Analysis &analysis, const Handover::End &end) {
  const auto found = std::ranges::find_if(analysis.kernels, [&](const KernelReport &kernel) {
    return kernel.model.where == end.kernel && kernel.model.instantiation == end.instantiation;
  });
  return found == analysis.kernels.end() ? nullptr : &*found;
}

const std::optional<Forecast> &latestOf(const KernelReport &kernel) {
  return predictionOf(kernel.rewritten) ? kernel.rewritten : kernel.forecast;
}

std::optional<Opportunity> fusionOf(const Handover &handover, const Analysis &analysis) {
  const KernelReport *first = kernelAt(analysis, handover.first);
  const KernelReport *second = kernelAt(analysis, handover.second);
  if (!first || !second || !looksFusable(handover, first->model, second->model, analysis.handovers))
    return std::nullopt;
  const bool isEpilogue = second->model.shape == KernelShape::Elementwise;
  Opportunity item{
      AdviceKind::Fusion,
      second->model.instantiation,
      handover.second.site,
      concat("Fuse `", first->model.instantiation, "` and `", second->model.instantiation,
             "` into one kernel"),
      {concat("the launch at ", describeLine(handover.first.site), " writes `",
              handover.first.parameterName, "`, and the very next one reads it back as `",
              handover.second.parameterName, "`"),
       concat("`", (isEpilogue ? second : first)->model.instantiation,
              "` is elementwise, so the value can stay in a register")}};
  const std::optional<Forecast> &maker = latestOf(*first);
  const std::optional<Forecast> &user = latestOf(*second);
  item.whyUnknown = whyNoGain(predictionOf(maker) ? user : maker);
  if (!predictionOf(maker) || !predictionOf(user))
    return item;
  const double longer = std::max(maker->prediction->milliseconds, user->prediction->milliseconds);
  const double both = maker->prediction->milliseconds + user->prediction->milliseconds;
  double saved = kLaunchMilliseconds;
  // The write goes too, unless something later needs the buffer.
  for (const BufferTraffic &buffer : user->workload.buffers)
    if (buffer.parameter == handover.second.parameter || user->workload.buffers.size() == 1)
      saved += 2 * readingMilliseconds(buffer, *user->gpu);
  saved = std::min(saved, both - longer / 2);
  item.gain = {handover.count * both, handover.count * (both - saved), true};
  return item;
}

std::string timesOf(double count, bool isKnown) {
  return isKnown ? concat(formatNumber(count, 0), " times")
                 : concat("an unknown number of times (counted as ", formatNumber(count, 0), ")");
}

Opportunity repeatedCallOf(const RepeatedCall &call, const Analysis &analysis) {
  Opportunity item{
      AdviceKind::CallsInLoop,
      {},
      call.where,
      call.isCopy ? "Keep the data on the GPU and copy outside the loop, or overlap the copy with "
                    "`cudaMemcpyAsync` and pinned memory"
                  : "Allocate once, before the loop",
      {concat("the loop at ", describeLine(call.loop), " launches a kernel and calls `",
              call.function, "` ", timesOf(call.count, call.isCountKnown),
              call.bytes ? concat(", for ", describeAmount(*call.bytes, "B"), " each") : "")}};
  double kernels = 0;
  for (const KernelReport &kernel : analysis.kernels)
    if (predictionOf(kernel.forecast) && kernel.forecast->workload.loop == call.loop)
      kernels += latestOf(kernel)->runMilliseconds;
  const double each =
      call.isCopy ? copyMilliseconds(call.bytes.value_or(0)) : kAllocationMilliseconds;
  if (call.isCopy && !call.bytes)
    item.whyUnknown = "the size of the copy is not known; give it with `--set`";
  else
    item.gain = {kernels + call.count * each, kernels + each, true};
  return item;
}

std::optional<Opportunity> repeatedLaunchOf(const KernelReport &kernel) {
  const std::optional<Forecast> &forecast = latestOf(kernel);
  if (!predictionOf(forecast) || !kernel.forecast->workload.loop ||
      !kernel.forecast->workload.isCountKnown || forecast->launches < kFewestRepeatedLaunches)
    return std::nullopt;
  const double overhead = forecast->launches * kLaunchMilliseconds;
  if (overhead < forecast->runMilliseconds / 5)
    return std::nullopt;
  return Opportunity{
      AdviceKind::LaunchesInLoop,
      kernel.model.instantiation,
      kernel.forecast->workload.site,
      concat("Replay the launches of `", kernel.model.instantiation,
             "` as a CUDA graph, or move the loop into the kernel"),
      {concat("the loop at ", describeLine(*kernel.forecast->workload.loop), " launches it ",
              timesOf(forecast->launches, true), ", and starting it is predicted to take ",
              percent(overhead / forecast->runMilliseconds), " of its time")},
      {},
      {{forecast->runMilliseconds, forecast->runMilliseconds - overhead * (1 - kShareLeftInGraph),
        true}}};
}

} // namespace

Strings evidenceOf(const std::vector<const Finding *> &findings) {
  Strings evidence;
  for (const Finding *finding : findings)
    if (evidence.size() < kMaxFindingsQuoted)
      evidence.push_back(concat("line ", finding->where.line, ": ", finding->message));
  if (findings.size() > evidence.size())
    evidence.push_back(concat("and ", findings.size() - evidence.size(), " more"));
  return evidence;
}

std::string evidenceOf(const Forecast &forecast) {
  const Prediction &predicted = *forecast.prediction;
  return concat(describeTime(predicted.milliseconds), " predicted for a launch",
                forecast.launches > 1.5
                    ? concat(", run ", timesOf(forecast.launches, forecast.workload.isCountKnown))
                    : "",
                "; bound by ", describeBound(predicted),
                forecast.workload.assumptions.empty() ? "" : "; assuming that ",
                join(forecast.workload.assumptions, ", and that "));
}

std::vector<Opportunity> adviseOnKernel(const RankedKernel &ranked,
                                        const std::set<std::string> &answered, bool isRewritten,
                                        const ComparingCommand &compare) {
  const KernelModel &model = ranked.kernel->model;
  const std::optional<Forecast> &forecast =
      isRewritten ? ranked.kernel->rewritten : ranked.kernel->forecast;
  const Prediction *predicted = predictionOf(forecast);
  std::vector<Opportunity> items;

  std::map<std::string, std::vector<const Finding *>> byCheck;
  for (const Finding *finding : ranked.findings)
    // Those about host code have their own items, with counted sizes.
    if (!answered.contains(finding->check) &&
        !isOneOf(finding->check, {"cuda-host-loop", "cuda-fusable-launches"}))
      byCheck[finding->check].push_back(finding);
  for (const auto &[check, findings] : byCheck) {
    const Finding &first = *findings.front();
    Opportunity item{asksForLayout(first, model) ? AdviceKind::Layout : AdviceKind::Finding,
                     model.instantiation,
                     first.where,
                     concat("In `", model.instantiation, "`: ", first.advice),
                     evidenceOf(findings),
                     "cuda-rewrite explain " + check};
    for (const Finding *finding : findings)
      item.estimatedWaste += finding->estimatedCost;
    if (const auto without = predicted ? millisecondsWithout(first, *forecast) : std::nullopt) {
      item.gain = atMost(*forecast, *without);
      item.evidence.push_back((isRewritten ? "once rewritten, " : "") + evidenceOf(*forecast));
    } else {
      item.whyUnknown = whyNoGain(forecast);
    }
    // A second kernel may have left none of it.
    const bool isReplaced = isRewritten && forecast &&
                            forecast->workload.mangledName != model.mangledName &&
                            check != "cuda-double-promotion";
    if (!isReplaced && (!isRewritten || !item.gain || item.gain->speedup() >= kLeastAdviceGain))
      items.push_back(std::move(item));
  }

  if (const auto library = libraryFor(model)) {
    Opportunity item{AdviceKind::Library,
                     model.instantiation,
                     model.where,
                     concat("If `", model.instantiation, "` is no more than ", library->first,
                            ", call ", library->second, " in its place"),
                     {concat("its accesses are those of ", library->first)},
                     compare(model.where.file)};
    item.estimatedWaste = ranked.estimatedWaste / 2;
    if (predicted) {
      item.gain = atMost(*forecast, rooflineMilliseconds(forecast->workload, *predicted));
      item.evidence.push_back((isRewritten ? "once rewritten, " : "") + evidenceOf(*forecast));
      item.evidence.emplace_back("the gain is that of a kernel on the roofline");
    } else {
      item.whyUnknown = whyNoGain(forecast);
    }
    if (item.gain ? item.gain->speedup() >= kLeastLibraryGain
                  : model.shape == KernelShape::MatrixProduct && !isRewritten)
      items.push_back(std::move(item));
  }
  return items;
}

std::vector<Opportunity> adviseOnHostCode(const Analysis &analysis,
                                          const ComparingCommand &compare) {
  std::vector<Opportunity> items;
  std::set<std::pair<Location, AdviceKind>> places;
  const auto add = [&](std::optional<Opportunity> item) {
    if (item && (!item->gain || item->gain->speedup() >= kLeastAdviceGain) &&
        places.emplace(item->where, item->kind).second) {
      item->command = compare(item->where.file);
      items.push_back(std::move(*item));
    }
  };
  for (const Handover &handover : analysis.handovers)
    add(fusionOf(handover, analysis));
  for (const RepeatedCall &call : analysis.repeatedCalls)
    if (call.count > 1)
      add(repeatedCallOf(call, analysis));
  for (const KernelReport &kernel : analysis.kernels)
    add(repeatedLaunchOf(kernel));
  return items;
}

} // namespace cuperf
