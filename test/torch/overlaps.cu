// Accessors are apart if both say so themselves.
// RUN: export PYTHONPATH=%S/Inputs/site-packages NVCC_APPEND_FLAGS="-std=c++17 -isystem %S/Inputs/site-packages/torch/include"
// RUN: %rewritten %s --only=spread-loop | FileCheck %s
// REQUIRES: nvcc
#include <ATen/ATen.h>
#include <cstdio>

using Aliased = at::PackedTensorAccessor32<float, 2, at::RestrictPtrTraits>;

static __global__ void promised(at::PackedTensorAccessor32<float, 2, at::RestrictPtrTraits> in,
                                at::PackedTensorAccessor32<float, 2, at::RestrictPtrTraits> out) {
  for (int i = threadIdx.x; i < out.size(1); i += blockDim.x)
    out[0][i] = in[0][(int)in[0][i]];
}
// CHECK: refused: `x.packed_accessor32<float, 2>()` cannot be traced
static __global__ void alone(at::PackedTensorAccessor32<float, 2> in,
                             at::PackedTensorAccessor32<float, 2, at::RestrictPtrTraits> out) {
  for (int i = threadIdx.x; i < out.size(1); i += blockDim.x)
    out[0][i] = in[0][(int)in[0][i]];
}
// CHECK: refused: `x.packed_accessor32<float, 2, RestrictPtrTraits>()` cannot be traced
static __global__ void aliased(Aliased in, Aliased out) {
  for (int i = threadIdx.x; i < out.size(1); i += blockDim.x)
    out[0][i] = in[0][(int)in[0][i]];
}

void gather(at::Tensor x, at::Tensor y) {
  using at::RestrictPtrTraits;
  promised<<<1, 32>>>(x.packed_accessor32<float, 2, RestrictPtrTraits>(), y.packed_accessor32<float, 2, RestrictPtrTraits>());
  alone<<<1, 32>>>(x.packed_accessor32<float, 2>(), y.packed_accessor32<float, 2, RestrictPtrTraits>());
  aliased<<<1, 32>>>(x.packed_accessor32<float, 2, RestrictPtrTraits>(), y.packed_accessor32<float, 2, RestrictPtrTraits>());
}

// CHECK: ran []: promised{{$}}
int main(int argc, char **) {
  const at::Tensor x = at::zeros(1, 200 * argc), y = at::zeros(1, 200 * argc);
  for (int k = 0; k < x.numel(); ++k)
    x.data_ptr<float>()[k] = k * 7 % 200;
  gather(x, y);
  cudaDeviceSynchronize();
  for (int k = 0; k < y.numel(); ++k)
    std::printf("%g ", y.data_ptr<float>()[k]);
}
