// Launches pass other buffers and blocks in another configuration, or by ways that are easily missed.
// RUN: %rewritten %s --only=keep-in-register,swap-axes,launch-bounds,pad-shared '--build=-DOTHER -DIN_PLACE=true -DTHREADS=1e2 -DELEMENT=unsigned -UNDEBUG' -- -DNDEBUG | FileCheck %s
#include <cassert>
#include <cstdio>
#include <type_traits>

#ifndef IN_PLACE
#define IN_PLACE false
#define THREADS 64
#define ELEMENT int
#endif
#ifdef OTHER
#define APART
#define COUNT unsigned int
#else
#define APART __restrict__
#define COUNT int
#endif
#define ROW (blockIdx.x * blockDim.x + threadIdx.x)

static __global__ void promised(const int *APART a, int *APART out) { for (int k = 0; k < 4; ++k) out[ROW] += a[ROW] * k; }
static __global__ void discarded(const int *a, int *out) { for (int k = 0; k < 4; ++k) out[ROW] += a[ROW] * k; }
static __global__ void captured(const int *a, int *out) { for (int k = 0; k < 4; ++k) out[ROW] += a[ROW] * k; }
static __global__ void asserted(const int *a, int *out) { for (int k = 0; k < 4; ++k) out[ROW] += a[ROW] * k; }
static __global__ void pooled(const int *a, int *out) { for (int k = 0; k < 4; ++k) out[ROW] += a[ROW] * k; }
// CHECK-LABEL: twoWords(
// CHECK: Kept in a register
static __global__ void twoWords(const int *__restrict__ a, COUNT *__restrict__ out, int n) {
  for (int k = 0; k < n; ++k) out[ROW] += a[k];
}
// CHECK: __launch_bounds__({{.*}}) realBlock(
static __global__ void realBlock(int *out) { out[ROW] += 1; }
static __global__ void capturedBlock(int *out) { out[ROW] += 1; }
static __global__ void overloaded(int *out, int n) { out[threadIdx.x * n + threadIdx.y] += 1; }
static __global__ void overloaded(unsigned *out, int n) { out[threadIdx.y * n + threadIdx.x] += 2; }
template <bool kBig> __global__ void crowded(const int *a, int *out) {
  __shared__ int tile[32][32];
  const int thread = threadIdx.y * 32 + threadIdx.x;
  if constexpr (kBig) {
    __shared__ int more[11264];
    more[thread] = a[thread];
    __syncthreads();
    out[1024 + thread] = more[1023 - thread];
  }
  tile[threadIdx.y][threadIdx.x] = a[thread];
  __syncthreads();
  out[thread] = tile[threadIdx.x][threadIdx.y];
}

constexpr int kCount = 4096;
int *pool;
int *make() {
  int *values;
  cudaMallocManaged(&values, kCount * sizeof(int));
  for (int i = 0; i < kCount; ++i) values[i] = i * 7 % 102;
  return values;
}
int *take(std::false_type) { return make(); }
int *take(std::true_type) { return pool; }
void show(const int *out) {
  unsigned hash = cudaDeviceSynchronize() + cudaGetLastError();
  for (int i = 0; i < kCount; ++i) hash = hash * 31 + out[i];
  printf("%x\n", hash);
}
template <bool kInPlace> void runDiscarded(int *a, int *out) {
  if constexpr (kInPlace) a = out;
  discarded<<<1, 64>>>(a, out);
}

int main() {
  int *a = make(), *out = make(), *given = make(), *renamed = make();
  pool = make();
#ifdef OTHER
  given = out;
#endif
  promised<<<1, 64>>>(given, out), show(out);
  runDiscarded<IN_PLACE>(a, out), show(out);
  int *checked = make();
  assert((checked = out));
  asserted<<<1, 64>>>(checked, out), show(out);
  int threads = 64;
  [&buffer = renamed, &size = threads, out] { buffer = out, size = 256; }();
  captured<<<1, 64>>>(renamed, out), show(out);
  capturedBlock<<<1, threads>>>(out), show(out);
  int *first = take(std::bool_constant<IN_PLACE>()), *second = take(std::bool_constant<IN_PLACE>());
  pooled<<<1, 64>>>(first, second), show(second);
  twoWords<<<1, 64>>>(a, (COUNT *)out, 4), show(out);
  realBlock<<<1, THREADS>>>(out), show(out);
  overloaded<<<1, dim3(32, 8)>>>((ELEMENT *)out, 64), show(out);
  crowded<IN_PLACE><<<1, dim3(32, 32)>>>(a, out), show(out);
}
// CHECK: refused: other template arguments use more shared memory here
// CHECK: ran [-DOTHER
