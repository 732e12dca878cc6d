#include "IR/Query.h"
#include "Transform/Expressions.h"
#include "Transform/Interior.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

/// The threads that take one copy of a loop could not meet those in the other.
bool canRepeat(const Ref &loop) {
  return (effectsOf(loop) & (kBlockBarrier | kWarpCollective | kTiedToThread)) == 0 &&
         !findNode(loop, [](const Ref &node) {
           return node->is(Kind::Let) && (node->variable->isShared() || node->variable->isStatic);
         });
}

std::string refine(Specialisation &copy, const RewriteContext &, SpecialisedKernel &kernel) {
  size_t decided = 0;
  const Ref body = rewrite(kernel.body, [&](const Ref &node) -> Ref {
    if (isSealed(node))
      return node;
    const InteriorLoop interior = node->is(Kind::Loop) && node->source && canRepeat(node)
                                      ? interiorOf(node, kernel.body)
                                      : InteriorLoop();
    if (!interior.condition)
      return nullptr;
    decided += interior.decided;
    return withComment(ifThen(interior.condition, duplicate(withComment(interior.loop, "")),
                              withComment(node, "")),
                       node->comment + "// Away from the edges, no iteration needs its tests.\n");
  });
  if (decided == 0)
    copy.launch.mismatch("no loop tests or clamps an index that only the edges of the data exceed");
  kernel.body = body;
  return concat("spare the interior ", counted(decided, "test"));
}

void run(RewriteContext &context) {
  refineAlone(context, "interior", "Threads away from the edges run a loop without tests.");
}

const Registered<Rewriter> rewriter{{
    "split-edges",
    "",
    "Gives the threads away from the edges of the data a loop without bounds tests.",
    R"(A window that is clamped, mirrored or cut off at the edges tests its indexes in each iteration. Where a test, a `min` or a `max` is linear in
the loop's counters, one test ahead of the loop shows whether it comes out the same in all iterations, and those threads run a copy without it.
The compiler can then make constant offsets of the indexes.

It is made on request, and [combines](../rewrites.md#combining-rewrites) with other rewrites. It leaves loops with barriers or shuffles alone.)",
    R"(// cuda-rewrite --only split-edges
static __global__ void rank(const float *in, float *out, int n, int radius) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int below = 0;
  for (int k = -radius; k <= radius; ++k)
    below += in[min(max(i + k, 0), n - 1)] < in[i];
  out[i] = below;
}

void run(const float *in, float *out, int n) { rank<<<n / 256, 256>>>(in, out, n, 4); })",
    50,
    nullptr,
    run,
    {},
    nullptr,
    Rewriter::AddsKernel,
    refine,
}};

} // namespace
} // namespace cuperf::ir
