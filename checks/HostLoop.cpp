#include "checks/Check.h"

namespace cuperf {
namespace {

std::string timesOf(std::optional<double> turns) {
  return turns ? concat(" ", *turns, " times") : " in each iteration";
}

/// Threads of a launch whose grid is not known: for a whole problem, and for one item of a batch.
constexpr int64_t kUsualThreads = 1'000'000, kThreadsOfItem = 100'000;

/// For the latest finding, whose assumption it states.
double blocksOf(const KernelModel &kernel, int64_t usualThreads, CheckContext &context) {
  const std::optional<int64_t> blocks = kernel.launch.blockCount();
  if (!blocks)
    context.assumes(
        concat("a launch has about ", usualThreads, " threads; with fewer, the saving is larger"));
  return blocks.value_or(usualThreads / volumeOf(kernel.launch.block));
}

void reportLaunches(const KernelModel &kernel, const RepeatedLaunch &launch,
                    CheckContext &context) {
  if (launch.turns && *launch.turns < context.option("MinLaunches"))
    return;
  Finding &finding = context.report(
      launch.where,
      concat("the loop launches `", kernel.name, "`", timesOf(launch.turns),
             launch.stepsThroughBuffer ? ", for one part of a buffer at a time" : "",
             ", and each launch takes about ", 1e3 * kLaunchMilliseconds, " us to start"),
      kernel.work,
      launch.stepsThroughBuffer
          ? Advice{"if the parts are independent, launch once, with the loop's counter as an axis "
                   "of the grid",
                   "fold-launches"}
          : Advice{"replay the launches as a CUDA graph, or move the loop into the kernel, with a "
                   "grid barrier between its steps",
                   "fold-launches"});
  finding.notes.insert(finding.notes.begin(), {launch.loop, "this is the loop"});
  const double blocks =
      blocksOf(kernel, launch.stepsThroughBuffer ? kThreadsOfItem : kUsualThreads, context);
  const double saved =
      kLaunchMilliseconds * (launch.stepsThroughBuffer ? 1 : 1 - kShareLeftInGraph);
  context.shortens([=](const BlockWork &work) {
    const double whole = work.onGrid(blocks).milliseconds;
    return std::pair(whole, whole - saved);
  });
}

void reportCall(const KernelModel &kernel, const RepeatedCall &call, CheckContext &context) {
  if (call.restoresInput || (call.turns && *call.turns < context.option("MinCalls")))
    return;
  Finding &finding = context.report(
      call.where,
      concat("the loop that launches `", kernel.name, "` calls `", call.function, "`",
             timesOf(call.turns), ", and the GPU idles ",
             call.isCopy ? "until each copy is done" : "through each allocation"),
      kernel.work,
      {call.isCopy ? "keep the data on the GPU and copy outside the loop, or overlap the copy with "
                     "`cudaMemcpyAsync` and pinned memory"
                   : "allocate once before the loop, or use `cudaMallocAsync`"});
  finding.notes.insert(finding.notes.begin(), {call.loop, "this is the loop"});
  const double blocks = blocksOf(kernel, kUsualThreads, context);
  const double saved =
      call.isCopy ? copyMilliseconds(call.bytes.value_or(0)) : kAllocationMilliseconds;
  context.shortens([=](const BlockWork &work) {
    const double rest = work.onGrid(blocks).milliseconds;
    return std::pair(rest + saved, rest);
  });
}

void run(const KernelModel &kernel, CheckContext &context) {
  for (const RepeatedLaunch &launch : kernel.host.repeatedLaunches)
    reportLaunches(kernel, launch, context);
  for (const RepeatedCall &call : kernel.host.repeatedCalls)
    reportCall(kernel, call, context);
}

const Registered<Check> check{{
    "cuda-host-loop",
    "A host loop makes many short launches, or copies or allocates between them.",
    R"(It reports, in the loop's own function:

- launches whose arguments change from iteration to iteration, where starting them takes much of their time;
- `cudaMemcpy`, `cudaMalloc`, `cudaMallocManaged` and `cudaMallocHost` in a loop that launches a kernel.

The saving is a share of one iteration's time. Where the grid is not known, the finding says what size it assumes.

It stays silent on asynchronous copies, on calls that only some iterations make, on loops over devices or inside a graph's capture, and on loops that time a kernel: those that repeat the same launch, perhaps after
uploading the same input again.)",
    R"(__global__ void scale(float *row) { row[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }

void run(float *matrix, int rows) {
  for (int r = 0; r < rows; ++r)
    scale<<<4, 256>>>(matrix + r * 1024);
})",
    {{"MinLaunches", 16, "Report launches in loops of this many iterations or more."},
     {"MinCalls", 4, "The same for copies and allocations."},
     minSaving(0.1)},
    run,
}};

} // namespace
} // namespace cuperf
