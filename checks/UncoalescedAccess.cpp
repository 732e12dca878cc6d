#include "checks/Check.h"

namespace cuperf {
namespace {

/// What is left of the waste when neighbouring accesses, which the caches merge, use the rest.
constexpr double kSoftenedShare = 0.1;

Advice adviceFor(const Access &access, const KernelModel &kernel) {
  const std::string array = access.array.empty() ? "the array" : concat("`", access.array, "`");
  switch (access.pattern) {
  case AccessPattern::SwappedAxes:
    return {concat("swapped axes: the lanes of a warp run along threadIdx.x, so let that index the "
                   "contiguous dimension of ",
                   array),
            kernel.shape == KernelShape::MatrixProduct ? "tile-shared" : "swap-axes"};
  case AccessPattern::Transpose:
    return {concat("a transpose: one side is strided whichever way the lanes run, so pass ", array,
                   " through a padded tile in shared memory"),
            "stage-transpose"};
  case AccessPattern::RowPerThread: {
    const bool sums = kernel.shape == KernelShape::Reduction;
    return {concat("row per thread: each thread walks its own stretch of ", array,
                   "; let the lanes of a warp share one, or store the data transposed"),
            kernel.shape == KernelShape::MatrixProduct ? "tile-shared"
            : sums                                     ? "warp-per-row,stage-rows"
                                                       : "stage-rows",
            sums ? "reorder" : ""};
  }
  case AccessPattern::ArrayOfStructs:
    return {concat("array of structs: keep each field of ", array,
                   " in an array of its own, or align the struct so that it moves in one access")};
  case AccessPattern::Gather:
    return {concat("the data scatter the lanes over ", array,
                   ": sort or renumber the items, so that "
                   "neighbouring threads get neighbouring indexes")};
  case AccessPattern::Other:
    break;
  }
  return {concat("let neighbouring threads touch neighbouring elements of ", array),
          kernel.shape == KernelShape::Transpose ? "stage-transpose" : ""};
}

bool haveOneCause(const Access &a, const Access &b) {
  if (a.pattern == b.pattern && a.pattern == AccessPattern::SwappedAxes)
    return true;
  const bool walkRows =
      a.pattern == AccessPattern::RowPerThread || b.pattern == AccessPattern::RowPerThread;
  if (walkRows && a.isInLoop && a.loop == b.loop &&
      (a.pattern == b.pattern || a.spacing == b.spacing))
    return true;
  return a.spacing == b.spacing &&
         ((!a.array.empty() && a.declaration == b.declaration) ||
          a.spacing.find('`') != std::string::npos || kernelPlace(a.where) == kernelPlace(b.where));
}

void run(const KernelModel &kernel, CheckContext &context) {
  AccessGroup wasteful;
  for (const Access &access : kernel.accesses)
    if (access.space == Space::Global && access.certainty != Certainty::Unknown &&
        access.alignedCost >= context.option("MinRatio") * access.ideal &&
        access.alignedCost - access.ideal >= context.option("MinWastedSectors") &&
        (!access.neighboursUsedTogether || context.option("ReportSoftened") != 0))
      wasteful.push_back(&access);
  for (const AccessGroup &group : groupAccesses(wasteful, haveOneCause)) {
    const Access &first = *group.front();
    double waste = 0;
    for (const Access *access : group)
      waste += access->waste();
    context.report(group,
                   concat(describe(first), " touches ", counted(first.cost, "sector"),
                          " per warp where ", first.ideal, " would do",
                          first.spacing.empty() ? "" : ": ", first.spacing),
                   waste, adviceFor(first, kernel));
    const Tally all = tallyOf(group);
    Tally removed;
    removed[Tally::GlobalPasses] = all[Tally::WastedGlobalPasses];
    removed[Tally::DramBytes] = all[Tally::WastedDramBytes];
    removed[Tally::L2Sectors] =
        std::max(all[Tally::WastedL2Sectors], all[Tally::WastedDramBytes] / kSectorBytes);
    const bool isSoftened = std::ranges::all_of(group, &Access::neighboursUsedTogether);
    context.removes((isSoftened ? kSoftenedShare : 1) * removed);
  }
}

const Registered<Check> check{{
    "cuda-uncoalesced-access",
    "A warp touches more of global memory than it uses.",
    R"(Global memory moves in sectors of 32 bytes. The cost of a request is the number of distinct sectors
that the warp's active lanes touch; the ideal is the number that their bytes would fill. The advice
names the pattern where there is one: swapped axes, a transpose, a row per thread, or an array of
structs. Where nearby accesses use the bytes in between, the cache saves most of the traffic, so the
predicted saving is small. Accesses with one cause are one finding: the fields of a point, those of a
row-per-thread loop, and all that swapped axes spoil.

It stays silent on broadcasts, on lanes permuted within the same sectors, on what a mere offset adds,
on fields that the compiler loads as one vector, and on addresses that are not known, such as
`a[index[i]]`. A run-time stride is assumed to be large, except in a strided view (strides in bytes,
or one for every dimension), where the innermost is usually one element.)",
    R"(__global__ void scale(float *image, int width) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  int column = blockIdx.y * blockDim.y + threadIdx.y;
  image[row * width + column] *= 2.0f;
})",
    {{"MinRatio", 1.9, "Report from this ratio of cost to ideal."},
     {"MinWastedSectors", 1.5, "Report from this many sectors wasted in each request."},
     {"ReportSoftened", 1, "Also report accesses that the cache softens."},
     minSaving()},
    run,
}};

} // namespace
} // namespace cuperf
