#include "checks/Check.h"

#include <cmath>

namespace cuperf {
namespace {

constexpr double kSavedShare = 0.8;

bool isSimplePower(const SlowOperation &operation) {
  const double halves = 2 * operation.constant.value_or(0);
  return operation.function == "pow" && halves != 0 && halves == std::round(halves) &&
         std::abs(halves) <= 8;
}

bool hasFastForm(const SlowOperation &operation) {
  return operation.bits == 32 &&
         isOneOf(operation.function, {"exp", "exp10", "log", "log2", "log10", "sin", "cos", "tan",
                                      "tanh", "pow", "sqrt"});
}

void run(const KernelModel &kernel, CheckContext &context) {
  std::vector<const SlowOperation *> powers, calls;
  for (const SlowOperation &operation : kernel.slowOperations)
    if (operation.isHoisted || operation.sharedBy != SlowOperation::Sharing::Thread ||
        (kernel.hasFastMath && operation.bits == 32))
      continue;
    else if (isSimplePower(operation))
      powers.push_back(&operation);
    else if (hasFastForm(operation))
      calls.push_back(&operation);
  if (!powers.empty())
    context.report(powers, kSavedShare,
                   [](const SlowOperation &first) {
                     return concat("`", first.text,
                                   "` runs the general power function for the exponent ",
                                   *first.constant);
                   },
                   {"write it with multiplications, and a square root for a half; the result may "
                    "change in its "
                    "last bits",
                    "fast-math", "approximate"});
  if (!calls.empty())
    context.report(
        calls, kSavedShare,
        [](const SlowOperation &first) {
          return concat(
              "`", first.text,
              "` is computed to full accuracy, and the kernel is bound by such arithmetic");
        },
        {"if less accuracy will do, use the hardware's approximations: `__expf`, `rsqrtf`, "
         "`__sinf` for small angles, `__powf` for positive bases",
         "fast-math", "approximate"});
}

const Registered<Check> check{{
    "cuda-slow-math",
    "Math functions take much of a kernel's time, and have faster forms.",
    R"(It reports `pow` with a small constant exponent, whole or half, which nvcc does not turn into multiplications.
It also reports single-precision exponentials, logarithms, powers, roots and trigonometric functions, for which the
hardware has approximations of a few instructions. Each kind is one finding for a kernel.

It stays silent under `--use_fast_math`, on intrinsics such as `__expf`, and where memory or other work hides the cost.)",
    R"(__global__ void gravity(const float *mass, float *pull, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int j = 0; j < n; ++j)
    sum += mass[j] * powf((i - j) * (i - j) + 0.5f, -1.5f);
  pull[i] = sum;
})",
    {minSaving(0.2)},
    run,
}};

} // namespace
} // namespace cuperf
