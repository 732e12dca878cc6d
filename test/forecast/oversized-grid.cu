// The blocks beyond the kernel's bound do not stand for those that have work.
// RUN: cuda-rewrite analyze --cuda-path=none --gpu H100 --set n=16777216,step=8 %s | grep "Memory traffic *75.5 MB"
__global__ void thin(const float *in, float *out, int n, int step) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n / step)
    out[i] = in[i * step];
}

void run(const float *in, float *out, int n, int step) { thin<<<n / 256, 256>>>(in, out, n, step); }
