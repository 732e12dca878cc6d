// The half-precision ladder: C = A * B for row-major matrices, summed in float.
// Usage: hgemm_ladder [--only RUNG]... [N | MxNxK]...
#include "../ladder.h"
#include "naive.cuh"
#include "wmma.cuh"
#if __has_include("rewritten/hgemm.cuh")
#include "rewritten/hgemm.cuh"
#endif
#ifdef WITH_CUBLAS
#include "../sgemm/vendor.h"
#endif

using Multiply = void(int m, int n, int k, const __half *a, const __half *b, float *c);

static sample::Rungs<Multiply> gpuRungs() {
  sample::Rungs<Multiply> rungs = {
      {"naive", "hgemm/naive.cuh", "naive::hgemm", naive::multiply},
      {"wmma", "hgemm/wmma.cuh", "fragments::hgemm", fragments::multiply},
  };
#if __has_include("rewritten/hgemm.cuh")
  rungs.push_back({"rewritten", "rewritten/hgemm.cuh", "rewritten::hgemm", rewritten::multiply});
#endif
#ifdef WITH_CUBLAS
  if (cublas::isAvailable())
    rungs.push_back({"cublas", "sgemm/vendor.h", "cublasGemmEx", cublas::multiplyHalves});
#endif
  return rungs;
}

static std::vector<__half> randomHalves(size_t count, uint64_t seed) {
  const std::vector<float> values = sample::randomFloats(count, seed);
  return {values.begin(), values.end()};
}

int main(int argc, char **argv) {
  const sample::Rungs<Multiply> rungs = gpuRungs();
  const sample::Options options(argc, argv, 3, sample::namesOf(rungs));
  int status = 0;
  for (const sample::Size &size : options.sizes()) {
    const int m = size[0], n = size[1], k = size[2];
    const std::vector<__half> a = randomHalves(m * k, 1), b = randomHalves(k * n, 2);
    sample::Job<float> job("hgemm", size, m * n,
                           {2.0 * m * n * k, 2.0 * (m * k + k * n) + 4.0 * m * n});
    const auto reference = [&](int index) {
      double sum = 0;
      for (int i = 0; i < k; ++i)
        sum += double(__half2float(a[index / n * k + i])) * __half2float(b[i * n + index % n]);
      return sum;
    };
    job.expect(reference, 1e-6 * k, k);
    const sample::DeviceArray<__half> deviceA(a), deviceB(b);
    status |= job.climb(rungs, options, m, n, k, deviceA.data(), deviceB.data());
  }
  return status;
}
