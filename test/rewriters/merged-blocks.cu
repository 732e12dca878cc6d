// Blocks whose threads work together keep doing so in `coarsen` and `resize-block`.
// RUN: %rewritten %s --only=coarsen | FileCheck %s --implicit-check-not=refused:
// RUN: %rewritten %s --only=coarsen --param=coarsen.outputs=16 | FileCheck %s --check-prefix=RAN
// RUN: %rewritten %s --only=resize-block | FileCheck %s --check-prefix=PACKED
#include <cooperative_groups.h>
#include <cstdio>

// Each operand's tile is shared by the blocks along the other axis.
// CHECK: product_coarse(
// CHECK: __shared__ int left[kBlocksY][8][8];
// CHECK-NEXT: __shared__ int right[kBlocksX][8][8];
// CHECK: sum[down][across] += left[down][y][k] * right[across][k][x];
__global__ void product(const int *a, int *out, int n) {
  __shared__ int left[8][8], right[8][8];
  const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 8 + y, column = blockIdx.x * 8 + x;
  int sum = 0;
  for (int t = 0; t < n; t += 8) {
    left[y][x] = a[row * n + t + x];
    right[y][x] = a[(t + y) * n + column];
    __syncthreads();
    for (int k = 0; k < 8; ++k)
      sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  out[row * n + column] = sum;
}

template <int kThreads> __device__ int blockSum(int value) {
  __shared__ int parts[kThreads];
  parts[threadIdx.x] = value;
  __syncthreads();
  for (int stride = kThreads / 2; stride > 0; stride /= 2) {
    if (threadIdx.x < stride)
      parts[threadIdx.x] += parts[threadIdx.x + stride];
    __syncthreads();
  }
  const int sum = parts[0];
  __syncthreads();
  return sum;
}
__global__ void twoSums(const int *a, int *out, int n) {
  a += blockIdx.x * 64;
  const int first = blockSum<64>(a[threadIdx.x]);
  out[blockIdx.x * 64 + threadIdx.x] = blockSum<64>(a[threadIdx.x] * first) + n;
}

__global__ void dynamic(const int *a, int *out, int n) {
  extern __shared__ int line[];
  if (blockIdx.x == 2)
    return;
  line[threadIdx.x] = a[blockIdx.x * blockDim.x + threadIdx.x];
  __syncthreads();
  out[blockIdx.x * blockDim.x + threadIdx.x] = line[blockDim.x - 1 - threadIdx.x] + gridDim.x + n;
}

// Its blocks meet their barriers different numbers of times, and work in place.
__global__ void ragged(const int *a, int *out, int n) {
  __shared__ int line[32];
  int *own = out + blockIdx.x * 32;
  own[threadIdx.x] = a[blockIdx.x * 32 + threadIdx.x];
  for (int turn = 0; turn <= a[blockIdx.x] % 5; ++turn) {
    line[threadIdx.x] = own[threadIdx.x];
    __syncthreads();
    own[threadIdx.x] += line[(threadIdx.x + 1 + own[threadIdx.x]) % 32] % n;
    __syncthreads();
  }
}

__global__ void shuffles(const int *a, int *out, int n) {
  int sum = 0;
  for (int k = threadIdx.x; k < n; k += warpSize)
    sum += a[blockIdx.x * n + k];
  for (int offset = 16; offset > 0; offset /= 2)
    sum += __shfl_down_sync(~0u, sum, offset);
  if (threadIdx.x != 0)
    return;
  out[blockIdx.x] = sum;
}

__global__ void groups(const int *a, int *out, int n) {
  const auto block = cooperative_groups::this_thread_block();
  __shared__ int counts[4];
  if (block.thread_rank() < 4)
    counts[block.thread_rank()] = 0;
  block.sync();
  atomicAdd(&counts[a[block.group_index().x * block.size() + block.thread_rank()] % 4], n);
  block.sync();
  if (block.thread_rank() < 4)
    atomicAdd(&out[block.thread_rank()], counts[block.thread_rank()]);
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
  for (const int blocks : {1, 4, 7}) {
    product<<<dim3(blocks, blocks), dim3(8, 8)>>>(a, out, 8 * blocks), show();
    twoSums<<<blocks, 64>>>(a, out, 5), show();
    dynamic<<<blocks, 48, 48 * sizeof(int)>>>(a, out, 5), show();
    ragged<<<blocks, 32>>>(a, out, 9), show();
    shuffles<<<blocks, 32>>>(a, out, 100), show();
    groups<<<blocks, 64>>>(a, out, 3), show();
  }
}
// CHECK: ran []: dynamic groups product ragged shuffles twoSums{{$}}
// RAN: ran []: dynamic groups product ragged shuffles twoSums{{$}}
// PACKED: ran []: ragged shuffles{{$}}
