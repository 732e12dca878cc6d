// A block that skips the tree would return before the warp had played its first thread.
// RUN: %rewritten %s --only=warp-per-block | FileCheck %s
__global__ void firstThree(const float *x, float *y, int mode) {
  __shared__ float s[128];
  int t = threadIdx.x;
  switch (mode) {
  default:
    s[t] = x[blockIdx.x * 128 + t];
    if (blockIdx.x < 3) {
      __syncthreads();
      for (int h = 64; h > 0; h >>= 1) {
        if (t < h)
          s[t] += s[t + h];
        __syncthreads();
      }
    }
    if (t == 0)
      y[blockIdx.x] = s[0];
    // CHECK: :[[#@LINE+1]]: refused: only some threads of a block may return here
    return;
  }
}

void run(const float *x, float *y) { firstThree<<<5000, 128>>>(x, y, 0); }
