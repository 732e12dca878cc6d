#include "checks/Check.h"

namespace cuperf {
namespace {

constexpr double kWidestBytes = 16;
/// A load takes about twice as long when the memory is nearly saturated.
constexpr double kLoadedLatency = 2;
/// More elements a thread than this add little.
constexpr double kMostElements = 8;

void run(const KernelModel &kernel, CheckContext &context) {
  // A few blocks wait for their launch, not for the memory.
  if (kernel.launch.blockCount() && kernel.gpu &&
      *kernel.launch.blockCount() < kernel.gpu->multiprocessors)
    return;
  AccessGroup narrow;
  for (const Access &access : kernel.accesses)
    if (access.space == Space::Global && access.kind != AccessKind::Atomic &&
        access.certainty != Certainty::Unknown && access.bytes <= context.option("MaxBytes") &&
        access.isContiguous && !access.isMember && access.tally[Tally::DramBytes] > 0)
      narrow.push_back(&access);
  const Tally moved = tallyOf(narrow);
  if (narrow.empty() || moved[Tally::DramBytes] < kernel.tally[Tally::DramBytes] / 5 ||
      kernel.shape == KernelShape::Stencil || kernel.shape == KernelShape::MatrixProduct)
    return;
  narrow = groupAccesses(narrow, [](const Access &, const Access &) { return true; }).front();
  std::ranges::stable_partition(
      narrow, [](const Access *access) { return access->kind == AccessKind::Load; });
  const Access &first = *narrow.front();
  const double elements = std::min(kMostElements, kWidestBytes / first.bytes);
  // One thread does the work of several, with the requests and the waits of one.
  Tally saved = (1 - 1 / elements) * moved;
  saved[Tally::DramBytes] = saved[Tally::L2Sectors] = 0;
  context.report(narrow,
                 concat(describe(first), " moves only ", counted(first.bytes, "byte"),
                        " a thread, so too little is in flight to use the memory's bandwidth"),
                 slotsOf(saved, kernel),
                 {concat("give each thread ", elements, " neighbouring elements of `", first.array,
                         "`, moved as one aligned vector"),
                  "vectorize"});
  const double waits = first.executions * kernel.warpsPerBlock();
  context.shortens([=](BlockWork work) {
    // Loops that stride over the block or the grid are seldom unrolled, so each iteration waits.
    work.tally[Tally::FarWaits] = kLoadedLatency * std::max(work.tally[Tally::FarWaits], waits);
    BlockWork wide = work.without(saved);
    wide.tally = elements * wide.tally;
    for (const Tally::Item item : {Tally::FarWaits, Tally::NearWaits})
      wide.tally[item] = work.tally[item];
    return std::pair(work.milliseconds(), wide.milliseconds() / elements);
  });
}

const Registered<Check> check{{
    "cuda-narrow-access",
    "A streaming kernel moves one or two bytes a thread.",
    R"(To use the memory's bandwidth, a GPU needs many bytes in flight. A warp that loads 8-bit or 16-bit elements one at a time
asks for 32 or 64 bytes, where it could ask for 512. All such accesses of a kernel are one finding.

It stays silent where those accesses are not contiguous, or lie in structs that need not be aligned, where they are under a fifth of the kernel's traffic, and on stencils and
matrix products, which need tiles instead.)",
    R"(__global__ void invert(const unsigned char *in, unsigned char *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = 255 - in[i];
})",
    {{"MaxBytes", 2, "Report accesses of up to this many bytes a thread."}, minSaving(0.1)},
    run,
}};

} // namespace
} // namespace cuperf
