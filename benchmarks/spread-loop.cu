#include "benchmark.h"

__global__ void resample(int channels, int n, const float *__restrict__ from,
                         const int *__restrict__ index, float *__restrict__ to) {
  from += blockIdx.x * channels * 256;
  index += blockIdx.x * n;
  to += blockIdx.x * channels * n;
  for (int i = threadIdx.y * blockDim.x + threadIdx.x; i < channels * n;
       i += blockDim.x * blockDim.y)
    to[i] = from[i / n * 256 + index[i % n]];
}

__global__ void firstNear(const float *__restrict__ x, const float *__restrict__ y,
                          int *__restrict__ found, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    int j = 0;
    while (j < n && fabsf(y[blockIdx.x * n + j] - x[blockIdx.x * n + i]) > 1e-3f)
      ++j;
    found[blockIdx.x * n + i] = j;
  }
}

__global__ void soften(const double *x, double *y, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    y[i] = log1p(x[i]);
}

__global__ void pick(const float *x, const int *index, float *y, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    y[i] = x[i / 256 * 256 + index[i]];
}

int main(int one, char **) {
  using namespace benchmark;
  const int batch = 16 * one, n = 8192 * one, all = batch * 128 * n;
  const float *x = input<float>(all), *y = input<float>(all);
  const double *wide = input<double>(all);
  const int *index = input<int>(all);
  float *out = output<float>(all);
  double *wideOut = output<double>(all);
  int *found = output<int>(batch * n);
  measure("a block for each of 16 clouds", out, all,
          [&] { resample<<<batch, dim3(128, 4)>>>(128, n, x, index, out); });
  measure("search, int, while loop", found, batch * n,
          [&] { firstNear<<<batch, 512>>>(x, y, found, n); });
  measure("64 blocks, double", wideOut, all, [&] { soften<<<64, 256>>>(wide, wideOut, all); });
  measure("1,024 small blocks, gather", out, all, [&] { pick<<<1024, 64>>>(x, index, out, all); });
}
