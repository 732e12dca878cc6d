// Rung 1: one thread for each element of C, with half-precision operands and a float sum.
//
// The accesses are coalesced, but the tensor cores have nothing to do.
#pragma once

#include <cuda_fp16.h>

namespace naive {

static __global__ void hgemm(int m, int n, int k, const __half *a, const __half *b, float *c) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < m && column < n) {
    float sum = 0.0f;
    for (int i = 0; i < k; ++i)
      sum += __half2float(a[row * k + i]) * __half2float(b[i * n + column]);
    c[row * n + column] = sum;
  }
}

inline void multiply(int m, int n, int k, const __half *a, const __half *b, float *c) {
  hgemm<<<dim3((n + 31) / 32, (m + 7) / 8), dim3(32, 8)>>>(m, n, k, a, b, c);
}

} // namespace naive
