// RUN: %findings cuda-double-promotion %s | %expect

// nvcc has the last word on where doubles are computed.
// RUN: %if nvcc %{ nvcc -arch=sm_90 -ptx %s -o - | FileCheck %s --check-prefix=PTX %}
// PTX-LABEL: .entry promotes
// PTX: .f64
// PTX-LABEL: .entry narrowed
// PTX-NOT: .f64
// PTX-LABEL: .entry deliberate
extern "C" __global__ void promotes(float *x, int n) {
  // CHECK: :[[@LINE+1]]: warning: `0.1` is a double, so 1 operation on floats runs in double precision
  x[0] = x[8] * 0.1;
  // CHECK: :[[@LINE+1]]: warning: `0.5` is a double, so 2 operations
  x[1] = 0.5 * x[9] + x[10];
  // CHECK: :[[@LINE+1]]: warning: `0.3`
  x[2] += 0.3;
  // CHECK: :[[@LINE+1]]: warning: `pow`
  x[3] = pow(x[11], x[12] > 0 ? n : 2L);
}

extern "C" __global__ void narrowed(float *x) {
  const float constant = 0.1 * 3;
  x[0] = x[8] * 0.5;
  x[1] = x[9] > 1.0 ? constant : sqrt(x[10]);
}

extern "C" __global__ void deliberate(float *x, double *wide, double scale) {
  wide[0] = x[0] * 0.1;
  x[1] = x[1] * scale + 0.1;
  x[2] = static_cast<double>(x[2]) * 0.1;
}

__global__ void choosesZero(float *sum, const float *x, const int *hit) {
  // CHECK: :[[@LINE+1]]: warning: `0.0` is a double
  *sum += hit[threadIdx.x] ? x[threadIdx.x] : 0.0;
  sum[1] = hit[threadIdx.x] ? x[threadIdx.x] : 0.0;
}
