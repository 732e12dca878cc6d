// Second kernels for code that reaches its data indirectly. Each must give the same as before.
// RUN: %rewritten %s | FileCheck %s
#include <cstdio>

struct Matrix {
  int side;
  int *elements;
};
__device__ int get(const Matrix m, int row, int column) { return m.elements[row * m.side + column]; }
__device__ void set(Matrix m, int row, int column, int value) {
  m.elements[row * m.side + column] = value; // The whole comment goes.
}
// The original stays as it was.
// CHECK: sum += get(a, row, k) * get(b, k, column);
// CHECK: accessors_tiled(
__global__ void accessors(Matrix a, Matrix b, Matrix c) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= c.side || column >= c.side) return;
  int sum = 0;
  for (int k = 0; k < a.side; ++k) sum += get(a, row, k) * get(b, k, column);
  set(c, row,
      column, sum);
}

template <class T> struct View {
  T *data;
  int pitch;
  __device__ int place(int i, int j) const { return i * this->pitch + j; }
  __device__ T &operator()(int i, int j) { return data[place(i, j)]; }
  __device__ const T &operator()(int i, int j) const { return data[place(i, j)]; }
};
// CHECK: views_tiled(
template <class E> __global__ void views(View<E> a, View<E> c, int n) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n || column >= n) return;
  E sum = 0;
  for (int k = 0; k < n; ++k) sum += a(row, k) * a(k, column);
  c(row, column) = sum;
}

namespace detail {
template <class T> __device__ T dot(const T *__restrict__ x, const T *y, int n, int stride) {
  T sum = T(0);
#pragma unroll 2
  for (int i = 0; i < n; ++i, y += stride) sum += *x++ * *y;
  return sum;
}
} // namespace detail
// CHECK: loopInHelperTiled(
__global__ void loopInHelper(const int *a, int *out, int n) {
  const int i = blockIdx.y * blockDim.y + threadIdx.y, sum = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && sum < n) out[i * n + sum] = 2 * detail::dot(a + i * n, a + sum, n, n);
}

__device__ int pixel(const int *image, int x, int y, int side) {
  if (x < 0 || y < 0) return 0;
  if (x >= side || y >= side) return 1;
  const int at = y * side + x;
  return image[at];
}
// CHECK: window_tiled(
__global__ void window(const int *a, int *out, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= n || y >= n) return;
  int sum = 0;
  for (int dy = -1; dy <= 1; ++dy)
    for (int dx = -1; dx <= 1; ++dx) sum += pixel(a, x + dx, y + dy, n);
  out[y * n + x] = sum;
}

// CHECK: pitched_tiled(
__global__ void pitched(const int *a, size_t pitch, int *out, int n) {
  const int row = __umul24(blockIdx.y, blockDim.y) + threadIdx.y;
  const int column = __mul24(blockIdx.x, blockDim.x) + threadIdx.x;
  if (row >= n || column >= n) return;
  const int *line = (const int *)((const char *)a + row * pitch);
  int &result = out[row * n + column];
  result = 0;
  for (int k = n - 1; k >= 0; --k)
    result = result / 2 + line[k] * ((const int *)((const char *)a + k * pitch))[column];
}

// CHECK: eitherLayoutTiled(
__global__ void eitherLayout(const int *a, int *out, int n, bool isTurned) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n || column >= n) return;
  int sum = 0;
  for (int k = 0; k < n; ++k)
    sum += (isTurned ? a[k * n + row] : a[row * n + k]) * a[k * n + column];
  out[row * n + column] = sum;
}

// CHECK: channelsLastStaged(
__global__ void channelsLast(const int *a, int *out, int channels, int height, int width, int n) {
  int rest = blockIdx.x * blockDim.x + threadIdx.x;
  if (rest >= n) return;
  const int value = a[rest];
  const int x = rest % width;
  rest /= width;
  const int y = rest % height;
  rest /= height;
  out[((rest / channels * height + y) * width + x) * channels + rest % channels] = value;
}

// CHECK: walksItsTileStaged(
__global__ void walksItsTile(const int *a, int *out) {
  const int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  const int width = gridDim.x * 32, from = y * width + x, to = x * width + y;
  for (int j = 0; j < 32; j += 8) out[to + j] = a[from + j * width];
}

// It needs the first row of its walk, which no thread of a second kernel would know.
__global__ void remembersItsStart(const int *a, int *out) {
  const int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  const int2 start = make_int2(x, y);
  for (int j = 0; j < 32; j += 8) out[(y + j) * 64 + x] = a[x * 64 + y + j] + start.y;
}

// CHECK: layer_tiled(
__global__ void layer(const int *a, const int *weights, int *out, int all, int groups, int side, int taps) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, filter = blockIdx.z;
  const int channels = all / groups, width = side - taps + 1;
  if (x >= width) return;
  int sum = 0;
  for (int c = 0; c < channels; ++c) {
    const int *plane = a + c * side * side;
    for (int p = 0; p < taps; ++p)
      for (int all = 0; all < taps; ++all)
        sum += plane[(y + p) * side + x + all] * weights[((filter * channels + c) * taps + p) * taps + all];
  }
  out[(filter * width + y) * width + x] = sum;
}

struct Totals {
  int count, largest;
};
// CHECK: members_aggregated(
__global__ void members(const int *a, Totals *totals) {
  const int value = a[blockIdx.x * blockDim.x + threadIdx.x];
  atomicAdd(&totals->count, 1);
  atomicMax(&totals[0].largest, value);
  atomicAdd(&totals[1].count, value);
}

constexpr int kCount = 8192;
void show(int *out) {
  cudaDeviceSynchronize();
  unsigned hash = 0;
  for (int i = 0; i < kCount; out[i++] = 0)
    hash = hash * 31 + out[i];
  printf("%x\n", hash);
}

int main() {
  const int n = 41;
  int *a, *out;
  cudaMallocManaged(&a, kCount * sizeof(int));
  cudaMallocManaged(&out, kCount * sizeof(int));
  for (int i = 0; i < kCount; ++i)
    a[i] = i * 7 % 102, out[i] = 0;
  const dim3 grid(3, 3), block(16, 16);
  accessors<<<grid, block>>>({n, a}, {n, a + 9}, {n, out}), show(out);
  views<int><<<grid, block>>>({a, n + 1}, {out, n}, n), show(out);
  views<unsigned><<<grid, block>>>({(unsigned *)a, n}, {(unsigned *)out, n}, n), show(out);
  loopInHelper<<<grid, block>>>(a, out, n), show(out);
  window<<<dim3(6, 6), block>>>(a, out, 90), show(out);
  pitched<<<grid, block>>>(a, 48 * sizeof(int), out, n), show(out);
  eitherLayout<<<grid, block>>>(a, out, n, false), show(out);
  eitherLayout<<<grid, block>>>(a, out, n, true), show(out);
  channelsLast<<<40, 64>>>(a, out, 17, 3, 21, 2 * 17 * 3 * 21), show(out);
  walksItsTile<<<dim3(2, 2), dim3(32, 8)>>>(a, out), show(out);
  remembersItsStart<<<dim3(2, 2), dim3(32, 8)>>>(a, out), show(out);
  layer<<<dim3(1, 12, 9), 32>>>(a, a + 5, out, 6, 2, 14, 3), show(out);
  members<<<32, 256>>>(a, (Totals *)out), show(out);
}
