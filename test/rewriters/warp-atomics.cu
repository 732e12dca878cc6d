// Sums of whole numbers, and sorted slots, are the same in any order.
// RUN: %rewritten %s --only=combine-atomics,reserve-slots --allow=reorder '--build=-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror' | FileCheck %s
#include <algorithm>
#include <cooperative_groups.h>
#include <cstdio>

// CHECK-LABEL: splat_combined(
// CHECK: atomicAddInWarp(&sums[keys[j]], x * j);
// CHECK: atomicMaxInWarp(
__global__ void splat(const int *keys, float *sums, int *tops, int n) {
  int rank = threadIdx.y * blockDim.x + threadIdx.x;
  float x = (rank * 7 + blockIdx.x) % 5;
  for (int j = 0; j < n; ++j) {
    if (x * j < 3)
      continue;
    atomicAdd(&sums[keys[j]], x * j);
  }
  if (rank % 3 != 1)
    atomicMax(&tops[keys[rank]], rank * 37 % 101);
}

// CHECK-LABEL: keep_reserving(
// CHECK: firstSlot = atomicAdd(&count[1], total * 2);
__global__ void keep(const int *keys, int *kept, int *count, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  int key = keys[i];
  if (key % 3 == 0)
    return;
  int slot = atomicAdd(count + 1, 2);
  kept[slot] = i;
  kept[slot + 1] = -key;
}

__device__ void lift(float *address, float value) {
  int old = 0, assumed;
  do {
    assumed = old;
    old = atomicCAS((int *)address, assumed, __float_as_int(fmaxf(value, __int_as_float(assumed))));
  } while (assumed != old);
}

// CHECK-LABEL: peaks_combined(
// CHECK: lift(address, value);
// CHECK: updateInWarp(
__global__ void peaks(const int *keys, float *tops) {
  if (threadIdx.x % 5)
    lift(&tops[keys[threadIdx.x]], threadIdx.x * 7919 % 5000);
}

__device__ int takeSlot(int *counter) {
  auto lanes = cooperative_groups::coalesced_threads();
  int first = 0;
  if (lanes.thread_rank() == 0)
    first = atomicAdd(counter, lanes.size());
  return lanes.shfl(first, 0) + lanes.thread_rank();
}

// CHECK-LABEL: gather_reserving(
// CHECK-NOT: takeSlot
// CHECK: cuda-rewrite end
__global__ void gather(const int *keys, int *kept, int *count, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && keys[i] > 4)
    kept[takeSlot(count)] = i;
}

__global__ void marks(int *seen, int *kept, int *count) {
  // CHECK: :[[@LINE+1]]: refused: `seen[threadIdx.x]` cannot be run twice
  if (seen[threadIdx.x]++ > 2)
    kept[atomicAdd(count, 1)] = threadIdx.x;
}

__global__ void many(int *kept, int *count) {
  for (int k = 0; k < 3; ++k)
    // CHECK: :[[@LINE+1]]: refused: `atomicAdd(count, 1)` is in a loop
    kept[atomicAdd(count, 1)] = k + threadIdx.x;
}

int main() {
  constexpr int n = 2500;
  int *keys, *tops, *kept, *count;
  float *sums;
  cudaMallocManaged(&keys, n * sizeof(int));
  cudaMallocManaged(&tops, 16 * sizeof(int));
  cudaMallocManaged(&kept, 4 * n * sizeof(int));
  cudaMallocManaged(&count, 2 * sizeof(int));
  cudaMallocManaged(&sums, 16 * sizeof(float));
  for (int i = 0; i < n; ++i)
    keys[i] = i * i / 90 % 11, sums[i % 16] = tops[i % 16] = 0;
  splat<<<2, dim3(25, 3)>>>(keys, sums, tops, 20);
  peaks<<<2, 64>>>(keys, sums);
  cudaDeviceSynchronize();
  for (int i = 0; i < 16; ++i)
    printf("%g %d\n", sums[i], tops[i]);
  count[0] = count[1] = 0;
  keep<<<20, 128>>>(keys, kept, count, n);
  cudaDeviceSynchronize();
  count[0] = count[1];
  gather<<<19, 128>>>(keys, kept, count, n);
  marks<<<1, 32>>>(keys, kept, count);
  many<<<1, 32>>>(kept, count);
  cudaDeviceSynchronize();
  std::sort(kept, kept + count[0]);
  for (int i = 0; i < count[0]; ++i)
    printf("%d ", kept[i]);
}
// CHECK: ran []: gather keep peaks splat{{$}}
