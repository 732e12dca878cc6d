// Few threads with long loops: loads go ahead, a loop over common data is shared, or blocks shrink.
// RUN: %rewritten %s --only=prefetch --param=prefetch.depth=8 '--build=-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror' | FileCheck %s
// RUN: %rewritten %s --only=split-reduction,resize-block --param=resize-block.threads=2 | FileCheck %s --check-prefix=BLOCKS
#include <cstdio>

__device__ void sweep(float *at, unsigned length, int bytes) {
  float last = *at;
  for (unsigned k = 1; k < length; ++k) {
    at = (float *)((char *)at + bytes);
    *at = last = *at / 2 + last / 4;
  }
  for (int k = length - 2; 0 <= k; k--) {
    at = (float *)((char *)at - bytes);
    *at = last = last / 2 - *at;
  }
}

// CHECK-LABEL: lines_prefetching(
// CHECK-COUNT-2: imageAhead[turn] = *atAhead;
// CHECK: bytes >= 4
// BLOCKS-LABEL: lines_resized(
// BLOCKS: kThreads = 2;
__global__ void lines(float *image, int count, int length, int bytes) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  if (x < count)
    sweep(image + x, length, bytes);
}

// CHECK-LABEL: rows_prefetching(
// CHECK-COUNT-2: reinterpret_cast<Vector{{2?}} *>(imageLine)[chunk] = imageVectors[chunk];
__global__ void rows(float *image, int count, int length, int pitch) {
  int y = blockIdx.x * blockDim.x + threadIdx.x;
  if (y < count)
    sweep(image + y * pitch, length, sizeof(float));
}

// Here some stores do hit the batch.
// CHECK-LABEL: smallest_prefetching(
// CHECK: isStale ? values[k * count + x] : valuesAhead[turn]
__global__ void smallest(float *values, int count, int length, int kept) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  if (x >= count)
    return;
  for (int k = 1; k < length; ++k) {
    float value = values[k * count + x];
    if (value < 4)
      for (int j = 0; j < kept; j += 3)
        values[j * count + x] += value + 1;
  }
}

// With `seeds` restricted, nvcc would load `lines` through the read-only cache.
// CHECK-LABEL: seeded_prefetching(float *lines, const float *seeds,
__global__ void seeded(float *lines, const float *seeds, int length) {
  float *line = lines + threadIdx.x * length;
  for (int k = 0; k < length; ++k)
    line[k] += k ? line[k - 1] : seeds[threadIdx.x];
}

// Only what no earlier iteration writes is loaded ahead.
// CHECK-LABEL: scan_prefetching(
// CHECK-NOT: rowsAhead
// CHECK: termsAhead[turn] = terms[kAhead * count + x];
// CHECK-NOT: rowsAhead
// CHECK: totalsAhead[turn] = totals[kAhead * count + x];
// CHECK: totals[k * count + x] = totalsAhead[turn] + rows[k * count + x];
__global__ void scan(float *rows, const float *terms, float *totals, int count, int length) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  if (x < count)
    for (int k = 1; k < length; ++k) {
      rows[k * count + x] = rows[(k - 1) * count + x] / 2 + terms[k * count + x];
      totals[k * count + x] += rows[k * count + x];
    }
}

// CHECK: :[[@LINE+1]]: refused: no long loop has a load that is provably independent
__global__ void chase(const int *links, int *ends, int length) {
  int at = threadIdx.x;
  for (int k = 0; k < length; ++k)
    at = links[at] + (k > 1000 ? links[k * 100000] : 0);
  ends[threadIdx.x] = at;
}

// BLOCKS-LABEL: near_split(
__global__ void near(const int *__restrict__ points, int *__restrict__ counts, int count, int all) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count)
    return;
  int own = points[i], close = 0, farthest = 0;
  for (int j = 0; j < all; ++j) {
    int distance = abs(points[j] - own);
    close += distance < 9;
    farthest = max(farthest, distance);
  }
  counts[i] += close * 100 + farthest;
}

// BLOCKS-LABEL: pairs_split(
__global__ void pairs(const int *__restrict__ points, int *__restrict__ counts, int all) {
  int found = 0;
  for (int j = 0; j < all; ++j)
    for (int k = j; k < all; k += 16)
      found += points[k] - j % 7 == threadIdx.x;
  counts[threadIdx.x] += found;
}

int main() {
  constexpr int count = 37, most = 200, n = count * most;
  float *image, *terms, *totals;
  int *links, *ends;
  cudaMallocManaged(&image, n * sizeof(float));
  cudaMallocManaged(&terms, n * sizeof(float));
  cudaMallocManaged(&totals, n * sizeof(float));
  cudaMallocManaged(&links, most * sizeof(int));
  cudaMallocManaged(&ends, count * sizeof(int));
  for (int i = 0; i < n; ++i)
    image[i] = i % 19, terms[i] = i % 5, totals[i] = 1, links[i % most] = i * 7 % 61, ends[i % count] = 0;
  for (int length : {1, 8, 9, 10, 43}) {
    lines<<<2, 32>>>(image, count, length, count * sizeof(float));
    rows<<<2, 32>>>(image, count, length, 51);
    smallest<<<2, 32>>>(terms, count, length, length / 2);
    scan<<<2, 32>>>(image, terms, totals, count, length);
  }
  lines<<<2, 32>>>(image, count, 20, 0);
  scan<<<2, 32>>>(image, image, totals, count, 20);
  seeded<<<1, 8>>>(totals, terms, 50);
  chase<<<1, 32>>>(links, ends, 40);
  near<<<2, 32>>>(links, ends, count, most);
  pairs<<<1, 20>>>(links, ends, most);
  cudaDeviceSynchronize();
  double sum = 0;
  for (int i = 0; i < n; ++i)
    sum += (image[i] + totals[i] + ends[i % count]) * (i % 11);
  printf("%a\n", sum);
}
// CHECK: ran []: lines near pairs rows scan seeded smallest{{$}}
// BLOCKS: ran []: chase lines near pairs rows scan seeded smallest{{$}}
