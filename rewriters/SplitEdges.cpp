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
                       node->comment + "// In the interior, no iteration needs bounds checks.\n");
  });
  if (decided == 0)
    copy.launch.mismatch(
        "no loop has a bounds check or a clamp that matters only at the edges of the data");
  kernel.body = body;
  return concat("remove ", counted(decided, "bounds check"), " from the interior");
}

void run(RewriteContext &context) {
  refineAlone(context, "interior", "Interior threads run the loop without bounds checks.");
}

const Registered<Rewriter> rewriter{{
    "split-edges",
    "",
    "Gives interior threads a copy of the loop without bounds checks.",
    R"(A window that is clamped, mirrored or cut off at the edges checks its indexes in every
iteration. If a comparison, `min` or `max` is linear in the loop counters, one check before the
loop shows whether it has the same outcome in all iterations. The threads for which it does run
a copy of the loop without it, where the compiler can use constant offsets.

It needs `--only split-edges`, and leaves loops with barriers or shuffles alone. It can be
[combined](../rewrites.md#combining-rewrites) with other rewrites.)",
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
