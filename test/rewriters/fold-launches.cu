// Host loops that fold, and those that must not. Each gives the same before and after.
// RUN: %rewritten %s --only=fold-launches | %expect
#include <cstdio>
#include <cstdlib>
#define CELL int(blockIdx.x * blockDim.x + threadIdx.x)
#define STEPS 1 << 3
#define REQUIRE(call) do { cudaError_t status = (call); if (status != cudaSuccess) exit(1); } while (0)
constexpr int kCells = 100, kCount = kCells * 16;
int waits;
template <class T> void report(T status, const char *what) { if (status) puts(what); }
void countWait(cudaError_t) { ++waits; }

// CHECK: one launch runs them all
// CHECK: slices_folded(
__global__ void slices(const int *a, int *out, int n, int z) { if (CELL < n) out[z * n + CELL] = a[z * n + CELL] + z; }
// CHECK: reads only its own earlier results
// CHECK: sweepBackFolded(
__global__ void sweepBack(const int *a, int *out, int n, size_t z) { if (CELL < n) out[z * n + CELL] = 3 * out[(z + 1) * n + CELL] + a[CELL]; }
// CHECK: = a + {{.*}}aStride
__global__ void batch(const int *a, int *out, int n) { if (CELL < n) out[CELL] = 2 * a[CELL]; }
// The step stands in the same sum as the thread's index.
// CHECK: mixedSumFolded(
__global__ void mixedSum(const int *a, int *out, int z) { out[threadIdx.x + z * kCells + blockIdx.x * blockDim.x] = a[z]; }
namespace waves {
// CHECK: lastWinsFolded(
template <class T> __global__ void lastWins(const T *a, T *out, int z) { if (a[z * kCells + CELL] % 2) out[CELL] = z; }
} // namespace waves
// Its steps overlap, which only the launch can tell.
// CHECK: overlaps_folded(
__global__ void overlaps(int *out, int z) { out[CELL] = z; }

// CHECK: z += launch_slices(2, 64, (STEPS) - z, a, out, n, z);
// CHECK: z -= launchSweepBack(
// CHECK: z += waves::launchLastWins(

// CHECK: :[[#@LINE+1]]: refused: `out[z * n + (CELL + 1) % n]` may be another thread's
__global__ void diffuses(int *out, int n, int z) { if (CELL < n) out[(z + 1) * n + CELL] = out[z * n + (CELL + 1) % n] + CELL; }
// CHECK: :[[#@LINE+1]]: refused: {{.*}} is read through the read-only cache
__global__ void cached(int *out, int n, int z) { if (CELL < n) out[(z + 1) * n + CELL] = __ldg(&out[z * n + CELL]) + z; }
__global__ void movesPointer(int *out) { out += CELL; *out++ += 1; }
__global__ void twoRows(const int *from, int *to) { to[CELL] = from[49 - CELL] + CELL; }
__global__ void repeated(int *out) { out[CELL] += 1; }
__global__ void logged(int *out, int z) { out[z * kCells + CELL] = 1; }
__global__ void counted(int *out, int z) { out[z * kCells + CELL] = 2; }
__global__ void shrinks(int *out, int z) { out[z * kCells + CELL] = 3; }
__global__ void doubles(int *out, int z) { out[z * kCells + CELL] = 4; }
__global__ void squares(int *out, int z) { out[z * kCells + CELL] = 5; }
__global__ void endsItself(int *out, int z) { if (CELL == 0 && z == 2) out[0] = 0; }
__global__ void threaded(int *out, int z) { out[z * kCells + CELL] = 6; }
__global__ void sometimes(int *out, int z) { out[z * kCells + CELL] = 7; }

void show(int *out) {
  REQUIRE(cudaDeviceSynchronize());
  unsigned hash = waits;
  for (int i = 0; i < kCount; out[i++] = 9)
    hash = hash * 31 + out[i];
  printf("%x\n", hash);
}

