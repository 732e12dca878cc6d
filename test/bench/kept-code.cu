// Code that a rewrite in place only indents is not new, so it need not run.
// REQUIRES: nvcc
// RUN: rm -rf %t && mkdir %t && cd %t && cp %s app.cu
// RUN: cuda-rewrite --arch=sm_90 app.cu --only=shuffle-reduce > tree.diff
// RUN: cuda-bench validate --baseline app.cu --patch tree.diff | FileCheck %s -DNAME=totals
// RUN: cuda-rewrite --arch=sm_90 app.cu --only=coarsen | git apply
// RUN: FileCheck %s --check-prefix=IN-PLACE < app.cu
// RUN: cuda-bench validate --baseline %s --candidate app.cu | FileCheck %s -DNAME=clip
// CHECK: verdict: match
// CHECK: [[NAME]]:
// IN-PLACE: {{^}}  clip<<<clip_grid(
#define THREADS 128

__global__ void totals(const double *x, double *sums, double *squares) {
  __shared__ double sum[THREADS], square[THREADS];
  const int own = threadIdx.x;
  sum[own] = x[blockIdx.x * THREADS + own];
  square[own] = sum[own] * sum[own];

  __syncthreads();

#pragma unroll
  for (int gap = THREADS / 2; gap > 0; gap /= 2) {
    if (own < gap) {
      sum[own] += sum[own + gap];
      square[own] += square[own + gap];
    }

    __syncthreads();
  }

  sums[blockIdx.x] = sum[0];
  squares[blockIdx.x] = square[0];
}

__global__ void clip(double *x, int n, bool halves) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  const double value = x[i];

  if (halves) {
    x[i] = exp(value) / 2;
  } else {
    x[i] = fmin(value, 5.0);
  }
}

int main() {
  constexpr int n = 5 * THREADS;
  double host[n + 10], *x;
  for (int i = 0; i < n + 10; ++i)
    host[i] = i % 7;
  cudaMalloc(&x, sizeof host);
  cudaMemcpy(x, host, sizeof host, cudaMemcpyHostToDevice);
  clip<<<5, THREADS>>>(x, n - 3, false);
  totals<<<5, THREADS>>>(x, x + n, x + n + 5);
  cudaMemcpy(host, x, sizeof host, cudaMemcpyDeviceToHost);
}
