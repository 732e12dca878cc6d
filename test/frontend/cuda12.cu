// With the headers of each CUDA 12 that tools/dev installs, a file that uses the usual libraries
// gets its rewrite.
// REQUIRES: cuda12-headers
// RUN: cd %build && for toolkit in $PWD/headers/12.*; do \
// RUN:   cuda-rewrite --only pad-shared --arch sm_90 --cuda-path $toolkit %s | FileCheck %s || exit; done
#include <memory>

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_reduce.cuh>
#include <cuda/barrier>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>
#include <thrust/complex.h>
#include <thrust/device_ptr.h>

#if CUDART_VERSION / 1000 != 12 || __CUDACC_VER_MAJOR__ != 12
#error these are not the headers of CUDA 12
#endif

__device__ __noinline__ float widen(__half value) { return __half2float(value); }

__global__ void flip(const __half *in, float *out) {
  __shared__ float tile[32][32];
  tile[threadIdx.y][threadIdx.x] = widen(in[threadIdx.y * 32 + threadIdx.x]);
  __syncthreads();
  out[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}
// CHECK: {{^}}+  __shared__ float tile[32][{{33|32 \+ 1}}];

__global__ void sum(float *values) {
  namespace cg = cooperative_groups;
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  values[threadIdx.x] = cg::reduce(warp, values[threadIdx.x], cg::plus<float>());
}

void run(const __half *in, std::shared_ptr<thrust::device_ptr<float>> out) {
  flip<<<1, dim3(32, 32)>>>(in, out->get());
  sum<<<1, 128>>>(out->get());
}
