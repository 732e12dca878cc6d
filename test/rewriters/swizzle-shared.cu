// RUN: %rewritten %s --only=swizzle-shared | %expect
// RUN: %rewritten %s --only=swizzle-shared --allow=assume | FileCheck %s --check-prefix=ASSUME
#define COLUMN(tile) a[0] = tile[threadIdx.x * 32 + threadIdx.y]
typedef float Row[32];

// CHECK-LABEL: void flat(
// CHECK: kSwizzleMask = sizeof(tile) / sizeof(tile[0]) % 32 == 0 ? 31 : 0;
// CHECK-NEXT: return index ^ ((index >> 5) & kSwizzleMask);
// CHECK-NEXT: tile[swizzled(threadIdx.y * 32 + threadIdx.x)] = a[1];
static __global__ void flat(float *a) {
  __shared__ float tile[1024];
  tile[threadIdx.y * 32 + threadIdx.x] = a[1];
  __syncthreads();
  a[0] = tile[threadIdx.x * 32 + threadIdx.y];
}

// The row is a type, and the loop is a `while`.
// CHECK-LABEL: void rows(
// CHECK: return column ^ (row & kSwizzleMask);
// CHECK: tile[threadIdx.x][swizzled(threadIdx.x, j)]
static __global__ void rows(float *a) {
  __shared__ Row tile[32];
  tile[threadIdx.y][threadIdx.x] = a[1];
  __syncthreads();
  int j = threadIdx.y;
  while (j < 32) {
    a[j] = tile[threadIdx.x][j];
    j += 8;
  }
}

// CHECK-LABEL: void vectors(
// CHECK: return index ^ (((index >> 5) & kSwizzleMask) << 2);
static __global__ void vectors(float *a) {
  __shared__ __align__(16) float tile[1024];
  tile[threadIdx.y * 32 + threadIdx.x] = a[1];
  __syncthreads();
  *(float4 *)a = *(float4 *)&tile[threadIdx.x * 32 + threadIdx.y * 4];
}

// CHECK-LABEL: void dynamic(
// CHECK: // Launches must allocate whole groups.
// CHECK: atomicAdd(&counts[swizzled(2 * threadIdx.x)], 1);
static __global__ void dynamic(float *a) {
  extern __shared__ int counts[];
  atomicAdd(&counts[2 * threadIdx.x], 1);
  __syncthreads();
  a[0] = counts[threadIdx.x];
}

// ASSUME-LABEL: void unknownSize(
// ASSUME: // Assumes that launches give tile a multiple of 32 elements.
static __global__ void unknownSize(float *a) {
  extern __shared__ float tile[];
  a[0] = tile[threadIdx.x * 32 + threadIdx.y];
}
static __global__ void twoViews(float *a) {
  extern __shared__ float tile[], other[];
  // CHECK: :[[@LINE+1]]: refused: `other` is the same memory as `tile`
  other[threadIdx.x] = 0;
  a[0] = tile[threadIdx.x * 32 + threadIdx.y];
}
__device__ void elsewhere();
static __global__ void unseenCode(float *a) {
  extern __shared__ float tile[];
  // CHECK: :[[@LINE+1]]: refused: this code may use the same memory
  elsewhere();
  a[0] = tile[threadIdx.x * 32 + threadIdx.y];
}
static __global__ void otherBuilds(float *a) {
  extern __shared__ float tile[];
// CHECK: :[[@LINE+1]]: refused: other builds compile other code here
#ifdef CLEAR
  elsewhere();
#endif
  a[0] = tile[threadIdx.x * 32 + threadIdx.y];
}
static __global__ void oddLength(float *a) {
  // CHECK: :[[@LINE+1]]: refused: no swizzle of `tile` lowers the conflicts
  __shared__ float tile[1025];
  a[0] = tile[threadIdx.x * 32 + threadIdx.y];
}
static __global__ void triple(float *a) {
  __shared__ float tile[1024];
  // CHECK: :[[@LINE+1]]: refused: the elements that are read together at `tile[3]` could be separated
  *(float3 *)a = *(float3 *)&tile[3];
  a[0] = tile[threadIdx.x * 32 + threadIdx.y];
}
static __global__ void movingRow(float *a) {
  __shared__ float tile[32][32];
  int row = threadIdx.x;
  // CHECK: :[[@LINE+1]]: refused: `row++` cannot be evaluated twice
  a[0] = tile[row++][threadIdx.y];
}
static __global__ void pointer(float *a) {
  __shared__ float tile[1024];
  // CHECK: :[[@LINE+1]]: refused: a pointer into it exposes the layout
  *(tile + 1) = 0;
  a[0] = tile[threadIdx.x * 32 + threadIdx.y];
}
static __global__ void inMacro(float *a) {
  __shared__ float tile[1024];
  // CHECK: :[[@LINE+1]]: refused: the code to change is inside a macro
  COLUMN(tile);
}

void run(float *a, int bytes) {
  const dim3 block(32, 8);
  flat<<<1, block>>>(a);
  rows<<<1, block>>>(a);
  vectors<<<1, block>>>(a);
  dynamic<<<1, 128, 1024>>>(a);
  twoViews<<<1, block, 4096>>>(a);
  unseenCode<<<1, block, 4096>>>(a);
  otherBuilds<<<1, block, 4096>>>(a);
  oddLength<<<1, block>>>(a);
  triple<<<1, block>>>(a);
  movingRow<<<1, block>>>(a);
  pointer<<<1, block>>>(a);
  inMacro<<<1, block>>>(a);
  // CHECK: :[[@LINE+1]]: refused: this launch's dynamic shared memory is not the same constant in every configuration; --allow assume
  unknownSize<<<1, block, bytes>>>(a);
}
