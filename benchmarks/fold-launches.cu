#include "benchmark.h"

__global__ void differences(const float *volume, float *slopes, int side, int z) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < side && y < side)
    slopes[(z * side + y) * side + x] =
        volume[((z + 1) * side + y) * side + x] - volume[(z * side + y) * side + x];
}

__global__ void integrate(const double *rate, double *amount, int cells, int t) {
  const int cell = blockIdx.x * blockDim.x + threadIdx.x;
  if (cell < cells)
    amount[t * cells + cell] = amount[(t - 1) * cells + cell] + rate[t * cells + cell];
}

__global__ void clip(const int *item, int *clipped, int length) {
  const int i = threadIdx.x + blockDim.x * blockIdx.x;
  if (i < length)
    clipped[i] = min(item[i], 200);
}

int main() {
  using namespace benchmark;
  constexpr int side = 256;
  constexpr int n = 4096;
  const float *volume = input<float>(n * n);
  float *slopes = output<float>(n * n);
  measure("255 slices of 256²", slopes, n * n, [&] {
    for (int z = 0; z < side - 1; ++z)
      differences<<<dim3(side / 32, side / 8), dim3(32, 8)>>>(volume, slopes, side, z);
  });
  const double *rate = input<double>(n * n);
  double *amount = output<double>(n * n);
  measure("sweep, double, dependent steps", amount, n * n, [&] {
    for (int t = 1; t < n; t++)
      integrate<<<n / 256, 256>>>(rate, amount, n, t);
  });
  const int *items = input<int>(n * n);
  int *clipped = output<int>(n * n);
  measure("batch, int, stepping pointers", clipped, n * n, [&] {
    for (int b = 0; b < n; b += 1)
      clip<<<n / 256, 256>>>(items + b * n, clipped + b * n, n);
  });
}
