// What the benchmarks share: random input, timing with a cold cache, and one line for each result.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <type_traits>
#include <vector>

namespace benchmark {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) {
    std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
    std::exit(2);
  }
}

/// Floating-point numbers in [0, 1), and integers in [0, 256).
template <class T> T *input(size_t count) {
  // They repeat after a prime number of elements, so that no two rows are alike.
  constexpr size_t kPeriod = 1000003;
  static uint64_t state = 1;
  std::vector<T> values(std::min(count, kPeriod));
  for (T &value : values) {
    state = state * 6364136223846793005 + 1442695040888963407;
    value = std::is_integral_v<T> ? T(state >> 56) : T(double(state >> 40) / (1 << 24));
  }
  T *device = nullptr;
  check(cudaMalloc(&device, count * sizeof(T)));
  check(cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  for (size_t done = kPeriod; done < count; done *= 2)
    check(cudaMemcpy(device + done, device, std::min(done, count - done) * sizeof(T),
                     cudaMemcpyDeviceToDevice));
  return device;
}

__device__ inline float gelu(float x) { return 0.5f * x * (1 + erff(x * 0.70710678f)); }

template <class T> T *output(size_t count) {
  T *device = nullptr;
  check(cudaMalloc(&device, count * sizeof(T)));
  return device;
}

/// Prints the name, the median time in milliseconds, a hash of the result's bits, and a weighted
/// sum of it. The result is zeroed before each run.
template <class T, class Launch>
void measure(const char *name, T *result, size_t count, Launch launch) {
  constexpr size_t kMoreThanTheCache = size_t{256} << 20;
  constexpr size_t kMostRuns = 21;
  constexpr float kEnoughMs = 150;
  static char *const evictor = output<char>(kMoreThanTheCache);
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  std::vector<float> times;
  for (float spent = 0; times.size() < 2 || (times.size() <= kMostRuns && spent < kEnoughMs);
       spent += times.back()) {
    check(cudaMemset(result, 0, count * sizeof(T)));
    check(cudaMemset(evictor, 0, kMoreThanTheCache));
    check(cudaEventRecord(start));
    launch();
    check(cudaGetLastError());
    check(cudaEventRecord(stop));
    check(cudaEventSynchronize(stop));
    check(cudaEventElapsedTime(&times.emplace_back(), start, stop));
  }
  times.erase(times.begin()); // It warmed up.
  std::sort(times.begin(), times.end());

  std::vector<T> values(count);
  check(cudaMemcpy(values.data(), result, count * sizeof(T), cudaMemcpyDeviceToHost));
  uint64_t hash = 0;
  double sum = 0;
  for (size_t index = 0; index < count; ++index) {
    uint64_t bits = 0;
    std::copy_n(reinterpret_cast<const char *>(&values[index]), sizeof(T),
                reinterpret_cast<char *>(&bits));
    hash = ((hash ^ bits) * 0x9E3779B97F4A7C15) ^ (hash >> 29);
    sum += std::abs(double(values[index])) * double(index % 7 + 1);
  }
  std::printf("%s\t%.5f\t%llx\t%.9g\n", name, times[times.size() / 2],
              static_cast<unsigned long long>(hash), sum);
}

} // namespace benchmark
