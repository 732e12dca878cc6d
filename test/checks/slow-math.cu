// RUN: %findings cuda-slow-math %s | %expect
// RUN: %findings cuda-slow-math %s -- --use_fast_math | FileCheck %s --check-prefix=FAST --implicit-check-not=warning:
__global__ void slow(float *x, double *y) {
  const float value = x[threadIdx.x];
  // CHECK: :[[@LINE+1]]: warning: `powf(value, 2)` runs the general power function for the exponent 2
  const float square = powf(value, 2);
  // CHECK: :[[@LINE+2]]: warning: `sinf(value)` is computed to full accuracy
  // CHECK: the same goes for `expf(square)`
  x[threadIdx.x] = sinf(value) + expf(square);
}

__global__ void slowInDouble(double *y) {
  // FAST: :[[@LINE+2]]: warning:
  // CHECK: :[[@LINE+1]]: warning: {{.*}} for the exponent -1.5
  y[threadIdx.x] = pow(y[threadIdx.x], -1.5);
}

__global__ void silent(float *x, double *y) {
  x[threadIdx.x] = __expf(x[threadIdx.x]) + rsqrtf(x[threadIdx.x]) + expf(1);
  y[threadIdx.x] = exp(y[threadIdx.x]);
}
