// A launch's text serves every instantiation of its function, and is edited only as all allow.
// RUN: %rewritten %s --only=fuse-launches,fold-launches --build=-DSOURCE=Rising | FileCheck %s
// RUN: %rewritten %s --only=vectorize --build=-DSOURCE=Rising | FileCheck %s --check-prefix=BLOCKS
#include <cstdio>
#include <cstdlib>
#include <set>
#ifndef SOURCE
#define SOURCE Fixed
#endif
#define CELL int(blockIdx.x * blockDim.x + threadIdx.x)
#define ANNOUNCED(...) do { puts(#__VA_ARGS__); __VA_ARGS__; } while (0)

struct Fixed {
  int left;
  static int next() { return 3; }
  static void check(const int *) { if (cudaGetLastError() != cudaSuccess) exit(1); }
  int take() const { return left; }
};
struct Rising {
  int left;
  static int next() { static int value = 2; return ++value; }
  static void check(const int *x) { cudaDeviceSynchronize(); printf("%d\n", x[5]); }
  int take() { const int all = left; left = 64; return all; }
};
struct Counted {
  int copies = 0;
  Counted() = default;
  __host__ __device__ Counted(const Counted &other) : copies(other.copies + 1) {}
  __device__ operator int() const { return copies; }
};

// CHECK-NOT: cuda-rewrite begin
// CHECK: refused: no launch of the kernel is followed at once
__global__ void add(int *x, int a, int n) { if (CELL < n) x[CELL] += a; }
__global__ void scale(int *x, int a, int n) { if (CELL < n) x[CELL] *= a; }
__global__ void fill(int *x, int row, int value) { x[row * 64 + CELL] = value; }
template <class V> __global__ void addAny(int *x, V value) { x[CELL] += (int)value; }

template <class Mode> void checked(int *x) {
  add<<<4, 256>>>(x, 1, 1000);
  Mode::check(x);
  scale<<<4, 256>>>(x, 3, 1000);
}
template <class Source> void drawn(int *x) {
  add<<<4, 256>>>(x, Source::next(), 1000);
  scale<<<4, 256>>>(x, Source::next(), 1000);
  for (int row = 0; row < 4; ++row)
    fill<<<1, 64>>>(x, row, Source::next());
}
// BLOCKS: add<<<queue.left / 64, 64>>>(x, 1, queue.take());
template <class Queue> void drained(int *x, Queue queue) { add<<<queue.left / 64, 64>>>(x, 1, queue.take()); }

int main() {
  int *x;
  cudaMallocManaged(&x, 1024 * sizeof(int));
  for (int i = 0; i < 1024; ++i)
    x[i] = i;
  for (int row = 0; row < 4; ++row)
    fill<<<1, 64>>>(x, row, arc4random_uniform(1u << 30));
  cudaDeviceSynchronize();
  printf("%d\n", std::set<int>(x, x + 256).size() > 1);
  cudaMemset(x, 0, 256 * sizeof(int));
  checked<Fixed>(x);
  checked<Rising>(x);
  drawn<SOURCE>(x);
  drained(x, Fixed{1024});
  drained(x, Rising{1024});
  // BLOCKS: addAny<<<2, 256>>>(x, Counted());
  addAny<<<2, 256>>>(x, Counted());
  cudaDeviceSynchronize();
  addAny<<<2, 256>>>(x, 2.0f);
  // BLOCKS: ANNOUNCED(scale<<<4, 256>>>(x, 5, 1000));
  ANNOUNCED(scale<<<4, 256>>>(x, 5, 1000));
  cudaDeviceSynchronize();
  unsigned hash = 0;
  for (int i = 0; i < 1024; ++i)
    hash = hash * 31 + x[i];
  printf("%u\n", hash);
}
