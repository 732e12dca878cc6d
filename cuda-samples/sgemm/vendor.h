// The last rung, for comparison: cuBLAS in plain fp32, and on tensor cores for half precision.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cublas_v2.h>

namespace cublas {

/// Null where cuBLAS cannot start, as on the CPU backend.
inline cublasHandle_t handle() {
  static cublasHandle_t shared = [] {
    cublasHandle_t created = nullptr;
    return cublasCreate(&created) == CUBLAS_STATUS_SUCCESS ? created : nullptr;
  }();
  return shared;
}

inline bool isAvailable() {
  if (!handle())
    std::fprintf(stderr, "note: cuBLAS cannot start here, so its rung is left out\n");
  return handle() != nullptr;
}

inline void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    std::fprintf(stderr, "cuBLAS error: %s\n", cublasGetStatusString(status));
    std::exit(2);
  }
}

// cuBLAS takes matrices by columns, and so sees each one transposed: C' = B' * A'.
constexpr float kOne = 1.0f;
constexpr float kZero = 0.0f;

inline void multiply(int m, int n, int k, const float *a, const float *b, float *c) {
  check(cublasSgemm(handle(), CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &kOne, b, n, a, k, &kZero, c, n));
}

inline void multiplyHalves(int m, int n, int k, const __half *a, const __half *b, float *c) {
  check(cublasGemmEx(handle(), CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &kOne, b, CUDA_R_16F, n, a,
                     CUDA_R_16F, k, &kZero, c, CUDA_R_32F, n, CUBLAS_COMPUTE_32F,
                     CUBLAS_GEMM_DEFAULT));
}

} // namespace cublas
