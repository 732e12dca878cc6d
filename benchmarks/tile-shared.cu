#include "benchmark.h"

__global__ void sgemm(int m, int n, int k, float alpha, const float *a, const float *b, float beta,
                      float *c) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  const int column = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < m && column < n) {
    float sum = 0.0f;
    for (int i = 0; i < k; ++i)
      sum += a[row * k + i] * b[i * n + column];
    c[row * n + column] = alpha * sum + beta * c[row * n + column];
  }
}

__global__ void minPlus(const int *from, const int *to, int *shortest, int n) {
  const int pair = blockIdx.x * blockDim.x + threadIdx.x;
  if (pair >= n * n)
    return;
  const int source = pair % n;
  const int target = pair / n;
  int best = 1 << 30;
  for (int via = 0; via < n; via++)
    best = min(best, from[source * n + via] + to[via * n + target]);
  shortest[source * n + target] = best;
}

#define AT(matrix, row, column, pitch) (matrix)[(size_t)(row) * (pitch) + (column)]

template <class Real>
__global__ void distances(const Real *points, const Real *centres, Real *out, size_t count,
                          size_t dimensions) {
  const size_t p = threadIdx.x + blockDim.x * blockIdx.x;
  const size_t c = threadIdx.y + blockDim.y * blockIdx.y;
  if (p >= count || c >= count)
    return;
  for (size_t d = 0; d < dimensions; d += 1) {
    const Real gap = AT(points, p, d, dimensions) - AT(centres, c, d, dimensions);
    AT(out, p, c, count) += gap * gap;
  }
}

struct Matrix {
  float *elements;
  int pitch;
  __device__ float &operator()(int row, int column) const { return elements[row * pitch + column]; }
};

__global__ void throughViews(Matrix a, Matrix b, Matrix c, int n, bool isTurned) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int k = 0; k < n; ++k)
    sum += (isTurned ? a(k, row) : a(row, k)) * b(k, column);
  c(row, column) = sum;
}

__device__ float dot(const float *x, const float *y, int count, int stride) {
  float sum = 0;
  for (int left = count; left > 0; --left, y += stride)
    sum += *x++ * *y;
  return sum;
}

__global__ void batched(const float *a, const float *b, float *c, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int batch = i / (n * n);
  c[i] = dot(a + (batch * n + i / n % n) * n, b + batch * n * n + i % n, n, n);
}

__global__ void convolutionLayer(const float *in, const float *weights, float *out, int channels,
                                 int side, int taps) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  const int filter = blockIdx.z;
  const int width = side - taps + 1;
  if (x >= width || y >= width)
    return;
  float sum = 0;
  for (int c = 0; c < channels; ++c)
    for (int p = 0; p < taps; ++p)
      for (int q = 0; q < taps; ++q)
        sum += in[(c * side + y + p) * side + x + q] *
               weights[((filter * channels + c) * taps + p) * taps + q];
  out[(filter * width + y) * width + x] = sum;
}

int main() {
  using namespace benchmark;
  constexpr int n = 4096;
  const dim3 grid(n / 32, n / 32);
  const dim3 block(32, 32);
  const float *a = input<float>(n * n);
  const float *b = input<float>(n * n);
  float *c = output<float>(n * n);
  measure("SGEMM 4096²", c, n * n, [&] { sgemm<<<grid, block>>>(n, n, n, 1.0f, a, b, 0.0f, c); });
  const int *from = input<int>(n * n);
  const int *to = input<int>(n * n);
  int *shortest = output<int>(n * n);
  measure("min-plus, int, flat index", shortest, n * n,
          [&] { minPlus<<<n * n / 256, 256>>>(from, to, shortest, n); });
  const double *points = input<double>(n * 1024);
  const double *centres = input<double>(n * 1024);
  double *out = output<double>(n * n);
  measure("distances, double, macro", out, n * n,
          [&] { distances<<<grid, block>>>(points, centres, out, n, 1024); });
  measure("either layout, through a struct", c, n * n, [&] {
    throughViews<<<grid, block>>>({const_cast<float *>(a), n}, {const_cast<float *>(b), n}, {c, n},
                                  n, false);
  });
  measure("batched, flat index, stepping helper", c, n * n,
          [&] { batched<<<n * n / 256, 256>>>(a, b, c, 512); });
  measure("convolution layer, 3×3", c, 128 * 256 * 256,
          [&] { convolutionLayer<<<dim3(8, 32, 128), dim3(32, 8)>>>(a, b, c, 128, 258, 3); });
}
