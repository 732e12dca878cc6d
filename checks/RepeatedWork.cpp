#include "checks/Check.h"

namespace cuperf {
namespace {

using Kind = SlowOperation::Kind;
using Sharing = SlowOperation::Sharing;

/// A multiplication is left of a division.
constexpr double kSavedByReciprocal = 0.85;

void run(const KernelModel &kernel, CheckContext &context) {
  std::vector<const SlowOperation *> inLoops, once, divisions;
  for (const SlowOperation &operation : kernel.slowOperations)
    if (operation.kind == Kind::IntegerDivision || operation.isHoisted)
      continue;
    else if (operation.sharedBy != Sharing::Thread && operation.loop)
      inLoops.push_back(&operation);
    else if (operation.sharedBy == Sharing::Grid)
      once.push_back(&operation);
    else if (operation.kind == Kind::Division && operation.hasFixedOperand)
      divisions.push_back(&operation);
  if (!inLoops.empty())
    context.report(inLoops, 1 - 1.0 / kWarpSize,
                   [](const SlowOperation &first) {
                     return concat("all threads of a block compute the same `", first.text,
                                   "` in each iteration of the loop");
                   },
                   {"unless each value needs the one before, let each thread compute a few into a "
                    "table in shared memory, and read them from there",
                    "tabulate"});
  if (!once.empty())
    context.report(once, 1,
                   [](const SlowOperation &first) {
                     return concat("every thread of the grid computes the same `", first.text, "`");
                   },
                   {"compute it on the host, and pass the result"});
  if (!divisions.empty())
    context.report(
        divisions, kSavedByReciprocal,
        [](const SlowOperation &first) {
          return concat("each iteration of the loop divides by `", first.operand,
                        "`, which does not change");
        },
        {"take the reciprocal before the loop, and multiply; the result may change in its last bit",
         "fast-math", "approximate"});
}

const Registered<Check> check{{
    "cuda-repeated-work",
    "All threads, or all iterations of a loop, repeat the same slow computation.",
    R"(It reports math functions and floating-point divisions that need doing only once:

- in a loop, with the same operands in all threads of a block, such as `powf(beta, step)`;
- outside loops, of the kernel's arguments alone;
- a division in a loop by a value that the loop does not change.

It stays silent on what the compiler moves out of the loop itself, and where memory or other work hides the cost.)",
    R"(__global__ void decay(float *x, float rate, int steps) {
  float sum = 0, value = x[blockIdx.x * blockDim.x + threadIdx.x];
  for (int t = 0; t < steps; ++t)
    sum += value * powf(rate, t);
  x[blockIdx.x * blockDim.x + threadIdx.x] = sum;
})",
    {minSaving(0.1)},
    run,
}};

} // namespace
} // namespace cuperf
