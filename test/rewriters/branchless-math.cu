// RUN: %rewritten %s --only=branchless-math '--build=-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror' | FileCheck %s
// RUN: cuda-rewrite %s --only=branchless-math -- -prec-sqrt=false 2>&1 | grep "approximate already"
#include <cmath>
#include <cstdio>

__device__ float length(float x, float y) { return sqrtf(x * x + y * y); }

// CHECK-LABEL: nearest_branchless(
// CHECK: asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(square));
// CHECK-DAG: const float bestBefore = best;
// CHECK-DAG: const int indexBefore = index;
// CHECK: if (farthest >= kBitsInRange) {
// CHECK: best = bestBefore;
// CHECK: sqrtf(
__global__ void nearest(const float *x, float *out, int n) {
  float best = INFINITY, distance;
  int index = -1;
  for (int k = 0; k < n; ++k) {
    distance = length(x[k], x[threadIdx.x] - 3);
    if (distance < best)
      best = distance, index = k;
  }
  out[threadIdx.x] = best + index;
}

// Each quotient is stored, so only the inner loop can run again.
// CHECK-LABEL: ratios_branchless(
// CHECK: for (int row = 0; row < n; ++row) {
// CHECK: divide(sums[k % 2], x[row])
// CHECK: divide(x[threadIdx.x], x[k]) / 3
__global__ void ratios(const float *x, float *out, int n) {
  for (int row = 0; row < n; ++row) {
    float sums[2] = {x[threadIdx.x], 0}, last = 0;
    for (int k = row; k <= row; ++k) {
      sums[k % 2] = sums[k % 2] / x[row];
      last += x[threadIdx.x] / x[k] / 3;
    }
    out[(row * n + threadIdx.x) * 2] = sums[0];
    out[(row * n + threadIdx.x) * 2 + 1] = last;
  }
}

__global__ void lookup(const float *x, float *out, float width) {
  float sum = 0;
  // CHECK: :[[@LINE+1]]: refused: the loop could not run a second time
  for (int k = 0; k < 4; ++k)
    sum += x[(int)(x[k] / width)];
  *out = sum;
}

__global__ void converge(float *x) {
  float value = x[threadIdx.x];
  // CHECK: :[[@LINE+1]]: refused: the loop could not run a second time
  while (value > 2)
    value /= x[1] + 4;
  x[threadIdx.x] = value;
}

__global__ void guarded(const float *x, float *out, int n) {
  float sum = 0;
  // CHECK: :[[@LINE+1]]: refused: the loop could not run a second time
  for (int k = 0; k < n; ++k) {
    bool isNear = false;
    if (sqrtf(x[k]) < 2)
      isNear = true;
    sum += isNear ? x[k + 9] : 0;
  }
  *out = sum;
}

// CHECK: :[[@LINE+1]]: refused: no loop has a square root, or a division by a variable
__global__ void series(float *x) {
  float sum = 0, weight = 1;
  for (int k = 1; k < 4; ++k, weight *= x[0])
    sum += x[k] * x[k] / weight + x[k] / k;
  *x = sum;
}

int main() {
  constexpr int n = 16;
  const float values[n] = {3,      0,      -0.f,     7.1f, -1.3f,      0x1.fffffep0f, 1, 0x1p-60f,
                           0x1p60f, 1e-40f, INFINITY, 1e30f, 0x1.8p-100f, 0x1.fffffep59f, 0.1f, 1e-9f};
  float *x, *out;
  cudaMallocManaged(&x, sizeof values);
  cudaMallocManaged(&out, 2 * n * sizeof values);
  cudaMemcpy(x, values, sizeof values, cudaMemcpyHostToDevice);
  const auto print = [&](int count) {
    cudaDeviceSynchronize();
    for (int i = 0; i < count; ++i)
      printf("%a\n", out[i]);
  };
  for (int count : {0, 7, n}) {
    nearest<<<1, n>>>(x, out, count);
    print(n);
  }
  ratios<<<1, n>>>(x, out, n);
  print(2 * n * n);
  lookup<<<1, 1>>>(x, out, 4);
  guarded<<<1, 1>>>(x, out + 1, 4);
  converge<<<1, 1>>>(x + 3);
  series<<<1, 1>>>(out);
  print(2);
}
// CHECK: ran []: nearest ratios{{$}}
