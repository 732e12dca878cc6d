#include "benchmark.h"

__global__ void alternate(const float *in, float *out, float even, float odd) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i % 2 == 0)
    out[i] = powf(in[i], even) * erfcf(in[i] * even);
  else
    out[i] = powf(in[i], odd) * erfcf(in[i] * odd);
}

int main() {
  using namespace benchmark;
  constexpr int n = 1 << 26;
  const float *in = input<float>(n);
  float *out = output<float>(n);
  measure("alternating lanes, 2²⁶", out, n,
          [&] { alternate<<<n / 256, 256>>>(in, out, 1.5f, 2.5f); });
}
