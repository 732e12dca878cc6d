// The row that has no element of the triangle still runs the code ahead of the loop.
// RUN: %rewritten %s --only=tile-shared | FileCheck %s
#include <cstdio>
#include <vector>

__global__ void upper(const float *a, float *c, int m, int depth) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= m)
    return;
  c[i * m + i] = i + 1;
  for (int j = i + 1; j < m; j++) {
    c[i * m + j] = 0;
    for (int k = 0; k < depth; k++)
      c[i * m + j] += a[k * m + i] * a[k * m + j];
    c[j * m + i] = c[i * m + j];
  }
}

__global__ void lower(const float *left, const float *right, float *c, float *marks, int m, int depth) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= m)
    return;
  marks[i] = i + 1;
  for (int j = 0; j < i; j++) {
    float sum = 0;
    for (int k = 0; k < depth; k++)
      sum += left[i * depth + k] * right[j * depth + k];
    c[i * m + j] = sum;
  }
}

float *filled(int count) {
  float *data;
  cudaMallocManaged(&data, count * sizeof(float));
  for (int k = 0; k < count; ++k)
    data[k] = k * 7 % 11;
  return data;
}

void show(const float *data, int count) {
  cudaDeviceSynchronize();
  double sum = 0;
  for (int k = 0; k < count; ++k)
    sum += (k + 1.0) * data[k];
  printf("%a\n", sum);
}

// CHECK: ran []: lower upper
int main(int count, char **) {
  for (const int m : {count, 2, 33, 65, 129}) {
    const int depth = 19 + count;
    float *a = filled(m * depth), *left = filled(m * depth), *c = filled(m * m), *marks = filled(m);
    upper<<<(m + 31) / 32, 32>>>(a, c, m, depth);
    show(c, m * m);
    lower<<<(m + 31) / 32, 32>>>(left, a, c, marks, m, depth);
    show(c, m * m), show(marks, m);
  }
}
