// RUN: %rewritten %s --only=pad-shared | %expect
// RUN: %rewritten %s --only=pad-shared --allow=assume | FileCheck %s --check-prefix=ASSUME
#define COLUMN a[0] = tile[threadIdx.x][threadIdx.y]
typedef float Row[32];
__device__ void consume(float *);

static __global__ void flatPointer(float *a) {
  __shared__ float tile[32][32];
  // CHECK: :[[@LINE+1]]: refused: the address of `tile[0][0]` is taken
  (&tile[0][0])[threadIdx.x * 8] = 0;
  COLUMN;
}
static __global__ void rowPointer(float *a) {
  __shared__ float tile[32][32];
  // CHECK: :[[@LINE+1]]: refused: a pointer into it exposes the layout
  consume(tile[1]);
  COLUMN;
}
static __global__ void measured(float *a) {
  __shared__ float tile[32][32];
  // CHECK: :[[@LINE+1]]: refused: sizeof exposes the layout
  a[1] = sizeof(tile);
  COLUMN;
}
static __global__ void flatIndex(float *a) {
  __shared__ float tile[32][32];
  // CHECK: :[[@LINE+1]]: refused: {{.*}} may run past its row
  tile[0][threadIdx.y * 32 + threadIdx.x] = 0;
  COLUMN;
}
// ASSUME: // Assumes that subscripts of tile stay within their row.
// ASSUME-NEXT: tile[32][32 + 1]
static __global__ void unbounded(float *a, int k) {
  __shared__ float tile[32][32];
  // CHECK: :[[@LINE+1]]: refused: nothing bounds the last subscript {{.*}} --allow assume
  tile[0][k] = 0;
  COLUMN;
}
static __global__ void inactive(float *a) {
  __shared__ float tile[32][32];
#if 0
  // CHECK: :[[@LINE+1]]: refused: this use of `tile` is not part of the code that was analysed
  consume(*tile);
#endif
  COLUMN;
}
static __global__ void full(float *a) {
  // CHECK: :[[@LINE+1]]: refused: padding `tile` would pass the limit
  __shared__ float tile[384][32];
  COLUMN;
}
static __global__ void oneDimension(float *a) {
  // CHECK: :[[@LINE+1]]: refused: {{.*}} no row to pad
  __shared__ float flat[1024];
  a[0] = flat[threadIdx.x * 32];
}
static __global__ void named(float *a) {
  // CHECK: :[[@LINE+1]]: refused: {{.*}} part of a type
  __shared__ Row tile[32];
  COLUMN;
}
static __global__ void withinARow(float *a) {
  // CHECK: :[[@LINE+1]]: refused: no padding of `tile` lowers the conflicts
  __shared__ float tile[8][64];
  a[0] = tile[threadIdx.y][2 * threadIdx.x];
}
// CHECK: :[[@LINE+1]]: refused: {{.*}} declared outside the kernel
__shared__ float outside[32][32];
static __global__ void fileScope(float *a) { a[0] = outside[threadIdx.x][0]; }
__global__ void unseenLaunches(float *a) {
  __shared__ float tile[32][32];
  // CHECK: :[[@LINE+1]]: refused: nothing bounds the last subscript
  tile[0][threadIdx.x] = 0;
  COLUMN;
}
template <int N> __device__ float scaled() { return N; }
// CHECK: :[[@LINE+1]]: refused: this use of `grid`
#define WIDTH sizeof(grid[0])
static __global__ void sizeInAType(float *a) {
  __shared__ float grid[32][32];
  a[0] = grid[threadIdx.x][0] * scaled<WIDTH>();
}
static __global__ void dynamic(float *a) {
  __shared__ float tile[32][32];
  COLUMN;
}

void run(float *a, int n) {
  const dim3 block(32, 8);
  flatPointer<<<1, block>>>(a), rowPointer<<<1, block>>>(a), measured<<<1, block>>>(a);
  flatIndex<<<1, block>>>(a), unbounded<<<1, block>>>(a, n), inactive<<<1, block>>>(a);
  full<<<1, block>>>(a), oneDimension<<<1, block>>>(a), named<<<1, block>>>(a);
  withinARow<<<1, block>>>(a), fileScope<<<1, block>>>(a);
  unseenLaunches<<<1, block>>>(a), sizeInAType<<<1, block>>>(a);
  // CHECK: :[[@LINE+1]]: refused: this launch's dynamic shared memory is not the same constant in every configuration
  dynamic<<<1, block, n>>>(a);
}
