// Text that means something else, or nothing, in another place. Each kernel must give the same.
// RUN: %rewritten %s '--build=-Werror all-warnings -diag-suppress 177' --param=warp-per-block.min-blocks=1 | FileCheck %s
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
template <class T> __device__ int isConstant() { return std::is_const_v<T>; }
__global__ void declaredIndex(In a, Out out, int n) {
  int row = ROW, sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k];
  out[row] = sum + isConstant<decltype(row)>();
}
constexpr int gain1 = 7, least = 3;
#define GAIN(i) gain##i
__global__ void pasted(In a, Out out, int n, int gain1) {
  int row = ROW, sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k];
  out[row] = sum * GAIN(1);
}
__global__ void goesTo(In a, Out out, int n, int least) {
  int row = ROW, sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k];
  int left = 9;
  while (left-->least) sum += left;
  out[row] = sum;
}
// The rewrites like these names too.
struct block { char bytes[40]; };
typedef char member[3], kTeam[5], outValue[7];
#define ROWS int(sizeof(block))
#define BYTES int(sizeof(member) + sizeof(kTeam) + sizeof(outValue))
__global__ void hiddenNames(In a, Out out, int n) {
  int row = ROW, sum = 0;
  if (row >= ROWS) return;
  for (int k = 0; k < n; ++k) sum += a[row * n + k];
  out[row] = sum + BYTES;
}
__global__ void jumpsPast(In a, Out out, int n) {
  if (ROW > 40) goto done;
  for (int k = 0; k < n; ++k) out[ROW] += a[k] * BYTES;
  if (n > 2) { done: out[ROW] += 1; }
}
struct Cell {
  int value, tag;
  __device__ void operator=(int other) { value = other; }
};
__global__ void assignsAPart(In a, Cell *__restrict__ out, int n) {
  int row = ROW, hash = 0;
  for (int k = 0; k < n; ++k) {
    hash = (hash * 3 + a[row * n + k]) % 1000;
    out[row * n + k] = hash;
  }
}
struct Gain {
  short value;
  __device__ Gain(short value) : value(value) {}
};
__global__ void narrowsInBraces(In a, Out out) {
  int i = ROW;
  if (i % 2) {
    Gain gain{2};
    out[i] = a[i] * a[i + 1] + a[i + 2] * a[i + 3] + a[i + 4] * gain.value;
  } else {
    Gain gain{3};
    out[i] = a[i] * a[i + 1] + a[i + 2] * a[i + 3] + a[i + 4] * gain.value;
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
  declaredIndex<<<1, 64>>>(a, out, 64), show(out);
  pasted<<<1, 64>>>(a, out, 64, 3), show(out);
  goesTo<<<1, 64>>>(a, out, 64, 6), show(out);
  hiddenNames<<<1, 64>>>(a, out, 64), show(out);
  jumpsPast<<<1, 64>>>(a, out, 64), show(out);
  cudaMemcpy(out, a, kCount * sizeof(int), cudaMemcpyDefault);
  assignsAPart<<<1, 64>>>(a, (Cell *)out, 64), show(out);
  narrowsInBraces<<<1, 64>>>(a, out), show(out);
  plain<<<1, 64>>>(a, out, 64), show(out);
}
// CHECK: ran []: assignsAPart defaultMember goesTo hiddenNames pasted plain
