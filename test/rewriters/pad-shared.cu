// RUN: %rewritten %s --only=pad-shared | %expect
#define SIDE 1 << 5

// CHECK-LABEL: void column(
// CHECK-NEXT: // The padding spreads each column of tile over the banks.
// CHECK-NEXT: __shared__ float tile[32][32 + 1]; // kept
static __global__ void column(float *a) {
  __shared__ float tile[32][32]; // kept
  for (int j = 0; j < 32; j += 8)
    tile[threadIdx.y + j][threadIdx.x] = a[j];
  __syncthreads();
  for (int j = 0; j < 32; j += 8)
    a[j] = tile[threadIdx.x][threadIdx.y + j];
}

// One element would leave the row-wise store in conflict.
// CHECK-LABEL: void bestOverAll(
// CHECK: tile[16][16 + 2];
static __global__ void bestOverAll(float *a) {
  __shared__ float tile[16][16];
  tile[threadIdx.y][threadIdx.x] = a[0];
  __syncthreads();
  a[0] = tile[threadIdx.x][threadIdx.y];
  tile[threadIdx.x][threadIdx.y] = a[1];
}

// CHECK-LABEL: void vectors(
// CHECK: tile[32][32 + 4];
static __global__ void vectors(float4 *a, float *out) {
  __shared__ __align__(16) float tile[32][32];
  *reinterpret_cast<float4 *>(&tile[threadIdx.x][4 * threadIdx.y]) = a[0];
  __syncthreads();
  out[0] = tile[threadIdx.x][threadIdx.y];
}

// CHECK-LABEL: void looseMacro(
// CHECK: tile[32][(SIDE) + 1];
__global__ void looseMacro(float *a) {
  __shared__ float tile[32][SIDE];
  tile[threadIdx.y][threadIdx.x] = a[0];
  __syncthreads();
  a[0] = tile[threadIdx.x][threadIdx.y];
}

// CHECK-LABEL: void anyType(
// CHECK: tile[N][N + (sizeof(T[N][N + 1]) <= 49152 ? 1 : 0)];
template <class T, int N> __global__ void anyType(T *a) {
  __shared__ T tile[N][N];
  a[0] = tile[threadIdx.x][threadIdx.y];
}

void run(float *a) {
  const dim3 block(32, 8);
  column<<<1, block>>>(a);
  bestOverAll<<<1, dim3(16, 16)>>>(a);
  vectors<<<1, block>>>((float4 *)a, a);
  anyType<float, 32><<<1, block>>>(a);
  anyType<double, 32><<<1, block>>>((double *)a);
  anyType<float, 16><<<1, dim3(16, 16)>>>(a);
}
