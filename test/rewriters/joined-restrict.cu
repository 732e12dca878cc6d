// nvcc makes one read-only load of a choice between two buffers, if one of them is `__restrict__`.
// That would miss the stores of what used to be an earlier launch.
// RUN: %rewritten %s --only=fold-launches,fuse-launches | FileCheck %s
#include <cstdio>

static __global__ void carry(const int *__restrict__ first, int *rows, int width, int row) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  if (x < width)
    rows[row * width + x] = 2 * (row ? rows[(row - 1) * width + x] : first[x]) + x;
}

static __global__ void bump(int *values, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count)
    values[i] += i;
}

static __global__ void pick(const int *values, const int *__restrict__ spare, int *out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count)
    out[i] = i % 3 ? values[i] : spare[i];
}

static __global__ void clear(int *values) { values[threadIdx.x] /= 2; }

static __global__ void gather(const int *values, const int *spare, int *out) {
  int sum = 1;
  if (threadIdx.x % 3 == 0)
    sum += values[threadIdx.x];
  if (threadIdx.x % 3 != 0)
    sum += spare[threadIdx.x];
  out[threadIdx.x] = sum;
}

static __device__ int at(const int *__restrict__ values, int i) { return values[i]; }

static __global__ void lift(int *values, const int *by) {
  if (by[threadIdx.x] > 0)
    values[threadIdx.x] = by[threadIdx.x];
}

static __global__ void alternate(const int *values, const int *spare, int *out) {
  // CHECK: :[[@LINE+1]]: refused: through `__restrict__`, `at(
  out[threadIdx.x] = threadIdx.x & 1 ? at(values, threadIdx.x) : at(spare, threadIdx.x);
}

// CHECK: ran []: bump carry clear{{$}}
int main(int argc, char **) {
  const int width = 60 + argc;
  int *first, *rows, *out;
  cudaMallocManaged(&first, 256), cudaMallocManaged(&rows, 2560), cudaMallocManaged(&out, 256);
  for (int row = 0; row < 10; ++row)
    carry<<<2, 32>>>(first, rows, width, row);
  bump<<<2, 32>>>(rows, width);
  pick<<<2, 32>>>(rows, first, out, width);
  cudaDeviceSynchronize();
  printf("%d %d\n", rows[9 * width + 7], out[50]);
  clear<<<1, 32>>>(out);
  gather<<<1, 32>>>(out, first, rows);
  cudaDeviceSynchronize();
  printf("%d\n", rows[6]);
  lift<<<1, 32>>>(first, rows);
  alternate<<<1, 32>>>(first, rows, out);
  cudaDeviceSynchronize();
  printf("%d\n", out[7]);
}
