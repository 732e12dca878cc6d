// The forms of kernels and launches that the random ones lack. Each must give the same bits.
// RUN: %rewritten %s --allow=reorder --only=tile-shared,tile-stencil,stage-transpose,warp-per-row,split-reduction,aggregate-atomics | FileCheck %s
#include <cmath>
#include <cstdio>
#include <cuda_fp16.h>
#include <vector>

template <class T> T *filled(size_t count) {
  std::vector<T> values(count);
  for (size_t i = 0; i < count; ++i)
    values[i] = T(float(i * 7 % 11));
  T *device;
  cudaMalloc(&device, count * sizeof(T));
  cudaMemcpy(device, values.data(), count * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

template <class T> void show(const T *device, size_t count) {
  std::vector<unsigned char> bytes(count * sizeof(T));
  cudaMemcpy(bytes.data(), device, bytes.size(), cudaMemcpyDeviceToHost);
  unsigned long long hash = 0;
  for (unsigned char byte : bytes)
    hash = (hash ^ byte) * 1099511628211;
  printf("%llx %d\n", hash, cudaGetLastError());
}

struct Matrix { int width, height; float *elements; };
// CHECK: static inline void launch_structs(dim3 grid, dim3 block, Matrix a, Matrix b, Matrix c);
__global__ void structs(Matrix a, Matrix b, Matrix c);
void launchEarly(Matrix a, Matrix b, Matrix c) { structs<<<dim3(3, 2), dim3(16, 16)>>>(a, b, c); }

// CHECK: structs_tiled(
// CHECK: apart(a.elements,
__global__ void structs(Matrix a, Matrix b, Matrix c) {
  int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= a.height || column >= b.width) return;
  float value = 0;
  for (int e = 0; e < a.width; ++e)
    value += a.elements[row * a.width + e] * b.elements[e * b.width + column];
  c.elements[row * c.width + column] = value;
}

// One thread for each row of a symmetric result.
// CHECK: symmetric_tiled(
__global__ void symmetric(float *out, const float *data, int m, int n) {
  int first = blockIdx.x * blockDim.x + threadIdx.x;
  int i, second;
  if (first < m - 1) {
    out[first * m + first] = 1;
    for (second = first + 1; second < m; second++) {
      out[first * m + second] = 0;
      for (i = 0; i < n; i++)
        out[first * m + second] += data[i * m + first] * data[i * m + second];
      out[second * m + first] = -out[first * m + second];
    }
  }
}

struct Scale { float by; __device__ float operator()(float x) const { return by * x; } };
namespace batch {
// CHECK: product_tiled(
template <class T, class Finish>
__global__ void product(const T *a, const T *b, float *c, int n, Finish finish) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  const size_t base = size_t(blockIdx.z) * n * n;
  float left, sum = 0;
  if (x < n && y < n) {
#pragma unroll 4
    for (int k = 0; k < n; ++k) {
      const int at = y * n + k;
      left = float(__ldg(&a[base + at]));
      sum += left * float(b[base + k * n + x]);
    }
    c[base + y * n + x] = finish(sum);
  }
}
} // namespace batch

extern "C" {
// CHECK: extern "C++" {
// CHECK: passes_warp(
__global__ void passes(const float *in, float *out, int rows, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  in += row * n;
  out += row * n;
  float largest = in[0], sum = 0;
  for (int i = 0; i < n; i++) largest = fmaxf(largest, in[i]);
  for (int i = 0; i < n; i++) { out[i] = largest - in[i]; sum += out[i]; }
  for (int i = 0; i < n; i++) out[i] /= sum;
}
}

// CHECK: sparse_warp(
// CHECK: kLanes = 8;
__global__ void sparse(const int *__restrict__ starts, const int *__restrict__ columns, const float *__restrict__ x, float *y, int rows) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < rows) {
    float sum = 0;
    for (int j = starts[row]; j < starts[row] + row; ++j) sum += x[j] * x[columns[j]];
    y[row] = sum;
  }
}

// CHECK: lone_split(
__global__ void lone(const double *x, double *norm, int n) {
  if (blockIdx.x * blockDim.x + threadIdx.x == 0) {
    double sum = 0;
    for (int i = 0; i < n; ++i) sum = fma(x[i], x[i], sum);
    *norm = sqrt(sum);
  }
}

// CHECK: signal_tiled(
__global__ void signal(const short *in, int *out, unsigned n) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int sum = 0;
  for (int j = int(i) - 4; j <= int(i) + 4; ++j) sum = 3 * sum + (j >= 0 && j < int(n) ? in[j] : 0);
  out[i] = sum;
}

