// RUN: cuda-rewrite analyze --gpu H100 --ptxas never --all %s 2>&1 | FileCheck %s --implicit-check-not=cuda-idle-tensor-cores
// RUN: cuda-rewrite analyze --arch sm_75 --ptxas never --all %s 2>&1 | not grep cuda-idle-tensor-cores
// RUN: cuda-rewrite analyze --gpu H100 --ptxas never --set tiles=1024 %s 2>&1 | FileCheck %s --check-prefix=TIME
// REQUIRES: nvcc
#include <cstdint>
#include <cuda_fp16.h>
#include <mma.h>

template <class T, class Sum> __global__ void product(const T *a, const T *b, Sum *c, int n) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  Sum sum = 0;
  for (int k = 0; k < n; ++k)
    // CHECK-DAG: :[[#@LINE+1]]:{{.*}} the products of `a` and `b` are summed one by one{{.*}} [cuda-idle-tensor-cores]
    sum += (Sum)a[row * n + k] * (Sum)b[k * n + column];
  c[row * n + column] = sum;
}

__global__ void singles(const float *a, const float *b, float *c, int n) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int k = 0; k < n; ++k)
    sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}

#if __CUDA_ARCH__ >= 800
// TIME: fragments {{.*}} Predicted for one launch
// TIME: Operations 8.59 Gop, tensor
__global__ void fragments(const __half *a, float *c, int tiles) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) __half tile[16][64];
  fragment<matrix_a, 16, 16, 16, __half, row_major> left;
  fragment<matrix_b, 16, 16, 16, __half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0.0f);
  for (int each = 0; each < tiles; ++each) {
    // CHECK-DAG: global load 16 / 16 {{.*}}a + each * 512
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((unsigned)__cvta_generic_to_shared(&tile[0][threadIdx.x * 8])), "l"(a + each * 512 + threadIdx.x * 8));
    asm volatile("cp.async.wait_all;");
    __syncwarp();
    // Rows of 128 bytes put a fragment's eight rows in the same banks.
    // CHECK-DAG: shared load 32 / 4 load_matrix_sync(left
    load_matrix_sync(left, &tile[0][0], 64);
    // CHECK-DAG: global load 16 / 16 {{.*}}load_matrix_sync(right
    load_matrix_sync(right, a + each * 16, 4096);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(c + blockIdx.x * 256, sum, 16, mem_row_major);
}
#else
__global__ void fragments(const __half *, float *, int) {}
#endif

void run(const __half *a, const int8_t *bytes, float *c, int *sums, int n, int tiles) {
  product<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(a, a + n * n, c, n);
  product<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(bytes, bytes + n * n, sums, n);
  singles<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(c, c + n * n, c + 2 * n * n, n);
  fragments<<<1024, 32>>>(a, c, tiles);
}
