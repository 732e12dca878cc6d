// RUN: %rewritten %s --only=float-literals --allow=approximate --build=-DBYTES | FileCheck %s
#include <cstdio>
#ifdef BYTES
typedef unsigned char pixel;
typedef double real;
#else
typedef float pixel;
typedef float real;
#endif

// CHECK: *out = *in * static_cast<decltype(pixel() * 1.0f)>(0.25) +
__global__ void dim(const pixel *in, float *out) { *out = *in * 0.25 + 0.1; }

__global__ void damp(real *values) {
  real &value = *values;
  // CHECK: :[[@LINE+1]]: refused: the type of `value` may not be float in another build
  value = value * 0.9 + 0.1;
}

int main() {
  struct Data { pixel in; float out; real value; } *data;
  cudaMallocManaged(&data, sizeof *data);
  *data = {100, 0, 2};
  dim<<<1, 1>>>(&data->in, &data->out);
  damp<<<1, 1>>>(&data->value);
  cudaDeviceSynchronize();
  printf("%a %a\n", data->out, (double)data->value);
}
