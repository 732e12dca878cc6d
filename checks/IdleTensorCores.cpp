#include "checks/Check.h"

namespace cuperf {
namespace {

/// Tensor cores are at least eight times as fast as the other units, and load each operand once for
/// many products.
constexpr double kSavedShare = 0.875;
/// The first architecture that the rewrite uses them on.
constexpr int kFirstArch = 80;

void run(const KernelModel &kernel, CheckContext &context) {
  if (kernel.shape != KernelShape::MatrixProduct || kernel.arch.number < kFirstArch ||
      kernel.tally[Tally::TensorOperations] > 0)
    return;
  AccessGroup operands;
  for (const Access &access : kernel.accesses) {
    if (access.space != Space::Global || access.kind != AccessKind::Load || !access.isInLoop ||
        access.updatesInPlace || access.tally[Tally::DramBytes] > 0)
      continue;
    if (access.bytes != (access.isInteger ? 1 : 2))
      return;
    operands.push_back(&access);
  }
  if (operands.size() < 2 || operands.front()->executions < context.option("MinIterations"))
    return;
  const bool isInteger = std::ranges::all_of(operands, &Access::isInteger);
  const Tally removed = kSavedShare * kernel.tally;
  context.report(operands.front()->where,
                 concat("the products of `", operands[0]->array, "` and `", operands[1]->array,
                        "` are summed one by one, which leaves the tensor cores idle"),
                 slotsOf(removed, kernel),
                 {"sum them with tensor-core instructions, or call cuBLAS", "tensor-cores",
                  isInteger ? "" : "reorder"});
  context.removes(removed);
}

const Registered<Check> check{{
    "cuda-idle-tensor-cores",
    "A matrix product of 16-bit or 8-bit operands does not use the tensor cores.",
    R"(From sm_80 on, tensor cores multiply such operands at least eight times as fast as the other units, and nvcc never
uses them for a plain loop.

It stays silent for `float` operands, which would lose precision as TF32.)",
    R"(// cuda-rewrite --arch sm_80
#include <cuda_fp16.h>

__global__ void product(const __half *a, const __half *b, float *c, int n) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int k = 0; k < n; ++k)
    sum += __half2float(a[row * n + k]) * __half2float(b[k * n + column]);
  c[row * n + column] = sum;
})",
    {{"MinIterations", 32, "Report loops of this many iterations or more."}, minSaving()},
    run,
}};

} // namespace
} // namespace cuperf
