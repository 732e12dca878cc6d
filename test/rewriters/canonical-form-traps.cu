// Kernels whose plainer forms could easily mean something else. Rewritten or not, each must give
// the same.
// RUN: %rewritten %s --only warp-per-row,stage-rows | FileCheck %s
#include <cstdio>

constexpr int scale = 3;
__device__ int scaled(const int *p, int i) { return scale * p[i]; }
// CHECK: seesTheGlobalWarp(
__global__ void seesTheGlobal(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += scaled(a, row * n + k);
  out[row] = sum;
}
// CHECK: hidesTheGlobalWarp(
__global__ void hidesTheGlobal(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  const int scale = n;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += scaled(a, row * n + k) + scale;
  out[row] = sum;
}

#define TIMES_SCALE(x) ((x) * scale)
__device__ int scaledByMacro(const int *p, int i) { return TIMES_SCALE(p[i]); }
__global__ void hidesItFromAMacro(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  const int scale = n;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += scaledByMacro(a, row * n + k) + scale;
  out[row] = sum;
}

__device__ int summed(const int *p, int n) { int scale = 0; for (int i = 0; i < n; ++i) scale += p[i]; return scale; }
__global__ void localMeetsGlobal(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  out[row] = scaled(a, row) + summed(a + row * n, n) + scaled(a, 1);
}

#define FACTOR 2
__device__ int factored(const int *p, int i) { return FACTOR * p[i]; }
#undef FACTOR
#define FACTOR 5
__global__ void macroChanges(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += factored(a, row * n + k);
  out[row] = sum;
}

__device__ int weight(long) { return 2; }
__device__ int weighted(const int *p, int i) { return weight(i) * p[i]; }
__device__ int weight(int) { return 7; }
__global__ void laterOverload(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += weighted(a, row * n + k);
  out[row] = sum;
}

namespace other {
constexpr int scale = 11;
__device__ int scaled(const int *p, int i) { return scale * p[i]; }
}
__global__ void otherNamespace(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += other::scaled(a, row * n + k);
  out[row] = sum;
}
namespace inner {
constexpr int scale = 13;
__global__ void ownNamespace(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += scaled(a, row * n + k);
  out[row] = sum;
}
}

__device__ unsigned char narrow(const int *p, int i, signed char by) { return p[i] * by; }
// CHECK: converts_warp(
__global__ void converts(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += narrow(a, row * n + k, n * 5);
  out[row] = sum;
}

__device__ int twice(const int *p, int i) { return p[i] + p[i]; }
__global__ void argumentSteps(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int at = row * n;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += twice(a, at++);
  out[row] = sum;
}

__device__ void addUp(int &total, int before, const int *p, int n) {
  for (int i = 0; i < n; ++i) total += p[i] + (before & 1);
}
// CHECK: lentAndCopiedWarp(
__global__ void lentAndCopied(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int sum = n;
  addUp(sum, sum, a + row * n, n);
  out[row] = sum;
}

__device__ int countDown(const int *p, int n) { int sum = 0; for (; n > 0; --n) sum += p[n - 1]; return sum; }
// CHECK: parameterIsACopyWarp(
__global__ void parameterIsACopy(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  const int sum = countDown(a + row * n, n);
  out[row] = sum + n;
}
__global__ void calledSometimes(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  out[row] = row < 9 ? summed(a + row * 900, n) : 0;
}

__device__ void clear(int *p, int i) { if (i % 2) return; p[i] = 1; }
__global__ void returnsEarly(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  clear(out + 64, row);
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k];
  out[row] = sum;
}

__device__ int first(const int *p) { return *p; }
__device__ void exchange(int *p, const int &value) { *p = 5; *p += value; }
__global__ void bindsACopy(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k];
  out[row] = sum;
  exchange(out + row, first(out + row));
}

// CHECK: referenceStaysWarp(
__global__ void referenceStays(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int at = row;
  int &own = out[at];
  at += 64;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k];
  own = sum + at;
}
__global__ void referenceIsHidden(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int total = 0;
  int &sum = total;
  for (int k = 0; k < n; ++k) { int total = a[row * n + k]; sum += total; }
  out[row] = total;
}

