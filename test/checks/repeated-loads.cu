// RUN: %findings cuda-repeated-loads %s | %expect
__global__ void distances(const float *a, const float *b, float *c, int n) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int k = 0; k < n; ++k)
    // CHECK: :[[@LINE+2]]: warning: load of `a[row * n + k]` serves one product
    // CHECK: --only tile-shared
    sum += sqrtf(a[row * n + k] * b[k * n + column]);
  c[row * n + column] = sum;
}

__global__ void sharesOneOperand(const float *a, const float *x, float *y, int n) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n; ++k)
    sum += a[k * n + column] * x[k];
  y[column] = sum;
}