void folding(const int *a, int *out, int n) {
  int z;
  for (z = 1; z < STEPS; ++z) {
    slices<<<2, 64>>>(a, out, n, z);
    REQUIRE(cudaGetLastError());
    report(cudaDeviceSynchronize(), "failed");
  }
  printf("%d\n", z), show(out);
  for (z = 5; z < 3; ++z)
    slices<<<2, 64>>>(a, out, n, z);
  printf("%d\n", z), show(out);
  for (z = 9; z >= 0; z--)
    sweepBack<<<dim3(4), 32, 0, 0>>>(a, out, n, z);
  printf("%d\n", z), show(out);
  for (unsigned item = 0; item <= 6; item += 1)
    batch<<<1, 128>>>(a + (7 - item) * n, &out[2 * n * item], n);
  show(out);
  for (z = 2; z < 9; ++z)
    mixedSum<<<2, 50>>>(a, out, z);
  show(out);
  for (z = 0; z < 9; ++z)
    waves::lastWins<<<2, 50>>>(a, out, z);
  show(out);
  for (z = 0; z < 9; ++z)
    overlaps<<<2, 50>>>(out + z * (n - 1), z);
  show(out);
}

void refusing(int *out, int n) {
  for (int z = 0; z < 9; ++z) diffuses<<<2, 64>>>(out, n, z);
  for (int z = 0; z < 9; ++z) cached<<<2, 64>>>(out, n, z);
  for (int z = 0; z < 9; ++z) movesPointer<<<1, 50>>>(out + z * n);
  // CHECK: :[[#@LINE+1]]: refused: one launch may read through
  for (int z = 0; z < 9; ++z) twoRows<<<1, 50>>>(out + z * n, out + (z + 1) * n);
  show(out);
  // CHECK: :[[#@LINE+1]]: refused: each step has the same arguments
  for (int z = 0; z < 9; ++z) repeated<<<1, 50>>>(out);
  // CHECK: :[[#@LINE+1]]: refused: the loop does this as well
  for (int z = 0; z < 3; ++z) { logged<<<1, 50>>>(out, z); printf("%d\n", z); }
  // CHECK: :[[#@LINE+1]]: refused: the loop does this as well
  for (int z = 0; z < 3; ++z) { counted<<<1, 50>>>(out, z); countWait(cudaDeviceSynchronize()); }
  // CHECK: :[[#@LINE+1]]: refused: the launch's shape or stream may change
  for (int z = 0; z < 9; ++z) shrinks<<<1, 50 - z>>>(out, z);
  // CHECK: :[[#@LINE+1]]: refused: the loop does not count by one
  for (int z = 1; z < 9; z *= 2) doubles<<<1, 50>>>(out, z);
  // CHECK: :[[#@LINE+1]]: refused: this argument does not change by the same amount
  for (int z = 0; z < 4; ++z) squares<<<1, 50>>>(out, z * z);
  // CHECK: :[[#@LINE+1]]: refused: the launch is not a statement of a `for` loop's body
  for (int z = 0; z < 9; ++z) if (z % 2) sometimes<<<1, 50>>>(out, z);
  show(out);
  // CHECK: :[[#@LINE+1]]: refused: the loop does not count by one to a fixed end
  for (int z = 0; z < *out; ++z) { endsItself<<<1, 50>>>(out, z); cudaDeviceSynchronize(); }
}

void withOpenMp(int *out) {
#pragma omp parallel for
  // CHECK: :[[#@LINE+1]]: refused: a preprocessor directive
  for (int z = 0; z < 9; ++z) threaded<<<1, 50>>>(out, z);
  show(out);
}

int main() {
  int *a, *out;
  cudaMallocManaged(&a, kCount * sizeof(int));
  cudaMallocManaged(&out, kCount * sizeof(int));
  for (int i = 0; i < kCount; ++i)
    a[i] = i * 7 % 103, out[i] = i % 5;
  folding(a, out, kCells);
  refusing(out, kCells);
  withOpenMp(out);
}
