#include "checks/Check.h"

namespace cuperf {
namespace {

/// A multiplication and a shift are left of each.
constexpr double kSavedShare = 0.8;

void run(const KernelModel &kernel, CheckContext &context) {
  std::vector<const SlowOperation *> divisions;
  for (const SlowOperation &operation : kernel.slowOperations)
    if (operation.kind == SlowOperation::Kind::IntegerDivision && !operation.isHoisted)
      divisions.push_back(&operation);
  if (divisions.empty())
    return;
  const bool isWide =
      std::ranges::any_of(divisions, [](const SlowOperation *each) { return each->bits > 32; });
  const bool areUniform = std::ranges::all_of(divisions, [](const SlowOperation *each) {
    return each->sharedBy == SlowOperation::Sharing::Grid && !each->loop;
  });
  context.report(
      divisions, kSavedShare,
      [&](const SlowOperation &first) {
        return concat("`", first.text, "` divides", first.bits > 32 ? " in 64 bits" : "", " by `",
                      first.operand, "`, which the compiler does not know: that takes about ",
                      first.bits > 32 ? "30 to 100" : "20", " instructions");
      },
      areUniform
          ? Advice{"every thread gets the same result: divide on the host, and pass that"}
          : Advice{concat(isWide ? "index in 32 bits where the sizes allow; " : "",
                          "multiply by a reciprocal that the host prepares, make the divisor "
                          "a template argument, or take the coordinates from a 2D or 3D grid"),
                   "fast-division"});
}

const Registered<Check> check{{
    "cuda-integer-division",
    "Division by a run-time integer takes much of a kernel's time.",
    R"(A GPU has no integer divider. `/` and `%` by a value that the compiler does not know take about 20
instructions, and more in 64 bits. That matters in a kernel that otherwise only moves a few bytes, as when a flat
index is split into coordinates. All of a kernel's divisions are one finding, on the line that costs most.

It stays silent on constant divisors, on divisions that the compiler moves out of their loop, and where memory or other work
hides the cost.)",
    R"(__global__ void broadcast(const float *bias, float *x, int width, int height, int channels) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int column = i % width, row = i / width % height, channel = i / width / height % channels;
  x[i] = bias[channel] * row + column;
})",
    {minSaving()},
    run,
}};

} // namespace
} // namespace cuperf
