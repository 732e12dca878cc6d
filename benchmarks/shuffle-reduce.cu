#include "benchmark.h"

constexpr int kThreads = 256;

__global__ void blockSums(const float *in, float *out, int n) {
  __shared__ float partial[kThreads];
  const unsigned thread = threadIdx.x;
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  partial[thread] = i < n ? in[i] : 0.0f;
  __syncthreads();
  for (unsigned stride = 1; stride < blockDim.x; stride *= 2) {
    if (thread % (2 * stride) == 0)
      partial[thread] += partial[thread + stride];
    __syncthreads();
  }
  if (thread == 0)
    out[blockIdx.x] = partial[0];
}

__global__ void blockMaxima(const int *values, int *maxima) {
  extern __shared__ int best[];
  best[threadIdx.x] = values[blockIdx.x * blockDim.x + threadIdx.x];
  __syncthreads();
  for (int gap = 1; gap < blockDim.x; gap <<= 1) {
    const int slot = 2 * gap * threadIdx.x;
    if (slot < blockDim.x)
      best[slot] = max(best[slot], best[slot + gap]);
    __syncthreads();
  }
  if (threadIdx.x == 0)
    maxima[blockIdx.x] = best[0];
}

__global__ void blockEnergies(const double *samples, double *energies) {
  __shared__ double squares[kThreads];
  const double sample = samples[blockIdx.x * kThreads + threadIdx.x];
  squares[threadIdx.x] = sample * sample;
  __syncthreads();
  for (int half = kThreads / 2; half > 0; half /= 2) {
    if (threadIdx.x < half)
      squares[threadIdx.x] = squares[threadIdx.x] + squares[threadIdx.x + half];
    __syncthreads();
  }
  if (threadIdx.x == 0)
    energies[blockIdx.x] = squares[0];
}

__global__ void blockMinima(const double *costs, double *minima, size_t n) {
  __shared__ double least[kThreads];
  const size_t i = threadIdx.x + size_t(blockIdx.x) * kThreads;
  least[threadIdx.x] = i < n ? costs[i] : 1e300;
  for (int reach = 1; reach < kThreads; reach <<= 1) {
    __syncthreads();
    if (threadIdx.x % (reach * 2) == 0)
      least[threadIdx.x] = fmin(least[threadIdx.x], least[threadIdx.x + reach]);
  }
  if (threadIdx.x == 0)
    minima[blockIdx.x] = least[0];
}

__global__ void blockFlags(const unsigned *flags, unsigned *merged, unsigned n) {
  __shared__ unsigned seen[kThreads];
  const unsigned own = threadIdx.x;
  const unsigned i = blockDim.x * blockIdx.x + own;
  seen[own] = i < n ? flags[i] : 0;
  for (unsigned span = 2; span <= blockDim.x; span *= 2) {
    __syncthreads();
    if (own % span == 0)
      seen[own] ^= seen[own + span / 2];
  }
  if (own == 0)
    merged[blockIdx.x] = seen[0];
}

int main() {
  using namespace benchmark;
  constexpr int n = 1 << 26;
  constexpr int blocks = n / kThreads;
  const float *in = input<float>(n);
  float *out = output<float>(blocks);
  measure("block sums of 2²⁶ floats", out, blocks,
          [&] { blockSums<<<blocks, kThreads>>>(in, out, n); });
  const int *values = input<int>(n);
  int *maxima = output<int>(blocks);
  measure("maxima, int, strided index", maxima, blocks,
          [&] { blockMaxima<<<blocks, kThreads, kThreads * sizeof(int)>>>(values, maxima); });
  const double *samples = input<double>(n);
  double *energies = output<double>(blocks);
  measure("energies, double, halving", energies, blocks,
          [&] { blockEnergies<<<blocks, kThreads>>>(samples, energies); });
  measure("minima, double, barrier first", energies, blocks,
          [&] { blockMinima<<<blocks, kThreads>>>(samples, energies, n); });
  const unsigned *flags = input<unsigned>(n);
  unsigned *merged = output<unsigned>(blocks);
  measure("parities, unsigned, doubling span", merged, blocks,
          [&] { blockFlags<<<blocks, kThreads>>>(flags, merged, n); });
}
