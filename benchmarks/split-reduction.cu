#include "benchmark.h"

__global__ void gemvTransposed(int rows, int columns, const float *a, const float *x, float *y) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column < columns) {
    float sum = 0.0f;
    for (int row = 0; row < rows; ++row)
      sum += a[row * columns + column] * x[row];
    y[column] = sum;
  }
}

__global__ void columnMeans(const double *table, double *means, size_t records, size_t fields) {
  const size_t field = threadIdx.x + size_t(blockDim.x) * blockIdx.x;
  if (field >= fields)
    return;
  means[field] = 0;
  for (size_t record = 0; record < records; record++)
    means[field] += table[field + fields * record];
  means[field] /= double(records);
}

__global__ void parities(const unsigned *words, unsigned *parity, int stripes, int width) {
  const int lane = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned bits = 0;
  for (int stripe = 0; stripe < stripes; stripe += 1)
    bits = bits ^ words[stripe * width + lane];
  parity[lane] = bits;
}

__global__ void biasGradient(const float *gradients, float *bias, int batch, int steps, int width) {
  const int unit = blockIdx.x * blockDim.x + threadIdx.x;
  if (unit >= width)
    return;
  float sum = 0;
  for (int b = 0; b < batch; ++b)
    for (int t = 0; t < steps; ++t)
      sum += gradients[(b * steps + t) * width + unit];
  bias[unit] = sum;
}

int main() {
  using namespace benchmark;
  constexpr int n = 8192;
  const float *a = input<float>(n * n);
  const float *x = input<float>(n);
  float *y = output<float>(n);
  measure("transposed GEMV 8192²", y, n, [&] { gemvTransposed<<<n / 256, 256>>>(n, n, a, x, y); });
  const double *table = input<double>(n * n);
  double *means = output<double>(1024);
  measure("column means, double, in memory", means, 1024,
          [&] { columnMeans<<<4, 256>>>(table, means, 65536, 1024); });
  const unsigned *words = input<unsigned>(n * n);
  unsigned *parity = output<unsigned>(4096);
  measure("parities, unsigned, no guard", parity, 4096,
          [&] { parities<<<16, 256>>>(words, parity, 16384, 4096); });
  measure("bias gradient, two loops", y, 4096,
          [&] { biasGradient<<<16, 256>>>(a, y, 16, 1024, 4096); });
}
