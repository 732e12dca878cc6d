// The rewrite replaces the access, and leaves the index to the assertion alone.
// RUN: %rewritten %s --only=vectorize '--build=-DNDEBUG -Werror all-warnings' | FileCheck %s
#include <cassert>
#include <cstdio>

// CHECK: {{\[\[}}maybe_unused]] const int
static __global__ void twice(int *out, const int *in, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count)
    return;
  assert(i < 4096);
  out[i] = 2 * (assert(i >= 0), in[i]);
}

// CHECK: ran [-DNDEBUG -Werror all-warnings]: twice
int main(int argc, char **) {
  int *in, *out;
  cudaMallocManaged(&in, 1024), cudaMallocManaged(&out, 1024);
  for (int i = 0; i < 256; ++i)
    in[i] = i;
  twice<<<2, 128>>>(out, in, 200 + argc);
  cudaDeviceSynchronize();
  printf("%d %d\n", out[100], out[200]);
}
