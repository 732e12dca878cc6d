// Without shared memory, a barrier goes if each thread keeps to its own elements.
// RUN: %rewritten %s --only=tile-shared,vectorize | FileCheck %s
// RUN: %rewritten %s --only=warp-per-thread,prefetch | FileCheck %s --check-prefix=FEW
#include <cstdio>

__global__ void multiply(const float *a, const float *b, float *c, int n) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n; ++k) {
    sum += a[row * n + k] * b[k * n + column];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

__global__ void twice(float *x) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] += 1;
  __syncthreads();
  x[i] *= 2;
}

// CHECK-DAG: :[[@LINE+5]]: refused: {{.*}}`x[i ^ 1]`
__global__ void exchange(float *x, float *y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] += 1;
  __syncthreads();
  y[i] = x[i ^ 1];
}

// CHECK-DAG: :[[@LINE+4]]: refused: `__syncthreads()` synchronises
__global__ void announce(float *x) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i == 40) printf("first\n");
  __syncthreads();
  if (i == 0) printf("second\n");
  x[i] += 1;
}

// Only the launch shows that one thread reads what another wrote.
__global__ void forward(float *x, const float *alias, float *y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] = i;
  __syncthreads();
  y[i] = alias[i];
}

// FEW: ran []: multiply{{$}}
__global__ void ranks(const float *in, float *out, int n) {
  int below = 0;
  for (int k = 0; k < n; ++k)
    below += in[k] < in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = below;
}
void rankInPlace(float *values) {
  // One buffer, so the barrier matters.
  constexpr int n = 64;
  cudaDeviceSynchronize();
  ranks<<<1, n>>>(values, values, n);
}

// Only the second loop runs, and its rows overlap.
__global__ void sweep(float *rows, int from, int to) {
  for (int k = from; k < to; ++k) {
    rows[threadIdx.x * 4 + k] = rows[threadIdx.x * 4 + k] / 2 + threadIdx.x;
    __syncthreads();
  }
  for (int k = from; k > to; --k) {
    rows[threadIdx.x * 4 + k] = rows[threadIdx.x * 4 + k] / 2 + threadIdx.x;
    __syncthreads();
  }
}

// CHECK: ran []: multiply twice{{$}}
int main(int argc, char **) {
  constexpr int n = 64;
  float *a, *b, *c;
  for (float **each : {&a, &b, &c})
    cudaMallocManaged(each, n * n * sizeof(float));
  for (int i = 0; i < n * n; ++i)
    a[i] = i % 7, b[i] = i % 5;
  multiply<<<dim3(4, 4), dim3(16, 16)>>>(a, b, c, n);
  twice<<<16, 256>>>(c);
  exchange<<<16, 256>>>(c, a);
  announce<<<1, 64>>>(a);
  forward<<<1, 256>>>(b, b + 4 * argc, c);
  rankInPlace(c + 512);
  sweep<<<1, 64>>>(a, 40 + argc, argc);
  cudaDeviceSynchronize();
  double sum = 0;
  for (int i = 0; i < n * n; ++i)
    sum += (a[i] + 3 * c[i]) * (i % 11);
  printf("%.1f\n", sum);
}
