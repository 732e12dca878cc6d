#include "IR/Query.h"
#include "Transform/Dependence.h"
#include "Transform/ReadAhead.h"
#include "Transform/Remap.h"
#include "Transform/SerialLoop.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

void prefetch(Specialisation &copy) {
  RewriteContext &context = copy.context;
  Nest nest(copy.launch, copy.body, {.liftsStrideLoops = false, .splitsFlatAxis = false});
  if (nest.axes.empty())
    copy.launch.mismatch("the kernel reads no thread index");
  requireFewThreads(context, kSmallGrid);
  requireIndependence(nest);
  // Where a loop stores nothing, the compiler overlaps a few of its loads by itself.
  const ReadAhead ahead =
      readAhead(nest, {context.parameter("depth"), !context.isRequested(),
                       [&](const std::string &wish) { return copy.freshName(wish); }});
  separateBuffers(nest, Separation::Needed);
  if (!context.isRequested() && context.recordedLaunches().empty())
    preferFewerThreads(nest, kSmallGrid);
  nest.setBody(ahead.body);
  const int threads = context.parameter("threads").value_or(
      thinBlockFor(context).value_or(threadsOf(context) ? 128 : kWarpSize));
  if (threads < kWarpSize && !context.recordedLaunches().empty() && threadsOf(context) > kSmallGrid)
    copy.launch.mismatch("the launch has too many threads to gain from blocks smaller than a warp");
  SpecialisedKernel kernel{"prefetching",
                           "Each thread prefetches the operands of many iterations at once."};
  remapThreads(nest, threads, 1, true, kernel);
  copy.finish(kernel, concat("prefetch in ", counted(ahead.loops, "loop")));
}

bool isPromising(const KernelModel &model) {
  const bool isSmall = threadsOf(model).value_or(kSmallGrid + 1) <= kSmallGrid;
  return loopsOverMemory(model) && llvm::any_of(model.accesses, [&](const Access &access) {
           return access.space == Space::Global && access.kind == AccessKind::Store &&
                  access.isInLoop && !access.accumulatesIn && (access.updatesInPlace || isSmall);
         });
}

void run(RewriteContext &context) {
  if (context.isWanted())
    specialise(context, std::nullopt, prefetch);
}

const Registered<Rewriter> rewriter{{
    "prefetch",
    "cuda-occupancy",
    "Loads the operands of many iterations of a serial loop at once.",
    R"(A recurrence along a line, such as a recursive filter or a sweep of a tridiagonal solver, waits
for memory in every iteration, because the compiler cannot move a load above the previous store.
This rewrite runs the loop in batches. Each batch first issues all its loads, and then runs the
iterations in their original order. Small blocks spread the threads over all SMs. The loops may
be in device functions, advance pointers by bytes, and count up or down.

A load is prefetched if every iteration makes it, and either the loop does not write its buffer
or each iteration writes only the element that it loads. Consecutive elements that are updated
in place move 16 bytes at a time. If the loop also stores elsewhere in the buffer, as when it
selects the smallest elements, each such store is checked against the batch's addresses.

It is proposed for loops that write memory, in launches of up to 32,768 threads. It has the
[requirements of all generated kernels](../rewrites.md#generated-kernels).)",
    R"(// cuda-rewrite --only prefetch
static __device__ void smoothLine(float *at, int length, int stride) {
  float last = *at;
  for (int k = 1; k < length; ++k) {
    at += stride;
    *at = last = 0.3f * *at + 0.7f * last;
  }
  for (int k = length - 2; k >= 0; --k) {
    at -= stride;
    *at = last = 0.3f * *at + 0.7f * last;
  }
}

static __global__ void smoothColumns(float *image, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  if (x < width)
    smoothLine(image + x, height, width);
}

void run(float *image, int width, int height) {
  smoothColumns<<<(width + 63) / 64, 64>>>(image, width, height);
})",
    7,
    nullptr,
    run,
    {{"depth", "Maximum iterations per batch", {4, 8, 16, 32, 64}},
     {"threads", "Threads per block", {1, 4, 8, 16, 32, 64, 256}}},
    isPromising,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::ir
