// Text that means something else, or nothing, in another place. Each kernel must give the same.
// RUN: %rewritten %s --param=warp-per-block.min-blocks=1 | FileCheck %s
#include <cstdio>
#include <type_traits>

#define ROW (blockIdx.x * blockDim.x + threadIdx.x)
#define COLUMN (blockIdx.y * blockDim.y + threadIdx.y)
typedef const int *__restrict__ In;
typedef int *__restrict__ Out;

__global__ void line(In a, Out out, int n) {
  int row = ROW, sum = __LINE__;
  for (int k = 0; k < n; ++k) sum += a[row * n + k];
  out[row] = sum;
}
__global__ void name(In a, Out out, int n) {
  int row = ROW, sum = sizeof(__func__);
  for (int k = 0; k < n; ++k) sum += a[row * n + k];
  out[row] = sum;
}
int copies;
struct Counted {
  int n;
  Counted(int n) : n(n) {}
  Counted(const Counted &other) : n(other.n) { ++copies; }
};
__global__ void copied(In a, Out out, Counted size) {
  int row = ROW, sum = 0;
  for (int k = 0; k < size.n; ++k) sum += a[row * size.n + k];
  out[row] = sum;
}
__global__ void declaredType(In a, Out out, int n) {
  int row = ROW, column = COLUMN, sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * a[k * n + column];
  out[row * n + column] = sum + std::is_reference_v<decltype(sum)>;
}
__global__ void addressStores(In a, Out total, Out seen) {
  int i = ROW;
  atomicAdd(&total[(seen[i] = 1, 0)], a[i]);
}
struct Place { unsigned thread = threadIdx.x; };
__global__ void defaultMember(In a, Out out) {
  __shared__ int partial[128];
  int t = threadIdx.x;
  Place place{};
  partial[t] = a[blockIdx.x * 128 + place.thread];
  __syncthreads();
  for (int s = 1; s < 128; s *= 2) {
    if (t % (2 * s) == 0) partial[t] += partial[t + s];
    __syncthreads();
  }
  if (t == 0) out[blockIdx.x] = partial[0];
}
__global__ void constantOfArm(In a, Out out) {
  int i = ROW;
  if (i % 2) {
    const int bits = 3;
    out[i] = (a[i] * a[i + 1] + a[i + 2] * a[i + 3] + a[i + 4]) << bits;
    constexpr int mask = 1 << bits;
    out[i] |= mask;
  } else {
    const int bits = 2;
    out[i] = (a[i] * a[i + 1] + a[i + 2] * a[i + 3] + a[i + 4]) << bits;
  }
}
__global__ void plain(In a, Out out, int n) {
  int row = ROW, sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k];
  out[row] = sum;
}

constexpr int kCount = 16384;
void show(int *out) {
  unsigned hash = cudaDeviceSynchronize() + cudaGetLastError() + copies;
  for (int i = 0; i < kCount; out[i++] = 0)
    hash = hash * 31 + out[i];
  printf("%x\n", hash);
}

int main() {
  int *a, *out, *total;
  cudaMallocManaged(&a, kCount * sizeof(int));
  cudaMallocManaged(&out, kCount * sizeof(int));
  cudaMallocManaged(&total, sizeof(int));
  for (int i = 0; i < kCount; ++i)
    a[i] = i * 7 % 102, *total = out[i] = 0;
  line<<<1, 64>>>(a, out, 64), show(out);
  name<<<1, 64>>>(a, out, 64), show(out);
  copied<<<1, 64>>>(a, out, Counted(64)), show(out);
  declaredType<<<dim3(2, 2), dim3(16, 16)>>>(a, out, 32), show(out);
  addressStores<<<32, 256>>>(a, total, out), show(out);
  defaultMember<<<4, 128>>>(a, out), show(out);
  constantOfArm<<<1, 64>>>(a, out), show(out);
  plain<<<1, 64>>>(a, out, 64), show(out);
}
// CHECK: ran []: {{.*}}plain
