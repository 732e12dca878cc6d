// Bounds and indexes at the ends of their types. Rewritten or not, each kernel must give the same.
// RUN: %rewritten %s '--build=-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror' | FileCheck %s
#include <climits>
#include <cstdio>

#define ROW (blockIdx.x * blockDim.x + threadIdx.x)
typedef const int *__restrict__ In;
typedef int *__restrict__ Out;

__global__ void startsPastEnd(In a, Out out, unsigned n) {
  unsigned row = ROW;
  int sum = 0;
  for (unsigned k = row - 1; k < n; ++k) sum += a[row * n + k];
  out[row] = sum;
}
__global__ void startedPastEnd(In a, Out out, unsigned n) {
  unsigned row = ROW, k = row - 1;
  int sum = 0;
  while (k < n) { sum += a[row * n + k]; ++k; }
  out[row] = sum;
}
__global__ void afterTheLast(In a, Out out, int n, long long after) {
  int row = ROW;
  if (row <= after) return;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k];
  out[row] = sum;
}
__global__ void dividesByMinusOne(In a, Out out, int n, int total, int parts) {
  int row = ROW;
  if (parts < 0 || row >= total / parts) return;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k];
  out[row] = sum;
}
__global__ void widensShifted(In a, Out out, int n, int shift) {
  unsigned row = ROW;
  long long shifted = row + shift;
  if (shifted >= n) return;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k];
  out[row] = sum;
}
__global__ void widensTap(In a, Out out, int n) {
  int x = ROW, sum = 0;
  for (int dx = -2; dx <= 2; ++dx) {
    long long at = x + (long long)(unsigned)dx;
    if (at < n) sum += a[at];
  }
  out[x] = sum;
}
__global__ void widensStride(In a, Out out, size_t n) {
  const size_t stride = blockDim.x * gridDim.x;
  for (size_t i = ROW; i < n; i += stride) atomicAdd(out, a[i]);
}

constexpr int kCount = 8192;
void show(int *out) {
  unsigned hash = cudaDeviceSynchronize();
  for (int i = 0; i < kCount; out[i++] = 0)
    hash = hash * 31 + out[i];
  printf("%x\n", hash);
}

int main() {
  int *a, *out;
  cudaMallocManaged(&a, kCount * sizeof(int));
  cudaMallocManaged(&out, kCount * sizeof(int));
  for (int i = 0; i < kCount; ++i)
    a[i] = i * 7 % 102, out[i] = 0;
  volatile int least = INT_MIN, minusOne = -1;
  volatile long long last = LLONG_MAX;
  startsPastEnd<<<1, 64>>>(a, out, 64), show(out);
  startedPastEnd<<<1, 64>>>(a, out, 64), show(out);
  afterTheLast<<<1, 64>>>(a, out, 64, 5), show(out);
  afterTheLast<<<1, 64>>>(a, out, 64, last), show(out);
  dividesByMinusOne<<<1, 64>>>(a, out, 64, 100, 2), show(out);
  dividesByMinusOne<<<1, 64>>>(a, out, 64, least, minusOne), show(out);
  widensShifted<<<1, 64>>>(a, out, 64, 4), show(out);
  widensShifted<<<1, 64>>>(a, out, 64, -4), show(out);
  widensTap<<<16, 256>>>(a, out, kCount), show(out);
  widensStride<<<32, 256>>>(a, out, kCount), show(out);
}
// CHECK: ran []: afterTheLast dividesByMinusOne startedPastEnd startsPastEnd widensShifted widensStride
