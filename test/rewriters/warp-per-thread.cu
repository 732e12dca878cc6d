// Sums in branches, in other loops and in helpers are shared by lanes that repeat all else.
// RUN: %rewritten %s --only=warp-per-thread '--build=-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror' | FileCheck %s
#include <cstdio>

__device__ int countBelow(const int *x, int first, int last, int limit) {
  int count = 0;
  for (int k = first; k <= last; ++k)
    count += x[k] < limit;
  return count;
}

// CHECK-LABEL: ranks_lanes(
// CHECK-COUNT-2: k += 32
__global__ void ranks(const int *x, int *out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  if (x[i] % 3 == 0)
    out[i] += countBelow(x, i + 5, n - 1, x[i]);
  else if (x[i] % 3 == 1)
    return;
  else
    out[i] = countBelow(x, 0, i - 1, out[i]) * 2;
}

// Each round reads what the one before has stored, and the sums go on from their old values.
// CHECK-LABEL: search_lanes(
// CHECK: while (
// CHECK: k += 32
__global__ void search(const int *x, int *out, unsigned *total, int n) {
  const int i = threadIdx.y * 5 + threadIdx.x;
  int low = 0, high = 64, most = -1;
  unsigned char mixed = 3;
  while (high - low > 1) {
    const int middle = (low + high) / 2;
    int above = 0;
    for (int k = 0; k < n; ++k) {
      if (k == i)
        continue;
      above += x[k] > middle;
      most = max(most, x[k] - out[i] % 7);
      mixed ^= x[k] + middle;
    }
    if (above > i)
      low = middle;
    else
      high = middle;
    out[i] += low + most + mixed;
  }
  atomicAdd(total, low);
}

// CHECK: refused: `atomicAdd(next + threadIdx.x, 1)` may give each lane of a warp another value
__global__ void tickets(const int *x, int *out, int *next, int n) {
  int sum = 0;
  for (int k = 0; k < n; ++k)
    sum += x[k];
  if (atomicAdd(next + threadIdx.x, 1) >= 0)
    out[threadIdx.x] += sum;
}

// CHECK: refused: `out[at]` cannot be repeated by every lane of a warp
__global__ void stepped(const int *x, int *out, int n) {
  int sum = 0, at = threadIdx.x;
  for (int k = 0; k < n; ++k)
    sum += x[k];
  if ((out[at] += sum) > 9)
    out[at + 32] += 1;
}

// CHECK: refused: {{.*}}--allow reorder
__global__ void floats(const int *x, int *out, int n) {
  float sum = 0;
  for (int k = 0; k < n; ++k)
    sum += x[k] / 3.0f;
  out[threadIdx.x] += sum;
}

// The first lane's store would not reach the others through a `__restrict__` pointer.
using Own = int *__restrict__;
__global__ void restricted(const int *x, int *out, int n) {
  Own own = out + threadIdx.x;
  for (int round = 0; round < n / 16; ++round) {
    int above = 0, old = *own;
    for (int k = 0; k < n; ++k)
      above += x[k] > old % 60;
    *own = above;
  }
}

struct Pair {
  int a, b;
  __device__ Pair &operator*=(int by) { return a *= by, b *= by, *this; }
};
__device__ Pair operator*(const Pair &pair, int by) { return Pair(pair) *= by; }
__global__ void scaledCopy(const int *x, int *out, int n) {
  int sum = 0;
  for (int k = 0; k < n; ++k)
    sum += x[k] > threadIdx.x + 0L;
  const int scaled = (Pair{sum, 1} * 2).a;
  atomicAdd(&out[0], scaled);
}

// CHECK: refused: the counter may wrap around on its way to the end
__global__ void ring(const int *x, int *out, unsigned tail) {
  int sum = 0;
  for (unsigned k = x[threadIdx.x] - 20; k != tail; ++k)
    sum += x[k % 64];
  out[threadIdx.x] += sum;
}

// CHECK: refused: `total` refers to a temporary that changes
__global__ void temporary(const int *x, int *out, int n) {
  auto &&total = 0;
  int count = 0;
  for (int k = 0; k < n; ++k)
    total += x[k], count += x[k] > 9;
  out[threadIdx.x] += total + count;
}

// CHECK: refused: the counter is not used as an index
__global__ void top(const int *x, int *out, unsigned n) {
  const unsigned end = ~0u - x[threadIdx.x] % 4;
  int sum = 0;
  for (unsigned k = end - x[1]; k < end; ++k)
    sum += k < n ? x[k] : 1;
  out[threadIdx.x] += sum;
}

