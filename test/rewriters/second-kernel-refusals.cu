// What every rewrite that adds a second kernel refuses; `coarsen` asks for nothing more.
// RUN: %rewritten %s --only=coarsen | %expect
// RUN: %rewritten %s --only=coarsen --allow=assume | FileCheck %s --check-prefix=ASSUME
#define I (blockIdx.x * blockDim.x + threadIdx.x)

// CHECK: :[[#@LINE+1]]: refused: `out[I]` is volatile
__global__ void signals(volatile float *out) { out[I] = 1; }
// CHECK: :[[#@LINE+1]]: refused: `f()` may depend on the block index
__global__ void callsBack(float *__restrict__ out, float (*f)()) { out[I] = f(); }
// CHECK: :[[#@LINE+1]]: refused: `atomicAdd(turn, 0)` may wait for another block
__global__ void spins(int *turn) { while (atomicAdd(turn, 0) != blockIdx.x) {} __syncthreads(); atomicExch(turn, blockIdx.x + 1); }
// CHECK: :[[#@LINE+1]]: refused: some threads may exit at `I >= n`, while others go on to `__syncthreads()`
__global__ void leaves(float *out, int n) { if (I >= n) return; out[I] = 1; __syncthreads(); }
// CHECK: :[[#@LINE+1]]: refused: `goto` and its labels are not followed
__global__ void jumps(float *out, int n) { if (I >= n) goto done; out[I] = 1; done:; }
// CHECK: :[[#@LINE+1]]: refused: a copy of the kernel would have its own `calls`
__global__ void remembers(float *out) { static int calls; out[I] = calls; }

// CHECK: :[[#@LINE+1]]: refused: `out[I + 1]` may be another thread's `out[I]`
__global__ void shifts(float *__restrict__ out) { out[I] = out[I + 1]; }
// CHECK: :[[#@LINE+1]]: refused: `out[n - I]` may be another thread's `out[I]`
__global__ void reverses(float *__restrict__ out, int n) { out[I] = out[n - I]; }
// CHECK: :[[#@LINE+1]]: refused: the result of `atomicAdd(next, 1)` depends on the order of the blocks
__global__ void queues(float *__restrict__ out, int *next) { out[I] = atomicAdd(next, 1); }
// CHECK: :[[#@LINE+1]]: refused: the result of `atomicAdd(next, 1)` depends on the order of the blocks
__global__ void elects(float *__restrict__ out, int *next) { if (atomicAdd(next, 1)) out[I] = 1; }
// ASSUME: // Assumes that threads that differ only in threadIdx.y are meant to do their work once.
__global__ void repeats(float *__restrict__ out) { out[I] += 1; }

__global__ void defines(float *__restrict__ out) {
// CHECK: :[[#@LINE+1]]: refused: a copy of the kernel would define or include this once more
#define ONE 1
  out[I] = ONE;
}
// CHECK: :[[#@LINE+1]]: refused: the kernel's declaration cannot be copied
__global__ void unnamed(float *__restrict__ out, int) { out[I] = 1; }
// CHECK: :[[#@LINE+1]]: refused: the template has explicit specialisations
template <class T> __global__ void special(T *out) { out[I] = 1; }
// CHECK: :[[#@LINE+1]]: refused: the template has explicit specialisations
template <> __global__ void special(int *out) { out[I] = 2; }
// CHECK: :[[#@LINE+1]]: refused: the rewrite needs another launch shape
__global__ void unlaunched(float *__restrict__ out) { out[I] = 1; }
// CHECK: :[[#@LINE+1]]: refused: the rewrite needs another launch shape
__global__ void launchedByMacro(float *__restrict__ out) { out[I] = 1; }
#define LAUNCH(kernel, out) kernel<<<8, 32>>>(out)
// CHECK: :[[#@LINE+1]]: refused: the threads have no neighbours
__global__ void alone(float *__restrict__ out) { *out = 1; }

void run(float *p, int *keys) {
  shifts<<<8, 32>>>(p), reverses<<<8, 32>>>(p, 255);
  queues<<<8, 32>>>(p, keys), elects<<<8, 32>>>(p, keys);
  defines<<<8, 32>>>(p), unnamed<<<8, 32>>>(p, 0), special<<<8, 32>>>(p);
  LAUNCH(launchedByMacro, p);
  // CHECK: :[[#@LINE+1]]: refused: the kernel ignores threadIdx.y
  repeats<<<8, dim3(32, 8)>>>(p);
}
