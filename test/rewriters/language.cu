// What real kernels hold. Each must give the same as before, from a second kernel.
// RUN: %rewritten %s --only=tile-shared,coarsen '--build=-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror' | FileCheck %s --implicit-check-not=refused:{{.*}}coarsen
#include <cassert>
#include <cstdio>

#define I int(blockIdx.x * blockDim.x + threadIdx.x)
#define ROW int(blockIdx.y * blockDim.y + threadIdx.y)
#define KERNEL_LOOP(i, n) for (int i = I; i < (n); i += blockDim.x * gridDim.x)
using In = const int *__restrict__;
using Out = int *__restrict__;

__global__ void switches(In a, Out out, int n) {
  switch (a[I] % 4) {
  case 0: out[I] = n; break;
  case 1: return;
  default: out[I] = 2;
  }
  out[I] += 1;
}
__global__ void refers(In a, Out out, int n) { int &own = out[I]; own = a[I]; own *= n; }
__global__ void hasLambda(In a, Out out, int n) {
  int calls = 0;
  const auto next = [&](int step) { ++calls; return a[I + step] * n; };
  out[I] = next(1);
  out[I] += next(2);
  out[I] += calls;
}
__global__ void casts(In a, Out out, int n) {
  int2 pair = reinterpret_cast<const int2 *>(a)[I];
  int *first = &pair.x;
  reinterpret_cast<unsigned char *>(out)[I] = *first + pair.y + n;
}
__global__ void changesArguments(In a, Out out, int n) { out += I; ++out; *out = a[I] + --n; }
__device__ int position(int offset = threadIdx.x) { return blockIdx.x * blockDim.x + offset; }
__device__ void divide(int value, int &quotient, int *rest) {
  for (quotient = 0; value >= 7; value -= 7)
    if (++quotient == 9)
      return;
  *rest = value;
}
__global__ void delegates(In a, Out out, int n) {
  int quotient, rest = n;
  divide(a[position()], quotient, &rest);
  out[position()] = quotient * 100 + rest;
}
__global__ void hides(In a, Out out, int n) { if (I < n * n) { int n = a[I]; { int out = n + 1; n = out; } out[I] = n; } }
__global__ void loopMacro(In a, Out out, int n) { KERNEL_LOOP(i, n * n) { if (a[i] % 3 == 0) continue; out[i] = a[i]; } }
__global__ void scatters(In a, Out out, int n) { KERNEL_LOOP(i, 102) out[a[i]] = i + n; }
__global__ void directives(In a, Out out, int n) {
#ifdef TWICE
  out[I] = 2 * a[I];
#else
  out[I] = a[I] + n;
#endif
}
__global__ void assembly(In a, Out out, int n) {
  int sum;
  asm("add.s32 %0, %1, %2;" : "=r"(sum) : "r"(a[I]), "r"(n));
  out[I] = sum;
}
__global__ void digits(In a, Out out, int n) {
  const int x = I % n, y = I / n % 3, plane = I / n / 3;
  out[(plane * 3 + y) * n + x] = a[plane * 64 + y] - x;
}
// CHECK: pairs_coarse(
// CHECK: force[output] +=
__global__ void pairs(In a, Out out, int n) {
  int k, force, distance;
  if (I >= n * n - 3) return;
  const int own = a[I];
  for (k = 0, force = 0; k < n; k++) { distance = a[k] - own; force += distance * distance; }
  out[I] = force;
}

class Row {
public:
  __device__ explicit Row(const int *data) : data_(data) {}
  __device__ const int &operator[](int i) const { return data_[i]; }
protected:
  const int *data_;
};
class Matrix {
public:
  Matrix(const int *data, int side) : data_(data), side_(side) {}
  __device__ Row operator[](int i) { return Row(data_ + side_ * i); }
protected:
  const int *data_;
  int side_;
};
// CHECK: accessor_tiled(
__global__ void accessor(Matrix a, int *out, int n) {
  assert(n > 0);
  if (ROW >= n || I >= n) return;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += a[ROW][k] * a[k][I];
  out[ROW * n + I] = sum;
}
// CHECK: clipped_tiled(
template <bool kClips> __global__ void clipped(In a, Out out, int n) {
  __shared__ int scale;
  if (threadIdx.x + threadIdx.y == 0) scale = a[1];
  __syncthreads();
  if (ROW >= n || I >= n) return;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += a[ROW * n + k] * a[k * n + I];
  if constexpr (kClips) sum = min(sum, 50000);
  out[ROW * n + I] = sum * scale;
}
// Outputs past the edge must neither loop for ever nor read out of bounds.
// CHECK: looksUpTiled(
__global__ void looksUp(In a, Out out, int n) {
  if (ROW >= n || I >= n) return;
  int state[2] = {}, limit = a[ROW * n + I] + 1;
  for (int k = 0; k < n; ++k) {
    state[0] += a[ROW * n + k] * a[k * n + I];
    while (state[0] >= limit) state[0] /= 2;
    state[1] += a[state[0]];
  }
  out[ROW * n + I] = state[1];
}

int main() {
  constexpr int kCount = 2048;
  int *a, *out;
  cudaMallocManaged(&a, kCount * sizeof(int));
  cudaMallocManaged(&out, kCount * sizeof(int));
  for (int i = 0; i < kCount; ++i)
    a[i] = i * 7 % 102, out[i] = 0;
  const auto show = [&] {
    unsigned hash = cudaDeviceSynchronize();
    for (int i = 0; i < kCount; out[i++] = 0)
      hash = hash * 31 + out[i];
    printf("%x\n", hash);
  };
  const int n = 20;
  switches<<<9, 60>>>(a, out, n), show();
  refers<<<9, 60>>>(a, out, n), show();
  hasLambda<<<9, 60>>>(a, out, n), show();
  casts<<<9, 60>>>(a, out, n), show();
  changesArguments<<<9, 60>>>(a, out, n), show();
  delegates<<<9, 60>>>(a, out, n), show();
  hides<<<9, 60>>>(a, out, n), show();
  loopMacro<<<2, 60>>>(a, out, n), show();
  scatters<<<1, 60>>>(a, out, n), show();
  directives<<<9, 60>>>(a, out, n), show();
  assembly<<<9, 60>>>(a, out, n), show();
  digits<<<9, 60>>>(a, out, n), show();
  pairs<<<9, 60>>>(a, out, n), show();
  accessor<<<dim3(2, 2), dim3(16, 16)>>>(Matrix(a, n), out, n), show();
  clipped<true><<<dim3(2, 2), dim3(16, 16)>>>(a, out, n), show();
  clipped<false><<<dim3(2, 2), dim3(16, 16)>>>(a, out, n), show();
  looksUp<<<dim3(2, 2), dim3(16, 16)>>>(a, out, n), show();
}
// CHECK: ran []: accessor assembly casts changesArguments clipped delegates digits directives hasLambda hides looksUp
// CHECK-SAME: loopMacro pairs refers scatters switches{{$}}
