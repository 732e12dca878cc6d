// RUN: %rewritten %s --allow=approximate '--build=-Werror all-warnings' | FileCheck %s --implicit-check-not=refused:
// RUN: cuda-rewrite %s --arch=sm_90 --only=fast-math 2>&1 | FileCheck %s --check-prefix=REFUSED
// RUN: cuda-rewrite %s --arch=sm_90 --allow=approximate --param=fast-math.exp=0 | FileCheck %s --check-prefix=BLOCKS
// REFUSED: would be less accurate; --allow approximate accepts that
// BLOCKS: --param=fast-math.exp=0
// BLOCKS-NOT: __expf
#include <cmath>
#include <cstdio>

__device__ float logistic(float x) { return 1 / (1 + std::exp(-x)); }

// CHECK-LABEL: mix_approximate(
// CHECK: __fdividef({{.*}}__expf(-x))
// CHECK: x * ::rsqrtf(x + 4)
// CHECK: fastPow(x, 3.f)
// CHECK: (double)x * (double)x
__global__ void mix(const float *in, float *out) {
  const float x = in[threadIdx.x];
  float *own = out + 6 * threadIdx.x;
  own[0] = logistic(x);
  own[1] = x / sqrtf(x + 4);
  own[2] = powf(x, 3.f);
  own[3] = pow((double)x, 2) / 3.0;
  own[4] = sqrtf(fabsf(x)) + sinf(x) + logf(x + 5);
  float scaled = x;
  scaled /= x + 7;
  own[5] = scaled;
}

int main() {
  float *in, *out;
  cudaMallocManaged(&in, 8 * sizeof(float));
  cudaMallocManaged(&out, 48 * sizeof(float));
  for (int i = 0; i < 8; ++i)
    in[i] = (i - 3) * 0.7f;
  mix<<<1, 8>>>(in, out);
  cudaDeviceSynchronize();
  for (int i = 0; i < 48; ++i)
    printf("%.2f\n", out[i]);
}
// CHECK: ran []: mix{{$}}
