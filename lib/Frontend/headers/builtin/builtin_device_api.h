#pragma once

// A parameter of this type takes no part in deduction, so that its argument may convert.
template <class T> struct __Same {
  typedef T type;
};

void __syncthreads(), __syncwarp(unsigned mask = ~0U), __trap(), __nanosleep(unsigned);
void __threadfence(), __threadfence_block(), __threadfence_system();
int __syncthreads_count(int), __syncthreads_and(int), __syncthreads_or(int);
int __all_sync(unsigned, int), __any_sync(unsigned, int);
unsigned __ballot_sync(unsigned, int), __activemask();
long long clock64();
template <class T> unsigned __match_any_sync(unsigned, T);
template <class T> T __shfl_sync(unsigned, T, int, int width = 32);
template <class T> T __shfl_up_sync(unsigned, T, unsigned, int width = 32);
template <class T> T __shfl_down_sync(unsigned, T, unsigned, int width = 32);
template <class T> T __shfl_xor_sync(unsigned, T, int, int width = 32);
template <class T> T __reduce_add_sync(unsigned, T);
template <class T> T __reduce_min_sync(unsigned, T);
template <class T> T __reduce_max_sync(unsigned, T);

#define __LOAD(name) template <class T> T name(const T *);
#define __STORE(name) template <class T> void name(T *, typename __Same<T>::type);
#define __SCOPES(declare, name) declare(name) declare(name##_block) declare(name##_system)
#define __UPDATE(name) template <class T> T name(T *, typename __Same<T>::type);
#define __SWAP(name)                                                                               \
  template <class T> T name(T *, typename __Same<T>::type, typename __Same<T>::type);
// clang-format off
__LOAD(__ldg) __LOAD(__ldca) __LOAD(__ldcg) __LOAD(__ldcs) __LOAD(__ldlu) __LOAD(__ldcv)
__STORE(__stwb) __STORE(__stcg) __STORE(__stcs) __STORE(__stwt)
__SCOPES(__UPDATE, atomicAdd) __SCOPES(__UPDATE, atomicSub) __SCOPES(__UPDATE, atomicExch)
__SCOPES(__UPDATE, atomicMin) __SCOPES(__UPDATE, atomicMax) __SCOPES(__UPDATE, atomicInc)
__SCOPES(__UPDATE, atomicDec) __SCOPES(__UPDATE, atomicAnd) __SCOPES(__UPDATE, atomicOr)
__SCOPES(__UPDATE, atomicXor) __SCOPES(__SWAP, atomicCAS)

#define __MIN_MAX(R, A, B) R min(A, B), max(A, B);
#define __MIXED_SIGNS(T) __MIN_MAX(T, T, T) __MIN_MAX(unsigned T, unsigned T, unsigned T) \
  __MIN_MAX(unsigned T, T, unsigned T) __MIN_MAX(unsigned T, unsigned T, T)
__MIXED_SIGNS(int) __MIXED_SIGNS(long) __MIXED_SIGNS(long long)
__MIN_MAX(float, float, float) __MIN_MAX(double, double, double)
__MIN_MAX(double, float, double) __MIN_MAX(double, double, float)

#define __ROUNDED(R, name, ...) \
  R name##_rn(__VA_ARGS__), name##_rz(__VA_ARGS__), name##_ru(__VA_ARGS__), name##_rd(__VA_ARGS__);
__ROUNDED(float, __fadd, float, float) __ROUNDED(float, __fsub, float, float)
__ROUNDED(float, __fmul, float, float) __ROUNDED(float, __fdiv, float, float)
__ROUNDED(float, __fmaf, float, float, float) __ROUNDED(float, __frcp, float)
__ROUNDED(float, __fsqrt, float) __ROUNDED(double, __dadd, double, double)
__ROUNDED(double, __dmul, double, double) __ROUNDED(double, __fma, double, double, double)
__ROUNDED(int, __float2int, float) __ROUNDED(unsigned, __float2uint, float)
__ROUNDED(float, __int2float, int) __ROUNDED(float, __uint2float, unsigned)
__ROUNDED(int, __double2int, double) __ROUNDED(float, __double2float, double)
#undef __LOAD
#undef __STORE
#undef __SCOPES
#undef __UPDATE
#undef __SWAP
#undef __MIN_MAX
#undef __MIXED_SIGNS
#undef __ROUNDED
    // clang-format on

    int __mul24(int, int),
    __mulhi(int, int), __dp4a(int, int, int);
int __popc(unsigned), __popcll(unsigned long long), __clz(int), __clzll(long long), __ffs(int),
    __ffsll(long long);
unsigned __umul24(unsigned, unsigned), __umulhi(unsigned, unsigned), __brev(unsigned);
unsigned umin(unsigned, unsigned), umax(unsigned, unsigned),
    __byte_perm(unsigned, unsigned, unsigned);
unsigned __funnelshift_l(unsigned, unsigned, unsigned),
    __funnelshift_r(unsigned, unsigned, unsigned);
unsigned __sad(int, int, unsigned), __usad(unsigned, unsigned, unsigned),
    __vadd4(unsigned, unsigned), __vsub4(unsigned, unsigned);
unsigned long long __umul64hi(unsigned long long, unsigned long long);
double __hiloint2double(int, int);
int __double2hiint(double), __double2loint(double), __float_as_int(float);
unsigned __float_as_uint(float);
long long __double_as_longlong(double);
double __longlong_as_double(long long);
float __int_as_float(int), __uint_as_float(unsigned), __saturatef(float), __frsqrt_rn(float);
float __fdividef(float, float), fdividef(float, float), normcdff(float), erfinvf(float);
size_t __cvta_generic_to_shared(const void *), __cvta_generic_to_global(const void *);

// The C library may have declared these already, in this form.
extern "C" {
float __expf(float) noexcept, __exp10f(float) noexcept, __logf(float) noexcept,
    __log2f(float) noexcept;
float __log10f(float) noexcept, __sinf(float) noexcept, __cosf(float) noexcept,
    __tanf(float) noexcept;
float __powf(float, float) noexcept, rsqrtf(float) noexcept, sinpif(float) noexcept,
    cospif(float) noexcept;
void __sincosf(float, float *, float *) noexcept;
double rsqrt(double) noexcept;
}

typedef unsigned long long cudaTextureObject_t, cudaSurfaceObject_t;
template <class T> T tex1Dfetch(cudaTextureObject_t, int);
template <class T> T tex1D(cudaTextureObject_t, float);
template <class T> T tex2D(cudaTextureObject_t, float, float);
template <class T> T tex3D(cudaTextureObject_t, float, float, float);
