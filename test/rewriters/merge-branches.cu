// RUN: %rewritten %s --only=merge-branches | %expect
#include <cstdio>
#define NEAR 2
#define FAR 2

// CHECK-LABEL: void operands(
// CHECK: const bool isFirstCase = i % 2 == 0;
// CHECK-NEXT: // Even.
// CHECK-NEXT: // Odd.
// CHECK-NEXT: const float u = (isFirstCase ? a : b)[i] * (isFirstCase ? 3 : 5);
// CHECK-NEXT: out[i] = sinf(u) / (isFirstCase ? NEAR : FAR);
__global__ void operands(const float *a, const float *b, float *out) {
  const int i = threadIdx.x;
  if (i % 2 == 0) { // Even.
    const float u = a[i] * 3;
    out[i] = sinf(u) / NEAR;
  } else {
    // Odd.
    const float v = b[i] * 5;
    out[i] = sinf(v) / FAR;
  }
}

// CHECK-LABEL: void middle(
// CHECK: float x = fmaxf(a[i], 1.0F);
// CHECK-NEXT: if (isFirstCase) {
// CHECK-NEXT: x += 1;
// CHECK-NEXT: } else {
// CHECK-NEXT: x = -x;
// CHECK-NEXT: x -= b[i];
// CHECK-NEXT: }
// CHECK-NEXT: for (int k = 0; k < (isFirstCase ? 4 : 6); ++k)
__global__ void middle(const float *a, const float *b, float *out) {
  const int i = threadIdx.x;
  if (i & 1) {
    float x = fmaxf(a[i], 1.0F);
    x += 1;
    for (int k = 0; k < 4; ++k)
      out[i] += fmaxf(x, a[k]);
  } else {
    float y = fmaxf(a[i], 1.0F);
    y = -y;
    y -= b[i];
    for (int j = 0; j < 6; ++j)
      out[i] += fmaxf(y, a[j]);
  }
}

__global__ void fused(const float *a, const float *b, float *out) {
  const int i = threadIdx.x;
  if (i % 3)
    // CHECK: :[[@LINE+1]]: refused: the products and sums at `a[i] * b[i]` {{.*}} --allow reorder
    out[i] = tanhf(a[i] * b[i] + 1);
  else
    out[i] = tanhf(a[i] + 1);
}

__global__ void different(float *out) {
  // CHECK: :[[@LINE+1]]: refused: the two sides of the branch have too little in common
  if (threadIdx.x % 2)
    out[0] = sinf(out[1]);
  else
    out[0] = cosf(out[1]);
}
__global__ void votes(float *out) {
  if (threadIdx.x % 2)
    // CHECK: :[[@LINE+1]]: refused: this code may depend on where it is written
    out[0] = sinf(__activemask()) + 1;
  else
    out[0] = sinf(__activemask()) + 2;
}
__global__ void otherBuilds(float *out) {
  if (threadIdx.x % 2) {
    out[0] = sinf(out[1]) + 1;
// CHECK: :[[@LINE+1]]: refused: other builds compile other code in this branch
#ifdef TWICE
    out[0] *= 2;
#endif
  } else {
    out[0] = sinf(out[1]) + 2;
  }
}
__global__ void captures(float *out, float x) {
  if (threadIdx.x % 2) {
    float x = sinf(out[1]);
    out[0] = x;
  } else {
    float y = sinf(out[1]);
    // CHECK: :[[@LINE+1]]: refused: `x` is not the same variable on both sides
    out[0] = y + x;
  }
}
__global__ void namedInType(float *out) {
  if (threadIdx.x % 2) {
    float x = sinf(out[1]);
    out[0] = x;
  } else {
    float y = sinf(out[1]);
    // CHECK: :[[@LINE+1]]: refused: this use of `y` could not be renamed
    decltype(y) z = y;
    out[2] = z;
  }
}

int main() {
  float host[64], *a, *out;
  for (int i = 0; i < 64; ++i)
    host[i] = i * 37 % 61 / 23.0F;
  cudaMalloc(&a, sizeof host);
  cudaMalloc(&out, sizeof host);
  cudaMemcpy(a, host, sizeof host, cudaMemcpyHostToDevice);
  const auto show = [&] {
    cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
    for (int i = 0; i < 32; ++i)
      printf("%a ", host[i]);
  };
  operands<<<1, 32>>>(a, a + 32, out);
  show();
  middle<<<1, 32>>>(a, a + 32, out);
  show();
  fused<<<1, 32>>>(a, a + 32, out);
  show();
}
