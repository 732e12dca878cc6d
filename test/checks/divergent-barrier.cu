// RUN: %findings cuda-divergent-barrier %s | %expect
#include <cooperative_groups.h>

__device__ void meet() {
  // CHECK: :[[@LINE+1]]: warning: only the threads that pass `threadIdx.x < 64` reach this barrier, which is part of the block
  cooperative_groups::this_thread_block().sync();
}

__global__ void diverges(const float *a, int n) {
  if (threadIdx.x < 64)
    meet();
  if (threadIdx.x % 2)
    // CHECK: :[[@LINE+1]]: warning: {{.*}} `threadIdx.x % 2`
    __syncthreads();
  if (blockIdx.x * blockDim.x + threadIdx.x < n)
    // CHECK: :[[@LINE+1]]: warning: {{.*}} may be part of the block
    __syncthreads();
  for (int k = threadIdx.x; k < 300; k += blockDim.x)
    // CHECK: :[[@LINE+1]]: warning: {{.*}} `k < 300`
    __syncthreads();
}

__global__ void loops(const float *a, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    // CHECK: :[[@LINE+1]]: warning: {{.*}} `i < n`
    __syncthreads();
  for (int k = 0; k < 4; ++k) {
    if (a[k * 256 + threadIdx.x] < 0)
      break;
    // CHECK: :[[@LINE+1]]: warning: {{.*}} may be part of the block
    __syncthreads();
  }
}

__global__ void silent(const float *a, int n, int mode) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (blockIdx.x == 0 || mode || a[0] > 0)
    __syncthreads();
  if (i < n)
    __syncthreads();
  if (threadIdx.x < 32)
    __syncwarp();
  for (int k = 0; k < 4; ++k) {
    if (k == mode)
      break;
    if (threadIdx.x == 0)
      __threadfence();
    __syncthreads();
  }
  if (threadIdx.x >= 100)
    return;
  __syncthreads();
}

void run(float *a, int mode) { silent<<<4, 256>>>(a, 1024, mode); }

__global__ void roundsItsBound(float *a, int n) {
  const int rounded = (n + blockDim.x - 1) / blockDim.x * blockDim.x;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < rounded; i += gridDim.x * blockDim.x)
    __syncthreads();
}

__global__ void roundsForEachWarp(const int *tiles, int count) {
  int end = count * 256;
  if (threadIdx.x >= 128)
    end += 256;
  for (int i = threadIdx.x; i < end; i += 256)
    // CHECK: :[[@LINE+1]]: warning: {{.*}} may be part of the block
    __syncthreads();
  for (int i = threadIdx.x; i < tiles[threadIdx.x / 32] * 256; i += 256)
    // CHECK: :[[@LINE+1]]: warning: {{.*}} may be part of the block
    __syncthreads();
}

void rounded(float *a, int n) {
  roundsItsBound<<<n, 256>>>(a, n);
  roundsForEachWarp<<<n, 256>>>(nullptr, n);
}
