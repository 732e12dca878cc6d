#include "benchmark.h"

__global__ void sum(const float *in, float *total, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    atomicAdd(total, in[i]);
}

__global__ void dot(const double *x, const double *y, double *results, size_t n) {
  for (size_t i = threadIdx.x + blockDim.x * blockIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&results[1], x[i] * y[i]);
}

__global__ void brightness(const float *image, float *lost, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height)
    return;
  if (image[y * width + x] > 0.125f)
    atomicAdd(lost, -image[y * width + x]);
}

__global__ void squaredError(const double *residuals, double *error, long n) {
  const long i = long(blockDim.x) * blockIdx.x + threadIdx.x;
  if (i >= n)
    return;
  const double residual = residuals[i];
  atomicAdd(&error[0], residual * residual);
}

__global__ void histogram(const unsigned char *bytes, unsigned *bins, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    atomicAdd(&bins[bytes[i]], 1);
}

__global__ void binValues(const float *values, int *counts, int bins, int n) {
  int i = threadIdx.x + blockIdx.x * blockDim.x;
  while (i < n) {
    const int bin = min(int(values[i] * float(bins)), bins - 1);
    atomicAdd(counts + bin, 1);
    i += blockDim.x * gridDim.x;
  }
}

__global__ void largestByKey(const int *keys, int *largest, size_t n) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n)
    atomicMax(&largest[keys[i] % 64], int(i));
}

__global__ void lastSeen(const unsigned short *tokens, unsigned *positions, unsigned n) {
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
    atomicMax(positions + (tokens[i] & 127), i);
}

__global__ void spendByLevel(const signed char *levels, int *budgets, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < width && y < height)
    atomicSub(&budgets[levels[y * width + x] + 128], 2);
}

int main() {
  using namespace benchmark;
  constexpr int few = 1 << 22;
  constexpr int many = 1 << 26;
  const float *floats = input<float>(many);
  float *total = output<float>(1);
  measure("sum of 2²² floats", total, 1, [&] { sum<<<few / 256, 256>>>(floats, total, few); });
  const double *x = input<double>(few);
  const double *y = input<double>(few);
  double *results = output<double>(2);
  measure("dot product, double, grid stride", results, 2,
          [&] { dot<<<1024, 256>>>(x, y, results, few); });
  measure("conditional, two dimensions", total, 1,
          [&] { brightness<<<dim3(64, 256), dim3(32, 8)>>>(floats, total, 2048, 2048); });
  measure("squared error, double", results, 1,
          [&] { squaredError<<<few / 128, 128>>>(x, results, few); });
  const unsigned char *bytes = input<unsigned char>(many);
  unsigned *bins = output<unsigned>(256);
  measure("histogram of 2²⁶ bytes", bins, 256,
          [&] { histogram<<<many / 256, 256>>>(bytes, bins, many); });
  int *counts = output<int>(100);
  measure("binned floats, while loop", counts, 100,
          [&] { binValues<<<1024, 256>>>(floats, counts, 100, many); });
  const int *keys = input<int>(many);
  measure("maximum by key", counts, 64,
          [&] { largestByKey<<<many / 256, 256>>>(keys, counts, many); });
  const unsigned short *tokens = input<unsigned short>(many);
  measure("last positions, short keys, grid stride", bins, 128,
          [&] { lastSeen<<<1024, 256>>>(tokens, bins, many); });
  const signed char *levels = input<signed char>(many);
  int *budgets = output<int>(256);
  measure("subtracting, signed bytes, two dimensions", budgets, 256,
          [&] { spendByLevel<<<dim3(256, 1024), dim3(32, 8)>>>(levels, budgets, 8192, 8192); });
}
