// Macros, names and conversions mean in the new code what they meant in the old, and a launcher
// does what a launch does, also where that fails. The new code draws no warning.
// RUN: %rewritten %s --allow=reorder '--build=-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror' -- -DNDEBUG | FileCheck %s
#include <cassert>
#include <cstdio>

template <class T> static T *make(size_t count) {
  T *values;
  cudaMallocManaged(&values, count * sizeof(T));
  for (size_t i = 0; i < count; ++i) values[i] = T(int((i * 2654435761u >> 7) % 13));
  return values;
}
template <class T> static void show(const T *values, size_t count) {
  const cudaError_t error = cudaGetLastError();
  cudaDeviceSynchronize();
  unsigned hash = 0;
  for (size_t i = 0; i < count * sizeof(T); ++i) hash = (hash ^ ((const unsigned char *)values)[i]) * 16777619u;
  printf("%d %x\n", error, hash);
}
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

#define WEIGHT 1 << 4
#define COUNT 1 << 10
__device__ int total;
namespace rejected { __device__ int total; }
__global__ void weighed(const int *x, int n) {
  int i = INDEX;
  if (i >= n) return;
  if (x[i] > 3) atomicAdd(&total, WEIGHT);
  else atomicAdd(&rejected::total, 1);
}
__global__ void looseBound(const int *in, int *out) {
  const int n = COUNT;
  int i = INDEX;
  if (i < n - 1) out[i] = in[i + 1] - in[i];
}
#define WIDTH 64
__device__ int cells(int rows) { return rows * WIDTH; }
#undef WIDTH
#define WIDTH 32
__global__ void redefined(int *x, int rows) {
  int i = INDEX;
  if (i < cells(rows)) x[i] = i % WIDTH;
}
__global__ void floatStart(const int *a, const float *from, int *out, int columns) {
  int row = INDEX, sum = 0;
  for (int k = from[row] * columns; k < columns; ++k) sum += a[row * columns + k];
  out[row] = sum;
}
__global__ void truncated(int *x, size_t n) {
  int i = INDEX;
  if (i < (int)n) x[i] = -1;
}
__global__ void wrapped(int *x, unsigned width, unsigned height) {
  unsigned i = INDEX;
  if (i < width * height) x[i] = -2;
}
__global__ void __launch_bounds__(64) bounded(const int *a, int *out, unsigned rows, unsigned columns) {
  unsigned row = INDEX;
  if (row >= rows) return;
  int sum = 0;
  for (unsigned k = 0; k < columns; ++k) sum += a[row * columns + k];
  out[row] += sum;
}
__global__ void products(const float *a, float *out, int columns) {
  int row = INDEX;
  float product = 1;
  for (int k = 0; k < columns; ++k) product *= a[row * columns + k];
  out[row] = product;
}
__global__ void zeros(const float *a, float *out, int columns) {
  int row = INDEX;
  float best = -1e30f;
  for (int k = 0; k < columns; ++k) if (a[row * columns + k] > best) best = a[row * columns + k];
  out[row] = 1 / best;
}
__global__ void asserted(const int *in, int *out, int n) {
  int x = INDEX, y = blockIdx.y * blockDim.y + threadIdx.y;
  assert(blockDim.x == 16 && blockDim.y == 16);
  if (x < n && y < n) out[x * n + y] = in[y * n + x];
}
__global__ void dependent(const int *__restrict__ before, int *__restrict__ after, int n) {
  int i = INDEX;
  if (i < n) after[i] = before[n - 1 - i] + 1;
}
__global__ void seeded(int *out, unsigned long long seed) { out[INDEX] = int((seed + INDEX) % 1000003); }
__global__ void ticks(unsigned *ring, unsigned limit) { atomicInc(&ring[INDEX], limit); }
__global__ void slices(int *x) { x[INDEX] += 1; }
__global__ void rarelyLarge(int *data) {
  __shared__ int tile[32][32];
  tile[threadIdx.y][threadIdx.x] = data[threadIdx.y * 32 + threadIdx.x];
  __syncthreads();
  data[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y] + 1;
}
#define min(a, b) (a) < (b) ? (a) : (b)
__global__ void ownMin(const int *in, int *out, int n) {
  int i = INDEX;
  if (i >= n) return;
  int sum = 0;
  for (int d = 0; d < 7; ++d) {
    int j = min(i + d, n - 1);
    sum += in[j];
  }
  out[i] = sum;
}

