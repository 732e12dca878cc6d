// Bounds and indexes at the ends of their types. Rewritten or not, each kernel must give the same.
// RUN: %rewritten %s '--build=-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror' | FileCheck %s
#include <climits>
#include <cstdio>
#include <initializer_list>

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
__global__ void endsAtTheTop(In a, Out out, const unsigned *__restrict__ range) {
  int row = ROW, sum = 0;
  for (unsigned t = range[0]; t < range[1]; ++t) sum += a[row * 64 + t - range[0]];
  out[row] = sum;
}
__global__ void endWraps(In a, Out out, unsigned n, unsigned rows, unsigned columns) {
  for (unsigned i = ROW; i < rows * columns; i += blockDim.x * gridDim.x)
    if (i < n) atomicAdd(out, a[i]);
}
__global__ void narrowsShifted(In a, Out out, int n, long long shift) {
  int row = ROW + shift;
  if (row < 8) return;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k];
  out[row] = sum;
}
__global__ void widensWrapped(In a, Out out, unsigned base) {
  unsigned x = ROW;
  int sum = 0;
  for (unsigned d = 0; d < 5; ++d) sum += a[((size_t)(x + base) + d) % 1000];
  out[x] = sum;
}
__global__ void addsBelow(In a, Out out, unsigned from, unsigned to) {
  atomicAdd(&out[(long long)from - to], a[ROW]);
}
__global__ void stepsBack(const int *a, int *out, unsigned n, unsigned back) {
  unsigned row = ROW;
  for (unsigned k = 0; k < n; ++k) out[row * n + 5] += a[row * n + k + 1 + back];
}
// In the launcher, the host's compiler sees these tests too.
__global__ void oddGuards(In a, Out out, int n, int planes, unsigned char level) {
  int row = ROW;
  if (!(n * planes) || level > 255) return;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k];
  out[row] = sum;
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
  unsigned *range;
  cudaMallocManaged(&range, 2 * sizeof(unsigned));
  range[0] = UINT_MAX - 3, range[1] = UINT_MAX;
  endsAtTheTop<<<1, 64>>>(a, out, range), show(out);
  for (const unsigned rows : {100u, 0x80000020u})
    endWraps<<<32, 256>>>(a, out, kCount, rows, 2), show(out);
  for (const long long shift : {4LL, 1LL << 32})
    narrowsShifted<<<1, 64>>>(a, out, 64, shift), show(out);
  widensWrapped<<<16, 256>>>(a, out, UINT_MAX - 1000), show(out);
  addsBelow<<<32, 256>>>(a, out + 100, 3, 7), show(out);
  int *volatile same = out;
  stepsBack<<<1, 64>>>(a, out, 64, 0);
  cudaMemcpy(out, a, 4096 * sizeof(int), cudaMemcpyDefault);
  stepsBack<<<1, 64>>>(same, out, 64, UINT_MAX), show(out);
  oddGuards<<<1, 64>>>(a, out, 64, 3, 7), show(out);
}
// CHECK: ran []: addsBelow afterTheLast dividesByMinusOne endWraps narrowsShifted oddGuards
// CHECK-SAME: startedPastEnd startsPastEnd stepsBack widensShifted widensStride
