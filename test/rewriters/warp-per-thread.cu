// Sums in branches, in other loops and in helpers are shared by lanes that repeat all else.
// RUN: %rewritten %s --only=warp-per-thread '--build=-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror' | FileCheck %s
#include <cstdio>

__device__ int countBelow(const int *x, int first, int last, int limit) {
  int count = 0;
  for (int k = first; k <= last; ++k)
    count += x[k] < limit;
  return count;
}

// CHECK-LABEL: ranks_lanes(
// CHECK-COUNT-2: k += 32
__global__ void ranks(const int *x, int *out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  if (x[i] % 3 == 0)
    out[i] += countBelow(x, i + 5, n - 1, x[i]);
  else if (x[i] % 3 == 1)
    return;
  else
    out[i] = countBelow(x, 0, i - 1, out[i]) * 2;
}

// Each round reads what the one before has stored, and the sums go on from their old values.
// CHECK-LABEL: search_lanes(
// CHECK: while (
// CHECK: k += 32
__global__ void search(const int *x, int *out, unsigned *total, int n) {
  const int i = threadIdx.y * 5 + threadIdx.x;
  int low = 0, high = 64, most = -1;
  unsigned char mixed = 3;
  while (high - low > 1) {
    const int middle = (low + high) / 2;
    int above = 0;
    for (int k = 0; k < n; ++k) {
      if (k == i)
        continue;
      above += x[k] > middle;
      most = max(most, x[k] - out[i] % 7);
      mixed ^= x[k] + middle;
    }
    if (above > i)
      low = middle;
    else
      high = middle;
    out[i] += low + most + mixed;
  }
  atomicAdd(total, low);
}

// CHECK: refused: `atomicAdd(next + threadIdx.x, 1)` may give each lane of a warp another value
__global__ void tickets(const int *x, int *out, int *next, int n) {
  int sum = 0;
  for (int k = 0; k < n; ++k)
    sum += x[k];
  if (atomicAdd(next + threadIdx.x, 1) >= 0)
    out[threadIdx.x] += sum;
}

// CHECK: refused: `out[at]` cannot be repeated by every lane of a warp
__global__ void stepped(const int *x, int *out, int n) {
  int sum = 0, at = threadIdx.x;
  for (int k = 0; k < n; ++k)
    sum += x[k];
  if ((out[at] += sum) > 9)
    out[at + 32] += 1;
}

// CHECK: refused: {{.*}}--allow reorder
__global__ void floats(const int *x, int *out, int n) {
  float sum = 0;
  for (int k = 0; k < n; ++k)
    sum += x[k] / 3.0f;
  out[threadIdx.x] += sum;
}

int main() {
  int *x, *out;
  cudaMallocManaged(&x, 100 * sizeof *x);
  cudaMallocManaged(&out, 200 * sizeof *out);
  for (int i = 0; i < 100; ++i)
    x[i] = i * 37 % 61, out[i] = i, out[i + 100] = 0;
  ranks<<<4, 32>>>(x, out, 99);
  search<<<1, dim3(5, 3)>>>(x, out, (unsigned *)out + 199, 77);
  tickets<<<1, 8>>>(x, out, out + 100, 50);
  stepped<<<1, 8>>>(x, out, 50);
  floats<<<1, 8>>>(x, out, 50);
  cudaDeviceSynchronize();
  for (int i = 0; i < 200; ++i)
    printf("%d ", out[i]);
}
