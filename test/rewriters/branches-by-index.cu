// RUN: %rewritten %s --only=group-threads,split-edges '--build=-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror' | FileCheck %s
#include <cstdio>

// CHECK-LABEL: mirrored_interior(
// CHECK: // In the interior
// CHECK-NOT: column = -column
// CHECK: } else {
// CHECK: column = -column
__global__ void mirrored(const int *in, int *out, int width, int height, int radius) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height)
    return;
  int sum = 0;
  for (int dx = -radius; dx <= radius; dx++)
    for (int dy = 2; dy > -3; dy -= 2) {
      int column = x + dx;
      if (column < 0)
        column = -column;
      if (column > width - 1)
        column = width - 1 - dx;
      sum += in[min(max(y + dy, 0), height - 1) * width + column] * (dx + 5);
    }
  out[y * width + x] += sum;
}

// An unsigned index wraps around below zero, and one test serves both edges.
// CHECK-LABEL: padded_interior(
__global__ void padded(const int *in, int *out, unsigned n, int taps) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int k = 0; k < taps; ++k) {
    if (i + k - taps / 2 >= n)
      continue;
    out[i] += in[i + k - taps / 2] * k;
  }
}

// CHECK-LABEL: kinds_grouped(
// CHECK: = blockIdx.y;
__global__ void kinds(const int *in, int *out, int total, int channels) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= total)
    return;
  int channel = i % channels, kind = i % (3 * channels) / channels, item = i / (3 * channels);
  int sum = 0;
  if (kind == 0)
    for (int k = 0; k < 9; ++k)
      sum += in[item + k];
  if (kind == 2)
    for (int k = 0; k < 5; ++k)
      sum += in[channel * k] * item;
  out[i] += sum;
}

// The index moves, so what held at the start does not hold later.
// CHECK: :[[@LINE+1]]: refused: no loop has a bounds check or a clamp
__global__ void drifting(const int *in, int *out, int n) {
  int i = threadIdx.x;
  int *alias = &i;
  for (int k = 0; k < 8; ++k) {
    *alias += in[k];
    out[threadIdx.x] += i + k < n ? 1 : 100;
  }
}

int main() {
  constexpr int n = 2048;
  int *in, *out;
  cudaMallocManaged(&in, n * sizeof(int));
  cudaMallocManaged(&out, n * sizeof(int));
  for (int i = 0; i < n; ++i)
    in[i] = i * i % 23, out[i] = 0;
  for (int radius : {0, 1, 3})
    mirrored<<<dim3(3, 3), dim3(8, 8)>>>(in, out, 21, 19, radius);
  for (int taps : {0, 1, 6})
    padded<<<3, 64>>>(in, out, 150, taps);
  for (int total : {1050, 1049})
    kinds<<<9, 128>>>(in, out, total, 7);
  drifting<<<1, 32>>>(in, out, 50);
  cudaDeviceSynchronize();
  for (int i = 0; i < n; ++i)
    printf("%d ", out[i]);
}
// CHECK: ran []: kinds mirrored padded{{$}}
