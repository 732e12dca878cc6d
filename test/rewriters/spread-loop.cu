// Each iteration of a block-stride or grid-stride loop gets a thread, unless their order matters.
// RUN: %rewritten %s --only=spread-loop | FileCheck %s --implicit-check-not="_spread("
// RUN: cuda-rewrite %s --only=spread-loop 2>&1 > /dev/null | FileCheck %s --check-prefix=REFUSED
// RUN: cuda-rewrite %s 2>&1 > /dev/null | grep "rewrite: .*spread-loop" | FileCheck %s --check-prefix=PLAIN --implicit-check-not=rewrite:
#include <cstdio>

// CHECK: batched_spread(
// PLAIN: rewrite: `batched`
__global__ void batched(const int *__restrict__ from, int *__restrict__ to, int channels, int n) {
  from += blockIdx.x * n;
  to += blockIdx.x * channels * n;
  for (int i = threadIdx.y * blockDim.x + threadIdx.x; i < channels * n; i += blockDim.x * blockDim.y) {
    if (from[i % n] == 3) continue;
    to[i] = from[from[i % n]] * (i / n);
  }
}

// `prefetch` and `split-reduction` would apply too, but only to small data.
// CHECK: grouped_spread(
// PLAIN: rewrite: `grouped`
__global__ void grouped(const int *__restrict__ from, int *__restrict__ to, int n, int width) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    for (int k = 0; k < width; ++k)
      to[k * n + i] = from[from[k * n + i]];
}

// Its grid may be large, so it is changed only on request.
// CHECK: sized_spread(
__global__ void sized(const int *from, int *to, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    to[i] = from[i] * from[i] / (i + 1);
}

// CHECK: pitched_spread(
// PLAIN: rewrite: `pitched`
__global__ void pitched(const int *__restrict__ from, int *__restrict__ to, int rows, int n, int pitch) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < rows * n; i += gridDim.x * blockDim.x)
    to[i / n * pitch + i % n] = from[from[i]];
}

// REFUSED-DAG: `carries`: the kernel is not one loop whose stride is the size of its block or grid
__global__ void carries(const int *from, int *to, int n) {
  int sum = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    to[blockIdx.x * n + i] = sum += from[i];
}

// REFUSED-DAG: `leaves`: the kernel is not one loop
__global__ void leaves(const int *from, int *to, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    if (from[i] == 3) break;
    to[blockIdx.x * n + i] += 1;
  }
}

// Each thread's last iteration wins.
// REFUSED-DAG: `overwrites`: several iterations write
__global__ void overwrites(const int *from, int *to, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    to[blockIdx.x * 32 + i % 32] = from[i];
}

static void show(const int *values) {
  cudaDeviceSynchronize();
  unsigned hash = 0;
  for (int i = 0; i < 4096; ++i) hash = hash * 31 + values[i];
  printf("%x\n", hash);
}

int main(int one, char **) {
  int *from, *to;
  cudaMallocManaged(&from, 4096 * sizeof(int));
  cudaMallocManaged(&to, 4096 * sizeof(int));
  for (int i = 0; i < 4096; ++i) from[i] = i * i % 53, to[i] = i;
  const int n = 201 * one, batch = 3 * one;
  batched<<<batch, dim3(16, 2)>>>(from, to, 5, n);
  show(to);
  grouped<<<2, 32>>>(from, to, n, 5 * one);
  show(to);
  sized<<<batch, 64>>>(from, to, 7 * n);
  show(to);
  pitched<<<2, 32>>>(from, to, 7 * one, n, n + 3);
  show(to);
  carries<<<batch, 32>>>(from, to, n);
  show(to);
  leaves<<<batch, 32>>>(from, to, n);
  show(to);
  overwrites<<<batch, 32>>>(from, to, n);
  show(to);
}
