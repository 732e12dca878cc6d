// Read before every unit, to make Clang see what nvcc sees.
#pragma clang system_header

// Clang declares the allocation functions itself, once for the host and once for the device, so
// <new> must stay out of the pragma below; what it includes must not.
#if __has_include(<bits/exception.h>)
#pragma clang force_cuda_host_device begin
#include <bits/exception.h>
#pragma clang force_cuda_host_device end
#endif
#include <new>
__attribute__((device)) inline void *operator new(__SIZE_TYPE__, void *place) noexcept {
  return place;
}
__attribute__((device)) inline void *operator new[](__SIZE_TYPE__, void *place) noexcept {
  return place;
}

// nvcc does not overload on __host__ and __device__, so from here on every function is both.
#pragma clang force_cuda_host_device begin

// Built into nvcc, and so declared in no header.
void __nv_tex_surf_handler(const char *, ...);
unsigned __match32_any_sync(unsigned, unsigned);
unsigned __match64_any_sync(unsigned, unsigned long long);
unsigned __match32_all_sync(unsigned, unsigned, int *);
unsigned __match64_all_sync(unsigned, unsigned long long, int *);
#define __CUDA_REWRITE_ATOMIC(Result, name)                                                        \
  template <class T, class... Rest> Result __nv_atomic_##name(T *, Rest...);
#define __CUDA_REWRITE_UPDATE(name)                                                                \
  __CUDA_REWRITE_ATOMIC(void, name) __CUDA_REWRITE_ATOMIC(T, fetch_##name)
// clang-format off
__CUDA_REWRITE_UPDATE(add) __CUDA_REWRITE_UPDATE(sub) __CUDA_REWRITE_UPDATE(min) __CUDA_REWRITE_UPDATE(max)
__CUDA_REWRITE_ATOMIC(void, and) __CUDA_REWRITE_ATOMIC(void, or) __CUDA_REWRITE_ATOMIC(void, xor)
__CUDA_REWRITE_ATOMIC(T, fetch_and) __CUDA_REWRITE_ATOMIC(T, fetch_or) __CUDA_REWRITE_ATOMIC(T, fetch_xor)
__CUDA_REWRITE_ATOMIC(void, load) __CUDA_REWRITE_ATOMIC(T, load_n)
__CUDA_REWRITE_ATOMIC(void, store) __CUDA_REWRITE_ATOMIC(void, store_n)
__CUDA_REWRITE_ATOMIC(void, exchange) __CUDA_REWRITE_ATOMIC(T, exchange_n)
__CUDA_REWRITE_ATOMIC(bool, compare_exchange) __CUDA_REWRITE_ATOMIC(bool, compare_exchange_n)
void __nv_atomic_thread_fence(int order, int scope = 0);
// clang-format on
#define __nv_is_extended_device_lambda_closure_type(...) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) false
#define __nv_is_extended_host_device_lambda_closure_type(...) false

#define __NV_NO_HOST_COMPILER_CHECK
#include <cuda_runtime.h>

// Before CUDA 13 this is a macro, which breaks the C++ library's own __attribute__((__noinline__)).
// To Clang it is a keyword.
#undef __noinline__

// A host function's attribute, which Clang forbids on one that is also device code.
#define target_clones(...)

// Clang knows this memory space only for HIP.
#undef __managed__
#define __managed__ __attribute__((device))

// Clang's own attribute reads the third argument against a GPU target, which this pass lacks.
#undef __launch_bounds__
#define __launch_bounds__(...) __attribute__((annotate("launch_bounds", __VA_ARGS__)))

#undef __cluster_dims__
#define __cluster_dims__(...)
#undef __block_size__
#define __block_size__(...) __attribute__((annotate("block_size")))

// The pragma does not reach lambdas that say where they run.
#undef __device__
#define __device__ __attribute__((device, host))

// Clang drops its own attribute in what it takes for host code, and rejects shared variables that
// have constructors, which nvcc simply does not run.
#undef __shared__
#ifdef __CUDA_REWRITE_PLAIN_SHARED__
#define __shared__ __attribute__((annotate("shared")))
#else
#define __shared__ __attribute__((annotate("shared"), shared))
#endif
