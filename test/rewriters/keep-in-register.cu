// RUN: %rewritten %s --only=keep-in-register | %expect
#include <cstdio>
#define REAL float

// CHECK-LABEL: void afterAWrite(
// CHECK: c[i] *= 2;
// CHECK-NEXT: // Kept in a register
// CHECK-NEXT: REAL cValue = c[i];
// CHECK-NEXT: #pragma unroll 4
// CHECK-NEXT: for (int k = 0; k < n; ++k)
// CHECK-NEXT: cValue += a[k] * cValue; // grows
// CHECK-NEXT: c[i] = cValue;
__global__ void afterAWrite(const REAL *a, REAL *c, int n) {
  const int i = threadIdx.x;
  c[i] *= 2;
#pragma unroll 4
  for (int k = 0; k < n; ++k)
    c[i] += a[k] * c[i]; // grows
}

// CHECK-LABEL: void mayNotRun(
// CHECK: if (i < n) {
// CHECK: const bool loopRuns = (i + 1) < n;
// CHECK-NEXT: T cValue{};
// CHECK-NEXT: if (loopRuns) cValue = c[i];
// CHECK: if (loopRuns) c[i] = cValue;
// CHECK-NEXT: }
template <class T> __global__ void mayNotRun(const T *__restrict__ a, T *c, int n) {
  const int i = threadIdx.x;
  if (i < n)
    for (int k = i + 1; k < n; ++k)
      c[i] += a[k];
}

// CHECK-LABEL: void nestedPair(
// CHECK: float xValue = x[i];
// CHECK: float yValue = y[i];
// CHECK-NEXT: for (int r
// CHECK: yValue -= a[k];
__global__ void nestedPair(const float *a, float *x, float *y, int n) {
  const int i = threadIdx.x;
  x[i] = 0;
  y[i] = 0;
  for (int r = 0; r < 3; ++r)
    for (int k = 0; k < n; ++k) {
      x[i] += a[k];
      y[i] -= a[k];
    }
}

// CHECK-LABEL: void sparse(
// CHECK: const bool loopRuns = starts[i] < starts[i + 1];
// CHECK-DAG: yValue += v[j];
// CHECK-DAG: yValue2 += 1;
__global__ void sparse(const int *starts, const float *v, float2 *__restrict__ y) {
  const int i = threadIdx.x;
  for (int j = starts[i]; j < starts[i + 1]; ++j) {
    y[i].x += v[j];
    y[i].y += 1;
  }
}

static void allocate(float **buffer, int n) { cudaMalloc(buffer, n * sizeof(float)); }
static float *allocate(int n) {
  float *buffer;
  cudaMalloc((void **)&buffer, n * sizeof(float));
  return buffer;
}
static void launch(const float *in, float *out, int n) { afterAWrite<<<1, 64>>>(in, out + 64, n); }

int main(int count, char **) {
  const int n = 4 + count;
  float host[128];
  for (int i = 0; i < 128; ++i)
    host[i] = 0.01f * i;
  float *a = allocate(128), *x = allocate(128), *y;
  allocate(&y, 128);
  cudaMemcpy(a, host, sizeof host, cudaMemcpyHostToDevice);
  cudaMemcpy(x, host, sizeof host, cudaMemcpyHostToDevice);
  launch(a, x, n);
  launch(x, a, n);
  mayNotRun<<<1, 64>>>(a, x, n);
  mayNotRun<<<1, 64>>>((double *)a, (double *)x, n);
  cudaMemcpy(host, x, sizeof host, cudaMemcpyDeviceToHost);
  printf("%a %a %a\n", host[0], host[3], host[100]);
  [&] { nestedPair<<<1, 64>>>(a, x, y, n); }();
  cudaMemcpy(host, y, 64 * sizeof(float), cudaMemcpyDeviceToHost);
  printf("%a\n", host[63]);
}
