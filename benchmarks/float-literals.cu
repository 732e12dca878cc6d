#include "benchmark.h"

__global__ void logisticMap(const float *seeds, float *out, int rounds) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float x = seeds[i];
  for (int round = 0; round < rounds; ++round)
    x = 2.5 * x * (1.0 - x);
  out[i] = x;
}

int main() {
  using namespace benchmark;
  constexpr int n = 1 << 24;
  const float *seeds = input<float>(n);
  float *out = output<float>(n);
  measure("64 rounds of a map, 2²⁴", out, n,
          [&] { logisticMap<<<n / 256, 256>>>(seeds, out, 64); });
}
