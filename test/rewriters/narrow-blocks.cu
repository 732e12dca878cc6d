// Where threadIdx.x stays an axis of its own and is shorter than a warp, blocks are merged.
// RUN: %rewritten %s --only=coarsen | FileCheck %s
#include <cstdio>

static __global__ void pairs(const int *in, int *out) {
  const int x = blockIdx.x * blockDim.x * 2 + threadIdx.x;
  const int at = (blockIdx.y * blockDim.y + threadIdx.y) * 128 + x;
  out[at] = in[at] + x;
  out[at + 8] = in[at + 8] - x;
}

// CHECK-NOT: block.x >= 32
// CHECK: ran []: pairs{{$}}
int main() {
  int *in, *out, sum = 0;
  cudaMallocManaged(&in, 8192), cudaMallocManaged(&out, 8192);
  pairs<<<dim3(8, 2), dim3(8, 8)>>>(in, out);
  cudaDeviceSynchronize();
  for (int i = 0; i < 2048; ++i)
    sum += out[i] * (i % 7);
  printf("%d\n", sum);
}