// CHECK: stepOutlivesWarp(
__global__ void stepOutlives(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int at = row * n, sum = 0;
  for (int k = 0; k < n; ++k) sum += a[++at];
  out[row] = sum + at;
}
__global__ void stepNeverRuns(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int at = row * n, sum = 0;
  for (int k = 50; k < n; ++k) sum += a[at++];
  out[row] = sum + at;
}
__global__ void stepIsSkipped(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  const int *p = a + row * n;
  int sum = 0;
  for (int k = 0; k < n; ++k) { if (*p > 90) continue; sum += *p; ++p; }
  out[row] = sum;
}
__global__ void stepGrows(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int at = row * n, by = 0, sum = 0;
  for (int k = 0; k < n; ++k) { sum += a[at]; at += by; by ^= 1; }
  out[row] = sum;
}
__global__ void stepBreaks(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int at = row * n, sum = 0;
  for (int k = 0; k < n; ++k, ++at) { sum += a[at]; if (sum > 900) break; }
  out[row] = sum + at;
}
__global__ void stepsThroughTwoLoops(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  const int *p = a + row * n;
  int sum = 0;
  for (int i = 0; i < 2; ++i)
    for (int k = 0; k < n / 2; ++k) sum += *p++ * (i + 1);
  out[row] = sum;
}
__global__ void countsDownUnsigned(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int sum = 0;
  for (unsigned k = n; k > 50u; --k) sum += a[row * n + k];
  out[row] = sum;
}
__global__ void valueOfTheTurnBefore(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int at = row * n, sum = 0;
  for (int k = 0; k < n; ++k) { sum += a[at]; at = row * n + k; }
  out[row] = sum;
}
__global__ void valueOfOneArm(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int at = row;
  if (n > 50) { at += 3; }
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += a[at * n + k];
  out[row] = sum;
}

// CHECK: nestRunsWarp(
__global__ void nestRuns(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int sum = 0;
  for (int i = 0; i < n / 8; ++i)
    for (int j = 0; j < 8; ++j) { if (j == 3) continue; sum += a[row * n + i * 8 + j] * i; }
  out[row] = sum;
}
__global__ void nestOfNegatives(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int sum = 0;
  for (int i = 0; i < -n; ++i)
    for (int j = 0; j < 38 - n; ++j) sum += a[row * n + i * (38 - n) + j];
  out[row] = sum;
}
__global__ void nestBreaks(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int sum = 0;
  for (int i = 0; i < n / 8; ++i)
    for (int j = 0; j < 8; ++j) { if (j == 3) break; sum += a[row * n + i * 8 + j]; }
  out[row] = sum;
}
__global__ void nestReadsItsSum(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int sum = 0;
  for (int i = 0; i < n / 8; ++i) {
    const int before = sum & 3;
    for (int j = 0; j < 8; ++j) sum += a[row * n + i * 8 + j] + before;
  }
  out[row] = sum;
}
__global__ void nestIsATriangle(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int sum = 0;
  for (int i = 0; i < n / 4; ++i)
    for (int j = 0; j < i; ++j) sum += a[row * n + i * 4 + j];
  out[row] = sum;
}

namespace pairs { __device__ int operator%(int2 x, int2 y) { return x.x + y.y; } }
namespace twins {
__device__ int operator%(int2 x, int2 y) { return x.x * y.y; }
__device__ int paired(const int *p, int i) { return make_int2(p[i], 1) % make_int2(2, p[i]); }
}
namespace pairs {
__global__ void ownOperator(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += twins::paired(a, row * n + k);
  out[row] = sum;
}
}

namespace reopened { constexpr int unrelated = 1; }
namespace reopened { constexpr int scale = 17; }
__device__ int rescaled(const int *p, int i) { return scale * p[i]; }
namespace reopened {
__global__ void secondBlock(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += rescaled(a, row * n + k);
  out[row] = sum;
}
}

struct Place {
  static constexpr int scale = 9;
  int at;
  friend __device__ int byFriend(Place place, const int *p) { return scale * p[place.at]; }
  __device__ int byMember(const int *p) const { if (at < 0) { int scale = 1; return scale; } return scale * p[at]; }
};
__global__ void classScope(const int *__restrict__ a, int *__restrict__ out, int n, Place place) {
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += a[threadIdx.x * n + k] + place.byMember(a);
  out[threadIdx.x] = sum;
}
__global__ void friendScope(const int *__restrict__ a, int *__restrict__ out, int n, Place place) {
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += a[threadIdx.x * n + k] + byFriend(place, a);
  out[threadIdx.x] = sum;
}

#define PART(whole, part) whole.part
__device__ int partOf(const int *p, int x, int2 pair) { return p[x] + PART(pair, x); }
__global__ void memberByMacro(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int2 pair = make_int2(1, 2);
  int sum = 0;
  for (int k = 0; k < n; ++k) { const int y = threadIdx.x * n + k; sum += partOf(a, y, pair); }
  out[threadIdx.x] = sum;
}

#define NUMBERED(number) level##number
__device__ int pasted(const int *p, int i) { const int level0 = p[i]; return NUMBERED(0); }
__global__ void pastesAName(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int level0 = n;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += a[threadIdx.x * n + k] * pasted(a, k) + level0;
  out[threadIdx.x] = sum;
}

