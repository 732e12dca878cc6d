// RUN: %findings cuda-atomic-contention %s | %expect
__global__ void contends(const float *a, float *sum) {
  __shared__ float blockSum;
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  // CHECK: :[[@LINE+1]]: warning: {{.*}} queues 32 lanes of a warp on one global address, which every block of the grid uses too
  atomicAdd(sum, a[i]);
  // CHECK: :[[@LINE+1]]: warning: {{.*}} queues 16 lanes of a warp on one global address{{$}}
  atomicAdd(&sum[i / 16], a[i]);
  // CHECK: :[[@LINE+1]]: warning: {{.*}} one shared address
  atomicAdd(&blockSum, a[i]);
}

__global__ void underATest(const float *w, const int *ids, float *sums) {
  const float x = w[blockIdx.x * blockDim.x + threadIdx.x];
  if (x > 0.5f)
    // CHECK: :[[@LINE+2]]: warning: {{.*}} queues up to 32 lanes
    // CHECK: assuming that every lane passes the test on its data
    atomicAdd(&sums[ids[0]], x);
}

__global__ void fewBins(const unsigned char *bytes, const int *keys, int *counts, int *others) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, bin = keys[i] & 63;
  // CHECK: :[[@LINE+1]]: warning: {{.*}} at most 256 global addresses
  atomicAdd(&counts[bytes[i]], 1);
  // CHECK: :[[@LINE+1]]: warning: {{.*}} at most 64 global addresses
  atomicAdd(others + bin, 1);
}

__global__ void retries(const int *keys, int *table) {
  int *slot = table + keys[threadIdx.x], seen = *slot, expected;
  do {
    expected = seen;
    // CHECK: :[[@LINE+1]]: warning: the loop retries `atomicCAS(slot,
    seen = atomicCAS(slot, expected, expected + 3);
  } while (seen != expected);
  for (int at = keys[threadIdx.x]; atomicCAS(table + at, 0, 1) != 0;)
    ++at;
}

__global__ void silent(const int *keys, int *counts) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&counts[i], 1);
  atomicAdd(&counts[keys[i]], 1);
  if (threadIdx.x % 32 == 0)
    atomicAdd(counts, 1);
  if (keys[i] < 0)
    atomicMin(counts, keys[i]);
}