// CHECK: refused: the counter is not used as an index
__global__ void offsetWraps(const int *x, int *out) {
  const unsigned end = ~0u - x[threadIdx.x] % 4;
  int sum = 0;
  for (unsigned k = end - x[1]; k < end; ++k)
    sum += x[k + 60u];
  out[threadIdx.x] += sum;
}

// Its barrier goes, so its threads worked alone.
__global__ void sharedScalar(const int *x, int *__restrict__ out, int n) {
  __shared__ int rounds;
  if (threadIdx.x == 0)
    rounds = n / 16;
  __syncthreads();
  for (int round = 0; round < rounds; ++round) {
    int above = 0, old = out[threadIdx.x];
    for (int k = 0; k < n; ++k)
      above += x[k] > old % 60;
    out[threadIdx.x] = old + above;
  }
}

struct Scratch {
  int values[2];
  __device__ int *data() { return values; }
};
__device__ int countInto(int *total, const int *x, int n) {
  int count = 0;
  for (int k = 0; k < n; ++k)
    *total += x[k], count += x[k] > 9;
  return *total + count;
}
__global__ void intoTemporary(const int *x, int *out, int n) {
  out[threadIdx.x] += countInto(Scratch{}.data(), x, n);
}

__device__ int *rowOf(int *__restrict__ all, int row) { return all + row; }
// CHECK: refused: threads would exchange what {{.*}} reaches through `__restrict__`
__global__ void returnedRow(const int *x, int *out, int n) {
  int *own = rowOf(out, threadIdx.x);
  for (int round = 0; round < n / 16; ++round) {
    int above = 0, old = *own;
    for (int k = 0; k < n; ++k)
      above += x[k] > old % 60;
    *own = above;
  }
}

// CHECK: refused: the counter is not used as an index
__global__ void divisors(const int *x, int *out) {
  const unsigned number = x[threadIdx.x];
  int count = 0;
  for (unsigned divisor = 1; divisor < number; ++divisor)
    count += number % divisor == 0;
  out[threadIdx.x] += count;
}

__device__ unsigned maskedSum(const int *x, int n, const int bits) {
  unsigned mask = ~0u, sum = 0;
  if (bits < 32)
    mask = (1u << bits) - 1;
  for (int k = 0; k < n; ++k)
    sum += x[k] & mask;
  return sum;
}
__device__ int inRange(const int *x, unsigned at, unsigned low, unsigned high) {
  return at >= low && at < high ? x[at] : 0;
}
__device__ int sumInto(const int *x, int n, const int groups, int &total) {
  int sum = 0;
  for (int k = 0; k < n; ++k)
    sum += x[k] + inRange(x, k + 1, 0, n);
  if (groups > 1)
    sum /= groups - 1;
  total = sum;
  return 0;
}
__global__ void status(const int *x, int *out, int n) {
  int total;
  int failed = sumInto(x, n, 1, total);
  (void)failed;
  out[threadIdx.x] += total;
}
__global__ void warnings(const int *x, int *out, int n) {
  constexpr int kBits = 32;
  [[maybe_unused]] const unsigned mask = maskedSum(x, n, 3);
  out[threadIdx.x] += maskedSum(x, n, kBits);
}

// CHECK: ran []: ranks restricted scaledCopy search sharedScalar status warnings{{$}}
int main() {
  int *x, *out;
  cudaMallocManaged(&x, 100 * sizeof *x);
  cudaMallocManaged(&out, 200 * sizeof *out);
  for (int i = 0; i < 100; ++i)
    x[i] = i * 37 % 61, out[i] = i, out[i + 100] = 0;
  ranks<<<4, 32>>>(x, out, 99);
  search<<<1, dim3(5, 3)>>>(x, out, (unsigned *)out + 199, 77);
  tickets<<<1, 8>>>(x, out, out + 100, 50);
  stepped<<<1, 8>>>(x, out, 50);
  floats<<<1, 8>>>(x, out, 50);
  restricted<<<1, 8>>>(x, out + 20, 50);
  scaledCopy<<<1, 8>>>(x, out, 50);
  ring<<<1, 8>>>(x, out, 200);
  temporary<<<1, 8>>>(x, out, 50);
  top<<<1, 8>>>(x, out, 50);
  offsetWraps<<<1, 8>>>(x, out);
  sharedScalar<<<1, 8>>>(x, out + 30, 50);
  intoTemporary<<<1, 8>>>(x, out, 50);
  returnedRow<<<1, 8>>>(x, out + 40, 50);
  divisors<<<1, 8>>>(x, out);
  status<<<1, 8>>>(x, out, 50);
  warnings<<<1, 8>>>(x, out, 50);
  cudaDeviceSynchronize();
  for (int i = 0; i < 200; ++i)
    printf("%d ", out[i]);
}
