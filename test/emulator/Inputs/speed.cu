// The CPU backend's speed, beside the same work as a plain loop on one core of the host.
// It is a benchmark, which no test runs: see docs/measurements.md.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <ctime>

constexpr int kSide = 256, kTile = 16, kLength = 1 << 22;

__global__ void saxpy(const float *x, float *y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] += 0.5f * x[i];
}

__global__ void exponential(const float *x, float *y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = expf(x[i]);
}

__global__ void sum(const float *x, float *y) {
  float value = x[blockIdx.x * blockDim.x + threadIdx.x];
  for (int distance = 16; distance > 0; distance /= 2)
    value += __shfl_down_sync(~0u, value, distance);
  if (threadIdx.x % 32 == 0)
    atomicAdd(y, value);
}

__global__ void product(const float *a, float *c) {
  const int row = blockIdx.y * kTile + threadIdx.y, column = blockIdx.x * kTile + threadIdx.x;
  float total = 0;
  for (int k = 0; k < kSide; ++k)
    total += a[row * kSide + k] * a[k * kSide + column];
  c[row * kSide + column] = total;
}

__global__ void tiledProduct(const float *a, float *c) {
  __shared__ float left[kTile][kTile], right[kTile][kTile];
  const int row = blockIdx.y * kTile + threadIdx.y, column = blockIdx.x * kTile + threadIdx.x;
  float total = 0;
  for (int start = 0; start < kSide; start += kTile) {
    left[threadIdx.y][threadIdx.x] = a[row * kSide + start + threadIdx.x];
    right[threadIdx.y][threadIdx.x] = a[(start + threadIdx.y) * kSide + column];
    __syncthreads();
    for (int k = 0; k < kTile; ++k)
      total += left[threadIdx.y][k] * right[k][threadIdx.x];
    __syncthreads();
  }
  c[row * kSide + column] = total;
}

// The least processor time of five runs, over all threads.
template <class Work> double milliseconds(Work work) {
  double least = INFINITY;
  for (int run = 0; run < 5; ++run) {
    const std::clock_t start = std::clock();
    work();
    cudaDeviceSynchronize();
    least = std::min(least, 1000.0 * (std::clock() - start) / CLOCKS_PER_SEC);
  }
  return least;
}

template <class Emulated, class Native> void report(const char *name, Emulated emulated, Native native) {
  printf("%-22s %8.2f ms, host loop %6.2f ms\n", name, milliseconds(emulated), milliseconds(native));
}

int main() {
  float *x, *y;
  cudaMallocManaged(&x, kLength * sizeof(float));
  cudaMallocManaged(&y, kLength * sizeof(float));
  std::fill_n(x, kLength, 0.25f);
  const auto each = [](auto step) {
    return [step] {
      for (int i = 0; i < kLength; ++i)
        step(i);
    };
  };
  const auto multiply = [=] {
    for (int cell = 0; cell < kSide * kSide; ++cell) {
      float total = 0;
      for (int k = 0; k < kSide; ++k)
        total += x[cell / kSide * kSide + k] * x[k * kSide + cell % kSide];
      y[cell] = total;
    }
  };
  const dim3 tiles(kSide / kTile, kSide / kTile), tile(kTile, kTile);
  report("saxpy", [=] { saxpy<<<kLength / 256, 256>>>(x, y); }, each([=](int i) { y[i] += 0.5f * x[i]; }));
  report("expf", [=] { exponential<<<kLength / 256, 256>>>(x, y); }, each([=](int i) { y[i] = expf(x[i]); }));
  report("sum by shuffles", [=] { sum<<<kLength / 256, 256>>>(x, y); }, each([=](int i) { *y += x[i]; }));
  report("matrix product", [=] { product<<<tiles, tile>>>(x, y); }, multiply);
  report("tiled matrix product", [=] { tiledProduct<<<tiles, tile>>>(x, y); }, multiply);
}
