// A macro may keep its value in another configuration, and still be another operand.
// RUN: %rewritten %s '--build=-DOTHER -DPARTS=2.0 -DWIDTH=60+4 -DSIDE=64+64 -DSTEP=2 -DSTEPS=16>>1 -DGAIN=2.5 -DPITCH=8*4 -DSTRIDE=1.5 -DDEPTH=31.5 -DSUM=Wide -Werror all-warnings' | FileCheck %s
// RUN: %rewritten %s --build=-UNDEBUG -- -DNDEBUG | FileCheck %s --check-prefix=RELEASE
#include <cassert>
#include <cstdio>

#ifndef PARTS
#define PARTS 2
#define WIDTH 64
#define SIDE 128
#define STEP 1
#define STEPS 8
#define GAIN 2
#define PITCH 32
#define STRIDE 2
#define DEPTH 32
#define SUM int
#endif
#ifdef OTHER
#define JOIN ^
#else
#define JOIN +
#endif
#define ROW (blockIdx.x * blockDim.x + threadIdx.x)
typedef const int *__restrict__ In;
typedef int *__restrict__ Out;

__global__ void otherType(In a, Out out, int n) {
  int row = ROW, sum = 0;
  if (row >= n / PARTS) return;
  for (int k = 0; k < n; ++k) sum += a[row * n + k];
  out[row] = sum;
}
__global__ void otherPrecedence(In a, Out out, int n) {
  int row = ROW, sum = 0;
  if (row >= 2 * WIDTH) return;
  for (int k = 0; k < n; ++k) sum += a[row * n + k];
  out[row] = sum;
}
__global__ void otherOperator(In a, Out out, int n) {
  int row = ROW, sum = 0;
  for (int k = 0; k < n; ++k) sum = sum JOIN a[row * n + k];
  out[row] = sum;
}
__global__ void otherTree(In a, Out out) {
  __shared__ int partial[256];
  int t = threadIdx.x;
  partial[t] = a[t], partial[t + 128] = 1;
  __syncthreads();
  for (int s = SIDE / 2; s > 0; s /= 2) {
    if (t < s) partial[t] += partial[t + s];
    __syncthreads();
  }
  if (t == 0) out[0] = partial[0];
}
__global__ void otherArm(In a, Out out) {
  int i = ROW;
  if (i % 2)
    out[i] = a[i] * a[i + 1] + a[i + 2] * a[i + 3] + a[i + 4] / GAIN * 5;
  else
    out[i] = a[i] * a[i + 1] + a[i + 2] * a[i + 3] + a[i + 4] / 3 * 5;
}
__global__ void otherBound(In a, Out out, int n) {
  int row = ROW, sum = 0;
  if (row >= n / PITCH) return;
  for (int k = 0; k < 64; ++k) sum += a[row * 64 + k];
  out[row] = sum;
}
__global__ void otherDepth(In a, Out out) {
  int row = blockIdx.y * blockDim.y + threadIdx.y, column = ROW, sum = 0;
  for (int k = 0; k < DEPTH; ++k) sum += a[row * 32 + k] * a[k * 32 + column];
  out[row * 32 + column] = sum;
}
// It has no operations but those that the kernel uses.
struct Wide {
  int value;
  __device__ Wide(int value) : value(value) {}
  __device__ void operator+=(int other) { value += other; }
  __device__ explicit operator int() const { return value; }
};
typedef SUM Sum;
__global__ void otherClass(In a, Out out, int n) {
  int row = ROW;
  SUM sum = 0;
  Sum count = 0;
  for (int k = 0; k < n; ++k) { sum += a[row * n + k]; count += 1; }
  out[row] = (int)sum + (int)count;
}
// The allocations keep two of these apart, and the launcher tests the third.
template <class T> __global__ void mixed(const T *a, const T *same, T *out) {
  int row = ROW;
  for (int k = 0; k < WIDTH; ++k) out[row] += a[row * 64 + k] * same[k];
}
__global__ void otherStride(Out out, int value, int z) { out[z * 64 + ROW] = value; }
__global__ void otherStep(In a, Out out, int z) { out[z * 64 + ROW] = a[ROW] + z; }
__global__ void otherEnd(In a, Out out, int z) { out[z * 64 + ROW] = a[ROW] - z; }
__global__ void byMacro(In a, Out out, int z) { out[z * 64 + ROW] += a[ROW]; }
#define AND_AGAIN(...) __VA_ARGS__; z = 3; __VA_ARGS__
__device__ bool isInside() { return threadIdx.x < 32 && threadIdx.y < 8; }
__global__ void asserts(Out out, int n) {
  assert(isInside());
  out[(blockIdx.x * blockDim.x + threadIdx.x) * n + blockIdx.y * blockDim.y + threadIdx.y] += 1;
}
// Padded, it would not fit beside what the other configuration's launch asks for.
__global__ void crowded(In a, Out out) {
  __shared__ int tile[32][32];
  tile[threadIdx.y][threadIdx.x] = a[threadIdx.y * 32 + threadIdx.x];
  __syncthreads();
  out[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

constexpr int kCount = 16384;
void show(int *out) {
  unsigned hash = cudaDeviceSynchronize() + cudaGetLastError();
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
  otherType<<<1, 64>>>(a, out, 65), show(out);
  otherPrecedence<<<1, 128>>>(a, out, 64), show(out);
  otherOperator<<<1, 64>>>(a, out, 64), show(out);
  otherTree<<<1, 128>>>(a, out), show(out);
  otherArm<<<1, 64>>>(a, out), show(out);
  otherBound<<<1, 64>>>(a, out, 96), show(out);
  otherDepth<<<dim3(2, 2), dim3(16, 16)>>>(a, out), show(out);
  int *unknown[] = {a};
  mixed<<<1, 64>>>(a, unknown[0], out), show(out);
  otherClass<<<1, 64>>>(a, out, 64), show(out);
  for (int z = 0; z < 8; ++z) otherStride<<<1, 64>>>(out, z * STRIDE, z);
  show(out);
  for (int z = 0; z < 8; z += STEP) otherStep<<<1, 64>>>(a, out, z);
  show(out);
  for (int z = 1; z < STEPS; ++z) otherEnd<<<1, 64>>>(a, out, z);
  show(out);
  int z;
  for (z = 0; z < 8; ++z) AND_AGAIN(byMacro<<<1, 64>>>(a, out, z));
  show(out);
  asserts<<<dim3(2, 8), dim3(32, 8)>>>(out, 64), show(out);
  crowded<<<1, dim3(32, 32)>>>(a, out), show(out);
#ifdef OTHER
  crowded<<<1, dim3(32, 32), 44 * 1024>>>(a, out), show(out);
#endif
}
// CHECK: ran []: mixed otherBound otherClass otherDepth otherEnd otherOperator otherPrecedence otherStride otherType{{$}}
// CHECK-NEXT: ran [-DOTHER {{.*}}]: otherEnd{{$}}
// RELEASE: ran [-UNDEBUG]: {{.*}}otherEnd
