// A kernel whose launches are known, and that needs no fallback, is coarsened where it stands.
// RUN: %rewritten %s --only=coarsen '--build=-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror' | FileCheck %s --implicit-check-not=refused:
#include <cstdio>
#include <iterator>

#define THREADS 512
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

// CHECK-LABEL: void saxpy(float a, const float *x, float *y, int n, dim3 grid)
// CHECK: yLoaded[part] = y[i];
// CHECK-NEXT: xLoaded[part] = x[i];
// CHECK: if (i>=n) continue; // past the end
// CHECK-NEXT: y[i] = yLoaded[part] + a*xLoaded[part];
__global__ void saxpy(float a, const float *x, float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  // clang-format off
  if (i>=n) return; // past the end
  y[i] += a*x[i];
  // clang-format on
}

// A load stays behind a store that it may follow, and behind a test of the data.
// CHECK-LABEL: void __launch_bounds__(THREADS) chain(
// CHECK: flagsLoaded[part] = flags[i];
// CHECK-NOT: Loaded[part] =
// CHECK: int next = flagsLoaded[part] ? from[i] : -1;
// CHECK: to[i] += from[i];
__global__ void chain(const int *flags, const int *from, int *to, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    int next = flags[i] ? from[i] : -1;
    to[i] = next + 3;
    to[i] += from[i];
  }
}

// CHECK-LABEL: void reverse(float *x, int n, dim3 grid)
// CHECK: __syncthreads();
// CHECK-NEXT: extern __shared__ float line[];
// CHECK: grid.x
__global__ void reverse(float *x, int n) {
  extern __shared__ float line[];
  int i = (gridDim.x - 1 - blockIdx.x) * blockDim.x + threadIdx.x;
  line[threadIdx.x] = i < n ? x[i] : 0;
  __syncthreads();
  if (i < n)
    x[i] = line[blockDim.x - 1 - threadIdx.x];
}

// These keep their originals: a macro would be expanded, and a grid evaluated twice.
// CHECK-LABEL: void hidden(float *x, int n) {
// CHECK: cuda-rewrite begin launch_hidden
__global__ void hidden(float *x, int n) {
  if (INDEX < n)
    x[INDEX] *= 2;
}

// CHECK-LABEL: void counted(float *x, int n) {
// CHECK: cuda-rewrite begin launch_counted
__global__ void counted(float *x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    x[i] -= i;
}

// So do these: a variable would lose its use, and a comment its place.
// CHECK: cuda-rewrite begin launch_mirror
__global__ void mirror(const float *x, float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int from = n - 1 - i;
  if (i < n)
    y[i] += x[from];
}

// CHECK: cuda-rewrite begin launch_remarked
__global__ void remarked(const float *x, float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] += /* the residual */ x[i];
}

// CHECK: cuda-rewrite begin launch_stepped
__global__ void stepped(float *y) { y[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

int main() {
  constexpr int n = 3001;
  float *x, *y;
  int *flags, *numbers;
  cudaMallocManaged(&x, n * sizeof(float));
  cudaMallocManaged(&y, n * sizeof(float));
  cudaMallocManaged(&flags, n * sizeof(int));
  cudaMallocManaged(&numbers, n * sizeof(int));
  for (int i = 0; i < n; ++i)
    x[i] = i % 17, y[i] = i % 5, flags[i] = i % 3, numbers[i] = i;
  // CHECK: saxpy<<<saxpy_grid(blocks), 64>>>(2, x, y, n, blocks);
  for (int blocks : {47, 5, 0, -1}) {
    saxpy<<<blocks, 64>>>(2, x, y, n);
    printf("%d\n", cudaGetLastError());
  }
  chain<<<6, THREADS>>>(flags, numbers, numbers, n);
  reverse<<<47, 64, 64 * sizeof(float)>>>(y, n);
  hidden<<<47, 64>>>(y, n);
  mirror<<<47, 64>>>(x, y, n);
  remarked<<<47, 64>>>(x, y, n);
  const int sizes[] = {3, 7};
  std::reverse_iterator<const int *> size(sizes + 2);
  stepped<<<*size++, 64>>>(y);
  int blocks = 9;
  counted<<<blocks++, 64>>>(y, n);
  cudaDeviceSynchronize();
  double sum = blocks;
  for (int i = 0; i < n; ++i)
    sum += (y[i] + numbers[i]) * (i % 11);
  printf("%f\n", sum);
}
// CHECK: ran []: chain counted hidden mirror remarked reverse saxpy stepped{{$}}
