#include "benchmark.h"

__global__ void prefixSums(const float *in, float *out, int rows, int columns) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows)
    return;
  out[row * columns] = in[row * columns];
  for (int column = 1; column < columns; ++column)
    out[row * columns + column] = out[row * columns + column - 1] + in[row * columns + column];
}

__global__ void smoothBackwards(const double *drive, double *series, size_t count, size_t length) {
  const size_t own = threadIdx.x + size_t(blockDim.x) * blockIdx.x;
  if (own < count) {
    double level = 0;
    for (size_t t = 0; t < length; t++) {
      level = 0.5 * level + drive[own * length + length - 1 - t];
      series[own * length + length - 1 - t] += level;
    }
  }
}

__global__ void softmax(const float *scores, float *shares, int width) {
  const int line = blockIdx.x * 256 + threadIdx.x;
  float largest = -1e30f;
  for (int k = 0; k < width; ++k)
    largest = fmaxf(largest, scores[line * width + k]);
  float total = 0;
  for (int k = 0; k < width; ++k)
    total += expf(scores[line * width + k] - largest);
  for (int k = 0; k < width; ++k)
    shares[line * width + k] = expf(scores[line * width + k] - largest) / total;
}

int main() {
  using namespace benchmark;
  constexpr int n = 8192;
  const float *in = input<float>(n * n);
  float *out = output<float>(n * n);
  measure("prefix sums of rows 8192²", out, n * n,
          [&] { prefixSums<<<n / 256, 256>>>(in, out, n, n); });
  const double *drive = input<double>(n * n);
  double *series = output<double>(n * n);
  measure("smoothing, double, backwards", series, n * n,
          [&] { smoothBackwards<<<n / 256, 256>>>(drive, series, n, n); });
  measure("softmax, three loops", out, n * n, [&] { softmax<<<n / 256, 256>>>(in, out, n); });
}
