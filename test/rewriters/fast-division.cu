// Every quotient and remainder stays the same, at the ends of each type too.
// RUN: %rewritten %s --only=fast-division '--build=-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror' | FileCheck %s
#include <climits>
#include <cstdint>
#include <cstdio>

__device__ int rowOf(int index, int width) { return index / width; }

// CHECK-LABEL: signs_fastdiv(
// CHECK: out[3 * i] = divideInt(value, d, dInverse);
// CHECK: remainderInt(value, d, dInverse)
__global__ void signs(const long long *values, long long *out, int d) {
  int i = threadIdx.x, value = values[i];
  out[3 * i] = value / d;
  out[3 * i + 1] = value % d;
  out[3 * i + 2] = rowOf(value, d) + 1ll + value / (i + 1);
}

// CHECK-LABEL: bits_fastdiv(
// CHECK: value = divideUnsigned(value, d, dInverse);
__global__ void bits(const long long *values, long long *out, unsigned d) {
  unsigned i = threadIdx.x, value = values[i];
  out[3 * i] = value % d;
  value /= d;
  out[3 * i + 1] = value;
  short small = values[i];
  small %= (int)(d - d / 2 + 1);
  out[3 * i + 2] = small;
}

// CHECK-LABEL: wide_fastdiv(
// CHECK: divideLong(
// CHECK: remainderSize(
__global__ void wide(const long long *values, long long *out, int64_t d, size_t e) {
  int i = threadIdx.x;
  out[3 * i] = max((int64_t)values[i] / d, (int64_t)-5);
  out[3 * i + 1] = (size_t)values[i] % e;
  out[3 * i + 2] = e == 0 ? 0 : values[i] % (d * 2);
}

// A divisor of 0 that nothing divides by is no reason to run the original.
__global__ void guarded(long long *out, int d) {
  if (d > 0)
    out[threadIdx.x] = out[threadIdx.x] % d;
}

// CHECK: :[[@LINE+1]]: refused: the kernel has no integer division whose divisor the launcher can compute
__global__ void loaded(long long *out, const long long *d) { out[threadIdx.x] /= d[3]; }

int main() {
  constexpr int n = 64;
  const long long edges[] = {0, 1, -1, 7, -7, INT_MAX, INT_MIN, UINT_MAX, 1ll << 32, LLONG_MAX, LLONG_MIN};
  long long *values, *out;
  cudaMallocManaged(&values, n * sizeof *values);
  cudaMallocManaged(&out, 3 * n * sizeof *out);
  for (int i = 0; i < n; ++i)
    values[i] = i < 11 ? edges[i] : (long long)(i * 0x9e3779b97f4a7c15ull) >> (i - 5);
  const auto print = [&] {
    cudaDeviceSynchronize();
    unsigned long long hash = 0;
    for (int i = 0; i < 3 * n; ++i)
      hash = hash * 31 + out[i];
    printf("%llx\n", hash);
  };
  for (long long d : {1ll, 2ll, 3ll, 7ll, 641ll, 65536ll, 65537ll, (1ll << 30) + 1, 0x7fffffffll, -3ll, 0xfffffff1ll}) {
    signs<<<1, n>>>(values, out, d);
    print();
    bits<<<1, n>>>(values, out, d);
    print();
    wide<<<1, n>>>(values, out, d, d);
    print();
  }
  guarded<<<1, n>>>(out, 0);
  loaded<<<1, n>>>(out, values);
  print();
}
// CHECK: ran []: bits guarded signs wide{{$}}
