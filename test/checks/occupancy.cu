// RUN: %findings cuda-occupancy %s | %expect
__global__ void plain(float *a) { a[threadIdx.x] = 0; }
__global__ void __launch_bounds__(128) bounded(float *a) { a[threadIdx.x] = 0; }
__global__ void tiled(float *a) {
  __shared__ float cells[12000];
  a[threadIdx.x] = cells[threadIdx.x];
}
__global__ void busy(float *a) {
  for (int k = 0; k < 100000; ++k)
    a[k * 256 + threadIdx.x] = 0;
}
template <int> __global__ void fine(float *a) { a[threadIdx.x] = 0; }

void run(float *a, int n) {
  // CHECK: :[[@LINE+1]]: warning: {{.*}} cannot succeed: a block of 64x32 threads
  plain<<<n, dim3(64, 32)>>>(a);
  // CHECK: :[[@LINE+1]]: warning: {{.*}} cannot succeed: the grid's y size of 70000
  plain<<<dim3(1, 70000), 256>>>(a);
  // CHECK: :[[@LINE+1]]: warning: {{.*}} cannot succeed: its 65536 bytes of shared memory exceed the 49152 allowed without cudaFuncSetAttribute
  plain<<<n, 256, 65536>>>(a);
  // CHECK: :[[@LINE+1]]: warning: {{.*}} cannot succeed: its 256 threads exceed the kernel's __launch_bounds__ of 128
  bounded<<<n, 256>>>(a);
  // CHECK: :[[@LINE+1]]: warning: `plain`'s blocks of 48 threads end in a partial warp: 25%
  plain<<<n, 48>>>(a);
  // CHECK: :[[@LINE+1]]: warning: `plain` reaches 50% occupancy on sm_90 (32 of 64 warps), limited by blocks
  plain<<<n, 32>>>(a);
  // CHECK: :[[@LINE+1]]: warning: `tiled` reaches 25% occupancy {{.*}} limited by shared memory: 48000 bytes
  tiled<<<n, 128>>>(a);
  // CHECK: :[[@LINE+1]]: warning: a grid of 4 blocks leaves 128 of the H100's 132 SMs idle
  busy<<<4, 256>>>(a);

  fine<0><<<n, 256>>>(a);
  fine<1><<<1, 1>>>(a);
  fine<2><<<4, 256>>>(a);
  fine<3><<<n, n>>>(a);
  fine<4><<<n, 1000>>>(a);
}

__global__ void longRows(const float *a, float *sums) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < 100000; ++k)
    sum += a[k * 8192 + row];
  sums[row] = sum;
}

void tooFewThreads(const float *a, float *sums) {
  // CHECK: :[[@LINE+1]]: warning: `longRows` has only 8192 threads where the {{.*}} at once
  longRows<<<128, 64>>>(a, sums);
}
