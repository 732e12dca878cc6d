// The launcher repeats parts of a kernel, where a name may stand for something else.
// RUN: %rewritten %s --only=vectorize,fuse-launches,fold-launches '--build=-DWIDE -Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror' | FileCheck %s --implicit-check-not="cuda-rewrite begin"
// RUN: cuda-rewrite %s --only=vectorize 2>&1 > /dev/null | FileCheck %s --check-prefix=REFUSED
#include <cstdio>
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

constexpr int N = 40;
typedef unsigned char Count;
namespace big {
constexpr int N = 90;
}

// REFUSED-DAG: `imported`: the launcher needs `N`, which would mean something else there
__global__ void imported(short *x) {
  using big::N;
  if (const int i = INDEX; i < N) x[i] += 1;
}

#define LIMIT N
// REFUSED-DAG: `expanded`: the launcher needs `N`, which would mean something else there
__global__ void expanded(short *x) {
  using big::N;
  if (const int i = INDEX; i < LIMIT) x[i] += 1;
}

constexpr int iEnd = 9;
#define JOIN(a, b) a##b
#define TAIL JOIN(i, End)
// REFUSED-DAG: `pasted`: the launcher needs `JOIN`, which would mean something else there
__global__ void pasted(short *x, int n) {
  if (const int i = INDEX; i < n - TAIL) x[i] += 1;
}

// REFUSED-DAG: `bounded`: the launcher needs `N`, which would mean something else there
__global__ void __launch_bounds__(N) bounded(short *x, int N) {
  if (const int i = INDEX; i < N) x[i] += 1;
}

// REFUSED-DAG: `aliased`: the launcher needs `Count`, which would mean something else there
__global__ void aliased(void *data, int n) {
  typedef short Count;
  if (const int i = INDEX; i < n) ((Count *)data)[i] += 1;
}

__device__ inline int narrow(int n) { return (Count)n; }
namespace app {
typedef short Count;
// REFUSED-DAG: `inlined`: the launcher needs `Count`, which would mean something else there
__global__ void inlined(short *x, int n) {
  if (const int i = INDEX; i < narrow(n)) x[i] += 1;
}
} // namespace app

namespace later {
// REFUSED-DAG: `ahead`: the launcher needs `N`, which would mean something else there
__global__ void ahead(short *x) {
  using big::N;
  if (const int i = INDEX; i < N) x[i] += 1;
}
using big::N;
} // namespace later

template <int kSide> constexpr int kArea = kSide * kSide;
// CHECK: cuda-rewrite begin launch_squared
__global__ void squared(short *x, int n) {
  constexpr int N = 3;
  if (const int i = INDEX; i < n * kArea<N>) x[i] += 1;
}

// Each of these pairs would be fused, but for a parameter that hides `N`, and for a new `MOST`.
__global__ void hides(double *x, int n, int N) {
  if (const int i = INDEX; i < n) x[2 * i] += N;
}
__global__ void hidden(double *x, int n) {
  if (const int i = INDEX; i < n && n < N) x[2 * i] *= 3;
}
#define MOST 10
__global__ void early(double *x, int n) {
  if (const int i = INDEX; i < n && n < MOST) x[2 * i] += 1;
}
#undef MOST
#define MOST 1000
__global__ void late(double *x, int n) {
  if (const int i = INDEX; i < n) x[2 * i] *= 3;
}

#ifdef WIDE
typedef long Real;
#else
typedef int Real;
#endif
// With WIDE, only the fallback is left, which has no use for the number of steps.
// CHECK: cuda-rewrite begin launch_step
__global__ void step(short *x, int t, int n) {
  if (const int i = INDEX; i < n) x[i] = (Real)x[i] * 2 + t;
}

int main() {
  short *x;
  double *y;
  cudaMallocManaged(&x, 512 * sizeof *x);
  cudaMallocManaged(&y, 512 * sizeof *y);
  for (int i = 0; i < 512; ++i) y[i] = x[i] = 1;
  imported<<<2, 64>>>(x);
  expanded<<<1, 128>>>(x);
  pasted<<<2, 32>>>(x, 50);
  bounded<<<4, 32>>>(x, 99);
  aliased<<<8, 64>>>(x + 4, 300);
  app::inlined<<<4, 128>>>(x, 300);
  later::ahead<<<2, 64>>>(x);
  cudaDeviceSynchronize();
  squared<<<4, 128>>>(x, 30);
  cudaDeviceSynchronize();
  hides<<<2, 64>>>(y, 99, 500);
  hidden<<<2, 64>>>(y, 99);
  cudaDeviceSynchronize();
  early<<<2, 64>>>(y, 99);
  late<<<2, 64>>>(y, 99);
  for (int t = 0; t < 4; ++t)
    step<<<2, 64>>>(x, t, 99);
  cudaDeviceSynchronize();
  double sum = 0;
  for (int i = 0; i < 512; ++i) sum += (x[i] + y[i]) * i;
  printf("%f\n", sum);
}
