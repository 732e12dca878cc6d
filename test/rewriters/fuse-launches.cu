// Launches that fuse, and those that must not. Each gives the same before and after.
// RUN: %rewritten %s --only=fuse-launches '--build=-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror' | FileCheck %s
#include <cstdio>
#include <cstdlib>
#define CELL int(blockIdx.x * blockDim.x + threadIdx.x)
#define REQUIRE(call) do { if ((call) != cudaSuccess) { puts("failed"); exit(1); } } while (0)

__global__ void scale(float *x, float a, int n) { if (CELL < n) x[CELL] *= a; }
__global__ void shift(const float *in, float *out, float a, int size) {
  const unsigned at = CELL;
  if (int(at) >= size) return;
  out[at] = in[at] + a;
}
// CHECK: Generated from scale and shift and clip.
// CHECK: __fmul_rn(x[
// CHECK: scale<<<grid, block>>>(x, a, n);
// CHECK-NEXT: shift<<<grid, block>>>(x, out, a2, n);
// CHECK-NEXT: clip<<<grid, block>>>(out, n);
__global__ void clip(float *x, int n) { if (CELL < n && x[CELL] > 20) x[CELL] = 20; }

__global__ void fill(float *x, int n) { for (int i = CELL; i < n; i += blockDim.x * gridDim.x) x[i] = i; }
// CHECK: fill_copy_fused(
__global__ void copy(const float *x, float *y, int n) { for (int i = CELL; i < n; i += blockDim.x * gridDim.x) y[i] = x[i] + 1; }

__global__ void first(float *x, int n) { if (CELL < n) x[CELL] += 1; }
// CHECK: :[[@LINE+1]]: refused: `x[n - 1 - CELL]` may be another thread's
__global__ void mirror(const float *x, float *y, int n) { if (CELL < n) y[CELL] = x[n - 1 - CELL]; }
__global__ void second(float *x, int n) { if (CELL < n) x[CELL] += 2; }
// CHECK: refused: the next kernel does not have the same active threads
__global__ void half(float *x, int n) { if (CELL < n / 2) x[CELL] *= 2; }
// CHECK: refused: no launch of the kernel is followed at once
__global__ void third(float *x, int n) { if (CELL < n) x[CELL] += 3; }
// CHECK: refused: no launch of the kernel is followed at once
__global__ void waits(float *x, int n) { if (CELL < n) x[CELL] += 4; }
// CHECK: refused: no launch of the kernel is followed at once
__global__ void dumps(float *x, int n) { if (CELL < n) x[CELL] += 5; }
// CHECK: refused: no launch of the kernel is followed at once
__global__ void clears(float *x, int n) { if (CELL < n) x[CELL] += 6; }
// CHECK: :[[@LINE+1]]: refused: `x[CELL]` may store a product
__global__ void widens(float *x, int n) { if (CELL < n) x[CELL] *= 3.0; }
#ifdef DEBUG
#define DUMP(x) (cudaDeviceSynchronize(), printf("%g\n", x[0]))
#else
#define DUMP(x)
#endif
void apart(float *x, int n, cudaStream_t other) {
  waits<<<1, 128>>>(x, n);
  cudaStreamSynchronize(other);
  dumps<<<1, 128>>>(x, n);
  DUMP(x);
  clears<<<1, 128>>>(x, n);
  cudaGetLastError();
  widens<<<1, 128>>>(x, n);
  first<<<1, 128>>>(x, n);
}

// The caller goes on after an error, and would find that the second kernel has run.
bool checked(float *x, float *y, int n) {
  third<<<2, 64>>>(x, n);
  if (cudaGetLastError() != cudaSuccess) return false;
  mirror<<<2, 64>>>(x, y, n);
  return true;
}

void print(const float *data) {
  cudaDeviceSynchronize();
  unsigned hash = 0;
  for (int i = 0; i < 400; ++i) hash = hash * 31 + reinterpret_cast<const unsigned *>(data)[i];
  printf("%u\n", hash);
}

// CHECK: ran []: fill scale{{$}}
int main() {
  float *x;
  cudaMallocManaged(&x, 400 * sizeof(float));
  for (int i = 0; i < 400; ++i) x[i] = i / 7.0f;
  const int n = 100;
  for (float *y : {x + 150, x - 1 + n}) {
    scale<<<2, 64>>>(x, 1.1f, n);
    REQUIRE(cudaGetLastError());
    shift<<<2, 64>>>(x, y + 1, 0.3f, n);
    clip<<<2, 64>>>(y + 1, n);
    print(x);
    fill<<<1, 32>>>(y, n);
    copy<<<1, 32>>>(y, x + 300, n);
    print(x);
  }
  first<<<2, 64>>>(x, n);
  mirror<<<2, 64>>>(x, x + 200, n);
  print(x);
  second<<<2, 64>>>(x, n);
  half<<<2, 64>>>(x, n);
  checked(x, x + 200, n);
  print(x);
}
