// RUN: %rewritten %s --only=shuffle-reduce | %expect
// RUN: %rewritten %s --only=shuffle-reduce --param shuffle-reduce.per-lane=2 | grep 'kPerLane = 2'
#include <cooperative_groups.h>
#include <cstdio>
#define THREADS 128

// The lanes hold neighbours, and the other warps have nothing to wait for.
// CHECK-LABEL: void neighbours(
// CHECK: if (blockDim.x == 256 && blockDim.y * blockDim.z == 1) {
// CHECK-NOT: __syncthreads
// CHECK: combine = [&](float &left, float right) { left += right; };
// CHECK: held[part] = s[thread * kPerLane + part];
// CHECK-NOT: __syncthreads
// CHECK: } else {
// CHECK-NEXT: {{^    }}for (unsigned d = 1;
static __global__ void neighbours(const float *in, float *out) {
  extern __shared__ float s[];
  unsigned tid = threadIdx.x;
  s[tid] = in[blockIdx.x * blockDim.x + tid];
  __syncthreads();
  for (unsigned d = 1; d < blockDim.x; d *= 2) {
    if (tid % (2 * d) == 0)
      s[tid] += s[tid + d];
    __syncthreads();
  }
  if (tid == 0)
    out[blockIdx.x] = s[0];
}

// CHECK-LABEL: void argmax(
// CHECK: if (blockDim.x == THREADS && blockDim.x >= 32
// CHECK: constexpr int treeSize = THREADS;
// CHECK: if (bestRight > bestLeft) {
// CHECK-NEXT: bestLeft = bestRight;
// CHECK-NEXT: whereLeft = whereRight;
static __global__ void argmax(const float *in, float *out) {
  __shared__ float best[THREADS];
  __shared__ int where[THREADS];
  int t, half;
  t = threadIdx.x;
  best[t] = in[t];
  where[t] = t;
  __syncthreads();
  half = THREADS / 2;
  while (half != 0) {
    if (t < half && best[t + half] > best[t]) {
      best[t] = best[t + half];
      where[t] = where[t + half];
    }
    __syncthreads();
    half /= 2;
  }
  if (t == 0)
    out[0] = where[0];
}

// Every thread reads the result, and the array serves a second tree.
// CHECK-LABEL: void softmax(
// CHECK: left = fmaxf(left, right);
// CHECK: s[thread + part * 32] = held[part];
// CHECK: __syncthreads();
// CHECK-NEXT: } else {
// CHECK: left2 += right2;
static __global__ void softmax(const float *in, float *out) {
  __shared__ float s[256];
  const int t = threadIdx.x;
  int d;
  s[t] = in[t];
  __syncthreads();
  for (d = 128; d > 0; d >>= 1) {
    if (t < d)
      s[t] = fmaxf(s[t], s[t + d]);
    __syncthreads();
  }
  const float value = expf(in[t] - s[0]);
  __syncthreads();
  s[t] = value;
  __syncthreads();
#pragma unroll
  for (d = 128; d > 0; d >>= 1) {
    if (t < d)
      s[t] += s[t + d];
    __syncthreads();
  }
  out[t] = value / s[0];
}

// CHECK-LABEL: void inPlace(
// CHECK: __syncthreads_count(1) == 512
// CHECK: const int iThere = i - threadIdx.x + position;
// CHECK: own[thread * kPerLane + part] = held[part];
static __global__ void inPlace(float *data, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float *own = data + blockIdx.x * blockDim.x;
  if (i >= n)
    return;
  own[threadIdx.x] *= 3;
  for (int d = 1; d < blockDim.x; d *= 2) {
    __syncthreads();
    if (threadIdx.x % (2 * d) == 0 && i + d < n)
      own[threadIdx.x] -= own[threadIdx.x + d];
  }
}

// CHECK-LABEL: void copyInRegister(
// CHECK: (T &left, T right) { left = left + right; };
// CHECK: sum = s[0];
template <class T, int Size> static __global__ void copyInRegister(const float *in, float *out) {
  const auto block = cooperative_groups::this_thread_block();
  __shared__ T s[Size];
  const unsigned t = block.thread_rank();
  T sum = in[t];
  s[t] = sum;
  block.sync();
  for (unsigned d = Size / 2; d > 0; d >>= 1) {
    if (t < d)
      s[t] = sum = sum + s[t + d];
    block.sync();
  }
  if (t == 0)
    out[0] = sum;
}

// CHECK-LABEL: void twoEach(
// CHECK: constexpr int treeSize = 512;
// CHECK: const_cast<float &>(s[thread * kPerLane + part])
static __global__ void twoEach(const float *in, float *out) {
  volatile __shared__ float s[512];
  const unsigned t = threadIdx.x;
  s[t] = in[t];
  s[t + blockDim.x] = in[t + blockDim.x];
  for (unsigned d = 1; d <= blockDim.x; d *= 2) {
    __syncthreads();
    if (t % d == 0)
      s[2 * t] = s[2 * t] + s[2 * t + d];
  }
  __syncthreads();
  out[t] = s[t];
}

// The declaration does not spell the elements' type.
// CHECK-LABEL: void unspelled(
// CHECK: std::decay<decltype(p[0])>::type held[kPerLane]
struct Number { float x; };
static __global__ void unspelled(const float *in, float *out) {
  __shared__ float s[256];
  const int t = threadIdx.x;
  s[t] = in[t];
  __syncthreads();
  auto *p = (Number *)s;
  for (int d = 128; d > 0; d /= 2) {
    if (t < d)
      p[t].x -= p[t + d].x;
    __syncthreads();
  }
  out[0] = s[0];
}

int main() {
  constexpr int kCells = 1024;
  float host[kCells], *in, *out;
  for (int i = 0; i < kCells; ++i)
    host[i] = i * 7919 % 1013 / 97.0F;
  cudaMalloc(&in, sizeof host);
  cudaMalloc(&out, sizeof host);
  cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice);
  cudaMemcpy(out, host, sizeof host, cudaMemcpyHostToDevice);
  const auto show = [&] {
    cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
    double sum = 0;
    for (int i = 0; i < kCells; ++i)
      sum += (i + 1.0) * host[i];
    printf("%a\n", sum);
  };
  neighbours<<<4, 256, 1024>>>(in, out);
  show();
  argmax<<<1, THREADS>>>(in, out);
  show();
  softmax<<<1, 256>>>(in, out);
  show();
  inPlace<<<2, 512>>>(out, 700);
  show();
  copyInRegister<float, 1024><<<1, 1024>>>(in, out);
  show();
  copyInRegister<double, 16><<<1, 16>>>(in, out);
  show();
  twoEach<<<1, 256>>>(in, out);
  show();
  unspelled<<<1, 256>>>(in, out);
  show();
}
