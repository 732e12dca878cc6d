// Small records move as vectors, and constant tables stop being copied.
// RUN: %rewritten %s --only=vectorize,static-tables --build=-DOTHER '--build=-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror' | FileCheck %s
#include <cstdio>
#define CELL int(blockIdx.x * blockDim.x + threadIdx.x)
// nvcc would initialise this at run time, which a static array in device code cannot be.
__global__ void folded(float *out, int which) {
  const float steps[] = {__builtin_fmaxf(1.f, 2.f), 2, 3, 4, 5, 6, 7, 8, 9, 10};
  out[threadIdx.x] = steps[which];
}
struct Pixel {
  unsigned char r, g, b, a;
  __device__ void set(unsigned char value) { r = g = b = a = value; }
};
struct Point { float x, y, z, w; };

// CHECK-LABEL: brighten_vectorized(
// CHECK: unsigned char at[16];
__global__ void brighten(Pixel *pixels, int n) {
  if (CELL < n) pixels[CELL].set(pixels[CELL].r / 2 + pixels[CELL].b);
}
// CHECK-LABEL: gray_vectorized(
// CHECK: rgbVector[3];
__global__ void gray(const unsigned char *rgb, unsigned char *out, int n) {
  if (CELL < n) out[CELL] = (rgb[3 * CELL + 2] + 2 * rgb[3 * CELL] + rgb[3 * CELL + 1]) / 4;
}
// The buffer ends with the last pixel's blue.
// CHECK-LABEL: luma_vectorized(
// CHECK: first + kWidth >= 
__global__ void luma(const unsigned char *rgba, unsigned char *out, int n) {
  if (CELL < n) out[CELL] = rgba[4 * CELL] ^ rgba[4 * CELL + 1] ^ rgba[4 * CELL + 2];
}
// CHECK-LABEL: turn_vectorized(
__global__ void turn(float *xyz, int n) {
  if (CELL >= n) return;
  float x = xyz[3 * CELL];
  xyz[3 * CELL] = xyz[3 * CELL + 1];
  if (x > 100) xyz[3 * CELL + 1] = -x;
  xyz[3 * CELL + 2] += x;
}
// CHECK-LABEL: scale_vectorized(
// CHECK: kWidth = 1;
__global__ void scale(const Point *in, Point *out, int n) {
  if (CELL >= n) return;
  out[CELL].x = in[CELL].w;
  out[CELL].y = in[CELL].z;
  out[CELL].z = 2 * in[CELL].y;
  out[CELL].w = in[CELL].x;
}
#ifdef OTHER
#pragma pack(push, 1)
#endif
struct Packed { short r, g, b; char a; };
#ifdef OTHER
#pragma pack(pop)
#endif
// CHECK: #if !defined(OTHER)
// CHECK: packed_vectorized(
__global__ void packed(const Packed *in, unsigned char *out, int n) {
  if (CELL < n) out[CELL] = in[CELL].r + in[CELL].g + in[CELL].b;
}

// CHECK: static const int primes[]
__device__ int prime(int k) {
  const int primes[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37};
  return primes[k % (sizeof primes / sizeof primes[0])];
}
// CHECK: static constexpr char digits[]
// CHECK: {{^}}  const float weights[]
// CHECK: letters_vectorized(
__global__ void letters(const unsigned char *in, unsigned char *out, int n) {
  constexpr char digits[] = "0123456789abcdefghijklmnopqrstuvwxyz";
  const float weights[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
  if (CELL >= n) return;
  float sum = 0;
  for (int k = 0; k < 10; ++k) sum += weights[k];
  out[CELL] = digits[in[CELL] % 36] + prime(in[CELL]) + sum;
}

#ifndef LAST
#define LAST 9
#endif
__device__ int second(const int *values) { return values[1]; }
__global__ void kept(int *out) {
  // CHECK: :[[@LINE+1]]: refused: `LAST` may be something else in another configuration
  const int sizes[] = {1, 2, 3, 4, 5, 6, 7, 8, LAST};
  const int steps[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  // CHECK: :[[@LINE+1]]: refused: `steps` is used other than by reading
  atomicAdd(out, sizes[threadIdx.x % 9] + steps[threadIdx.x % 9] + second(steps));
}
#ifdef OTHER
#define WIDE long
#else
#define WIDE
#endif
// CHECK: :[[@LINE+1]]: refused: `WIDE` may be something else in another configuration
__global__ void offset(unsigned char *bytes, WIDE int by) { bytes[CELL] += by; }
// Another stream may be writing the alpha.
// CHECK: refused: `pixels[CELL].r` is not one element for each thread
__global__ void dim(Pixel *pixels, int n) {
  if (CELL >= n) return;
  pixels[CELL].r /= 2;
  pixels[CELL].g /= 2;
  pixels[CELL].b /= 2;
}

// CHECK: ran []: brighten gray letters luma packed scale turn
template <class T> T *filled(size_t count) {
  T *data;
  cudaMallocManaged(&data, count * sizeof(T));
  for (size_t i = 0; i < count; ++i) data[i] = T(i * 37 % 251);
  return data;
}
template <class T> void print(const T *data, size_t count) {
  cudaDeviceSynchronize();
  unsigned hash = 0;
  for (size_t i = 0; i < count; ++i) hash = hash * 31 + unsigned(int(data[i]));
  printf("%u\n", hash);
}

int main() {
  for (int n : {1, 64, 203}) {
    unsigned char *bytes = filled<unsigned char>(4 * n), *ragged = filled<unsigned char>(4 * n - 1), *out = filled<unsigned char>(n);
    float *floats = filled<float>(4 * n), *more = filled<float>(4 * n);
    int *total = filled<int>(1);
    gray<<<4, 64>>>(bytes, out, n);
    print(out, n);
    luma<<<4, 64>>>(ragged, out, n);
    print(out, n);
    packed<<<4, 64>>>((Packed *)bytes, out, n / 2);
    print(out, n);
    letters<<<4, 64>>>(bytes, out, n);
    print(out, n);
    offset<<<1, 1>>>(bytes, 3);
    dim<<<4, 64>>>((Pixel *)bytes, n);
    brighten<<<4, 64>>>((Pixel *)bytes, n);
    print(bytes, 4 * n);
    turn<<<4, 64>>>(floats, n);
    scale<<<4, 64>>>((Point *)floats, (Point *)more, n);
    print(more, 4 * n);
    kept<<<1, 32>>>(total);
    print(total, 1);
  }
}
