// Arguments become constants behind a test, alone and within another rewrite's kernel.
// DEFINE: %{values} = --param=specialise.taps=5 --param=specialise.shape.width=48 --param=specialise.scale=-0.3 --param=specialise.mode=1 --param=specialise.wraps=0 --param=specialise.left=0 --param=specialise.blockDim.x=64
// RUN: %rewritten %s --only=specialise %{values} '--build=-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror' | FileCheck %s
// RUN: %rewritten %s --only=specialise,coarsen %{values} | FileCheck %s --check-prefix=BLOCKS
// RUN: %workspace && cp %s k.cu && cuda-rewrite -i k.cu --arch=sm_90 --only=specialise,resize-block %{values} > /dev/null
// RUN: sed -i '0,/^  float sum = 0/s//  float sum = 1/' k.cu && cuda-rewrite -i k.cu --arch=sm_90 --allow=reorder 2>&1 | FileCheck %s --check-prefix=ASSUME
// ASSUME: `smooth`: run the same threads{{.*}}; specialise on mode=1, scale=-0.3, shape.width=48, taps=5, wraps=0
// RUN: not cuda-rewrite %s --param=specialise.taps=many 2>&1 | FileCheck %s --check-prefix=REFUSED
// REFUSED: --param specialise.taps=many: expected a number
#include <cstdio>

struct Shape {
  char tag;
  int width, height;
};
enum class Mode { Sum, Difference };

// CHECK-LABEL: smooth_specialised(const float *in, float *out, int n)
// CHECK: unsigned blockDimX = 64;
// CHECK: Mode mode = (Mode)1;
// CHECK: float scale = -0.3f;
// CHECK: int widthValue = 48;
// CHECK: int taps = 5;
// CHECK: bool wraps = false;
// CHECK: block.x == 64
// CHECK: scale == -0.3f
// BLOCKS: --only=coarsen
// BLOCKS: --only=specialise
// BLOCKS: int taps = kKnown ? 5 : tapsGiven;
// BLOCKS: const int variant = isKnown ? 1 : 2;
__global__ void smooth(const float *in, float *out, int n, const int taps, Shape shape, float scale,
                       Mode mode, bool wraps) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  float sum = 0;
  for (int tap = 0; tap < taps; ++tap) {
    const float value = in[wraps ? (i + tap) % n : i / shape.width + tap] / scale;
    sum += mode == Mode::Sum ? value : -value;
  }
  out[i] += sum;
}

// The value must draw no warning of a division by zero, and the parameter may change.
// CHECK-LABEL: drain_specialised(
// CHECK: unsigned left = 0;
__global__ void drain(float *out, unsigned left) {
  for (; left > 0; --left)
    out[threadIdx.x] += 12 / left;
  out[threadIdx.x] += 1;
}

// CHECK-LABEL: halve_specialised(
// CHECK: T scale = (T)-0.3;
template <class T> __global__ void halve(T *out, T scale) { out[threadIdx.x] /= 2 * scale; }

// CHECK: :[[@LINE+1]]: refused: no value is known for any argument
__global__ void copy(const float *in, float *out) { out[threadIdx.x] += in[threadIdx.x]; }

int main() {
  constexpr int n = 672;
  float *in, *out;
  double *wide;
  cudaMallocManaged(&in, 2 * n * sizeof(float));
  cudaMallocManaged(&out, n * sizeof(float));
  cudaMallocManaged(&wide, 32 * sizeof(double));
  for (int i = 0; i < n; ++i)
    in[i] = in[n + i] = i % 13, out[i] = 0, wide[i % 32] = i;
  for (int taps : {5, 3})
    for (int threads : {64, 96})
      for (bool wraps : {false, true})
        smooth<<<11, threads>>>(in, out, n, taps, {'a', 48, 7}, -0.3f, Mode::Difference, wraps);
  smooth<<<11, 64>>>(in, out, n, 5, {'a', 47, 48}, -0.3f, Mode::Difference, false);
  smooth<<<11, 64>>>(in, out, n, 5, {'a', 48, 7}, 0.3f, Mode::Sum, false);
  for (unsigned left : {0, 3})
    drain<<<1, 32>>>(out, left);
  halve<<<1, 32>>>(out, -0.3f);
  halve<<<1, 32>>>(wide, -0.3);
  halve<<<1, 32>>>(wide, 0.7);
  copy<<<1, 32>>>(in, out);
  cudaDeviceSynchronize();
  double sum = 0;
  for (int i = 0; i < n; ++i)
    sum += (out[i] + wide[i % 32]) * (i % 11);
  printf("%a\n", sum);
}
// CHECK: ran []: drain halve smooth{{$}}
// BLOCKS: ran []: copy drain halve smooth{{$}}
