#include "benchmark.h"

__global__ void flipTiles(const float *in, float *out) {
  __shared__ float tile[32 * 32];
  const int first = blockIdx.x * 32 * 32;
  for (int y = threadIdx.y; y < 32; y += 8)
    tile[y * 32 + threadIdx.x] = in[first + y * 32 + threadIdx.x];
  __syncthreads();
  for (int y = threadIdx.y; y < 32; y += 8)
    out[first + y * 32 + threadIdx.x] = tile[threadIdx.x * 32 + y];
}

int main() {
  using namespace benchmark;
  constexpr int n = 1 << 26;
  const float *in = input<float>(n);
  float *out = output<float>(n);
  measure("flat tiles of 2²⁶ floats", out, n,
          [&] { flipTiles<<<n / (32 * 32), dim3(32, 8)>>>(in, out); });
}
