#include <cstdio>

constexpr int kSide = 256;

__global__ void rows(const float *in, float *out, int side) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= side)
    return;
  float sum = 0;
  for (int column = 0; column < side; ++column)
    sum += in[row * side + column];
  out[row] = sum;
}

int main() {
  static float values[kSide * kSide];
  for (int i = 0; i < kSide * kSide; ++i)
    values[i] = i % 97;
  float *in, *out;
  cudaMalloc(&in, sizeof values), cudaMalloc(&out, kSide * sizeof(float));
  cudaMemcpy(in, values, sizeof values, cudaMemcpyHostToDevice);
  rows<<<kSide / 64, 64>>>(in, out, kSide);
  cudaMemcpy(values, out, kSide * sizeof(float), cudaMemcpyDeviceToHost);
  std::printf("%g\n", values[3]);
}
