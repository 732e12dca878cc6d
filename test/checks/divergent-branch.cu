// RUN: %findings cuda-divergent-branch %s | %expect
// RUN: %findings cuda-divergent-branch %s --option cuda-divergent-branch.ReportDataDependent=true | FileCheck %s --check-prefix=DATA

__device__ float heavy(float x) { return sinf(x) * expf(x) + logf(x); }

__global__ void diverges(float *x, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  // CHECK: :[[@LINE+1]]: warning: `i % 2 == 0` splits a warp: 50% of the lanes are idle
  if (i % 2 == 0)
    x[i] = heavy(x[i]);
  else
    x[i] = heavy(-x[i]);
  // CHECK: :[[@LINE+1]]: warning: `i < n && i % 2 == 0` splits a warp: 50%
  if (i < n && i % 2 == 0)
    x[i] = heavy(x[i]);
  // CHECK: :[[@LINE+1]]: warning: `i % 4` splits a warp: 75%
  switch (i % 4) {
  case 0: x[i] = heavy(x[i]); break;
  case 1: x[i] = heavy(x[i]); break;
  case 2: x[i] = heavy(x[i]); break;
  default: x[i] = heavy(x[i]);
  }
  // CHECK: :[[@LINE+1]]: warning: {{.*}} different trip counts: 50%
  for (int k = 0; k < threadIdx.x % 32; ++k)
    x[i] += k;
  // CHECK: :[[@LINE+1]]: warning: {{.*}} sends some lanes of a warp away
  if (i & 1)
    return;
  x[i] = heavy(x[i]);
}

__global__ void interleavedTree() {
  __shared__ float cells[256];
  for (unsigned s = 1; s < blockDim.x; s *= 2) {
    // CHECK: :[[@LINE+1]]: warning: `threadIdx.x % (2 * s) == 0` splits a warp
    if (threadIdx.x % (2 * s) == 0)
      cells[threadIdx.x] += cells[threadIdx.x + s];
    __syncthreads();
  }
}

__global__ void silent(float *x, int n, int mode) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    x[i] = heavy(x[i]);
  if (i > 3 && i < n - 4)
    x[i] = heavy(x[i]);
  else
    x[i] = x[i] * 2 + 1;
  if (i < n && i % mode == 0)
    x[i] = heavy(x[i]);
  if (threadIdx.x < 20)
    x[i] = heavy(x[i]);
  if (threadIdx.x == 0 || threadIdx.x % 32 == 0)
    x[i] = heavy(x[i]);
  x[i] = threadIdx.x / 32 % 2 ? heavy(x[i]) : heavy(-x[i]);
  x[i] = mode ? heavy(x[i]) : heavy(-x[i]);
  x[i] = i % 2 ? x[i] + 1 : x[i] - 1;
  for (int k = threadIdx.x; k < 300; k += blockDim.x)
    x[k] = heavy(x[k]);
  // DATA: :[[@LINE+1]]: warning: `x[i] > 0` may split a warp
  x[i] = x[i] > 0 ? heavy(x[i]) : heavy(-x[i]);
}

__global__ void picksCases(float *a, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, kind = i % 54 / 18;
  // CHECK: :[[@LINE+2]]: warning: `kind == 0` splits a warp: {{.*}} over a long loop
  // CHECK: the same goes for `kind == 1`
  if (kind == 0)
    for (int k = 0; k < n; ++k) a[i] += a[k];
  if (kind == 1)
    for (int k = 0; k < n; ++k) a[i] *= a[k];
}
