// A diff stays right in configurations that were not parsed: there the original runs.
// RUN: %rewritten %s '--build=-DOTHER -DVALUE=float -DSIDE=30 -DLIMIT=7 -DNDEBUG' | FileCheck %s
#include <cstdio>

#ifdef OTHER
typedef double real;
#define COMBINE(a, b) max(a, b)
#define SOURCE sums
__device__ float mix(float v) { return v + __shfl_xor_sync(~0u, v, 1); }
#else
typedef float real;
#define COMBINE(a, b) ((a) + (b))
#define SOURCE values
__device__ float mix(float v) { return v + v; }
#endif
#ifndef VALUE
#define VALUE int
#endif
#ifndef SIDE
#define SIDE 32
#endif
#ifndef LIMIT
#define LIMIT 64
#endif
#ifndef JOIN
#define JOIN(a, b) ((a) + (b))
#endif
#ifdef __CUDACC__
#define INLINE __device__ __forceinline__
#else
#define INLINE inline
#endif
#if __CUDA_ARCH__ >= 800
#define STEP 2
#else
#define STEP 1
#endif

template <class T> static T *make(size_t count) {
  T *values;
  cudaMallocManaged(&values, count * sizeof(T));
  for (size_t i = 0; i < count; ++i) values[i] = T(int((i * 2654435761u >> 7) % 13));
  return values;
}
template <class T> static void show(const T *values, size_t count) {
  cudaDeviceSynchronize();
  unsigned hash = 0;
  for (size_t i = 0; i < count * sizeof(T); ++i) hash = (hash ^ ((const unsigned char *)values)[i]) * 16777619u;
  printf("%d %x\n", cudaGetLastError(), hash);
}
INLINE int twice(int value) { return 2 * value; }
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

// Its tiles would not fit as doubles.
// CHECK-LABEL: begin launch_product
// CHECK: #if !defined(OTHER)
__global__ void product(const real *a, const real *b, real *c, int n) {
  int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n || column >= n) return;
  auto sum = real(0);
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}

// Regrouping is exact for integers alone.
// CHECK-LABEL: begin launch_sevenths
// CHECK: if constexpr (std::is_same_v<T, int>)
template <class T> __global__ void sevenths(const T *a, T *out, int columns) {
  int row = INDEX;
  T sum = 0;
  for (int k = 0; k < columns; ++k) sum += a[row * columns + k] / 7;
  out[row] = sum;
}

// CHECK-LABEL: begin launch_combined
// CHECK: #if !defined(OTHER)
__global__ void combined(const int *a, int *out, int columns) {
  int row = INDEX;
  int all = 0;
  for (int k = 0; k < columns; ++k) all = COMBINE(all, a[row * columns + k]);
  out[row] = all;
}

__global__ void limited(const int *a, int *out) {
  int row = INDEX;
  int sum = 0;
  for (int k = 0; k < LIMIT; ++k) sum += twice(a[row * LIMIT + k]);
  out[row] = sum;
}

// No test can tell this macro from one that -D gives, or the host what the device's pass defines.
__global__ void joined(const int *a, int *out, int columns) {
  int row = INDEX;
  int all = 0;
  for (int k = 0; k < columns; ++k) all = JOIN(all, a[row * columns + k]);
  out[row] = all;
}
__global__ void byTarget(const int *a, int *out, int columns) {
  int row = INDEX;
  int sum = 0;
  for (int k = 0; k < columns; ++k) sum += STEP * a[row * columns + k];
  out[row] = sum;
}

// CHECK-LABEL: void padded(
// CHECK: tile[6][32][32 + (sizeof(real[6][32][32 + 1]) <= 49152 ? 1 : 0)];
__global__ void padded(real *data) {
  __shared__ real tile[6][32][32];
  for (int p = 0; p < 6; ++p) tile[p][threadIdx.y][threadIdx.x] = data[p * 1024 + threadIdx.y * 32 + threadIdx.x];
  __syncthreads();
  for (int p = 0; p < 6; ++p) data[p * 1024 + threadIdx.y * 32 + threadIdx.x] = tile[p][threadIdx.x][threadIdx.y];
}
__global__ void swizzled(float *data) {
  extern __shared__ float tile[];
  tile[threadIdx.y * SIDE + threadIdx.x] = data[threadIdx.y * SIDE + threadIdx.x];
  __syncthreads();
  data[threadIdx.y * SIDE + threadIdx.x] = tile[threadIdx.x * SIDE + threadIdx.y];
}
__global__ void swapped(float *image, int width) {
  int row = blockIdx.x * blockDim.x + threadIdx.x, column = blockIdx.y * blockDim.y + threadIdx.y;
  image[row * width + column] = mix(image[row * width + column]);
}
__global__ void kept(const float *in, float *out, int n) {
  int row = INDEX;
  for (int k = 0; k < n; ++k) out[row] += in[row] * 0.5f;
}

int main() {
  real *a = make<real>(6144), *b = make<real>(1024), *c = make<real>(1024);
  product<<<dim3(2, 2), dim3(16, 16)>>>(a, b, c, 32);
  show(c, 1024);
  padded<<<1, dim3(32, 32)>>>(a);
  show(a, 6144);
  VALUE *terms = make<VALUE>(4096), *totals = make<VALUE>(64);
  sevenths<<<1, 64>>>(terms, totals, 64);
  show(totals, 64);
  int *in = make<int>(4096), *out = make<int>(256);
  combined<<<1, 64>>>(in, out, 64);
  limited<<<1, 64>>>(in, out + 64);
  joined<<<1, 64>>>(in, out + 128, 64);
  byTarget<<<1, 64>>>(in, out + 192, 64);
  show(out, 256);
  float *image = make<float>(4096), *values = make<float>(64), *sums = make<float>(64);
  swizzled<<<1, dim3(SIDE, SIDE), SIDE * SIDE * sizeof(float)>>>(image);
  swapped<<<dim3(2, 8), dim3(32, 8)>>>(image, 64);
  show(image, 4096);
  kept<<<1, 64>>>(SOURCE, sums, 4);
  show(sums, 64);
}
// CHECK: refused: `mix` may be something else in another configuration
// CHECK: refused: `JOIN` may be something else in another configuration, which cannot be tested
// CHECK: refused: `STEP` may be something else in another configuration, which cannot be tested
// CHECK: refused: this launch's dynamic shared memory is not the same constant
// CHECK: refused: `{{SOURCE|sums}}` {{.*}}--allow assume
// CHECK: ran []: combined limited product sevenths{{$}}
// CHECK-NEXT: ran [-DOTHER {{.*}}]: {{$}}
