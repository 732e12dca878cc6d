#include <cstdio>

__global__ void largest(const float *in, float *out) {
  float best = -1e30f;
  for (int k = 0; k < 64; ++k)
    best = fmaxf(best, in[k * 32 + threadIdx.x]);
  out[threadIdx.x] = best;
}

int main() {
  static float values[2048];
  for (int i = 0; i < 2048; ++i)
    values[i] = i % 97;
  float *in, *out, *results = new float[32];
  cudaMalloc(&in, sizeof values), cudaMalloc(&out, 128);
  cudaMemcpy(in, values, sizeof values, cudaMemcpyHostToDevice);
  largest<<<1, 32>>>(in, out);
  cudaMemcpy(results, out, 128, cudaMemcpyDeviceToHost);
  std::printf("%g\n", results[9]);
}
