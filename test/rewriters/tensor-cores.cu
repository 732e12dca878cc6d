// Sums of products in many spellings. The data are small integers, so every order gives the same bits.
// RUN: %rewritten %s --only=tensor-cores --allow=reorder --allow=approximate '--build=-arch=compute_90a %if gpu %{-DON_GPU%}' '--build=-arch=compute_75' | %expect
// RUN: cuda-rewrite %s --arch=sm_90 --allow=reorder 2>&1 > /dev/null | grep -E "rewrite: .(plain|batched|gathered|bytes).:.*tensor-cores" | count 4
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
// CHECK: #include <cuda_fp16.h>
// CHECK-NEXT: #include "cuda_rewrite_mma.cuh"
// CHECK-NOT: #include
// CHECK-NOT: --allow=approximate
#define ROW int(blockIdx.y * blockDim.y + threadIdx.y)
#define COLUMN int(blockIdx.x * blockDim.x + threadIdx.x)

// CHECK: ::cuda_rewrite::kHalf,{{[[:space:]]+}}kIsAligned ? ::cuda_rewrite::kStridedAlongDepth
// CHECK: kIsAligned ? ::cuda_rewrite::kStridedAlongIndex
__global__ void plain(const __half *a, const __half *b, float *c, int m, int n, int k) {
  const int row = ROW, column = COLUMN;
  if (row >= m || column >= n)
    return;
  float sum = 0;
  for (int i = 0; i < k; ++i)
    sum += __half2float(a[row * k + i]) * __half2float(b[i * n + column]);
  c[row * n + column] = sum;
}

// A batch, with the first operand transposed, a scale in the loop, and the sum in memory.
template <class T> __global__ void batched(const T *a, const T *b, float *c, int m, int n, int k, float alpha) {
  const int row = ROW, column = COLUMN, item = blockIdx.z;
  if (row < m && column < n)
    for (int i = 0; i < k; ++i) {
      const float left = a[(item * k + i) * m + row], right = b[(item * n + column) * k + i];
      c[(item * m + row) * n + column] -= alpha * left * right;
    }
}

namespace layers {
// Gathered rows, quantised weights with a scale for each column, and a bias.
// CHECK: gathered_tensor(
// CHECK: kIsAligned ? ::cuda_rewrite::kCopiedAlongDepth
__global__ void gathered(const __half *__restrict__ x, const int *__restrict__ rows, const int8_t *__restrict__ w, const float *__restrict__ scale,
                         __half *__restrict__ y, int m, int n, int k) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at >= m * n)
    return;
  const int row = at / n, column = at % n;
  const __half *source = x + (size_t)rows[row] * k;
  float sum = scale[column];
  for (int i = 0; i < k; ++i)
    sum = fmaf(source[i], w[column * k + i] * scale[column], sum);
  y[at] = __float2half(fmaxf(sum, 0));
}
} // namespace layers

__global__ void bytes(const uint8_t *a, const int8_t *b, int *c, int m, int n, int k) {
  const int row = ROW, column = COLUMN;
  int sum = 0;
  if (row < m && column < n) {
    for (int i = 0; i < k; ++i)
      sum += a[row * k + i] * b[i * n + column];
    c[row * n + column] = sum >> 1;
  }
}

// CHECK: ::cuda_rewrite::kTf32
__global__ void single(const float *a, const float *b, float *c, int m, int n, int k) {
  const int row = ROW, column = COLUMN;
  if (row >= m || column >= n)
    return;
  float sum = 0;
  for (int i = 0; i < k; ++i)
    sum = sum + a[row * k + i] * b[i * n + column];
  c[row * n + column] = sum;
}

// An infinite weight must not reach the outputs that skip it.
// CHECK: ::cuda_rewrite::readIf(
// CHECK: middleTakes
__global__ void convolve(const __half *__restrict__ in, const __half *__restrict__ w, float *__restrict__ out, int channels, int filters, int side) {
  const int x = COLUMN, y = ROW, filter = blockIdx.z;
  if (x >= side || y >= side || filter >= filters)
    return;
  float sum = 0;
  for (int c = 0; c < channels; ++c)
    for (int dy = -1; dy <= 1; ++dy) {
      if (y + dy < 0 || y + dy >= side)
        continue;
      for (int dx = -1; dx <= 1; ++dx)
        if (x + dx >= 0 && x + dx < side)
          sum += (float)in[(c * side + y + dy) * side + x + dx] * (float)w[((filter * channels + c) * 3 + dy + 1) * 3 + dx + 1];
    }
  out[(filter * side + y) * side + x] = sum;
}

__global__ void padded(const __half *__restrict__ in, const __half *__restrict__ w, float *__restrict__ out, int channels, int filters, int length) {
  const int filter = COLUMN, t = ROW;
  if (filter >= filters || t >= length)
    return;
  float sum = 0;
  for (int tap = 0; tap < 5; ++tap)
    for (int c = 0; c < channels; ++c) {
      float value = 0;
      if (t + tap >= 2 && t + tap - 2 < length)
        value = in[(t + tap - 2) * channels + c];
      sum += value * __half2float(w[(tap * channels + c) * filters + filter]);
    }
  out[t * filters + filter] = sum;
}

