// RUN: %rewritten %s --only=shuffle-reduce | %expect
#include <cstdio>

// CHECK-LABEL: T blockSum(
// CHECK: __syncthreads_count(blockDim.x >= 32 &&
// CHECK: (T &left, T right) { left += right; };
template <class T> __device__ T blockSum(T value) {
  __shared__ T s[1024];
  s[threadIdx.x] = value;
  __syncthreads();
  for (int d = blockDim.x / 2; d > 0; d /= 2) {
    if (threadIdx.x < d)
      s[threadIdx.x] += s[threadIdx.x + d];
    __syncthreads();
  }
  return s[0];
}

// The second call numbers the threads backwards, and so takes the loop.
// CHECK-LABEL: void subtractAll(
// CHECK: __syncthreads_count(
// CHECK-NEXT: blockDim.x == (unsigned)count &&
// CHECK: (unsigned)id == threadIdx.x) == blockDim.x) {
__device__ void subtractAll(float *cells, int id, int count) {
  for (int d = 1; d < count; d *= 2) {
    __syncthreads();
    if (id % (2 * d) == 0)
      cells[id] -= cells[id + d];
  }
  __syncthreads();
}

__device__ void byHalves(float *cells) {
  for (int d = blockDim.x / 2; d > 0; d /= 2) {
    if (threadIdx.x < d)
      // CHECK: :[[@LINE+1]]: refused: `cells` may not be the same array for all threads
      cells[threadIdx.x] += cells[threadIdx.x + d];
    __syncthreads();
  }
}

__device__ void leavesEarly(int count) {
  __shared__ float s[256];
  if (threadIdx.x >= count)
    // CHECK: :[[@LINE+1]]: refused: only some threads of a block may return here
    return;
  for (int d = blockDim.x / 2; d > 0; d /= 2) {
    if (threadIdx.x < d)
      s[threadIdx.x] += s[threadIdx.x + d];
    __syncthreads();
  }
}

template <bool Adds> __device__ void sometimes() {
  __shared__ float s[256];
  // CHECK: :[[@LINE+1]]: refused: in `sometimes<false>`, the loop is not a reduction tree
  for (int d = blockDim.x / 2; d > 0; d /= 2) {
    if constexpr (Adds)
      s[threadIdx.x] += s[threadIdx.x + d];
    __syncthreads();
  }
}

__global__ void both(float *data) {
  __shared__ float cells[256];
  const int t = threadIdx.x;
  cells[t] = blockSum(data[t]) * data[t] + blockSum(t);
  subtractAll(cells, t, blockDim.x);
  subtractAll(cells, blockDim.x - 1 - t, blockDim.x);
  data[t] = cells[t];
}
__global__ void neverRuns(float *data) {
  byHalves(data + threadIdx.x / 64 * 512);
  leavesEarly(data[0]);
  sometimes<true>();
  sometimes<false>();
}

int main() {
  float host[256], *data;
  for (int i = 0; i < 256; ++i)
    host[i] = i * 7919 % 1013 / 97.0F;
  cudaMalloc(&data, sizeof host);
  cudaMemcpy(data, host, sizeof host, cudaMemcpyHostToDevice);
  both<<<1, 256>>>(data);
  both<<<1, 32>>>(data);
  cudaMemcpy(host, data, sizeof host, cudaMemcpyDeviceToHost);
  for (const float value : host)
    printf("%a\n", value);
}