__device__ const int &lesser(const int &x, const int &y) { return x < y ? x : y; }
__device__ int capped(const int *p, int i, int cap) { return lesser(p[i], cap); }
// CHECK: hostConstantWarp(
__global__ void hostConstant(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += capped(a, row * n + k, scale);
  out[row] = sum;
}

__device__ int branches(const int *p, int i, int depth);
__device__ int branches(const int *p, int i, int depth) {
  return depth == 0 ? p[i] : branches(p, i, depth - 1) + branches(p, i + 1, depth - 1) + branches(p, i + 2, depth - 1);
}
__global__ void recurs(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += branches(a, row * n + k, 1);
  out[row] = sum;
}

__device__ __attribute__((pure)) int cursor(const int *p) { return *p; }
__global__ void indexIsRead(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int row = threadIdx.x;
  const int &picked = a[cursor(out + row)];
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k];
  out[row] = 5;
  out[row] += sum + picked;
}

// CHECK: endIsASentinelWarp(
__global__ void endIsASentinel(const int *__restrict__ a, int *__restrict__ out, int n) {
  const int *p = a + threadIdx.x * n;
  int sum = 0;
  for (int k = 0; k < n; ++k) sum += *p++;
  for (int k = n; k > -2147483647 - 1; --k) { sum += k & 7; if (sum > 9000) break; }
  out[threadIdx.x] = sum;
}

int main() {
  const int n = 40, count = 8192;
  int *a, *out;
  cudaMallocManaged(&a, count * sizeof(int));
  cudaMallocManaged(&out, count * sizeof(int));
  for (int i = 0; i < count; ++i)
    a[i] = i * 7 % 102, out[i] = 0;
  const auto show = [&] {
    cudaDeviceSynchronize();
    unsigned hash = 0;
    for (int i = 0; i < count; out[i++] = 0)
      hash = hash * 31 + out[i];
    printf("%x\n", hash);
  };
  seesTheGlobal<<<1, 33>>>(a, out, n), show();
  hidesTheGlobal<<<1, 33>>>(a, out, n), show();
  hidesItFromAMacro<<<1, 33>>>(a, out, n), show();
  localMeetsGlobal<<<1, 33>>>(a, out, n), show();
  macroChanges<<<1, 33>>>(a, out, n), show();
  laterOverload<<<1, 33>>>(a, out, n), show();
  otherNamespace<<<1, 33>>>(a, out, n), show();
  inner::ownNamespace<<<1, 33>>>(a, out, n), show();
  converts<<<1, 33>>>(a, out, n), show();
  argumentSteps<<<1, 33>>>(a, out, n), show();
  lentAndCopied<<<1, 33>>>(a, out, n), show();
  parameterIsACopy<<<1, 33>>>(a, out, n), show();
  calledSometimes<<<1, 33>>>(a, out, n), show();
  returnsEarly<<<1, 33>>>(a, out, n), show();
  bindsACopy<<<1, 33>>>(a, out, n), show();
  referenceStays<<<1, 33>>>(a, out, n), show();
  referenceIsHidden<<<1, 33>>>(a, out, n), show();
  stepOutlives<<<1, 33>>>(a, out, n), show();
  stepNeverRuns<<<1, 33>>>(a, out, n), show();
  stepIsSkipped<<<1, 33>>>(a, out, n), show();
  stepGrows<<<1, 33>>>(a, out, n), show();
  stepBreaks<<<1, 33>>>(a, out, n), show();
  stepsThroughTwoLoops<<<1, 33>>>(a, out, n), show();
  countsDownUnsigned<<<1, 33>>>(a, out, n), show();
  valueOfTheTurnBefore<<<1, 33>>>(a, out, n), show();
  valueOfOneArm<<<1, 33>>>(a, out, n), show();
  nestRuns<<<1, 33>>>(a, out, n), show();
  nestOfNegatives<<<1, 33>>>(a, out, n), show();
  nestBreaks<<<1, 33>>>(a, out, n), show();
  nestReadsItsSum<<<1, 33>>>(a, out, n), show();
  nestIsATriangle<<<1, 33>>>(a, out, n), show();
  pairs::ownOperator<<<1, 33>>>(a, out, n), show();
  reopened::secondBlock<<<1, 33>>>(a, out, n), show();
  classScope<<<1, 33>>>(a, out, n, {3}), show();
  friendScope<<<1, 33>>>(a, out, n, {3}), show();
  memberByMacro<<<1, 33>>>(a, out, n), show();
  pastesAName<<<1, 33>>>(a, out, n), show();
  hostConstant<<<1, 33>>>(a, out, n), show();
  recurs<<<1, 33>>>(a, out, n), show();
  indexIsRead<<<1, 33>>>(a, out, n), show();
  endIsASentinel<<<1, 33>>>(a, out, n), show();
}
