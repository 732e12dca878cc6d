// Where data choose the indexes, the launcher tests whole tensors for overlap.
// RUN: export PYTHONPATH=%S/Inputs/site-packages NVCC_APPEND_FLAGS="-std=c++17 -isystem %S/Inputs/site-packages/torch/include"
// RUN: %rewritten %s --only=spread-loop --allow=reorder | FileCheck %s
// REQUIRES: nvcc
#include <ATen/ATen.h>
#include <cstdio>

using Matrix = at::PackedTensorAccessor32<float, 2>;

// CHECK: inSpan =
// CHECK: in.data() + inSpan
static __global__ void apart(Matrix in, Matrix out) {
  for (int i = threadIdx.x; i < out.size(1); i += blockDim.x)
    out[0][i] = in[0][(int)in[1][i]];
}
// Through a row, whose pointer the launcher cannot name.
static __global__ void scatter(Matrix in, Matrix out) {
  for (int i = threadIdx.x; i < in.size(1); i += blockDim.x) {
    auto row = out[0];
    atomicAdd(&row[(int)in[1][i]], 1.0f);
  }
}
// One thread, whose iterations depend on each other.
static __global__ void inPlace(Matrix in, Matrix out) {
  for (int i = threadIdx.x; i < out.size(1); i += blockDim.x)
    out[0][i] = in[0][(int)in[1][i]] + 1;
}

void gather(at::Tensor x, at::Tensor y, at::Tensor same) {
  apart<<<1, 32>>>(x.packed_accessor32<float, 2>(), y.packed_accessor32<float, 2>());
  scatter<<<1, 32>>>(x.packed_accessor32<float, 2>(), y.packed_accessor32<float, 2>());
  inPlace<<<1, 1>>>(x.packed_accessor32<float, 2>(), same.packed_accessor32<float, 2>());
}

// CHECK: ran []: apart scatter{{$}}
int main(int argc, char **) {
  const at::Tensor x = at::zeros(2, 200 * argc), y = at::zeros(1, 200 * argc);
  for (int k = 0; k < x.numel(); ++k)
    x.data_ptr<float>()[k] = k * 7 % 200;
  gather(x, y, x);
  cudaDeviceSynchronize();
  for (int k = 0; k < y.numel(); ++k)
    std::printf("%g %g ", x.data_ptr<float>()[k], y.data_ptr<float>()[k]);
}
