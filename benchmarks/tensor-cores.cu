#include "benchmark.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

__global__ void brainFloats(int m, int n, int k, const __nv_bfloat16 *a, const __nv_bfloat16 *b,
                            float *c) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < m && column < n) {
    float sum = 0.0f;
    for (int i = 0; i < k; ++i)
      sum += (float)a[row * k + i] * (float)b[i * n + column];
    c[row * n + column] = sum;
  }
}

__global__ void singles(int m, int n, int k, const float *a, const float *b, float *c) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < m && column < n) {
    float sum = 0.0f;
    for (int i = 0; i < k; ++i)
      sum += a[row * k + i] * b[i * n + column];
    c[row * n + column] = sum;
  }
}

__global__ void halves(int m, int n, int k, const __half *a, const __half *b, float *c) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < m && column < n) {
    float sum = 0.0f;
    for (int i = 0; i < k; ++i)
      sum += __half2float(a[row * k + i]) * __half2float(b[i * n + column]);
    c[row * n + column] = sum;
  }
}

__global__ void layer(int n, const __half *x, const __half *w, const float *bias, float *y) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = bias[column];
  for (int i = 0; i < n; ++i)
    sum = fmaf(x[row * n + i], w[i * n + column], sum);
  y[row * n + column] = benchmark::gelu(sum);
}

__global__ void scores(const __nv_bfloat16 *queries, const __nv_bfloat16 *keys, float *out,
                       int length, int width, float scale) {
  const int key = blockIdx.x * blockDim.x + threadIdx.x;
  const int query = blockIdx.y * blockDim.y + threadIdx.y;
  const __nv_bfloat16 *q = queries + ((size_t)blockIdx.z * length + query) * width;
  const __nv_bfloat16 *k = keys + ((size_t)blockIdx.z * length + key) * width;
  float dot = 0;
  for (int d = 0; d < width; d++)
    dot += __bfloat162float(q[d]) * __bfloat162float(k[d]);
  out[((size_t)blockIdx.z * length + query) * length + key] = dot * scale;
}

__global__ void quantised(const int8_t *x, const int8_t *w, int *y, int n) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at >= n * n)
    return;
  int sum = 0;
  for (int i = 0; i < n; ++i)
    sum += x[at / n * n + i] * w[at % n * n + i];
  y[at] = sum;
}

__global__ void convolve(const __half *__restrict__ in, const __half *__restrict__ weights,
                         float *__restrict__ out, int channels, int side) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  const int filter = blockIdx.z;
  float sum = 0;
  for (int c = 0; c < channels; ++c)
    for (int p = 0; p < 3; ++p)
      for (int q = 0; q < 3; ++q) {
        const int fromY = y + p - 1, fromX = x + q - 1;
        if (fromY >= 0 && fromY < side && fromX >= 0 && fromX < side)
          sum += __half2float(in[(c * side + fromY) * side + fromX]) *
                 __half2float(weights[((filter * channels + c) * 3 + p) * 3 + q]);
      }
  out[(filter * side + y) * side + x] = sum;
}

int main(int one, char **) {
  using namespace benchmark;
  const int n = 4096 * one;
  const dim3 grid(n / 32, n / 8), block(32, 8);
  const __half *a = input<__half>(n * n), *b = input<__half>(n * n);
  const __nv_bfloat16 *p = input<__nv_bfloat16>(n * n), *q = input<__nv_bfloat16>(n * n);
  const float *f = input<float>(n * n), *g = input<float>(n * n);
  const int8_t *x = input<int8_t>(n * n), *w = input<int8_t>(n * n);
  float *c = output<float>(n * n);
  int *sums = output<int>(n * n);
  measure("half 4096²", c, n * n, [&] { halves<<<grid, block>>>(n, n, n, a, b, c); });
  measure("bfloat16 4096²", c, n * n, [&] { brainFloats<<<grid, block>>>(n, n, n, p, q, c); });
  measure("TF32 4096²", c, n * n, [&] { singles<<<grid, block>>>(n, n, n, f, g, c); });
  measure("half, bias and GELU", c, n * n, [&] { layer<<<grid, block>>>(n, a, b, f, c); });
  measure("half 4001×3999×4003", c, n * n,
          [&] { halves<<<grid, block>>>(n - 95, n - 97, n - 93, a, b, c); });
  measure("attention scores, bfloat16", c, n * n,
          [&] { scores<<<dim3(32, 128, 16), block>>>(p, q, c, n / 4, n / 16, 0.0625f); });
  measure("int8 4096²", sums, n * n, [&] { quantised<<<n * n / 256, 256>>>(x, w, sums, n); });
  measure("padded convolution layer, half", c, n * n,
          [&] { convolve<<<dim3(8, 32, 256), block>>>(a, b, c, n / 16, n / 16); });
}
