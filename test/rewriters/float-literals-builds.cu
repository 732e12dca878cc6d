// RUN: %rewritten %s --only=float-literals --allow=approximate --build=-DBYTES | FileCheck %s
#include <cstdio>
#ifdef BYTES
typedef unsigned char pixel;
typedef double real;
#else
typedef float pixel;
typedef float real;
#endif

// It builds only if `pow` gives a float too. A macro elsewhere in the kernel does not matter.
#ifndef COUNT
#define COUNT 1
#endif
// CHECK: fmax(pow(x[i], static_cast<float>(2)) * 0.9f, 0.1f)
__global__ void decay(float *x) {
  for (int i = 0; i < COUNT; ++i)
    x[i] = fmax(pow(x[i], 2) * 0.9, 0.1);
}

// CHECK-DAG: refused: `real` may be something else in another configuration
__global__ void scale(real *value) { *value = *value * 0.9; }

// CHECK-DAG: refused: `pixel` may be something else in another configuration
__global__ void dim(const pixel *in, float *out) { *out = *in * 0.25 + 0.1; }

__global__ void add(const float *in, real *sum) {
  atomicAdd(sum, *in * 0.1);
}

#ifndef BIN
#define BIN 4.0
#endif
// CHECK: :[[@LINE+1]]: refused: `BIN` may be something else in another configuration
__global__ void bin(float *out, int i) { *out = i / BIN + *out; }

// CHECK: :[[@LINE+1]]: refused: `exp(2.0 * *x)` may overflow a float
__global__ void squash(float *x) { *x = (exp(2.0 * *x) - 1.0) / (exp(2.0 * *x) + 1.0); }

// CHECK: :[[@LINE+1]]: refused: `rhypot(*x, 2.0)` has no float form
__global__ void inverse(float *x) { *x = fmax(rhypot(*x, 2.0), 0.1); }

// CHECK: :[[@LINE+1]]: refused: a float may not hold `i`
__global__ void alternate(float *x, int i) { *x = *x * pow(-1.0, i); }

// CHECK: :[[@LINE+1]]: refused: `BIN` may be something else in another configuration
constexpr auto kBin = BIN;
__global__ void named(float *out, int i) { *out = i / kBin + *out; }

#ifndef WIDTH
#define WIDTH 3.0f
#endif
__global__ void deduced(float *out, int i) {
  const auto place = i * WIDTH;
  // CHECK: :[[@LINE+1]]: refused: `BIN` may be something else in another configuration
  *out = place / BIN + *out;
}

#define BOTH __host__ __device__
// CHECK: :[[@LINE+1]]: refused: this function is a template, is host code too
BOTH float shifted(float x) { return x * 0.1 - 0.3; }
__global__ void shift(float *x) { *x = shifted(*x); }

struct Start {
  float x;
  // CHECK: :[[@LINE+1]]: refused: this is a default value or an initialiser
  __device__ explicit Start(float a) : x(a * 0.1 + 0.3) {}
};
__global__ void start(float *x) { *x = Start(*x).x; }

#ifndef BITS
#define BITS 32
#endif
template <int> struct Sized { using type = float; };
template <> struct Sized<64> { using type = double; };
using sized = Sized<BITS>::type;
// CHECK: :[[@LINE+1]]: refused: the type of `i * 0.1 + 0.3` may not be float in another build
__device__ sized position(int i) { return i * 0.1 + 0.3; }
__global__ void place(sized *x) { *x = position(threadIdx.x); }

template <class T> static __global__ void bound(T *x, float f) {
  // CHECK: :[[@LINE+1]]: refused: the type of `f * 0.1 + 0.3` may not be float in another build
  const T &value = f * 0.1 + 0.3;
  *x = value;
}

int main() {
  struct Data { pixel in; float out; real value; } *data;
  cudaMallocManaged(&data, sizeof *data);
  *data = {100, 0, 2};
  decay<<<1, 1>>>(&data->out);
  dim<<<1, 1>>>(&data->in, &data->out);
  scale<<<1, 1>>>(&data->value);
  add<<<1, 1>>>(&data->out, &data->value);
  bound<<<1, 1>>>(&data->out, 3);
  cudaDeviceSynchronize();
  printf("%a %a\n", data->out, (double)data->value);
}
