// RUN: %findings cuda-narrow-access %s | %expect
__global__ void streams(const short *in, short *out, int width) {
  for (int i = threadIdx.x; i < width; i += blockDim.x)
    // CHECK: :[[@LINE+3]]: warning: load of `in[{{.*}}` moves only 2 bytes a thread
    // CHECK: the same goes for `out[
    // CHECK: give each thread 8 neighbouring elements of `in`
    out[blockIdx.x * width + i] = in[blockIdx.x * width + i] + 1;
}

__global__ void mostlyWide(const float4 *in, float4 *out, char *flags) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i];
  flags[i] = 1;
}

__global__ void gathers(const char *table, const int *index, int *out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = table[index[i]];
}
