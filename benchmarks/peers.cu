// The vendor's libraries on the same problems. Each is named "kernel|peer".
#include "benchmark.h"

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cublas_v2.h>

__global__ void activate(float4 *values, const float4 *bias, int quadsInRow) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 value = values[at], own = bias[at % quadsInRow];
  using benchmark::gelu;
  values[at] = {gelu(value.x + own.x), gelu(value.y + own.y), gelu(value.z + own.z),
                gelu(value.w + own.w)};
}

int main() {
  using namespace benchmark;
  constexpr int n = 8192;
  constexpr int many = 1 << 26;
  constexpr size_t kScratchBytes = size_t{64} << 20;
  cublasHandle_t blas = nullptr;
  const auto succeed = [](cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS) {
      std::fprintf(stderr, "cuBLAS error: %s\n", cublasGetStatusString(status));
      std::exit(2);
    }
  };
  succeed(cublasCreate(&blas));
  const float one = 1;
  const float zero = 0;
  const float *a = input<float>(many);
  const float *b = input<float>(many);
  const unsigned char *bytes = input<unsigned char>(many);
  float *c = output<float>(many);
  unsigned *bins = output<unsigned>(256);
  char *scratch = output<char>(kScratchBytes);
  size_t room = kScratchBytes;

  measure("SGEMM 4096²|cuBLAS", c, 4096 * 4096, [&] {
    succeed(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 4096, 4096, 4096, &one, b, 4096, a, 4096,
                        &zero, c, 4096));
  });
  constexpr int side = 4096, square = side * side;
  const __half *halves = input<__half>(many), *moreHalves = input<__half>(many * 3);
  const __nv_bfloat16 *shorts = input<__nv_bfloat16>(2 * square);
  const auto multiply = [&](int rows, int columns, int depth, const void *left, const void *right,
                            cudaDataType type, cublasComputeType_t how = CUBLAS_COMPUTE_32F) {
    succeed(cublasGemmEx(blas, CUBLAS_OP_N, CUBLAS_OP_N, columns, rows, depth, &one, right, type,
                         columns, left, type, depth, &zero, c, CUDA_R_32F, columns, how,
                         CUBLAS_GEMM_DEFAULT));
  };
  measure("half 4096²|cuBLAS", c, square,
          [&] { multiply(side, side, side, halves, moreHalves, CUDA_R_16F); });
  measure("bfloat16 4096²|cuBLAS", c, square,
          [&] { multiply(side, side, side, shorts, shorts + square, CUDA_R_16BF); });
  measure("TF32 4096²|cuBLAS", c, square,
          [&] { multiply(side, side, side, a, b, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32); });
  measure("half, bias and GELU|cuBLAS and a kernel", c, square, [&] {
    multiply(side, side, side, halves, moreHalves, CUDA_R_16F);
    activate<<<square / 1024, 256>>>(reinterpret_cast<float4 *>(c),
                                     reinterpret_cast<const float4 *>(a), side / 4);
  });
  measure("half 4001×3999×4003|cuBLAS", c, square,
          [&] { multiply(4001, 3999, 4003, halves, moreHalves, CUDA_R_16F); });
  measure("attention scores, bfloat16|cuBLAS", c, square, [&] {
    succeed(cublasGemmStridedBatchedEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, 1024, 1024, 256, &one,
                                       shorts, CUDA_R_16BF, 256, 1 << 18, shorts + square,
                                       CUDA_R_16BF, 256, 1 << 18, &zero, c, CUDA_R_32F, 1024,
                                       1 << 20, 16, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  });
  measure("int8 4096²|cuBLAS", c, square, [&] {
    const int whole = 1, nothing = 0;
    succeed(cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, side, side, side, &whole, bytes, CUDA_R_8I,
                         side, bytes + square, CUDA_R_8I, side, &nothing, c, CUDA_R_32I, side,
                         CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT));
  });
  measure("padded convolution layer, half|cuBLAS, without im2col's time", c, square,
          [&] { multiply(256, 256 * 256, 256 * 9, halves, moreHalves, CUDA_R_16F); });
  measure("transpose 8192²|memcpy", c, many,
          [&] { check(cudaMemcpyAsync(c, a, many * sizeof(float), cudaMemcpyDeviceToDevice)); });
  measure("GEMV 8192²|cuBLAS", c, n,
          [&] { succeed(cublasSgemv(blas, CUBLAS_OP_T, n, n, &one, a, n, b, 1, &zero, c, 1)); });
  measure("transposed GEMV 8192²|cuBLAS", c, n,
          [&] { succeed(cublasSgemv(blas, CUBLAS_OP_N, n, n, &one, a, n, b, 1, &zero, c, 1)); });
  measure("block sums of 2²⁶ floats|CUB", c, 1,
          [&] { check(cub::DeviceReduce::Sum(scratch, room, a, c, many)); });
  measure("sum of 2²² floats|CUB", c, 1,
          [&] { check(cub::DeviceReduce::Sum(scratch, room, a, c, 1 << 22)); });
  measure("histogram of 2²⁶ bytes|CUB", bins, 256, [&] {
    check(cub::DeviceHistogram::HistogramEven(scratch, room, bytes, bins, 257, 0, 256, many));
  });
  measure("SAXPY 2²⁶|cuBLAS", c, many, [&] { succeed(cublasSaxpy(blas, many, &one, a, 1, c, 1)); });
}