__device__ int extremes[2];
// CHECK: bounds_aggregated(
__global__ void bounds(const int *values, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int value = values[i] - 5;
  atomicMin(&extremes[0], value);
  atomicMax(&extremes[1], value - 20);
}

// CHECK: turn_staged(
__global__ void turn(const float *in, float *out, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < n && y < n) out[y * n + x] = in[x * n + y];
}

// CHECK: storesOutsideTiled(
__global__ void storesOutside(const float *a, const float *b, float *c, int n, int pitch) {
  int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 1;
  if (row < n && column < n) {
    int k = 0;
    while (k != n) {
      sum += a[row * n + k] * b[k * n + column];
      ++k;
    }
  }
  c[row * pitch + column] = sum;
}

// CHECK: launch_peaks(
__global__ void peaks(const float *in, float *out, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x, k = 0;
  float peak = -INFINITY;
  for (; n != k; k++) peak = fmaxf(peak, in[row * n + k] * k);
  out[row] = peak;
}

// CHECK: tally_aggregated(
__global__ void tally(const unsigned char *bytes, long size, unsigned *bins) {
  int i = threadIdx.x + blockIdx.x * blockDim.x;
  int stride = blockDim.x * gridDim.x;
  while (i < size) {
    atomicAdd(&bins[bytes[i]], 1);
    i += stride;
  }
}

int main() {
  Matrix a{21, 29, filled<float>(21 * 29)}, b{43, 21, filled<float>(43 * 21)}, c{43, 29, filled<float>(43 * 29)};
  launchEarly(a, b, c);
  show(c.elements, 43 * 29);

  float *square = filled<float>(45 * 45);
  symmetric<<<1, 64>>>(square, filled<float>(45 * 19), 45, 19);
  show(square, 45 * 45);

  cudaStream_t stream;
  cudaStreamCreate(&stream);
  float *products = filled<float>(2 * 20 * 20);
  // CHECK: batch::launch_product(dim3(2, 2, 2), dim3(16, 16), 0, stream, filled<__half>(800)
  batch::product<<<dim3(2, 2, 2), dim3(16, 16), 0, stream>>>(filled<__half>(800), filled<__half>(800), products, 20, Scale{2});
  show(products, 800);
  // CHECK: batch::launch_product<double>(dim3(2, 2, 2), dim3(16, 16), 0, 0, filled<double>(800)
  batch::product<double><<<dim3(2, 2, 2), dim3(16, 16)>>>(filled<double>(800), filled<double>(800), products, 20, Scale{3});
  show(products, 800);

  float *rows = filled<float>(13 * 70);
  passes<<<1, 32>>>(filled<float>(13 * 70), rows, 13, 70);
  show(rows, 13 * 70);
  sparse<<<2, 32>>>(filled<int>(37), filled<int>(50), filled<float>(50), rows, 37);
  show(rows, 37);
  double *norm = filled<double>(1);
  lone<<<2, 64>>>(filled<double>(3000), norm, 3000);
  show(norm, 1);
  int *sums = filled<int>(7000);
  signal<<<55, 128>>>(filled<short>(7000), sums, 7000);
  show(sums, 7000);

  const int start[2] = {100, -100};
  cudaMemcpyToSymbol(extremes, start, sizeof start);
  int *values;
  cudaMalloc(&values, 7000 * sizeof(int));
  cudaMemcpy(values, filled<int>(7000), 7000 * sizeof(int), cudaMemcpyDeviceToDevice);
  bounds<<<55, 128>>>(values, 7000);
  cudaMemcpyFromSymbol(sums, extremes, sizeof start, 0, cudaMemcpyDeviceToDevice);
  show(sums, 2);

  // Where some threads fail the guard, they still store.
  for (const int n : {32, 27}) {
    storesOutside<<<dim3(2, 2), dim3(16, 16)>>>(filled<float>(n * n), filled<float>(n * n), square, n, 32);
    show(square, 32 * 32);
  }
  peaks<<<1, 13>>>(filled<float>(13 * 70), rows, 70);
  show(rows, 13);
  unsigned *bins = filled<unsigned>(256);
  tally<<<5, 64>>>(filled<unsigned char>(7000), 7000, bins);
  show(bins, 256);

  // Two parts of one buffer; then no threads; then a launch that the runtime rejects.
  for (const int n : {20, 0}) {
    turn<<<dim3((n + 7) / 8, (n + 7) / 8), dim3(8, 8)>>>(square, square + 400, n);
    show(square, 45 * 45);
  }
  turn<<<1, dim3(64, 64)>>>(square, square + 1000, 30);
  show(square, 45 * 45);
}
