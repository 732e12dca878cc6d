// What every rewrite that adds a second kernel refuses; `coarsen` asks for nothing more.
// RUN: %rewritten %s --only=coarsen | %expect
// RUN: %rewritten %s --only=coarsen --allow=assume | FileCheck %s --check-prefix=ASSUME
#define I (blockIdx.x * blockDim.x + threadIdx.x)

// CHECK: :[[#@LINE+1]]: refused: the kernel's threads work together through shared memory
__global__ void shares(float *__restrict__ out) { __shared__ float s[32]; out[I] = s[0]; }
// CHECK: :[[#@LINE+2]]: refused: `everyones` is shared
__shared__ float everyones;
__global__ void sharesAGlobal(float *__restrict__ out) { out[I] = everyones; }
// CHECK: :[[#@LINE+1]]: refused: `__shfl_sync(~0U, 1.0f, 0)` makes the kernel's threads work together
__global__ void shuffles(float *__restrict__ out) { out[I] = __shfl_sync(~0U, 1.0f, 0); }
// CHECK: :[[#@LINE+1]]: refused: `out[I]` is volatile
__global__ void signals(volatile float *out) { out[I] = 1; }
// CHECK: :[[#@LINE+1]]: refused: `warpSize` ties the code to the shape of the launch
__global__ void knowsWarps(float *__restrict__ out) { out[I] = warpSize; }
// CHECK: :[[#@LINE+1]]: refused: the analysis does not follow this kind of statement
__global__ void switches(float *__restrict__ out, int n) { switch (n) { default: out[I] = 1; } }
// CHECK: :[[#@LINE+1]]: refused: the analysis does not follow this kind of declaration
__global__ void refers(float *__restrict__ out) { float &own = out[I]; own = 1; }
// CHECK: :[[#@LINE+1]]: refused: `[] { return 1; }` is a kind of expression
__global__ void hasLambda(float *__restrict__ out) { auto one = [] { return 1; }; out[I] = one(); }
// CHECK: :[[#@LINE+1]]: refused: `rows[I]` cannot be traced
__global__ void follows(float **rows) { rows[I][0] = 1; }
// CHECK: :[[#@LINE+1]]: refused: `reinterpret_cast<int &>(out[I])` reinterprets memory
__global__ void puns(float *__restrict__ out) { out[I] = reinterpret_cast<int &>(out[I]); }
// CHECK: :[[#@LINE+1]]: refused: `own` has its address taken
__global__ void points(float *__restrict__ out) { float own = 1; float *p = &own; out[I] = *p; }
// CHECK: :[[#@LINE+1]]: refused: `n` is an argument that the kernel changes
__global__ void counts(float *__restrict__ out, int n) { out[I] = --n; }
// CHECK: :[[#@LINE+1]]: refused: `out` is an argument that the kernel changes
__global__ void steps(float *__restrict__ out) { out += I; ++out; *out = 2; }
__device__ int own() { int thread = threadIdx.x; return thread; }
// CHECK: :[[#@LINE+1]]: refused: `own()` reads the thread's position
__global__ void asks(float *__restrict__ out) { out[I] = own(); }
__device__ void set(float *p) { *p = 1; }
// CHECK: :[[#@LINE+1]]: refused: `set(out + I)` may have effects
__global__ void delegates(float *__restrict__ out) { set(out + I); }
// CHECK: :[[#@LINE+1]]: refused: `f()` runs code that cannot be seen
__global__ void callsBack(float *__restrict__ out, float (*f)()) { out[I] = f(); }
// CHECK: :[[#@LINE+1]]: refused: `n` names two things in the kernel
__global__ void hides(float *__restrict__ out, int n) { if (I < n) { int n = 2; out[I] = n; } }
// CHECK: :[[#@LINE+1]]: refused: the kernel has more than three thread indexes
__global__ void fourWays(float *__restrict__ out) { out[I] = threadIdx.x + threadIdx.y * blockIdx.y; }
__device__ int lane(int thread = threadIdx.x) { return thread; }
// CHECK: :[[#@LINE-1]]: refused: this depends on how the threads are grouped into blocks
__global__ void defaults(float *__restrict__ out) { out[I] = lane(); }

// CHECK: :[[#@LINE+1]]: refused: `out[I]` is used by several threads or iterations
__global__ void shifts(float *__restrict__ out) { out[I] = out[I + 1]; }
// CHECK: :[[#@LINE+1]]: refused: `out[I]` may be another thread's `out[n - I]`
__global__ void reverses(float *__restrict__ out, int n) { out[I] = out[n - I]; }
// CHECK: :[[#@LINE+1]]: refused: threads may meet on `out[keys[I]]`
__global__ void tallies(float *__restrict__ out, const int *keys) { out[keys[I]] += 1; }
// CHECK: :[[#@LINE+1]]: refused: what `atomicAdd(next, 1)` gives depends on the order of the threads
__global__ void queues(float *__restrict__ out, int *next) { out[I] = atomicAdd(next, 1); }
// CHECK: :[[#@LINE+1]]: refused: what `atomicAdd(next, 1)` gives depends on the order of the threads
__global__ void elects(float *__restrict__ out, int *next) { if (atomicAdd(next, 1)) out[I] = 1; }
// ASSUME: // Assumes that out and keys do not overlap.
__global__ void scatters(float *out, const int *keys) { out[keys[I]] = 1; }
// ASSUME: // Assumes that threads that differ only in threadIdx.y are meant to do their work once.
__global__ void repeats(float *__restrict__ out) { out[I] += 1; }
static __global__ void gathers(float *out, const float *in, const int *__restrict__ keys) { out[I] = in[keys[I]]; }
// CHECK: :[[#@LINE-4]]: refused: `scatters` is not static{{.*}}--allow assume takes it on trust that out and keys do not overlap

#define FETCH(p) 2 * p[blockIdx.x * blockDim.x + threadIdx.x]
// CHECK: :[[#@LINE+1]]: refused: the code to change is only a part of a macro's expansion
__global__ void inMacro(float *__restrict__ out) { out[I] = FETCH(out); }
__global__ void varies(float *__restrict__ out) {
// CHECK: :[[#@LINE+1]]: refused: other builds compile other code here
#ifdef TWICE
  out[I] = 2;
#endif
}
// CHECK: :[[#@LINE+1]]: refused: the kernel has preprocessor directives
__global__ void defines(float *__restrict__ out) {
#define ONE 1
  out[I] = ONE;
}
// CHECK: :[[#@LINE+1]]: refused: the kernel's declaration cannot be repeated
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
  steps<<<8, 32>>>(p), shifts<<<8, 32>>>(p), reverses<<<8, 32>>>(p, 255), tallies<<<8, 32>>>(p, keys);
  queues<<<8, 32>>>(p, keys), elects<<<8, 32>>>(p, keys), scatters<<<8, 32>>>(p, keys);
  inMacro<<<8, 32>>>(p), defines<<<8, 32>>>(p), unnamed<<<8, 32>>>(p, 0), special<<<8, 32>>>(p);
  LAUNCH(launchedByMacro, p);
  // CHECK: :[[#@LINE+1]]: refused: the kernel ignores threadIdx.y
  repeats<<<8, dim3(32, 8)>>>(p);
  float *one;
  cudaMalloc(&one, 1024);
  // CHECK: :[[#@LINE+1]]: refused: this launch may pass the same buffer
  gathers<<<8, 32>>>(one, one, keys);
}
