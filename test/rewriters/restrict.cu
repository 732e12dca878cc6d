// RUN: %rewritten %s --only=restrict | %expect
// RUN: cuda-rewrite %s --only=restrict --allow=assume --param restrict.const=0 | grep ^+ | FileCheck %s --check-prefix=ASSUME
#include <cuda/std/span>
struct View { float *data; };
__device__ float *kept;
__device__ void bump(float &value) { value += 1; }
__device__ float first(float *values) { return values[0]; }

// CHECK: void add(const float *, const float *, float *);
static __global__ void add(float *, float *, float *);

// The two that are only read may be one buffer.
// CHECK: void add(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ sum) {
// ASSUME: void add(float *__restrict__ a,
static __global__ void add(float *a, float *b, float *sum) {
  sum[threadIdx.x] = a[threadIdx.x] + *(b + 1);
}

// CHECK: void helpers(float *__restrict__ in, float *__restrict__ out) {
static __global__ void helpers(float *in, float *out) {
  float *own = out + threadIdx.x;
  *own = first(in);
  bump(*own);
}

// CHECK: void anyType(T *__restrict__ in, T *__restrict__ out) {
template <class T> static __global__ void anyType(T *in, T *out) {
  __shared__ T tile[32];
  tile[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = tile[31 - threadIdx.x];
}

// Only a helper shows that the second buffer is written to.
// CHECK: void aliased(float *a, float *b) {
static __global__ void aliased(float *a, float *b) {
  const float old = a[0];
  bump(b[0]);
  bump(b[a[0] > old]);
}

// ASSUME: // Assumes that in and out do not overlap.
// CHECK: :[[@LINE+1]]: refused: `exported` is not static{{.*}} --allow assume
__global__ void exported(const float *in, float *out) { out[0] = in[0]; }

static __global__ void exchanges(const float *__restrict__ in, float *out) {
  out[threadIdx.x] = in[0];
  // CHECK: :[[@LINE+1]]: refused: threads may pass data through `out` here
  __syncthreads();
  out[32 + threadIdx.x] = out[31 - threadIdx.x];
}
__global__ void races(const float *__restrict__ in, float *out, int n) {
  for (int k = 0; k < n; ++k)
    // CHECK: :[[@LINE+1]]: refused: several threads race on `out[threadIdx.x / 2]`
    out[threadIdx.x / 2] += in[k];
}
static __global__ void publishes(float *data) {
  // CHECK: :[[@LINE+1]]: refused: the address in `data` is passed to code that was not analysed
  kept = data;
}
static __global__ void inStruct(View view, float *out) {
  // CHECK: :[[@LINE+1]]: refused: `view.data` cannot be traced
  out[0] = view.data[0];
}
static __global__ void inSpan(cuda::std::span<float> view, const float *in, float *out) {
  // CHECK: :[[@LINE+1]]: refused: this code may touch any memory
  view[0] = 1;
  out[0] = in[0];
}
static __global__ void assembly(const float *in, float *out) {
  // CHECK: :[[@LINE+1]]: refused: this code may touch any memory
  asm volatile("membar.gl;");
  out[0] = in[0];
}
static __global__ void otherBuilds(float *in, float *out) {
// CHECK: :[[@LINE+1]]: refused: other builds compile other code here
#ifdef CLEAR
  in[0] = 0;
#endif
  out[0] = in[0];
}
// CHECK: :[[@LINE+1]]: refused: no parameter has anything to gain
static __global__ void alone(float *out) { out[0] = 1; }
template <class... Rest>
// CHECK: :[[@LINE+1]]: refused: the kernel has a parameter pack
static __global__ void packed(float *out, Rest... rest) { out[0] = 1; }

void run() {
  float *a, *b;
  cudaMalloc(&a, 256);
  cudaMalloc(&b, 256);
  add<<<1, 32>>>(a, a, b);
  helpers<<<1, 32>>>(a, b);
  anyType<<<1, 32>>>(a, b);
  anyType<<<1, 32>>>((int *)b, (int *)a);
  // CHECK: :[[@LINE+1]]: refused: this launch may pass the same buffer
  aliased<<<1, 1>>>(a, a);
  exported<<<1, 1>>>(a, b);
  exchanges<<<1, 32>>>(a, b);
  publishes<<<1, 1>>>(a);
  inStruct<<<1, 1>>>({a}, b);
  inSpan<<<1, 1>>>({a, 1}, a, b);
  assembly<<<1, 1>>>(a, b);
  otherBuilds<<<1, 1>>>(a, b);
  alone<<<1, 1>>>(a);
  packed<<<1, 1>>>(a, b);
}
