// RUN: %findings cuda-integer-division %s | %expect
__global__ void splits(float *x, int width, int height) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int first = i / height;
  // CHECK: :[[@LINE+3]]: warning: {{.*}} divides by `{{width|height}}`, which the compiler does not know
  // CHECK: the same goes for `i / height` (line [[@LINE-2]])
  // CHECK: --only fast-division
  x[i] = first + i % width + i / width % height;
}

__global__ void wide(float *x, long n) {
  // CHECK: :[[@LINE+2]]: warning: {{.*}} divides in 64 bits by `n`
  // CHECK: index in 32 bits
  x[threadIdx.x] = threadIdx.x / n;
}

__global__ void uniform(float *x, int width, int pad) {
  // CHECK: :[[@LINE+2]]: warning:
  // CHECK: divide on the host
  x[threadIdx.x] = width % pad;
}

template <int Width> __global__ void silent(float *x, int n) {
  const int i = threadIdx.x, third = 3;
  x[i] = i / Width + i % third;
  for (int k = 0; k < n; ++k)
    x[k] += i % n;
}
template __global__ void silent<12>(float *, int);
