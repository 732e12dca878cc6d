// RUN: %rewritten %s --only=swap-axes | %expect
#include <cooperative_groups.h>
#define ROW (blockIdx.x * blockDim.x + threadIdx.x)
__device__ float elsewhere();

__global__ void shuffles(float *a, int n) {
  // CHECK: :[[@LINE+1]]: refused: {{.*}} may depend on which threads share a warp
  a[threadIdx.x * n + threadIdx.y] = __shfl_down_sync(~0U, a[0], 1);
}
__global__ void ranks(float *a, int n) {
  // CHECK: :[[@LINE+1]]: refused: {{.*}}thread_rank()` may depend
  a[threadIdx.x * n + threadIdx.y] = cooperative_groups::this_thread_block().thread_rank();
}
__global__ void sized(float *a, int n) {
  // CHECK: :[[@LINE+1]]: refused: it uses warpSize
  a[threadIdx.x * n + threadIdx.y] = warpSize;
}
__global__ void inStep(volatile float *a, int n) {
  // CHECK: :[[@LINE+1]]: refused: a volatile access
  a[threadIdx.x * n + threadIdx.y] = 0;
}
__global__ void exchanges(float *a, int n) {
  __shared__ float cells[32][33];
  cells[threadIdx.y][threadIdx.x] = a[0];
  // CHECK: :[[@LINE+1]]: refused: no barrier separates
  a[threadIdx.x * n + threadIdx.y] = cells[threadIdx.y][31 - threadIdx.x];
}
__global__ void assembles(float *a, int n) {
  // CHECK: :[[@LINE+1]]: refused: inline assembly
  asm volatile("bar.warp.sync 0xffffffff;");
  a[threadIdx.x * n + threadIdx.y] = 0;
}
__global__ void ordered(float *a, int *next, int n) {
  // CHECK: :[[@LINE+1]]: refused: the outcome of `atomicAdd(next, 1)` depends on the order
  a[threadIdx.x * n + threadIdx.y] = atomicAdd(next, 1);
}
// CHECK: :[[@LINE+1]]: refused: `threadIdx` is used in a function that other kernels may call
__device__ int row() { return threadIdx.x; }
__global__ void helped(float *a, int n) { a[row() * n + threadIdx.y] = 0; }
// CHECK: :[[@LINE+1]]: refused: the code that `elsewhere()` runs cannot be seen
__global__ void external(float *a, int n) { a[threadIdx.x * n + threadIdx.y] = elsewhere(); }
// CHECK: :[[@LINE+1]]: refused: the code to change is inside a macro
__global__ void throughMacro(float *a, int n) { a[ROW * n + threadIdx.y] = 0; }
// cuda-block: 32x8
__global__ void whole(float *a, int n) {
  // CHECK: :[[@LINE+1]]: refused: `threadIdx` is used as a whole
  const uint3 t = threadIdx;
  a[t.x * n + t.y] = 0;
}
__global__ void configured(float *a, int n) {
  // CHECK: :[[@LINE+1]]: refused: other builds compile other code here
#ifdef DEBUG
  __syncwarp();
#endif
  a[threadIdx.x * n + threadIdx.y] = 0;
}
// CHECK: :[[@LINE+1]]: refused: `threadIdx.x` is a default that other kernels may use
__device__ int orLane(int i = threadIdx.x) { return i; }
__global__ void defaulted(float *a, int n) { a[orLane() * n + threadIdx.y] = 0; }
#ifdef HALO
// CHECK: :[[@LINE+1]]: refused: this use of threadIdx is not part of the code
#define EDGE (threadIdx.x == 0)
#else
#define EDGE 0
#endif
__global__ void otherMacro(float *a, int n) { a[threadIdx.x * n + threadIdx.y] = EDGE; }
// CHECK: :[[@LINE+1]]: refused: its instantiations, translation units or targets do not all want the same change
template <int X, int Y> __global__ void mixed(float *a) { a[threadIdx.x * X + threadIdx.y * Y] = 0; }
template __global__ void mixed<1, 1024>(float *);
template __global__ void mixed<1024, 1>(float *);
static __global__ void twoWays(float *a, int x, int y) { a[threadIdx.x * x + threadIdx.y * y] = 0; }
void run(float *a) {
  twoWays<<<1, dim3(32, 32)>>>(a, 1024, 1);
  // CHECK: :[[@LINE+1]]: refused: this launch would get slower
  twoWays<<<1, dim3(32, 32)>>>(a, 1, 1024);
}
