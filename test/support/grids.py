"""Print a program of seeded random kernels, with their launches.

Usage: grids.py SEED COUNT exact|reorder [FAMILY...]

Each case prints a hash of all of its buffers, which are exactly as large as it needs. For `reorder`
the data are small whole numbers, whose sums do not depend on their order.
"""

import random
import sys

from cooperative import CooperativeCase

PRELUDE = """#include <cstdio>
#include <cstring>
#include <vector>
#define AT(p, r, c, pitch) (p)[(r) * (pitch) + (c)]
#define BARRIER __syncthreads()
#ifdef OTHER
#define RADIUS 1
#define LIMIT 1 << 1
typedef short narrow;
#else
#define RADIUS 2
#define LIMIT 1 << 2
typedef signed char narrow;
#endif
#ifndef GAIN
#define GAIN 1 + 1
#endif
template <class T> __device__ T scaled(T v) { return v * 2; }
namespace maths {
template <class T> __device__ T scaled(T v) { return v * 3; }
}
template <class T> __device__ T exchange(T *line, T v, int own, int other) {
  line[own] = v;
  __syncthreads();
  v = line[other];
  __syncthreads();
  return v;
}
static unsigned long long state = 1, hash;
static std::vector<std::pair<void *, size_t>> buffers;
static __device__ __forceinline__ int flat(int r, int c, int pitch) { return r * pitch + c; }
static __device__ int clampTo(int v, int n) { return v < 0 ? 0 : v >= n ? n - 1 : v; }
template <class T> __device__ T &cellOf(T *p, int r, int c, int pitch) { return p[r * pitch + c]; }
template <class T> __device__ T valueOf(const T *p, long row, int col, int n) {
  const T *line = p + row * n;
  if (col < 0) return 0;
  return line[col];
}
template <class T> __device__ void put(T &to, T v, int row) { T sum = v; sum += row; to = sum; }
template <class T> void fill(T *device, size_t count) {
  std::vector<T> values(count);
  for (T &value : values) {
    state = state * 6364136223846793005 + 1442695040888963407;
    value = T((state >> 40) % 7) + (FRACTIONS ? T((state >> 50) % 1000 / 1001.0) : T(0));
  }
  cudaMemcpy(device, values.data(), count * sizeof(T), cudaMemcpyHostToDevice);
  buffers.emplace_back(device, count * sizeof(T));
}
// The analysis cannot follow a pointer through this.
template <class T> T *hidden(T *pointer) { static T *volatile slot; slot = pointer; return slot; }
static void report(const char *name) {
  hash = cudaGetLastError() != cudaSuccess;
  for (auto [device, size] : buffers) {
    std::vector<unsigned char> bytes(size);
    cudaMemcpy(bytes.data(), device, size, cudaMemcpyDeviceToHost);
    for (unsigned char byte : bytes) hash = (hash ^ byte) * 1099511628211;
    cudaFree(device);
  }
  buffers.clear();
  printf("%s %llx %d\\n", name, hash, int(cudaDeviceSynchronize()));
}
"""
FAMILIES = ["product", "transpose", "rows", "rows", "stencil", "atomics", "elementwise"]
FAMILIES += ["scans", "steps", "walks", "digits", "tiles", "nests", "blocks", "blocks"]
# A build that the rewrites do not see.
OTHER_CONFIGURATION = ["-DOTHER", "-DGAIN=3"]


def program(seed, count, level, families):
    cases = [CooperativeCase(random.Random(f"{seed} {n}"), f"case{n}") for n in range(count)]
    kernels = [case.text(families[number % len(families)]) for number, case in enumerate(cases)]
    calls = "".join(f"  run_{case.name}();\n" for case in cases)
    return (
        f"#define FRACTIONS {int(level == 'exact')}\n{PRELUDE}\n{''.join(kernels)}"
        f"int main() {{\n{calls}}}\n"
    )


if __name__ == "__main__":
    print(program(sys.argv[1], int(sys.argv[2]), sys.argv[3], sys.argv[4:] or FAMILIES))
