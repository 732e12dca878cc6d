// RUN: %rewritten %s --only=float-literals --allow=approximate --build=-DBYTES | FileCheck %s
#include <cstdio>
#ifdef BYTES
typedef unsigned char pixel;
typedef double real;
#else
typedef float pixel;
typedef float real;
#endif

// CHECK: *value = *value * static_cast<real>(0.9);
__global__ void scale(real *value) { *value = *value * 0.9; }

// CHECK: :[[@LINE+1]]: refused: `pixel` may not hold the constants in another build
__global__ void dim(const pixel *in, float *out) { *out = *in * 0.25 + 0.1; }

__global__ void add(const float *in, real *sum) {
  // CHECK: :[[@LINE+1]]: refused: the type of `sum` may not be float in another build
  atomicAdd(sum, *in * 0.1);
}

#ifndef BIN
#define BIN 4.0
#endif
// CHECK: :[[@LINE+1]]: refused: `i / BIN` may be an integer in another build
__global__ void bin(float *out, int i) { *out = i / BIN + *out; }

// CHECK: :[[@LINE+1]]: refused: `exp(2.0 * *x)` may overflow a float
__global__ void squash(float *x) { *x = (exp(2.0 * *x) - 1.0) / (exp(2.0 * *x) + 1.0); }

// CHECK: :[[@LINE+1]]: refused: `rhypot(*x, 2.0)` has no float form
__global__ void inverse(float *x) { *x = fmax(rhypot(*x, 2.0), 0.1); }

// It builds only if `pow` gives a float too.
__global__ void decay(float *x) { *x = fmax(pow(*x, 2) * 0.9, 0.1); }

// CHECK: :[[@LINE+1]]: refused: a float may not hold `i`
__global__ void alternate(float *x, int i) { *x = *x * pow(-1.0, i); }

constexpr auto kBin = BIN;
// CHECK: :[[@LINE+1]]: refused: `i / kBin` may be an integer in another build
__global__ void named(float *out, int i) { *out = i / kBin + *out; }

#ifndef WIDTH
#define WIDTH 3.0f
#endif
__global__ void deduced(float *out, int i) {
  const auto place = i * WIDTH;
  // CHECK: :[[@LINE+1]]: refused: `place / BIN` may be an integer in another build
  *out = place / BIN + *out;
}

int main() {
  struct Data { pixel in; float out; real value; } *data;
  cudaMallocManaged(&data, sizeof *data);
  *data = {100, 0, 2};
  dim<<<1, 1>>>(&data->in, &data->out);
  scale<<<1, 1>>>(&data->value);
  add<<<1, 1>>>(&data->out, &data->value);
  cudaDeviceSynchronize();
  printf("%a %a\n", data->out, (double)data->value);
}
