#include "checks/Check.h"

namespace cuperf {
namespace {

/// Of a loop whose loads no longer wait for its stores.
constexpr double kTurnsInFlight = 4;
constexpr double kLongLoop = 256, kRows = 16384;

void run(const KernelModel &kernel, CheckContext &context) {
  AccessGroup accumulators;
  double mostExecutions = 0;
  for (const Access &access : kernel.accesses) {
    mostExecutions = std::max(mostExecutions, access.executions);
    if (access.accumulatesIn && access.mayBeAliased &&
        access.executions >= context.option("MinIterations"))
      accumulators.push_back(&access);
  }
  for (const AccessGroup &group : groupAccesses(accumulators, [](const Access &a, const Access &b) {
         return a.accumulatesIn == b.accumulatesIn;
       })) {
    const Access &first = *group.front();
    Finding &finding = context.report(
        group,
        concat("`", first.text,
               "` is written to global memory in every iteration where once would "
               "do: other pointers in the loop may alias it"),
        2 * std::max(first.cost, 1.0) * first.executions,
        {"accumulate in a local variable and store it after the loop, or declare the "
         "pointers __restrict__",
         "keep-in-register,restrict"});
    finding.notes.insert(finding.notes.begin(),
                         {*first.accumulatesIn, "the address stays the same throughout this loop"});
    Tally removed = (1 - 1 / first.executions) * tallyOf(group);
    removed[Tally::DramBytes] = 0;
    for (const Tally::Item item : {Tally::FarWaits, Tally::NearWaits})
      removed[item] =
          kernel.tally[item] * (1 - 1 / kTurnsInFlight) * first.executions / mostExecutions;
    context.removes(removed);
    // A grid that only counts the rows of a matrix is too small to hide those waits.
    if (!kernel.readsBlockAxis[1] && !kernel.launch.blockCount() &&
        kernel.longestLoop >= kLongLoop) {
      context.assumes(concat("a launch has about ", kRows, " threads"));
      context.shortens([removed](const BlockWork &work) {
        const double blocks = kRows / work.resources.threads;
        return std::pair(work.onGrid(blocks).milliseconds,
                         work.without(removed).onGrid(blocks).milliseconds);
      });
    }
  }
}

const Registered<Check> check{{
    "cuda-global-accumulator",
    "A loop keeps its running result in global memory.",
    R"(Where a loop updates one global address and also uses other pointers, the compiler must assume that they
overlap: it stores the value in every iteration, and cannot move later loads ahead of that store.

It stays silent where `__restrict__` rules that out or the loop touches nothing else, because the
compiler can then use a register by itself, and where `volatile`, a barrier or a fence shows that other
threads are meant to see each update.)",
    R"(__global__ void columnSums(const float *matrix, float *sums, int rows, int columns) {
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  for (int row = 0; row < rows; ++row)
    sums[column] += matrix[row * columns + column];
})",
    {{"MinIterations", 3, "Report from this many updates a thread."}, minSaving()},
    run,
}};

} // namespace
} // namespace cuperf
