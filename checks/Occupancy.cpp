#include "Warp/Occupancy.h"
#include "checks/Check.h"

namespace cuperf {
namespace {

/// A launch that fails outranks any that is merely slow.
constexpr double kFailureCost = 1e15;

std::string whyItFails(const KernelModel &kernel) {
  const HostCall &call = kernel.launch.call;
  const ArchLimits &limits = limitsOf(kernel.arch);
  const Extent block{call.block[0].value, call.block[1].value, call.block[2].value};
  const bool blockKnown = std::all_of(call.block.begin(), call.block.end(),
                                      [](const HostValue &size) { return size.isExact(); });
  if (blockKnown && !isValidBlock(block))
    return concat("a block of ", nameOf(block), " threads is outside the limit of 1 to ",
                  ArchLimits::kMaxThreadsPerBlock, " threads, at most ", ArchLimits::kMaxBlockDepth,
                  " deep");
  if (blockKnown && kernel.maxThreadsPerBlock > 0 && volumeOf(block) > kernel.maxThreadsPerBlock)
    return concat("its ", volumeOf(block), " threads exceed the kernel's __launch_bounds__ of ",
                  kernel.maxThreadsPerBlock);
  for (size_t axis = 0; axis < 3; ++axis)
    if (const HostValue &size = call.grid[axis];
        size.isExact() &&
        (size.value == 0 || size.value > (axis == 0 ? INT32_MAX : ArchLimits::kMaxGridHeight)))
      return concat("the grid's ", "xyz"[axis], " size of ", size.value,
                    " is outside the limit of 1 to ",
                    axis == 0 ? INT32_MAX : ArchLimits::kMaxGridHeight);
  if (kernel.staticSharedBytes() > ArchLimits::kDefaultSharedBytes)
    return concat("its ", kernel.staticSharedBytes(),
                  " bytes of static shared memory exceed the limit of ",
                  ArchLimits::kDefaultSharedBytes);
  const int64_t shared = kernel.resourcesPerBlock().sharedBytes;
  if (!kernel.mayRaiseSharedLimit && shared > ArchLimits::kDefaultSharedBytes)
    return concat("its ", shared, " bytes of shared memory exceed the ",
                  ArchLimits::kDefaultSharedBytes, " allowed without cudaFuncSetAttribute");
  if (!kernel.isMainTarget)
    return {};
  if (shared > limits.sharedKibPerBlock * 1024)
    return concat("its ", shared, " bytes of shared memory exceed the limit of ",
                  limits.sharedKibPerBlock * 1024, " on ", kernel.arch.name());
  if (blockKnown && kernel.occupancy().blocksPerSm == 0)
    return concat(volumeOf(block), " threads of ", kernel.resourcesPerBlock().registersPerThread,
                  " registers each do not fit on an SM");
  return {};
}

std::pair<std::string, std::string> explainLimiter(const KernelModel &kernel,
                                                   const Occupancy &occupancy) {
  const BlockResources block = kernel.resourcesPerBlock();
  const std::string fit = counted(occupancy.blocksPerSm, "block");
  switch (occupancy.limiter) {
  case Occupancy::Limiter::SharedMemory:
    return {concat(block.sharedBytes, " bytes of shared memory a block leave room for ", fit),
            "use less shared memory, or share it among more threads"};
  case Occupancy::Limiter::Registers:
    return {concat(block.registersPerThread, " registers a thread leave room for ", fit),
            "cap the registers with __launch_bounds__, or keep fewer values live; a kernel with "
            "much independent work may be fine as it is"};
  case Occupancy::Limiter::Blocks:
    return {concat("an SM holds at most ", fit, ", and these have only ",
                   counted(block.threads, "thread")),
            "use larger blocks, such as 128 or 256 threads"};
  case Occupancy::Limiter::Warps:
    break;
  }
  return {concat("blocks of ", block.threads, " threads leave room for ", fit),
          "use a block size that divides the SM's threads"};
}

/// The same threads' work in whole warps, in blocks that nothing keeps from filling an SM.
BlockWork inFullBlocks(const BlockWork &work) {
  constexpr int64_t kThreads = 256;
  const int64_t threads = work.resources.threads;
  BlockWork full{(1.0 * kThreads / roundUp(threads, kWarpSize)) * work.tally,
                 work.imbalance,
                 {kThreads},
                 work.gpu};
  full.tally[Tally::DramBytes] = work.tally[Tally::DramBytes] * kThreads / threads;
  return full;
}

std::pair<double, double> timesWithFullBlocks(const BlockWork &work) {
  return {work.millisecondsPerThread(), inFullBlocks(work).millisecondsPerThread()};
}

/// Too few threads for the work that each has.
bool reportSmallGrid(const KernelModel &kernel, CheckContext &context) {
  const std::optional<int64_t> blocks = kernel.launch.blockCount();
  if (!blocks || !kernel.gpu || kernel.work < context.option("MinWorkForSmallGrid"))
    return false;
  const int64_t sms = kernel.gpu->multiprocessors;
  const int64_t threads = *blocks * volumeOf(kernel.launch.block);
  const int64_t room = sms * limitsOf(kernel.arch).maxThreadsPerSm;
  const bool leavesSms = 2 * *blocks <= sms;
  if (!leavesSms && (8 * threads > room || kernel.longestLoop < kWarpSize))
    return false;
  context.report(
      kernel.launch.call.where,
      leavesSms
          ? concat("a grid of ", counted(*blocks, "block"), " leaves ", sms - *blocks, " of the ",
                   kernel.gpu->name, "'s ", sms, " SMs idle while `", kernel.name, "` runs")
          : concat("`", kernel.name, "` has only ", threads, " threads where the ",
                   kernel.gpu->name, " runs ", room,
                   " at once, and each works through a long loop alone"),
      kernel.work,
      {"spread the work over more blocks, or give each thread's loop to a warp or a block",
       "split-reduction,warp-per-row,prefetch,spread-loop,warp-per-thread", "reorder"});
  if (kernel.isLongestLoopGuessed)
    context.assumes("its loops run for hundreds of iterations or more");
  // Against loops that may be of any length, the launch itself is not counted.
  const double start = kernel.isLongestLoopGuessed ? 0 : kLaunchMilliseconds;
  context.shortens([=](const BlockWork &work) {
    return std::pair(work.onGrid(*blocks).milliseconds - kLaunchMilliseconds + start,
                     start + threads * inFullBlocks(work).millisecondsPerThread());
  });
  return true;
}

void inspect(const KernelModel &kernel, CheckContext &context) {
  const Launch &launch = kernel.launch;
  const Location &where = launch.isSeen() ? launch.call.where : kernel.where;
  if (const std::string failure = whyItFails(kernel); !failure.empty()) {
    Finding &finding = context.report(
        where, concat("this launch of `", kernel.name, "` cannot succeed: ", failure), kFailureCost,
        {"it returns an error, and the kernel does not run"});
    finding.certainty = Certainty::Exact;
    finding.notes.erase(finding.notes.begin());
    return;
  }
  if (kernel.resources && kernel.resources->spillBytes >= context.option("MinSpillBytes")) {
    context.report(kernel.where,
                   concat("`", kernel.name, "` spills ", kernel.resources->spillBytes,
                          " bytes a thread to local memory, with ", kernel.resources->registers,
                          " registers on ", kernel.arch.name()),
                   kernel.work / 2,
                   {"relax __launch_bounds__ or --maxrregcount, or keep fewer values live"});
    // How often the spilled values move is not known: once for each iteration of the longest loop.
    const double passes = std::max(1.0, kernel.longestLoop) * kernel.warpsPerBlock() *
                          kernel.resources->spillBytes / kBankBytes;
    context.shortens([passes](const BlockWork &work) {
      BlockWork spilling = work;
      spilling.tally[Tally::GlobalPasses] += passes;
      return std::pair(spilling.milliseconds(), work.milliseconds());
    });
  }
  // The rest depends on the block, and a guess at that would be no reason to warn.
  if (!launch.isBlockExact() && kernel.maxThreadsPerBlock != volumeOf(launch.block))
    return;

  const Occupancy occupancy = kernel.occupancy();
  const int64_t threads = volumeOf(launch.block);
  const auto blocks = launch.blockCount();
  const double idleLanes =
      1 - static_cast<double>(threads) / static_cast<double>(roundUp(threads, kWarpSize));
  // A launch that fits on the GPU all at once gains nothing from a higher limit.
  const bool fillsTheGpu = !blocks || *blocks > 1;
  const bool chosenByAuthor =
      kernel.minBlocksPerSm > 0 && occupancy.blocksPerSm >= kernel.minBlocksPerSm;
  if (reportSmallGrid(kernel, context))
    return;
  if (idleLanes >= context.option("MinIdleLaneShare") && (fillsTheGpu || threads > kWarpSize)) {
    context.report(where,
                   concat("`", kernel.name, "`'s blocks of ", counted(threads, "thread"),
                          " end in a partial warp: ", percent(idleLanes),
                          " of the lanes are always idle"),
                   kernel.work * idleLanes, {"use a multiple of 32 threads", "resize-block"});
    context.shortens(timesWithFullBlocks);
  } else if (occupancy.blocksPerSm > 0 &&
             occupancy.share() < context.option(occupancy.limiter == Occupancy::Limiter::Registers
                                                    ? "MinOccupancyByRegisters"
                                                    : "MinOccupancy") &&
             !chosenByAuthor && (fillsTheGpu || occupancy.limiter != Occupancy::Limiter::Blocks)) {
    const auto [cause, advice] = explainLimiter(kernel, occupancy);
    context.report(where,
                   concat("`", kernel.name, "` reaches ", percent(occupancy.share()),
                          " occupancy on ", kernel.arch.name(), " (", occupancy.warpsPerSm, " of ",
                          occupancy.maxWarpsPerSm, " warps), limited by ",
                          nameOf(occupancy.limiter), ": ", cause),
                   kernel.work * (1 - occupancy.share()) / 4,
                   {advice, occupancy.limiter == Occupancy::Limiter::Blocks ||
                                    occupancy.limiter == Occupancy::Limiter::Warps
                                ? "resize-block"
                                : ""});
    context.shortens(timesWithFullBlocks);
  }
}

void run(const KernelModel &kernel, CheckContext &context) {
  inspect(kernel, context);
  for (Finding &finding : context.findings)
    finding.isAboutKernel = true;
}

const Registered<Check> check{{
    "cuda-occupancy",
    "A launch fails, or leaves much of the GPU idle.",
    R"(It reports, at the launch:

- a launch that cannot succeed: too many threads, an empty or oversized grid, too much shared memory,
  too many registers, or a block beyond `__launch_bounds__`;
- too little parallelism: a grid that leaves half of the SMs idle, or fills under an eighth of the GPU, while
  each thread has much to do (the GPU is the one named by `--gpu`, or the smallest known one of the architecture);
- a block that ends in a partial warp;
- low theoretical occupancy and its limiter, computed as the toolkit's `cuda_occupancy.h` does.

Registers and spills come from ptxas (see `--ptxas`); without it they are left out, and the occupancy is
an upper bound. It stays silent where the block size is a guess, on single-block launches of a few
threads, and where `__launch_bounds__` asks for no more blocks than fit.)",
    R"(__global__ void fill(float *out) { out[blockIdx.x * blockDim.x + threadIdx.x] = 1.0f; }

void run(float *out, int blocks) { fill<<<blocks, 40>>>(out); })",
    {{"MinOccupancy", 0.51, "Report theoretical occupancy below this share."},
     {"MinOccupancyByRegisters", 0.26,
      "The same where registers are the limit, as they often are by design."},
     {"MinIdleLaneShare", 0.1, "Report partial warps from this share of idle lanes."},
     {"MinWorkForSmallGrid", 2000, "Report a small grid from this many instructions a warp."},
     {"MinSpillBytes", 32, "Report spills from this many bytes a thread."},
     minSaving()},
    run,
}};

} // namespace
} // namespace cuperf
