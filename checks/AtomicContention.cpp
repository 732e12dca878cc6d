#include "checks/Check.h"

namespace cuperf {
namespace {

/// A histogram of this many bins fits in shared memory.
constexpr int64_t kMostBins = 4096;

/// A flag or an extreme that only some data reach is seldom written.
bool isSum(const Access &access) {
  return std::ranges::any_of(std::array{"Add", "Sub", "Inc", "Dec", "CAS"}, [&](const char *word) {
    return access.atomic.find(word) != std::string::npos;
  });
}

bool hasFewBins(const Access &access) {
  return access.space == Space::Global && access.choices > 0 && access.choices <= kMostBins;
}

std::pair<std::string, Advice> explain(const Access &access, const KernelModel &kernel) {
  const std::string_view level = access.isInteger && !access.isRetried ? "" : "reorder";
  if (access.certainty == Certainty::Unknown && !access.isRetried)
    return {concat(describe(access), " sends the whole grid to at most ", access.choices,
                   " global addresses, which the data choose"),
            {concat("let each block count in its own copy of `", access.array,
                    "` in shared memory, and add that up at the end"),
             "aggregate-atomics", level}};
  if (access.certainty == Certainty::Unknown)
    return {concat("the loop retries `", access.text,
                   "` whenever threads' data choose the same address"),
            {"use the hardware's own atomic, such as `atomicAdd` or `atomicMax` on the bits, or "
             "combine "
             "the lanes that share an address first",
             "combine-atomics", level}};
  const bool wholeGrid = access.sameAddressInAllBlocks && kernel.launch.blockCount() != 1;
  return {concat(describe(access), " queues ", access.dependsOnData ? "up to " : "",
                 access.lanesOnOneAddress, " lanes of a warp on one ", nameOf(access.space),
                 " address", wholeGrid ? ", which every block of the grid uses too" : "",
                 access.isRetried ? "; all but one of them must try again" : ""),
          {"combine the values within the warp or block first, and let one thread make the update",
           "aggregate-atomics,combine-atomics,reserve-slots", "reorder"}};
}

void run(const KernelModel &kernel, CheckContext &context) {
  AccessGroup contended;
  for (const Access &access : kernel.accesses)
    if (access.kind == AccessKind::Atomic && (!access.dependsOnData || isSum(access)) &&
        (access.certainty == Certainty::Unknown
             ? access.isRetried || hasFewBins(access)
             : access.lanesOnOneAddress >= context.option("MinLanes")))
      contended.push_back(&access);
  for (const AccessGroup &group : groupAccesses(contended, [](const Access &a, const Access &b) {
         return a.space == b.space && a.lanesOnOneAddress == b.lanesOnOneAddress &&
                a.sameAddressInAllBlocks == b.sameAddressInAllBlocks &&
                (a.declaration == b.declaration || (a.isInLoop && a.loop == b.loop));
       })) {
    const Access &first = *group.front();
    const double lanes =
        first.certainty == Certainty::Unknown ? kWarpSize : first.lanesOnOneAddress;
    const Tally all = tallyOf(group);
    Tally removed;
    // A loop over loaded addresses is left with one attempt in place of several.
    const double share = first.certainty == Certainty::Unknown && first.isRetried ? 0.5 : 1;
    for (const Tally::Item item :
         {Tally::SerialAtomics, Tally::ScatteredAtomics, Tally::SharedPasses})
      removed[item] = share * all[item];
    const auto [message, advice] = explain(first, kernel);
    context.report(group, message, lanes * first.executions, advice);
    context.removes(removed);
  }
}

const Registered<Check> check{{
    "cuda-atomic-contention",
    "Many lanes make an atomic update of the same address.",
    R"(Atomic operations on one address run one after another. The finding gives the number of lanes that meet
on it, and says whether the whole grid does. It covers sums under a test of data, on the assumption that most threads pass it;
histograms in global memory whose index has at most 4096 values; and loops that retry `atomicCAS`.

It stays silent on one update a warp or a block, on other addresses that data choose, and on flags, minima and maxima that only the
threads with certain data write.)",
    R"(__global__ void total(const float *values, float *sum) {
  atomicAdd(sum, values[blockIdx.x * blockDim.x + threadIdx.x]);
})",
    {{"MinLanes", 8, "Report from this many lanes on one address."}, minSaving()},
    run,
}};

} // namespace
} // namespace cuperf