// The mean of no terms is 0, though their scale is infinite.
template <class T> __device__ float toFloat(T value) { return value; }
__global__ void mean(const __half *a, const __half *b, float *c, int n, int length) {
  const int row = ROW, column = COLUMN;
  const float share = 1.0f / length;
  float sum = 0;
  for (int i = 0; i < n; ++i)
    if (i < length)
      sum += toFloat(a[row * n + i]) * toFloat(b[i * n + column]) * share / 8;
  c[row * n + column] = sum;
}

__global__ void causal(const __half *a, const __half *b, float *c, int n) {
  const int row = ROW, column = COLUMN;
  float sum = 0;
  for (int i = 0; i < n; ++i)
    // CHECK: :[[#@LINE+1]]: refused: whether a term counts depends on both
    if (i + column <= row)
      sum += (float)a[row * n + i] * (float)b[i * n + column];
  c[row * n + column] = sum;
}
__global__ void wraps(const int8_t *a, const int8_t *b, int *c, int n) {
  const int row = ROW, column = COLUMN;
  long sum = 0;
  for (int i = 0; i < n; ++i)
    // CHECK: :[[#@LINE+1]]: refused: the term is not a product
    sum += (unsigned)(a[row * n + i] * b[i * n + column]);
  c[row * n + column] = sum >> 32;
}
__global__ void wide(const short *a, const int8_t *b, int *c, int n) {
  const int row = ROW, column = COLUMN;
  int sum = 0;
  for (int i = 0; i < n; ++i)
    // CHECK: :[[#@LINE+1]]: refused: tensor cores multiply only integers of 8 bits
    sum += a[row * n + i] * b[i * n + column];
  c[row * n + column] = sum;
}

constexpr int kCount = 24000;
template <class T> T *filled(int range, int least) {
  T *data;
  cudaMallocManaged(&data, kCount * sizeof(T));
  for (int i = 0; i < kCount; ++i)
    data[i] = T(float(rand() % range + least));
  return data;
}
template <class T> void show(const T *data) {
  cudaDeviceSynchronize();
  unsigned hash = 0;
  for (int i = 0; i < kCount; ++i)
    hash = hash * 31 + (std::isfinite(float(data[i])) ? int(float(data[i]) * 4) : 7 + std::isnan(float(data[i])));
  printf("%u\n", hash);
}

// CHECK-COUNT-3: ran {{.*}}: batched bytes convolve gathered mean padded plain single
int main(int one, char **) {
  __half *a = filled<__half>(9, -4), *b = filled<__half>(7, -3), *y = filled<__half>(1, 0);
  __nv_bfloat16 *p = filled<__nv_bfloat16>(9, -4), *q = filled<__nv_bfloat16>(7, -3);
  float *f = filled<float>(9, -4), *g = filled<float>(5, 1), *c = filled<float>(1, 0);
  uint8_t *u = filled<uint8_t>(256, 0);
  int8_t *s = filled<int8_t>(256, -128), *small = filled<int8_t>(7, -3);
  int *rows = filled<int>(50, 0), *sums = filled<int>(1, 0);
  const dim3 block(16, 16);
  // Aligned with ragged tiles, and unaligned.
  for (const int odd : {0, one}) {
    const int m = 72 + odd, n = 80 + 3 * odd, k = 144 - 5 * odd;
    const dim3 grid((n + 15) / 16, (m + 15) / 16);
    plain<<<grid, block>>>(a, b, c, m, n, k);
    show(c);
    batched<<<dim3(grid.x, grid.y, 2), block>>>(p, q, c, m, n, k, 0.5f);
    show(c);
    layers::gathered<<<(m * n + 255) / 256, 256>>>(a, rows, small, g, y, m, n, k);
    show(y);
    bytes<<<grid, block>>>(u, s, sums, m, n, k);
    show(sums);
    single<<<grid, block>>>(f, g, c, m, n, k);
    show(c);
  }
  // A block takes several of the widest tiles, on the CPU backend's eight SMs.
  layers::gathered<<<33, 256>>>(a, rows, small, g, y, 2100 * one, 4 * one, 136 * one);
  show(y);
#ifdef ON_GPU
  // Deep enough for tensor maps, which the CPU backend does not run.
  plain<<<dim3(2, 2), block>>>(a, b, c, 21 * one, 24 * one, 1000 * one);
  show(c);
  single<<<dim3(2, 2), block>>>(f, g, c, 21 * one, 23 * one, 1000 * one);
  show(c);
#endif
  padded<<<dim3(2, 3), block>>>(a, b, c, 7 * one, 24 * one, 40 * one);
  show(c);
  for (const int length : {0, 8}) {
    mean<<<1, block>>>(a, b, c, 16 * one, length);
    show(c);
  }
  wraps<<<1, block>>>(s, s, sums, 16 * one);
  show(sums);
  causal<<<1, block>>>(a, b, c, 16 * one);
  wide<<<1, block>>>(filled<short>(999, 0), s, sums, 16 * one);
  show(sums);
  b[0] = __float2half(INFINITY);
  convolve<<<dim3(1, 1, 18), block>>>(a, b, c, 9 * one, 18 * one, 11 * one);
  show(c);
}
