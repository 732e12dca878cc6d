// What surrounds a tree, and what its step hides. Each kernel must give the same, or be refused.
// RUN: %rewritten %s --only=shuffle-reduce '--build=-DOTHER -DREAL=double -DFIRST=(3)' | %expect
// RUN: %rewritten %s --only=warp-per-block --param warp-per-block.min-blocks=1 '--build=-DOTHER -DREAL=double -DFIRST=(3)' | FileCheck %s --check-prefix=WARP
#include <cooperative_groups.h>
#include <cstdio>
#include <cuda_fp16.h>
#ifndef REAL
#define REAL float
#define FIRST (0)
#endif
#define START(T) __shared__ T s[128]; const int t = threadIdx.x; s[t] = in[blockIdx.x * 128 + t]; __syncthreads()
#define FINISH if (t == 0) out[blockIdx.x] = s[0]
#define SCALED(x) ((x) / 2 + d)
using In = const float *;

__global__ void lambda(In in, float *out) {
  START(float);
  const auto isBetter = [](const float &a, const float &b) { return a > b; };
  for (int d = 64; d > 0; d /= 2) {
    if (t < d && isBetter(s[t + d], s[t]))
      s[t] = s[t + d];
    __syncthreads();
  }
  FINISH;
}
__global__ void halves(In in, float *out) {
  START(__half);
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      s[t] -= s[t + d];
    __syncthreads();
  }
  FINISH;
}
__global__ void configuredPointer(In in, float *out) {
  __shared__ double raw[128];
  REAL *s = (REAL *)raw;
  const int t = threadIdx.x;
  s[t] = in[t] / REAL(3);
  __syncthreads();
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      s[t] += s[t + d];
    __syncthreads();
  }
  if (t == 0)
    out[blockIdx.x] = (s[0] - (int)s[0]) * 1e6;
}
__global__ void configuredResult(In in, float *out) {
  START(float);
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      s[t] -= s[t + d];
    __syncthreads();
  }
  if (t == 0)
    out[blockIdx.x] = s[FIRST];
}
__global__ void otherReader(In in, float *out) {
  START(float);
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      s[t] -= s[t + d];
    __syncthreads();
  }
#ifdef OTHER
  out[t + 8] = s[t];
#endif
  FINISH;
}
__global__ void eachRow(In in, float *out) {
  __shared__ float s[128];
  const int t = threadIdx.x;
  int d;
  for (int row = blockIdx.x; row < 7; row += gridDim.x) {
    switch (t % 2) {
    case 0: s[t] = in[row * 128 + t]; break;
    default: s[t] = 1;
    }
    __syncthreads();
    for (d = 1; d < 128; d *= 2) {
      if (t % (2 * d) == 0)
        s[t] = s[t + d] - s[t];
      __syncthreads();
    }
    out[row * 128 + t] = s[t];
    __syncthreads();
  }
}
__global__ void someBlocks(In in, float *out) {
  START(float);
  if (blockIdx.x != 1)
    for (int d = 64; d > 0; d /= 2) {
      if (t < d)
        s[t] -= s[t + d];
      __syncthreads();
    }
  else
    s[t] = -s[t];
  FINISH;
}
__global__ void wrappedIndex(In in, float *out) {
  START(float);
  const long long i = threadIdx.x + (blockIdx.x - 40);
  for (int d = 64; d > 0; d /= 2) {
    if (t < d && i < 1000)
      s[t] -= s[t + d];
    __syncthreads();
  }
  FINISH;
}
__device__ void onReference(float (&s)[128], const cooperative_groups::thread_block &block) {
  for (int d = 64; d > 0; d /= 2) {
    if (block.thread_rank() < d)
      s[block.thread_rank()] -= s[block.thread_rank() + d];
    block.sync();
  }
}
__global__ void byReference(In in, float *out) {
  START(float);
  onReference(s, cooperative_groups::this_thread_block());
  FINISH;
}
// CHECK-COUNT-9: {{One}} warp reduces with registers
// CHECK-NOT: {{One}} warp reduces with registers

