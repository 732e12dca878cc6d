// Rung 2: tensor cores, through WMMA.
//
// A block stages tiles of A and B in shared memory, with zeros past the edges, and each of its four
// warps multiplies 32 by 32 outputs. The rows are padded, so that fragments load without bank
// conflicts. Nothing overlaps the loads with the products: the rewritten rung does that.
#pragma once

#include <cuda_fp16.h>
#include <mma.h>

namespace fragments {

constexpr int kTile = 64;
constexpr int kThreads = 128;
constexpr int kSide = 16;
constexpr int kPitch = kTile + 8;

using Tile = __half[kTile][kPitch];

__device__ inline void stage(Tile &tile, const __half *matrix, int rows, int columns, int firstRow,
                             int firstColumn) {
  const int column = threadIdx.x % kTile;
#pragma unroll 8
  for (int row = threadIdx.x / kTile; row < kTile; row += kThreads / kTile)
    tile[row][column] = firstRow + row < rows && firstColumn + column < columns
                            ? matrix[(firstRow + row) * columns + firstColumn + column]
                            : __float2half(0);
}

static __global__ void __launch_bounds__(kThreads)
    hgemm(int m, int n, int k, const __half *a, const __half *b, float *c) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) Tile tileA, tileB;
  __shared__ __align__(32) float tileC[kTile][kPitch];
  const int firstRow = blockIdx.y * kTile, firstColumn = blockIdx.x * kTile;
  const int ownRow = threadIdx.x / 64 * 32, ownColumn = threadIdx.x / 32 % 2 * 32;

  fragment<accumulator, kSide, kSide, kSide, float> sums[4];
#pragma unroll
  for (auto &sum : sums)
    fill_fragment(sum, 0.0f);
  for (int start = 0; start < k; start += kTile) {
    stage(tileA, a, m, k, firstRow, start);
    stage(tileB, b, k, n, start, firstColumn);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kTile; i += kSide) {
      fragment<matrix_a, kSide, kSide, kSide, __half, row_major> left[2];
      fragment<matrix_b, kSide, kSide, kSide, __half, row_major> right[2];
#pragma unroll
      for (int each = 0; each < 2; ++each) {
        load_matrix_sync(left[each], &tileA[ownRow + each * kSide][i], kPitch);
        load_matrix_sync(right[each], &tileB[i][ownColumn + each * kSide], kPitch);
      }
#pragma unroll
      for (int each = 0; each < 4; ++each)
        mma_sync(sums[each], left[each / 2], right[each % 2], sums[each]);
    }
    __syncthreads();
  }

#pragma unroll
  for (int each = 0; each < 4; ++each)
    store_matrix_sync(&tileC[ownRow + each / 2 * kSide][ownColumn + each % 2 * kSide], sums[each],
                      kPitch, mem_row_major);
  __syncthreads();
  const int column = threadIdx.x % kTile;
  for (int row = threadIdx.x / kTile; row < kTile; row += kThreads / kTile)
    if (firstRow + row < m && firstColumn + column < n)
      c[(firstRow + row) * n + firstColumn + column] = tileC[row][column];
}

inline void multiply(int m, int n, int k, const __half *a, const __half *b, float *c) {
  const dim3 grid((n + kTile - 1) / kTile, (m + kTile - 1) / kTile);
  hgemm<<<grid, kThreads>>>(m, n, k, a, b, c);
}

} // namespace fragments
