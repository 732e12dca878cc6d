#include "checks/Check.h"

namespace cuperf {
namespace {

/// With 4 by 4 outputs a thread, each value that is loaded serves four products.
constexpr double kSavedShare = 0.75;

void run(const KernelModel &kernel, CheckContext &context) {
  if (kernel.shape != KernelShape::MatrixProduct || !kernel.sharedArrays.empty() ||
      kernel.threadArrayBytes > 0)
    return;
  // Such an operand does not depend on one of the grid's axes, so none of it counts as the block's
  // own.
  AccessGroup operands;
  for (const Access &access : kernel.accesses)
    if (access.space == Space::Global && access.kind == AccessKind::Load &&
        !access.updatesInPlace && access.certainty != Certainty::Unknown &&
        access.executions >= context.option("MinIterations") &&
        access.tally[Tally::DramBytes] == 0 && access.tally[Tally::GlobalPasses] > 0)
      operands.push_back(&access);
  if (operands.size() < 2)
    return;
  operands = groupAccesses(operands, [](const Access &, const Access &) { return true; }).front();
  const Tally loads = tallyOf(operands);
  Tally removed = kSavedShare * loads;
  // What a strided load wastes on top is a finding of its own.
  removed[Tally::GlobalPasses] -= kSavedShare * loads[Tally::WastedGlobalPasses];
  for (const Tally::Item item : {Tally::FarWaits, Tally::NearWaits})
    removed[item] = kSavedShare * kernel.tally[item];
  context.report(
      operands,
      concat(describe(*operands.front()), " serves one product, though a whole row or column of "
                                          "threads needs the same value"),
      slotsOf(removed, kernel),
      {"stage tiles of the operands in shared memory, and give each thread several outputs",
       "tile-shared"});
  context.removes(removed);
}

const Registered<Check> check{{
    "cuda-repeated-loads",
    "The threads of a matrix product each load the operands that they share.",
    R"(With one output a thread, a product makes two loads for each multiplication. They are coalesced and hit the cache, but the
cache's rate then bounds the kernel. The check covers any sum of products over a row of one operand and a column of another, on a 2D grid.

It stays silent where the kernel already uses shared memory or an array of accumulators.)",
    R"(__global__ void product(const float *a, const float *b, float *c, int n) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int k = 0; k < n; ++k)
    sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
})",
    {{"MinIterations", 32, "Report loops of this many iterations or more."}, minSaving()},
    run,
}};

} // namespace
} // namespace cuperf
