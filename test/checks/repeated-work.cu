// RUN: %findings cuda-repeated-work %s | %expect
__global__ void repeats(float *x, const float *y, float rate, int steps) {
  const float scale = x[threadIdx.x];
  // CHECK: :[[@LINE+1]]: warning: every thread of the grid computes the same `logf(rate)`
  float sum = logf(rate);
  for (int t = 0; t < steps; ++t) {
    // CHECK: :[[@LINE+1]]: warning: all threads of a block compute the same `powf(rate, t)` in each iteration
    sum += powf(rate, t);
    // CHECK: :[[@LINE+1]]: warning: each iteration of the loop divides by `scale`, which does not change
    sum += y[t * 256 + threadIdx.x] / scale;
  }
  x[threadIdx.x] = sum;
}

__global__ void silent(float *x, float rate, int steps) {
  float sum = x[threadIdx.x] * logf(3.f);
  for (int t = 0; t < steps; ++t) {
    const float twice = 2 * rate;
    sum = expf(sum) * sinf(twice) + x[t] / sum + sum / 4;
  }
  x[threadIdx.x] = sum;
}
