#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/FoldTree.h"
#include "rewriters/Copy/Specialisation.h"
#include "rewriters/TreeSearch.h"

namespace cuperf::ir {
namespace {

constexpr int kDefaultWarps = 8;
/// With fewer, a warp for each would leave much of the GPU idle.
constexpr int kDefaultMinBlocks = 1024;
/// Half of the registers that a thread can have.
constexpr int64_t kMaxBytesPerLane = 512;
/// A lane runs a loop ahead of the tree once for each of its threads.
constexpr int64_t kMaxTrips = 8;

/// One kernel for the named size of the block, or else one for each size that it is launched with.
std::vector<Variant> variantsFor(const ReductionTree &tree, int warps, Specialisation &copy) {
  Launch &launch = copy.launch;
  for (int axis = tree.isFixed() ? 0 : 1; axis < 3; ++axis)
    launch.requireEqual(launch.extentOf(Builtin::BlockDim, axis), tree.cases.front().block[axis]);
  for (const Ref &test : tree.tests)
    launch.require(rewrite(test, [&](const Ref &node) {
      return node->is(Kind::Coordinate) ? launch.sizeOf(Builtin::BlockDim, 0) : nullptr;
    }));
  std::set<int64_t> sizes;
  for (const RewriteContext &each : copy.context.instantiations())
    for (const KernelModel &model : each.models)
      for (const TreeSite::Guess &guess : tree.cases)
        if (model.launch.isBlockExact()
                ? guess.block == model.launch.block
                : guess.block[0] >= int64_t{4} * kWarpSize || tree.isFixed())
          sizes.insert(guess.block[0]);
  int64_t bytes = 0;
  for (const ReductionTree::Array &array : tree.arrays)
    bytes += array.type->bytes;
  if (sizes.empty() || *sizes.rbegin() / kWarpSize * bytes > kMaxBytesPerLane)
    refuse(tree.loop, "the elements of a block do not fit the registers of a warp");
  const auto blocks = [&](int axis) { return launch.sizeOf(Builtin::GridDim, axis); };
  const Variant common{
      {bare(tree.size)}, {divideUp(blocks(0), warps), blocks(1), blocks(2)}, {kWarpSize, warps}};
  if (constantOf(tree.size))
    return {common};
  std::vector<Variant> variants;
  Ref any;
  for (const int64_t threads : sizes) {
    const Ref test = equal(launch.sizeOf(Builtin::BlockDim, 0), constant(threads));
    variants.push_back({{constant(threads)}, common.grid, common.block, test});
    any = any ? binary("||", any, test) : test;
  }
  launch.require(any);
  return variants;
}

void requireFewTrips(const Ref &code) {
  for (const Ref &loop : findAll(code, Kind::Loop))
    if (const Ref &test = loop->operand(kLoopCondition);
        !test || !test->is(Kind::Binary, "<") ||
        constantOf(test->operand(1)).value_or(INT64_MAX) > kMaxTrips)
      refuse(loop, "a lane would run this loop once for each of its threads");
}

void playBlocks(const TreeCandidate &candidate, RewriteContext &context, Attempt &attempt) {
  requireOneLoop(candidate, context.kernel, context.source);
  Specialisation copy(context, attempt);
  const Ref loop = findNode(copy.body, [&](const Ref &node) {
    return node->is(Kind::Loop) && whereIs(node) == candidate.first;
  });
  if (!loop)
    refuse(candidate.loop, "the loop is never reached");
  const TreeSite site = siteOf(context, copy.body);
  ReductionTree tree(site, loop);
  SpecialisedKernel kernel{"PerWarp", "One warp does the work of a whole block, in the same order, "
                                      "with no barrier or shared memory."};
  const Ref threads = kernel.addTemplateParameter("kThreads", tree.largest);
  const Ref before = requireOneWarpSuffices(tree);
  if (!context.isRequested())
    requireFewTrips(before);
  kernel.body = playBlockInOneWarp(tree, threads, copy.launch);

  const int fewest = context.parameter("min-blocks").value_or(kDefaultMinBlocks);
  if (llvm::all_of(context.instantiations(), [&](const RewriteContext &each) {
        return llvm::all_of(each.models, [&](const KernelModel &model) {
          return model.launch.call.grid[0].isExact() && model.launch.call.grid[0].value < fewest;
        });
      }))
    refuse(loop, "the launches have fewer than ", fewest, " blocks");
  const int warps = context.parameter("warps").value_or(kDefaultWarps);
  copy.launch.prefer(copy.launch.extentOf(Builtin::GridDim, 0) - fewest);
  copy.launch.reordered = tree.regrouped;
  copy.launch.sharedBytes =
      findReachable(copy.body,
                    [](const Ref &node) {
                      return node->variable && node->variable->storage == Storage::Shared;
                    })
          ? 0
          : kMaxSharedBytes;
  kernel.variants = variantsFor(tree, warps, copy);
  kernel.launchBounds = {warps * kWarpSize};
  copy.finish(kernel, "give each block's reduction to one warp");
}

void run(RewriteContext &context) {
  if (!isWorthSearching(context))
    return;
  // Its refusals are told only on request: shuffle-reduce comes next, and asks for less.
  for (const TreeCandidate &tree : treesIn(context, context.kernel, context.lowered().body))
    attemptTree(context, tree, false,
                [&](Attempt &attempt) { playBlocks(tree, context, attempt); });
}

const Registered<Rewriter> rewriter{{
    "warp-per-block",
    "cuda-divergent-branch",
    "Gives a whole block's reduction to one warp, in registers, with a bit-identical result.",
    R"(It applies to kernels in which each thread computes one element, the block combines them in a
tree that `shuffle-reduce` accepts, and only the first thread uses the result. Such a kernel is
bound by the rate at which blocks start, not by memory. In the new kernel, each lane runs your
code unchanged for every 32nd thread of one original block. There is no barrier and no shared
memory, and there are far fewer blocks. The launcher runs the original for other block shapes
and for small grids.

It has the [requirements of all generated kernels](../rewrites.md#generated-kernels). It also
refuses if, before the tree, threads write to memory or only some of them return, or if they use
other shared memory or warp-level operations. Kernels whose threads loop over many elements need
`--only warp-per-block`. `shuffle-reduce` edits the tree in place in those cases.)",
    R"(__global__ void blockSums(const float *values, float *sums, int count) {
  __shared__ float partial[256];
  int tid = threadIdx.x, i = blockIdx.x * blockDim.x + tid;
  partial[tid] = i < count ? values[i] : 0;
  __syncthreads();
  for (int s = 1; s < blockDim.x; s *= 2) {
    if (tid % (2 * s) == 0)
      partial[tid] += partial[tid + s];
    __syncthreads();
  }
  if (tid == 0)
    sums[blockIdx.x] = partial[0];
}

void run(const float *values, float *sums, int count) {
  blockSums<<<(count + 255) / 256, 256>>>(values, sums, count);
})",
    19,
    nullptr,
    run,
    {{"warps", "Warps per new block; each replaces one original block.", {2, 4, 8}},
     {"min-blocks", "Smaller grids run the original.", {1, 256, 1024, 4096}}},
    mayHaveTree,
}};

} // namespace
} // namespace cuperf::ir
