// What a block keeps apart must stay apart when it does the work of several.
// RUN: %rewritten %s --only=coarsen | FileCheck %s
#include <cstdio>

// No array can stand for a reference, so all that follows it runs for one block after another.
__global__ void lateShared(const int *a, int *out, int n) {
  const int &own = a[a[blockIdx.x] + threadIdx.x];
  __shared__ int line[64];
  line[threadIdx.x] = own;
  __syncthreads();
  out[blockIdx.x * 64 + threadIdx.x] = line[63 - threadIdx.x] + own + n;
}

__global__ void breakAfterArray(const int *a, int *out, int n) {
  __shared__ int line[64];
  int sum = 0;
  for (int turn = 0; turn < 6; ++turn) {
    line[threadIdx.x] = a[blockIdx.x * 64 + threadIdx.x + turn];
    __syncthreads();
    const int pair[2] = {line[63 - threadIdx.x], line[0]};
    __syncthreads();
    sum += pair[0];
    if (turn == n)
      break;
    sum += pair[1];
  }
  out[blockIdx.x * 64 + threadIdx.x] = sum;
}

// A variable must outlive the pointers to it.
__global__ void pointsToConstants(const int *a, int *out, int n) {
  const int low = blockIdx.x, high = blockIdx.x + 100;
  const int *chosen = a[blockIdx.x * 64 + threadIdx.x] > 50 ? &low : &high;
  __syncthreads();
  out[blockIdx.x * 64 + threadIdx.x] = *chosen + n;
}

__global__ void pointsToZeros(const int *a, int *out, int n) {
  int counts[4] = {0};
  int *chosen = counts + a[blockIdx.x * 64 + threadIdx.x] % 4;
  *chosen += blockIdx.x;
  __syncthreads();
  out[blockIdx.x * 64 + threadIdx.x] = *chosen + n;
}

__global__ void leavesWithinBranch(const int *a, int *out, int n) {
  extern __shared__ int dynamic[];
  if (n > 0) {
    // CHECK-DAG: :[[#@LINE+1]]: refused: some threads may exit {{.*}} go on to `__syncthreads()`
    if (threadIdx.x >= 32)
      return;
    out[blockIdx.x * 64 + 32 + threadIdx.x] = n;
  }
  dynamic[threadIdx.x] = a[blockIdx.x * 64 + threadIdx.x];
  __syncthreads();
  out[blockIdx.x * 64 + threadIdx.x] = dynamic[31 - threadIdx.x];
}

// A full mask may name lanes that have left, but not lanes that have gone on to other work.
__global__ void votesAfterLeaving(const int *a, int *out, int n) {
  // CHECK-DAG: :[[#@LINE+1]]: refused: some threads may exit {{.*}} go on to `__ballot_sync
  if (threadIdx.x > a[blockIdx.x] % 32)
    return;
  out[blockIdx.x * 64 + threadIdx.x] = __ballot_sync(~0u, a[blockIdx.x + threadIdx.x] > 9 * n);
}

__global__ void warpsLeave(const int *a, int *out, int n) {
  const int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  if (row >= 3 * n)
    return;
  out[row * 32 + threadIdx.x % 32] = __shfl_xor_sync(~0u, a[row * 32 + threadIdx.x % 32], 1);
}

__global__ void firstWarpEnds(const int *a, int *out, int n) {
  __shared__ int line[64];
  line[threadIdx.x] = a[blockIdx.x * 64 + threadIdx.x];
  __syncthreads();
  if (threadIdx.x < 32)
    out[blockIdx.x * 64 + threadIdx.x] = __shfl_xor_sync(~0u, line[threadIdx.x + 32], n);
}

// A spare block has no mask to shuffle with, and nothing to divide by.
__global__ void spareMask(const int *a, int *out, int n) {
  const int i = blockIdx.x * 64 + threadIdx.x;
  unsigned mask;
  int divisor;
  out[1024 + i] = (mask = __ballot_sync(~0u, a[i] >= 0)) + (divisor = a[i] + 1);
  __syncthreads();
  int value = 1000;
  for (int turn = 0; turn < n; ++turn) {
    value += __shfl_xor_sync(mask, value + turn, 1);
    __syncthreads();
    value /= divisor;
    __syncthreads();
  }
  out[i] = value;
}

// A thread may wait for a later one of its own block.
__global__ void polls(const int *a, int *out, int n) {
  // CHECK-DAG: :[[#@LINE+1]]: refused: {{.*}} may wait for another thread
  while (atomicAdd(out, 0) != blockDim.x - 1 - threadIdx.x) {
  }
  atomicAdd(out, 1);
}

int main() {
  constexpr int kCount = 4096;
  int *a, *out;
  cudaMallocManaged(&a, kCount * sizeof(int));
  cudaMallocManaged(&out, kCount * sizeof(int));
  for (int i = 0; i < kCount; ++i)
    a[i] = i * 7 % 102, out[i] = 0;
  const auto show = [&] {
    unsigned hash = cudaDeviceSynchronize();
    for (int i = 0; i < kCount; out[i++] = 0)
      hash = hash * 31 + out[i];
    printf("%x\n", hash);
  };
  for (const int blocks : {1, 7}) {
    lateShared<<<blocks, 64>>>(a, out, 3), show();
    breakAfterArray<<<blocks, 64>>>(a, out, 3), show();
    pointsToConstants<<<blocks, 64>>>(a, out, 3), show();
    pointsToZeros<<<blocks, 64>>>(a, out, 3), show();
    warpsLeave<<<blocks, 64>>>(a, out, 3), show();
    firstWarpEnds<<<blocks, 64>>>(a, out, 3), show();
    spareMask<<<blocks, 64>>>(a, out, 3), show();
    votesAfterLeaving<<<blocks, 64>>>(a, out, 3), show();
    leavesWithinBranch<<<blocks, 64, 256>>>(a, out, 3), show();
  }
  polls<<<1, 8>>>(a, out, 3), show();
}
// CHECK: ran []: breakAfterArray firstWarpEnds lateShared pointsToConstants pointsToZeros spareMask warpsLeave{{$}}
