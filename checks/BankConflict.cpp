#include "checks/Check.h"

namespace cuperf {
namespace {

void run(const KernelModel &kernel, CheckContext &context) {
  AccessGroup conflicting;
  for (const Access &access : kernel.accesses)
    if (access.space == Space::Shared && access.certainty != Certainty::Unknown &&
        access.alignedCost >= context.option("MinRatio") * access.ideal)
      conflicting.push_back(&access);
  for (const AccessGroup &group : groupAccesses(conflicting, [](const Access &a, const Access &b) {
         return a.declaration == b.declaration && a.spacing == b.spacing;
       })) {
    const Access &first = *group.front();
    Tally removed;
    removed[Tally::SharedPasses] = tallyOf(group)[Tally::WastedSharedPasses];
    context.report(
        group,
        concat(describe(first), " has a ", first.alignedCost / first.ideal,
               "-way bank conflict, taking ", counted(first.cost, "wavefront"), " per warp where ",
               first.ideal, " would do", first.spacing.empty() ? "" : ": ", first.spacing),
        removed[Tally::SharedPasses] / kernel.warpsPerBlock(),
        {concat("pad or swizzle ", first.array.empty() ? "the array" : "`" + first.array + "`",
                ", or change the indexing, so that the lanes of a warp fall in different banks"),
         "pad-shared,swizzle-shared"});
    context.removes(removed);
  }
}

const Registered<Check> check{{
    "cuda-bank-conflict",
    "Lanes of a warp queue for the same bank of shared memory.",
    R"(Shared memory has 32 banks, each 4 bytes wide. A request takes one wavefront for each distinct word in
its busiest bank. Accesses of 8 and 16 bytes go through in half and quarter warps. Figures are means
over the warps of a block and the iterations of loops.

It stays silent on lanes that share a word, on padded or swizzled tiles, on neighbouring elements that
the compiler loads as one vector, and where the index is loaded data or has a stride of unknown value.)",
    R"(__global__ void flip(float *data) {
  __shared__ float tile[32][32];
  tile[threadIdx.y][threadIdx.x] = data[threadIdx.y * 32 + threadIdx.x];
  __syncthreads();
  data[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
})",
    {{"MinRatio", 1.9, "Report from this ratio of cost to ideal."}, minSaving()},
    run,
}};

} // namespace
} // namespace cuperf
