#include "benchmark.h"

__global__ void transpose(const float *in, float *out, int rows, int columns) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < rows && column < columns)
    out[column * rows + row] = in[row * columns + column];
}

__global__ void turnAndScale(double *to, const double *from, double factor, unsigned n) {
  const unsigned element = blockIdx.x * blockDim.x + threadIdx.x;
  if (element >= n * n)
    return;
  const double value = from[element];
  to[element % n * n + element / n] = factor * value + 1.0;
}

template <class T>
__global__ void channelsLast(const T *planes, T *pixels, int channels, int area) {
  const int pixel = threadIdx.x + blockIdx.x * 32;
  const int channel = threadIdx.y + blockIdx.y * 32;
  const T *plane = planes + (size_t(blockIdx.z) * channels + channel) * area;
  if (pixel < area && channel < channels)
    pixels[(size_t(blockIdx.z) * area + pixel) * channels + channel] = max(plane[pixel], T(16));
}

__global__ void byTileRows(float *out, const float *in) {
  const int x = blockIdx.x * 32 + threadIdx.x;
  const int y = blockIdx.y * 32 + threadIdx.y;
  const int side = gridDim.x * 32;
  for (int down = 0; down < 32; down += blockDim.y)
    out[x * side + y + down] = in[(y + down) * side + x];
}

__global__ void permute(const float *in, float *out, int channels, int height, int width) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int x = i % width;
  const int y = i / width % height;
  const int channel = i / (width * height) % channels;
  const int image = i / (width * height * channels);
  out[((image * height + y) * width + x) * channels + channel] = in[i];
}

int main() {
  using namespace benchmark;
  constexpr int n = 8192;
  const float *in = input<float>(n * n);
  float *out = output<float>(n * n);
  measure("transpose 8192²", out, n * n,
          [&] { transpose<<<dim3(n / 32, n / 32), dim3(32, 32)>>>(in, out, n, n); });
  const double *from = input<double>(n * n);
  double *to = output<double>(n * n);
  measure("scaled, double, flat index", to, n * n,
          [&] { turnAndScale<<<n * n / 256, 256>>>(to, from, 0.5, n); });
  const int *planes = input<int>(n * n);
  int *pixels = output<int>(n * n);
  measure("channels last, int, batched", pixels, n * n, [&] {
    channelsLast<<<dim3(16384 / 32, 256 / 32, 16), dim3(32, 32)>>>(planes, pixels, 256, 16384);
  });
  measure("a block walks its tile", out, n * n,
          [&] { byTileRows<<<dim3(n / 32, n / 32), dim3(32, 8)>>>(out, in); });
  measure("four digits of a flat index", out, n * n,
          [&] { permute<<<n * n / 256, 256>>>(in, out, 256, 128, 128); });
}
