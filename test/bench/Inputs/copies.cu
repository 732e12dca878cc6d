#include <cstdio>

constexpr int kCount = 128, kHalf = kCount / 2;

__global__ void blend(const float *a, const float *b, float *sums, float *gaps) {
  const int i = threadIdx.x;
  sums[i] += a[i] + b[kCount - 1 - i];
  gaps[i] = a[i] - 2;
}

int main() {
  static float first[kCount], second[kCount], zeros[kCount], total[kCount], distance[kCount];
  for (int i = 0; i < kCount; ++i)
    first[i] = second[i] = 3;
  float *a, *b, *sums, *gaps;
  cudaMalloc(&a, sizeof first), cudaMalloc(&b, sizeof first);
  cudaMalloc(&sums, sizeof first), cudaMalloc(&gaps, sizeof first);
  cudaMemcpy(a, first, sizeof first, cudaMemcpyHostToDevice);
  cudaMemcpy(b, second, sizeof first, cudaMemcpyHostToDevice);
  cudaMemcpy(sums, zeros, sizeof first, cudaMemcpyHostToDevice);
  blend<<<1, kCount>>>(a, b, sums, gaps);
  cudaMemcpy(total, sums, sizeof first, cudaMemcpyDeviceToHost);
  cudaMemcpy(distance, gaps, sizeof first, cudaMemcpyDeviceToHost);
  std::printf("%g\n", total[0] + distance[0]);
}
