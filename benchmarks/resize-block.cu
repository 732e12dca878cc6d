#include "benchmark.h"

__global__ void add(const float *a, const float *b, float *sum) {
  sum[blockIdx.x] = a[blockIdx.x] + b[blockIdx.x];
}

int main() {
  using namespace benchmark;
  constexpr int n = 1 << 22;
  const float *a = input<float>(n);
  const float *b = input<float>(n);
  float *sum = output<float>(n);
  measure("2²² blocks of one thread", sum, n, [&] { add<<<n, 1>>>(a, b, sum); });
}