__global__ void otherThread(In in, float *out) {
  START(float);
  int own = threadIdx.x;
#ifdef OTHER
  own = 127 - own;
#endif
  for (int d = 64; d > 0; d /= 2) {
    if (own < d)
      // CHECK: :[[@LINE+1]]: refused: the index of `s[own]` cannot be computed
      s[own] -= s[own + d];
    __syncthreads();
  }
  FINISH;
}
__device__ float tweaked(float x) {
#ifdef OTHER
  x += threadIdx.x;
#endif
  return x;
}
__global__ void otherHelper(In in, float *out) {
  START(float);
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      // CHECK: :[[@LINE+1]]: refused: `tweaked(s[t + d])` may do more
      s[t] -= tweaked(s[t + d]);
    __syncthreads();
  }
  FINISH;
}
__global__ void levelInMacro(In in, float *out) {
  START(int);
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      // CHECK: :[[@LINE+1]]: refused: the code to change is inside a macro
      s[t] -= SCALED(s[t + d]);
    __syncthreads();
  }
  FINISH;
}
__global__ void capture(In in, float *out) {
  START(float);
  int calls = 0;
  const auto counted = [&](float x) { return x + ++calls; };
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      // CHECK: :[[@LINE+1]]: refused: the step depends on the thread that runs it, through `counted`
      s[t] -= counted(s[t + d]);
    __syncthreads();
  }
  FINISH;
}
__global__ void changedByPointer(In in, float *out) {
  START(float);
  float bias = 1, *where = &bias;
  *where += t;
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      // CHECK: :[[@LINE+1]]: refused: the step depends on the thread that runs it, through `bias`
      s[t] -= s[t + d] + bias;
    __syncthreads();
  }
  FINISH;
}
__global__ void changedInBranch(In in, float *out) {
  START(float);
  float bias = 0;
  for (int k = 0; k < 8; ++k) {
    if (k == t)
      break;
    bias += 1;
  }
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      // CHECK: :[[@LINE+1]]: refused: the step depends on the thread that runs it, through `bias`
      s[t] -= s[t + d] + bias;
    __syncthreads();
  }
  FINISH;
}
__global__ void nextRound(In in, float *out) {
  START(float);
  int d = 5;
  for (int round = 0; round < 2; ++round) {
    // CHECK: :[[@LINE+1]]: refused: this may read what the loop leaves in `d`
    out[8 + round] = d;
    for (d = 64; d > 0; d /= 2) {
      if (t < d)
        s[t] -= s[t + d];
      __syncthreads();
    }
  }
  FINISH;
}
__global__ void effectFirst(In in, float *out) {
  START(float);
  // CHECK: :[[@LINE+1]]: refused: in a block of 128 threads, the loop is not a complete reduction tree
  for (int d = 64; d > 0; d /= 2) {
    if ((t < d || t >= 2 * d) && (s[t] += 1) > 0 && t < d)
      s[t] -= s[t + d] > -1e9F;
    __syncthreads();
  }
  FINISH;
}
__global__ void productInCopy(In in, float *out) {
  __shared__ float s[128];
  const int t = threadIdx.x;
  // CHECK: :[[@LINE+1]]: refused: the products and sums at {{.*}} --allow reorder
  float sum = in[t] * in[t + 1];
  s[t] = sum;
  __syncthreads();
  for (int d = 64; d > 0; d /= 2) {
    if (t < d)
      s[t] = sum = sum + s[t + d];
    __syncthreads();
  }
  FINISH;
}

int main() {
  constexpr int kCells = 1024;
  float *in, *out;
  cudaMallocManaged(&in, kCells * sizeof(float));
  cudaMallocManaged(&out, kCells * sizeof(float));
  for (int i = 0; i < kCells; ++i)
    in[i] = i * 7919 % 1013 / 97.0F, out[i] = 0;
  const auto show = [&](const char *name) {
    double sum = cudaDeviceSynchronize();
    for (int i = 0; i < kCells; out[i++] = 0)
      sum += (i + 1.0) * out[i];
    printf("%s %a\n", name, sum);
  };
  lambda<<<3, 128>>>(in, out), show("lambda");
  halves<<<3, 128>>>(in, out), show("halves");
  configuredPointer<<<3, 128>>>(in, out), show("configuredPointer");
  configuredResult<<<3, 128>>>(in, out), show("configuredResult");
  otherReader<<<1, 128>>>(in, out), show("otherReader");
  eachRow<<<3, 128>>>(in, out), show("eachRow");
  someBlocks<<<3, 128>>>(in, out), show("someBlocks");
  wrappedIndex<<<3, 128>>>(in, out), show("wrappedIndex");
  byReference<<<3, 128>>>(in, out), show("byReference");
  otherThread<<<3, 128>>>(in, out), show("otherThread");
  otherHelper<<<3, 128>>>(in, out), show("otherHelper");
  levelInMacro<<<3, 128>>>(in, out), show("levelInMacro");
  capture<<<3, 128>>>(in, out), show("capture");
  changedByPointer<<<3, 128>>>(in, out), show("changedByPointer");
  changedInBranch<<<3, 128>>>(in, out), show("changedInBranch");
  nextRound<<<3, 128>>>(in, out), show("nextRound");
  effectFirst<<<3, 128>>>(in, out), show("effectFirst");
  productInCopy<<<3, 128>>>(in, out), show("productInCopy");
}
// WARP: ran []: configuredPointer configuredResult lambda levelInMacro otherHelper otherReader otherThread someBlocks wrappedIndex{{$}}
