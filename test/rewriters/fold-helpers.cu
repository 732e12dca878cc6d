// Host loops that launch through a function, or compute their operands first.
// RUN: %rewritten %s --only=fold-launches '--build=-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror' | FileCheck %s
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#define CELL int(blockIdx.x * blockDim.x + threadIdx.x)
#define REQUIRE(call) do { if ((call) != cudaSuccess) exit(1); } while (0)
constexpr int kThreads = 32;

// The launcher can tell that the window stays within `window * count` elements.
// CHECK: apart(frames, frames + (count * window +
template <class T> __global__ void overlapAdd(int64_t n, const T *frames, int64_t window, int64_t hop, int64_t count, T *signal) {
  for (int64_t at = CELL; at < n; at += blockDim.x * gridDim.x) {
    T sum = 0;
    const int64_t first = at < window ? 0 : (at - window) / hop + 1;
    const int64_t last = min(at / hop + 1, count);
    for (int64_t frame = first; frame < last; ++frame)
      sum += frames[(at - frame * hop) * count + frame];
    signal[at] = sum;
  }
}
__global__ void copy(const int *a, int *out, long n) { if (CELL < n) out[CELL] = a[CELL] + 1; }
__global__ void named(const int *a, int *out, int n) { if (CELL < n) out[CELL] = a[CELL] + 2; }
__global__ void shadowed(int *out, int z) { out[z * 64 + CELL] = z; }
__global__ void hidden(int *out, int z) { out[z * 64 + CELL] -= z; }
__global__ void counted(int *out, int z) { out[z * 64 + CELL] += z; }

template <class T> void addOne(const T *frames, int64_t n, int64_t window, int64_t hop, int64_t count, T *signal) {
  overlapAdd<T><<<(n + 63) / 64, 64>>>(n, frames, window, hop, count, signal);
}
// CHECK: {{\[\[}}maybe_unused]] static void copyOne(
static void copyOne(const int *from, int *to, long size) {
  const dim3 blocks((size + kThreads - 1) / kThreads);
  copy<<<blocks, kThreads>>>(from, to, size);
  REQUIRE(cudaGetLastError());
}
void shadowedOne(int *out, int z) { shadowed<<<1, kThreads>>>(out, z); }
// CHECK-NOT: launch_counted
void countedOne(int *out, int z) { static int calls; ++calls; counted<<<1, 32>>>(out, z); }

void show(const int *out) {
  cudaDeviceSynchronize();
  unsigned hash = 0;
  for (int i = 0; i < 2000; ++i)
    hash = hash * 31 + out[i];
  printf("%u\n", hash);
}

void folding(const int *a, int *out, int n, int64_t window, int64_t hop, int64_t count) {
  const int64_t length = (count - 1) * hop + window;
  // CHECK: item += launchOverlapAdd<int>(
  for (int64_t item = 0; item < 5; ++item)
    addOne<int>(a + item * window * count, length, window, hop, count, out + item * length);
  show(out);
  // CHECK: const dim3 blocks((static_cast<long>(n - 1) + kThreads - 1) / kThreads);
  // CHECK-NEXT: z += launch_copy(
  // CHECK-NEXT: REQUIRE(cudaGetLastError());
  for (int z = 0; z < 7; ++z)
    copyOne(a + z * n, out + z * n, n - 1);
  show(out);
  for (int z = 0; z < 7; ++z) {
    const int offset = z * n, blocks = (n + 31) / 32;
    int *row = out + offset;
    // CHECK: z += launch_named(
    named<<<blocks, 32>>>(a + offset, row, n);
  }
  show(out);
}

void refusing(int *out) {
  constexpr int kThreads = 64;
  for (int z = 0; z < kThreads / 16; ++z) shadowedOne(out, z);
  for (int z = 0; z < 4; ++z) countedOne(out, z);
  const int blocks = rand() % 2 + 3;
  for (int z = 0; z < blocks; ++z) { const int blocks = 8; hidden<<<blocks, 8>>>(out, z); }
  show(out);
}

// CHECK: refused: `shadowedOne` cannot be inlined into the loop: `kThreads` may mean
// CHECK: refused: this hides a name that the loop also uses
// CHECK: ran []: copy named overlapAdd
int main() {
  int *a;
  cudaMallocManaged(&a, 4000 * sizeof(int));
  int *out = a + 2000;
  for (int i = 0; i < 2000; ++i)
    a[i] = i * 7 % 103, out[i] = 0;
  folding(a, out, 100, 12, 5, 9);
  refusing(out);
}