int main() {
  const int n = 8192;
  int *in = make<int>(n), *out = make<int>(n), *results = make<int>(2);
  weighed<<<n / 256, 256>>>(in, n);
  cudaMemcpyFromSymbol(results, total, sizeof(int));
  cudaMemcpyFromSymbol(results + 1, rejected::total, sizeof(int));
  show(results, 2);
  looseBound<<<64, 16>>>(in, out);
  show(out, n);
  int left = 1024;
  const auto takeAll = [&] { const int all = left; left = 0; return all / 64; };
  redefined<<<left / 16, 16>>>(out, takeAll());
  redefined<<<64, 16>>>(out + 1024, 16);
  show(out, n);
  float *from = make<float>(64), *a = make<float>(n), *b = make<float>(64);
  for (int row = 0; row < 64; ++row) from[row] = row * 0.01f;
  floatStart<<<1, 64>>>(in, from, out, 100);
  show(out, n);
  truncated<<<64, 16>>>(out, (size_t(1) << 32) + 9);
  show(out, n);
  for (unsigned width : {65536u, 16u}) wrapped<<<64, 16>>>(out, width, 65536);
  wrapped<<<64, 16>>>(out + 1024, 65536, 65536);
  show(out, n);
  for (unsigned threads : {128, 64}) {
    bounded<<<1, threads>>>(in, out, 64, 128);
    show(out, n);
  }
  bounded<<<1, 64, 100000>>>(in, out, 64, 128);
  show(out, n);
  for (int i = 0; i < n; ++i) a[i] = i % 2 ? 1e20f : 1e-20f;
  products<<<1, 64>>>(a, b, 128);
  show(b, 64);
  for (int i = 0; i < n; ++i) a[i] = i % 128 == 1 ? -0.0f : i % 128 == 32 ? 0.0f : -1.0f;
  zeros<<<1, 64>>>(a, b, 128);
  show(b, 64);
  asserted<<<dim3(4, 4), dim3(16, 16)>>>(in, out, 64);
  show(out, n);
  struct { int *data; } field = {out};
  for (int t = 0; t < 15; ++t) dependent<<<2, 256>>>(field.data + t * 512, field.data + (t + 1) * 512, 512);
  show(out, n);
  for (int t = 0; t < 16; ++t) seeded<<<1, 256>>>(out + t * 256, t * 2654435761u);
  show(out, n);
  for (int t = 0; t < 40; ++t) ticks<<<1, 64>>>((unsigned *)in, 45 - t);
  show(in, n);
  for (const size_t bytes : {size_t(1) << 50, size_t(1)}) {
    void *unused;
    cudaMalloc(&unused, bytes);
    int t;
    for (t = 0; t < 16; ++t) {
      slices<<<1, 256>>>(out + t * 256);
      if (cudaGetLastError() != cudaSuccess) break;
    }
    printf("%d\n", t);
  }
  for (int step = 1; step <= 40; ++step) rarelyLarge<<<1, dim3(32, 32), step == 40 ? 44 * 1024 : 0>>>(out);
  show(out, n);
  ownMin<<<n / 256, 256>>>(in, out, n);
  show(out, n);
}
// CHECK: begin launch_asserted
// CHECK: #if defined(NDEBUG)
// CHECK: {{^}}  redefined<<<left / 16, 16>>>(out, takeAll());
// CHECK: ran []: bounded dependent floatStart looseBound ownMin products redefined slices truncated weighed wrapped zeros{{$}}
