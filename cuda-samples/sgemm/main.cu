// The SGEMM ladder: C = A * B for row-major matrices. Each rung is a header in this folder.
// Usage: sgemm_ladder [--only RUNG]... [N | MxNxK]...
#include "../ladder.h"
#include "coalesced.cuh"
#include "cpu.h"
#include "naive.cuh"
#include "shared_tiles.cuh"
#include "thread_tiles_1d.cuh"
#include "thread_tiles_2d.cuh"
#include "vectorised.cuh"
#include "warp_tiles.cuh"
#ifdef WITH_CUTE
#include "cute.cuh"
#endif
#if __has_include("rewritten/sgemm.cuh")
#include "rewritten/sgemm.cuh"
#endif
#ifdef WITH_CUBLAS
#include "vendor.h"
#endif

#include <chrono>

using Multiply = void(int m, int n, int k, const float *a, const float *b, float *c);

static sample::Rungs<Multiply> gpuRungs() {
  sample::Rungs<Multiply> rungs = {
      {"naive", "sgemm/naive.cuh", "naive::sgemm", naive::multiply},
      {"coalesced", "sgemm/coalesced.cuh", "coalesced::sgemm", coalesced::multiply},
      {"shared-tiles", "sgemm/shared_tiles.cuh", "shared_tiles::sgemm", shared_tiles::multiply},
      {"thread-tiles-1d", "sgemm/thread_tiles_1d.cuh", "thread_tiles_1d::sgemm",
       thread_tiles_1d::multiply},
      {"thread-tiles-2d", "sgemm/thread_tiles_2d.cuh", "thread_tiles_2d::sgemm",
       thread_tiles_2d::multiply},
      {"vectorised", "sgemm/vectorised.cuh", "vectorised::sgemm", vectorised::multiply},
      {"warp-tiles", "sgemm/warp_tiles.cuh", "warp_tiles::sgemm", warp_tiles::multiply},
  };
#ifdef WITH_CUTE
  rungs.push_back({"cute", "sgemm/cute.cuh", "in_cute::sgemm", in_cute::multiply});
#endif
#if __has_include("rewritten/sgemm.cuh")
  rungs.push_back({"rewritten", "rewritten/sgemm.cuh", "rewritten::sgemm", rewritten::multiply});
#endif
#ifdef WITH_CUBLAS
  if (cublas::isAvailable())
    rungs.push_back({"cublas", "sgemm/vendor.h", "cublasSgemm", cublas::multiply});
#endif
  return rungs;
}

int main(int argc, char **argv) {
  // One core would take many seconds beyond this.
  constexpr double kMostCpuFlops = 2.0 * 1024 * 1024 * 1024;
  const sample::Rung<Multiply> onCpu = {"cpu", "sgemm/cpu.h", "cpu::multiply", cpu::multiply};
  const sample::Rungs<Multiply> rungs = gpuRungs();
  sample::Names names = sample::namesOf(rungs);
  names.insert(names.begin(), onCpu.name);
  const sample::Options options(argc, argv, 3, names);

  int status = 0;
  for (const sample::Size &size : options.sizes()) {
    const int m = size[0], n = size[1], k = size[2];
    const std::vector<float> a = sample::randomFloats(m * k, 1);
    const std::vector<float> b = sample::randomFloats(k * n, 2);
    const sample::Work work = {2.0 * m * n * k, 4.0 * (m * k + k * n + m * n)};
    sample::Job<float> job("sgemm", size, m * n, work);
    const auto reference = [&](int index) {
      double sum = 0;
      for (int i = 0; i < k; ++i)
        sum += double(a[index / n * k + i]) * b[i * n + index % n];
      return sum;
    };
    job.expect(reference, 1e-6 * k, k);

    if (options.wants(onCpu.name) && work.flops > kMostCpuFlops) {
      std::fprintf(stderr, "note: the CPU's rung stops at 1024x1024x1024\n");
    } else if (options.wants(onCpu.name)) {
      std::vector<float> c(m * n);
      onCpu.launch(m, n, k, a.data(), b.data(), c.data()); // To warm up.
      const auto start = std::chrono::steady_clock::now();
      onCpu.launch(m, n, k, a.data(), b.data(), c.data());
      const std::chrono::duration<float, std::milli> elapsed =
          std::chrono::steady_clock::now() - start;
      status |= job.judge(onCpu, elapsed.count(), c);
    }
    const sample::DeviceArray<float> deviceA(a);
    const sample::DeviceArray<float> deviceB(b);
    status |= job.climb(rungs, options, m, n, k, deviceA.data(), deviceB.data());
  }
  return status;
}
