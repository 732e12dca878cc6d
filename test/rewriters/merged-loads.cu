// With any `__restrict__`, nvcc makes a read-only load of a choice between two buffers. The CPU
// backend reports such a load if it follows a store.
// RUN: %rewritten %s --only=fold-launches | FileCheck %s
// RUN: %rewritten %s --only=restrict | FileCheck %s --check-prefix=REFUSED
// RUN: %rewritten %s --only=merge-branches | FileCheck %s --check-prefix=BRANCHES
#include <cstdio>

static __global__ void ahead(const int *first, int *rows, int row) {
  const int start = first[threadIdx.x];
  if (row > 0)
    rows[row * 32 + threadIdx.x] = rows[(row - 1) * 32 + threadIdx.x] + 1;
  else
    rows[row * 32 + threadIdx.x] = start + 1;
}

static __device__ void fetch(int &value, const int *from) { value = from[threadIdx.x]; }

static __global__ void byReference(const int *first, int *rows, int row) {
  int value = first[threadIdx.x];
  if (row > 0)
    fetch(value, rows + (row - 1) * 32);
  rows[row * 32 + threadIdx.x] = value + 1;
}

static __global__ void inTests(const int *first, int *rows, int row) {
  int odd = 0;
  if (row > 0) {
    if (rows[(row - 1) * 32 + threadIdx.x] & 1)
      ++odd;
  } else if (first[threadIdx.x] & 1) {
    ++odd;
  }
  rows[row * 32 + threadIdx.x] = odd + row;
}

static __global__ void byPointer(const int *first, int *rows) {
  for (int row = 0; row < 8; ++row) {
    const int *previous = row > 0 ? rows + (row - 1) * 32 : first;
    // REFUSED: :[[@LINE+1]]: refused: nvcc may merge
    rows[row * 32 + threadIdx.x] = previous[threadIdx.x] + 1;
  }
}

static __global__ void inCases(const int *first, int *rows, int row) {
  switch ((row + threadIdx.x) % 3) {
  case 0:
    rows[(row + 1) * 32 + threadIdx.x] = first[threadIdx.x] + 1;
    break;
  default:
    rows[(row + 1) * 32 + threadIdx.x] = rows[row * 32 + threadIdx.x] + 1;
  }
}

__global__ void alike(const float *__restrict__ in, float *__restrict__ out, int rows) {
  for (int row = 0; row < rows; ++row)
    if (threadIdx.x % 2 == 0)
      out[(row + 1) * 32 + threadIdx.x] = sinf(in[row * 32 + threadIdx.x]) / expf(row);
    else // BRANCHES: :[[@LINE+1]]: refused: nvcc may merge
      out[(row + 1) * 32 + threadIdx.x] = sinf(out[row * 32 + threadIdx.x]) / expf(row);
}

constexpr bool kClears = false;

static __global__ void deadStore(int *first, int *rows, int row) {
  rows[row * 32 + threadIdx.x] = 1 + (row ? rows[(row - 1) * 32 + threadIdx.x] : first[threadIdx.x]);
  if (kClears)
    first[threadIdx.x] = 0;
}

// No choice: the input is restricted.
// CHECK: const int *__restrict__ steps
static __global__ void plain(const int *steps, int *rows, int row) {
  rows[(row + 1) * 32 + threadIdx.x] = rows[row * 32 + threadIdx.x] + steps[threadIdx.x];
}

// Here it takes no more than a restricted `out`.
static __global__ void inParameter(int *values, const int *spare, int *out, int value) {
  if (spare[32] == 0)
    values[threadIdx.x] = 7;
  value = spare[threadIdx.x];
  if (threadIdx.x % 3)
    value = values[threadIdx.x]; // REFUSED: :[[@LINE]]: refused: nvcc may merge
  out[threadIdx.x] = value;
}

// CHECK: ran []: ahead byReference deadStore inCases inTests plain{{$}}
int main() {
  int *first, *rows, *out;
  cudaMallocManaged(&first, 256), cudaMallocManaged(&rows, 2048), cudaMallocManaged(&out, 128);
  for (int row = 0; row < 8; ++row)
    ahead<<<1, 32>>>(first, rows, row);
  for (int row = 0; row < 9; ++row)
    byReference<<<1, 32>>>(first, rows, row);
  for (int row = 0; row < 10; ++row)
    deadStore<<<1, 32>>>(first, rows, row);
  for (int row = 0; row < 11; ++row)
    plain<<<1, 32>>>(first, rows, row);
  for (int row = 0; row < 12; ++row)
    inTests<<<1, 32>>>(first, rows, row);
  for (int row = 0; row < 13; ++row)
    inCases<<<1, 32>>>(first, rows, row);
  byPointer<<<1, 32>>>(first, rows);
  inParameter<<<1, 32>>>(rows, first, out, 0);
  cudaDeviceSynchronize();
  printf("%d %d\n", rows[40], out[1]);
}
