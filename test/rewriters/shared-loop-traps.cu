// Threads that share a loop, or load for it, must touch only what the original does, in its order.
// RUN: %rewritten %s --only=stage-rows | FileCheck %s --check-prefix=STAGED
// RUN: %rewritten %s --only=split-reduction | FileCheck %s --check-prefix=SPLIT
// RUN: %rewritten %s --only=tile-shared | FileCheck %s --check-prefix=TILED
// RUN: cuda-rewrite --arch=sm_90 --only=stage-rows %s -- --restrict 2>&1 | grep 'refused: `handedOn`: .*--restrict'
#include <cstdio>

// Only the threads that compute have `first`, and so what follows from it.
__global__ void derivedAhead(const int *a, int *out, int n, int depth) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n)
    return;
  const int first = a[row];
  const int twice = 2 * first;
  int hash = 0;
  for (int k = 0; k < depth; ++k)
    hash = (hash * 3 + a[row * depth + k] + twice + first) % 1009;
  out[row] = hash;
}

__global__ void setThroughPointer(const int *a, int *out, int n, int depth) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n)
    return;
  int even = 0, odd = 0;
  int *chosen = row % 2 ? &odd : &even;
  *chosen = a[row];
  const int bias = even - odd;
  int hash = 0;
  for (int k = 0; k < depth; ++k)
    hash = (hash * 3 + a[row * depth + k] + bias) % 1009;
  out[row] = hash;
}

// Every sharer reads the scale before the first one replaces it.
__global__ void rescale(const int *a, int *out, int *scales, int n, int depth) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= n)
    return;
  int sum = 0;
  for (int k = 0; k < depth; ++k)
    sum += a[k * n + column];
  for (int k = 0; k < depth; ++k)
    out[k * n + column] = a[k * n + column] * scales[column];
  scales[column] = sum;
}

// The sums of a group past the end are no subscripts.
__global__ void looksUp(const int *a, int *out, int n, int depth) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= n)
    return;
  int count = 0;
  for (int k = 0; k < depth; ++k)
    count += a[k * n + column] >= 0;
  const int weights[3] = {column, 5, 7};
  // SPLIT: :[[#@LINE+1]]: refused: `weights[depth - count]` cannot be repeated
  const int weight = weights[depth - count];
  for (int k = 0; k < depth; ++k)
    out[k * n + column] = a[k * n + column] * weight;
}

// A longer step would make the difference wrap around.
__global__ void countsDistance(const int *a, int *out, int n, int depth) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= n)
    return;
  int sum = 0;
  for (unsigned k = 0; 0 < depth - k; ++k)
    sum += a[k * n + column];
  out[column] = sum;
}

__global__ void countsOwnDistance(const int *a, int *out, int n, int depth) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= n)
    return;
  int sum = 0;
  // SPLIT: :[[#@LINE+1]]: refused: `depth - k != 0` may become true again
  for (int k = column; depth - k != 0; ++k)
    sum += a[k * n + column];
  out[column] = sum;
}

// One thread reads what another has stored for it, which `__restrict__` would rule out.
#define RESTRICT __restrict__
// STAGED: handedOnStaged(const int *__restrict__ a, int *out,
__global__ void handedOn(const int *__restrict__ a, int *RESTRICT out, int n, int depth) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n)
    return;
  for (int k = 1; k < depth; ++k)
    out[row * depth + k] = out[row * depth + k - 1] + a[row * depth + k];
  out[row * depth] = out[row * depth + depth - 1];
}

__global__ void blockScoped(const int *a, int *out, int n, int depth) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n)
    return;
  int sum = 0;
  for (int k = 0; k < depth; ++k)
    sum += a[k * n + row];
  // STAGED: :[[#@LINE+1]]: refused: {{.*}} is atomic only within a block
  atomicAdd_block(out, sum);
}

// Outside the triangle the subscripts are negative.
__global__ void banded(const int *a, int *out, int n, int depth) {
  const int j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i >= n || j > i)
    return;
  const int weights[4] = {1, 2, 3, 4};
  const int weight = weights[(i - j) % 4];
  int sum = weights[(i - j) % 3];
  for (int k = 0; k < depth; ++k)
    sum += a[i * depth + k] * a[j * depth + k] * weight;
  out[i * n + j] = sum;
}

int main() {
  constexpr int kSize = 20, kDepth = 136, kCount = kSize * kDepth;
  int *a, *out, *scales;
  cudaMallocManaged(&a, kCount * sizeof(int));
  cudaMallocManaged(&out, kCount * sizeof(int));
  cudaMallocManaged(&scales, kSize * sizeof(int));
  for (int i = 0; i < kCount; ++i)
    a[i] = i * 7 % 102, out[i] = 0, scales[i % kSize] = i % 5;
  const auto show = [&] {
    unsigned hash = cudaDeviceSynchronize();
    for (int i = 0; i < kCount; out[i++] = 0)
      hash = hash * 31 + out[i] + scales[i % kSize];
    printf("%x\n", hash);
  };
  derivedAhead<<<1, 32>>>(a, out, kSize, kDepth), show();
  setThroughPointer<<<1, 32>>>(a, out, kSize, kDepth), show();
  rescale<<<1, 32>>>(a, out, scales, kSize, kDepth), show();
  looksUp<<<1, 32>>>(a, out, kSize, kDepth), show();
  countsDistance<<<1, 32>>>(a, out, kSize, kDepth), show();
  countsOwnDistance<<<1, 32>>>(a, out, kSize, kDepth), show();
  handedOn<<<1, 32>>>(a, out, kSize, kDepth), show();
  blockScoped<<<1, 32>>>(a, out, kSize, kDepth), show();
  banded<<<dim3(2, 2), dim3(16, 16)>>>(a, out, kSize, kDepth), show();
}
// STAGED: ran []: countsDistance derivedAhead handedOn looksUp rescale setThroughPointer{{$}}
// SPLIT: ran []: countsDistance rescale{{$}}
// TILED: ran []: banded{{$}}
