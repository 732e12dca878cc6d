// RUN: %rewritten %s --only=warp-per-block --param warp-per-block.min-blocks=1 --build=-DTWICE | %expect
// RUN: cuda-rewrite --only=warp-per-block %s 2>&1 | FileCheck %s --check-prefix=REFUSED
// REFUSED: `dot`: the launches have fewer than 1024 blocks
#include <cstdio>
#define START __shared__ float s[128]; const int t = threadIdx.x

// CHECK: dot_per_warp(
// CHECK-NOT: __shared__
// CHECK: const unsigned threadIndex = part * 32 + lane;
// CHECK: held[part] = i < n ? a[i] * a[i + 1] : 0;
// CHECK: held[each] = __shfl_sync(0xffffffffu, held[each], (int)lane);
// CHECK-NOT: __syncthreads
// CHECK: out[blockIndex] = held[0] / grid.x;
// CHECK: dot_per_warp<64>
// CHECK: dot_per_warp<256>
static __global__ void dot(const float *a, float *out, int n) {
  extern __shared__ float s[];
  const int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  s[t] = i < n ? a[i] * a[i + 1] : 0;
  __syncthreads();
  for (int d = 1; d < blockDim.x; d *= 2) {
    if (t % (2 * d) == 0)
      s[t] += s[t + d];
    __syncthreads();
  }
  if (t == 0)
    out[blockIdx.x] = s[0] / gridDim.x;
}

__device__ int place() { return threadIdx.x; }
__global__ void twoEach(float *a, int n) {
  START;
  s[t] = a[t];
  __syncthreads();
  // CHECK: :[[@LINE+1]]: refused: the tree does not have one element for each thread
  for (int d = blockDim.x; d > 0; d /= 2) {
    if (t < d)
      s[t] += s[t + d];
    __syncthreads();
  }
  if (t == 0)
    a[0] = s[0];
}
__global__ void allRead(float *a, int n) {
  START;
  s[t] = a[t];
  __syncthreads();
  // CHECK: :[[@LINE+1]]: refused: threads other than the first have work
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      s[t] += s[t + d];
    __syncthreads();
  }
  a[t] = s[0];
}
__global__ void otherBuilds(float *a, int n) {
  START;
  s[t] = a[t];
#ifdef TWICE
  s[t] *= 2;
#endif
  __syncthreads();
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      s[t] += s[t + d];
    __syncthreads();
  }
  if (t == 0)
    a[0] = s[0];
}
__global__ void returns(float *a, int n) {
  START;
  // CHECK: :[[@LINE+1]]: refused: only some threads of a block may reach the tree, because of `t >= n`
  if (t >= n)
    return;
  s[t] = a[t];
  __syncthreads();
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      s[t] += s[t + d];
    __syncthreads();
  }
  if (t == 0)
    a[0] = s[0];
}
__global__ void localSize(float *a, int n) {
  START;
  const int kHalf = 64;
  s[t] = a[t];
  __syncthreads();
  for (int d = kHalf; d > 0; d /= 2) {
    if (t < d)
      s[t] += s[t + d];
    __syncthreads();
  }
  if (t == 0)
    a[0] = s[0];
}
__global__ void moves(float *a, int n) {
  START;
  a += n;
  s[t] = a[t];
  __syncthreads();
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      s[t] += s[t + d];
    __syncthreads();
  }
  if (t == 0)
    a[0] = s[0];
}
__global__ void mirrored(float *a, int n) {
  START;
  // CHECK: :[[@LINE+1]]: refused: `s[127 - t]` may be the element of another thread
  s[127 - t] = a[t];
  __syncthreads();
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      s[t] += s[t + d];
    __syncthreads();
  }
  if (t == 0)
    a[0] = s[0];
}
__global__ void calls(float *a, int n) {
  START;
  s[t] = a[place()];
  __syncthreads();
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      s[t] += s[t + d];
    __syncthreads();
  }
  if (t == 0)
    a[0] = s[0];
}
__global__ void stores(float *a, int n) {
  START;
  s[t] = a[t];
  // CHECK: :[[@LINE+1]]: refused: `a[t] = 0` may write to memory before the reduction tree
  a[t] = 0;
  __syncthreads();
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      s[t] += s[t + d];
    __syncthreads();
  }
  if (t == 0)
    a[0] = s[0];
}
__global__ void closure(float *a, int n) {
  START;
  s[t] = [&] { return a[t]; }();
  __syncthreads();
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      s[t] += s[t + d];
    __syncthreads();
  }
  if (t == 0)
    a[0] = s[0];
}
__global__ void remembers(float *a, int n) {
  START;
  // CHECK: :[[@LINE+1]]: refused: a copy of the kernel would have its own `last`
  static float last;
  s[t] = last;
  __syncthreads();
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      s[t] += s[t + d];
    __syncthreads();
  }
  if (t == 0)
    a[0] = s[0];
}
__global__ void inGlobal(float *a, int n) {
  START;
  (void)s;
  __syncthreads();
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      // CHECK: :[[@LINE+1]]: refused: `a` is not a shared array of its own
      a[t] += a[t + d];
    __syncthreads();
  }
  if (t == 0)
    a[1] = 0;
}

int main() {
  constexpr int kCells = 4096;
  float host[kCells], *in, *out;
  for (int i = 0; i < kCells; ++i)
    host[i] = i * 7919 % 1013 / 97.0F;
  cudaMalloc(&in, sizeof host);
  cudaMalloc(&out, sizeof host);
  cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice);
  dot<<<11, 256, 1024>>>(in, out, 2700);
  dot<<<3, 64, 256>>>(in, out + 11, 190);
  cudaMemcpy(host, out, 14 * sizeof(float), cudaMemcpyDeviceToHost);
  for (int i = 0; i < 14; ++i)
    printf("%a\n", host[i]);
  otherBuilds<<<1, 128>>>(in, 0);
  localSize<<<1, 128>>>(in + 1, 0);
  moves<<<1, 128>>>(in, 2);
  calls<<<1, 128>>>(in + 3, 0);
  closure<<<1, 128>>>(in + 4, 0);
  cudaMemcpy(host, in, 5 * sizeof(float), cudaMemcpyDeviceToHost);
  for (int i = 0; i < 5; ++i)
    printf("%a\n", host[i]);
}
// CHECK: ran []: calls closure dot localSize moves otherBuilds{{$}}
// CHECK-NEXT: ran [-DTWICE]: calls closure dot localSize moves{{$}}
