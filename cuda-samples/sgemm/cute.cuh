// Rung 8: the ideas of rungs 5 to 7 in CuTe, whose layouts do the index arithmetic.
//
// A layout maps coordinates to offsets. Tiling a matrix, and sharing a tile among threads, are then
// operations on layouts, and the same ones applied to a tensor of coordinates give the bounds
// tests.
#pragma once

#include <cute/tensor.hpp>

namespace in_cute {

using namespace cute;

constexpr int kTile = 128;
constexpr int kDepth = 8;
constexpr int kThreads = 256;

/// One operand's way from global memory, through registers, to a tile in shared memory.
template <class Matrix, class Threads>
__device__ auto loaderOf(const Matrix &matrix, int tile, Threads threads) {
  const auto share = [&](const auto &whole) {
    return local_partition(local_tile(whole, Shape<Int<kTile>, Int<kDepth>>(), make_coord(tile, _)),
                           threads, threadIdx.x);
  };
  return [from = share(matrix), at = share(make_identity_tensor(shape(matrix))),
          end = shape(matrix)](auto &held, int step) {
    CUTE_UNROLL
    for (int i = 0; i < size(held); ++i)
      held(i) = elem_less(at(_, _, step)(i), end) ? from(_, _, step)(i) : 0.0f;
  };
}

static __global__ void __launch_bounds__(kThreads, 2)
    sgemm(int m, int n, int k, const float *a, const float *b, float *c) {
  // Both operands are indexed by (row or column, depth). Threads load along what is contiguous.
  const Layout<Shape<_32, _8>, Stride<_8, _1>> threadsA;
  const Layout<Shape<_32, _8>> threadsB;
  const auto loadA = loaderOf(make_tensor(make_gmem_ptr(a), make_shape(m, k), make_stride(k, _1())),
                              blockIdx.y, threadsA);
  const auto loadB = loaderOf(make_tensor(make_gmem_ptr(b), make_shape(n, k), make_stride(_1(), n)),
                              blockIdx.x, threadsB);

  using Tile = Layout<Shape<Int<kTile>, Int<kDepth>>, Stride<_1, Int<kTile + 4>>>;
  __shared__ __align__(16) float memoryA[cosize_v<Tile>], memoryB[cosize_v<Tile>];
  const Tensor tileA = make_tensor(make_smem_ptr(memoryA), Tile());
  const Tensor tileB = make_tensor(make_smem_ptr(memoryB), Tile());
  Tensor toA = local_partition(tileA, threadsA, threadIdx.x);
  Tensor toB = local_partition(tileB, threadsB, threadIdx.x);
  Tensor nextA = make_fragment_like(toA), nextB = make_fragment_like(toB);

  // 16 by 16 threads, each with its outputs in runs of four.
  using Runs = Layout<Shape<_16, _4>, Stride<_4, _1>>;
  const auto product =
      make_tiled_mma(UniversalFMA<float>(), Layout<Shape<_16, _16, _1>, Stride<_16, _1, _0>>(),
                     cute::Tile<Runs, Runs, Underscore>());
  const auto own = product.get_slice(threadIdx.x);
  const auto outputsOf = [&](const auto &whole) {
    return own.partition_C(
        local_tile(whole, Shape<Int<kTile>, Int<kTile>>(), make_coord(blockIdx.y, blockIdx.x)));
  };
  Tensor outputs = outputsOf(make_tensor(make_gmem_ptr(c), make_shape(m, n), make_stride(n, _1())));
  Tensor sums = own.make_fragment_C(outputs);
  clear(sums);

  loadA(nextA, 0);
  loadB(nextB, 0);
  for (int step = 0; step * kDepth < k; ++step) {
    copy(nextA, toA);
    copy(nextB, toB);
    __syncthreads();
    loadA(nextA, step + 1);
    loadB(nextB, step + 1);
    gemm(product, own.partition_A(tileA), own.partition_B(tileB), sums);
    __syncthreads();
  }

  const Tensor at = outputsOf(make_identity_tensor(make_shape(m, n)));
  CUTE_UNROLL
  for (int i = 0; i < size(sums); ++i)
    if (elem_less(at(i), make_shape(m, n)))
      outputs(i) = sums(i);
}

inline void multiply(int m, int n, int k, const float *a, const float *b, float *c) {
  sgemm<<<dim3(ceil_div(n, kTile), ceil_div(m, kTile)), kThreads>>>(m, n, k, a, b, c);
}

} // namespace in_cute
