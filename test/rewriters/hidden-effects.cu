// Code that does more than it seems to. Each kernel must give the same as before, or be refused.
// RUN: %rewritten %s --only=coarsen --param=coarsen.threads=256 | FileCheck %s
// RUN: %rewritten %s --only=coarsen | FileCheck %s --check-prefix=BLOCKS
// BLOCKS: ran []: aggregateDestructor {{.*}} hugeGuard {{.*}} wrappedVolume{{$}}
#include <cstdio>
#define I int(blockIdx.x * blockDim.x + threadIdx.x)
using In = const int *__restrict__;
using Out = int *__restrict__;

// What the launcher computes.
__global__ void negativeDivisor(In a, Out out, int n, int m) { if (I >= n / m + 30) out[I] = a[I]; }
__global__ void twoComparisons(In a, Out out, int n, int m) {
  const int first = (unsigned)m < (unsigned)n, second = m < n ? 100 : 200;
  if (I < second) out[I] = first + 1;
}
__global__ void wrappedArgument(int *out, unsigned all) { if (I < (all + 1 > 0 ? 100 : 200)) out[I] = 1; }
__global__ void wrappedProduct(int *out, unsigned a, unsigned b) { if (I >= a * b) out[I] = 1; }
__global__ void wrappedVolume(int *out, int a, int b, int c) { if (I >= (unsigned)a * b * c) out[I] = 1; }
__global__ void wrappedStep(int *out, unsigned from) {
  const unsigned to = from + blockDim.x * gridDim.x;
  for (size_t i = I; i < 200; i += (size_t)to - from) out[i] = 1;
}
struct Base { int n; __device__ int size() const { return n; } };
struct Derived : Base { int n; };
__global__ void hiddenMember(int *out, Derived d) { const int n = d.size(); if (I < n) out[I] = 1; }
enum Flags : unsigned { kTop = 0x80000000u };
__global__ void wideEnum(int *out, Flags flags) { if (I < ((int)flags < 5 ? 100 : 200)) out[I] = 1; }
enum class Mode { Off, On };
__global__ void scopedEnum(int *out, Mode mode) { if (mode == Mode::On && I < 100) out[I] = 1; }
struct Config { static constexpr int kSize = 300; };
struct Small { static constexpr int kSize = 100; };
__global__ void localAlias(In a, Out out, int n, int m) { using Config = Small; if (I < Config::kSize) out[I] = 1; }
char buffer[300];
#define BYTES sizeof(buffer)
__global__ void localSize(In a, Out out, int n, int m) { char buffer[100]; buffer[0] = a[I]; if (I < BYTES) out[I] = buffer[0] + 1; }
__global__ void stepInCondition(In a, Out out, int n, int m) { int k = 0, last = 0; for (; last = k / 8, k < 8; ++k) {} if (I < 100 + 50 * last) out[I] = 1; }
struct Size { int n; };
__global__ void byReference(int *out, const Size &size) { if (I < size.n) out[I] = 1; }
__global__ void hugeSigned(int *out, size_t all) { if (I < ((long long)all < 0 ? 100 : 200)) out[I] = 1; }
__global__ void hugeSum(int *out, size_t all) { if (all + 1 > 0) out[I] = 1; }
__global__ void hugeGuard(int *out, size_t all) { if (I + (long long)all >= 0) out[I] = 1; }
__global__ void sentinel(const unsigned long long *keys, int *out) { if ((long long)keys[I] >= 0) out[I] = 1; }
__global__ void sentinelSum(const unsigned long long *keys, int *out) { if (keys[I] + 1 > 0) out[I] = 1; }

// Variables that change by another name.
__device__ void halve(int &x) { x /= 2; }
__global__ void boundAssignment(In a, Out out, int n, int m) { int end; halve(end = n); if (I < end) out[I] = 1; }
__global__ void boundComma(In a, Out out, int n, int m) { int end = n; int &r = ((void)0, end); r = 50; if (I < end) out[I] = 1; }
__device__ int &grown(int &x) { return x += 10; }
__global__ void returnedAssignment(In a, Out out, int n, int m) { int end = n; grown(end) = 50; if (I < end) out[I] = 1; }
__global__ void lambdaChangesArgument(In a, Out out, int n, int m) {
  const auto next = [](int &x) { return ++x; };
  out[I] = a[I] > 5 && next(n) > 0 ? n : -n;
}
__global__ void binding(In a, Out out, int n, int m) {
  auto [low, high] = int2{m, n};
  for (int step : {10, 20}) high -= step;
  if (I < high) out[I] = low;
}
__device__ auto adder(int k) { return [=](int x) { return x + k; }; }
__global__ void twoClosures(In a, Out out, int n, int m) {
  const auto near = adder(1), far = adder(100);
  const int j = near(I);
  if (j < n) out[I] = far(0);
}
__global__ void closureOfClosure(In a, Out out, int n, int m) {
  const auto make = [](int k) { return [=] { return k; }; };
  int k = a[I];
  const auto old = make(k);
  k += 7;
  out[I] = old() * k;
}
struct Cursor { int at; int *where; __device__ Cursor() : at(0), where(&at) {} };
__global__ void pointsToItself(In a, Out out, int n, int m) { Cursor c; c.at = n; *c.where = 50; if (I < c.at) out[I] = 1; }
struct Empty { static __device__ int one() { return 1; } };
__global__ void staticThroughObject(In a, Out out, int n, int m) {
  Empty all[2];
  int k = 0;
  const int one = all[k++].one();
  if (I < n + 50 * k) out[I] = one;
}
struct Span { int begin, end = begin + 100; };
struct Owner { int begin; __device__ int end() const { return Span{20}.end; } };
__global__ void memberDefault(In a, Out out, int n, int m) { const Owner o{m}; const int end = o.end(); if (I < end) out[I] = 1; }
struct Counter { int value; __device__ void bump() { ++value; } };
struct Holder { Counter inner; };
__global__ void partOfCopy(In a, Out out, int n, int m) {
  Holder h{{a[I]}};
  const auto copy = [&] { return h; };
  copy().inner.bump();
  out[I] = h.inner.value;
}
__global__ void copyToLambda(In a, Out out, int n, int m) {
  int x = a[I];
  const auto get = [&] { return x; };
  const auto after = [&](const int &old) { x += 3; return old; };
  out[I] = n > 0 ? after(get()) : 0;
}
struct View { int at; int *where; View() = default; __device__ View(int k) : at(k + threadIdx.x), where(&at) {} };
__global__ void inlinedSelf(In a, Out out, int n, int m) { View v(n); *v.where = a[I]; out[I] = v.at; }
__global__ void stepBeforeAlias(In a, Out out, int n, int m) { int s = 1, i = 0, sum = 0; int &r = s; while (i < 20) { sum += a[i]; i += s; r = 3; } out[I] = sum; }
__global__ void memberOfAssignment(In a, Out out, int n, int m) { int2 p{n, m}, q{50, 1}; (p = q).x = 70; if (I < p.x) out[I] = 1; }
struct Tally { mutable int calls; __device__ int next() const { return ++calls; } };
__global__ void mutableArgument(int *out, Tally t) { out[I] = t.next(); }
__device__ void sneak(const int &r) { const_cast<int &>(r) += 2; }
__global__ void castsArgument(In a, Out out, int n, int m) { sneak(n); out[I] = n; }
__global__ void copyCaptureMutable(In a, Out out, int n, int m) { const Tally t{a[I]}; const auto f = [=] { return t.next(); }; f(); out[I] = t.calls; }
struct Big { int v; __device__ Big(int v) : v(v) {} __device__ Big(const Big &o) : v(o.v + 1) {} };
__global__ void copyCaptureConstructs(In a, Out out, int n, int m) { const Big b(a[I]); const auto f = [=] { return b.v; }; out[I] = f(); }

// Memory and state that have no name in the kernel.
__global__ void twoDynamicArrays(In a, Out out, int n, int m) {
  extern __shared__ int written[];
  extern __shared__ int read[];
  written[threadIdx.x] = a[I];
  __syncthreads();
  out[I] = read[blockDim.x - 1 - threadIdx.x];
}
__device__ int cellOf(int k, int v, bool set) { __shared__ int s[64]; if (set) s[k] = v; return s[k]; }
__global__ void helperSharedPartly(In a, Out out, int n, int m) { cellOf(threadIdx.x, a[I], true); __syncthreads(); out[I] = n > 0 ? cellOf(59 - threadIdx.x, 0, false) : 0; }
__device__ int ownCell(int v, bool set) { __shared__ int s[64]; if (set) s[threadIdx.x] = v; return s[59 - threadIdx.x * !set - 59 * set + threadIdx.x * set]; }
__device__ int ownViaJump(int k) { if (k < 0) goto end; k = ownCell(0, false); end: return k; }
__global__ void positionSharedOpaque(In a, Out out, int n, int m) { ownCell(a[I], true); __syncthreads(); out[I] = ownViaJump(1); }
__constant__ int *target;
__device__ void mark(int i) { if (i < 0) goto end; target[i] = 7; end:; }
__global__ void throughConstant(int n) { const int i = I; mark(i); if (i < n) target[i] += 1; }
__device__ int lane(int own = threadIdx.x) { return own; }
__device__ int jumps(int x) { if (x < 0) goto end; x += lane(); end: return x; }
__global__ void defaultInOpaque(In a, Out out, int n, int m) { out[I] = jumps(a[I]); }
struct Position { int own = threadIdx.x; };
__global__ void memberDefaultInOpaque(In a, Out out, int n, int m) { const int i = I; int sum = 0; for (int k : {1, 2}) sum += Position{}.own * k; out[i] = sum; }
__global__ void carry(In a, Out out, int n, int m) {
  unsigned sum = a[I] << 26;
  asm volatile("add.cc.u32 %0, %0, %0;" : "+r"(sum));
#pragma unroll
  for (int k = 0; k < 4; ++k)
    asm volatile("addc.cc.u32 %0, %0, %1;" : "+r"(sum) : "r"(a[k] << 26));
  out[I] = sum;
}
struct Last { int *where; __device__ ~Last() { *where += 5; } };
__global__ void extendedTemporary(In a, Out out, int n, int m) { const Last &last = Last{out + I}; if (I >= n) return; out[I] = 1; }
struct Shape { __device__ virtual int get() const { return 0; } };
struct Flat : Shape { __device__ int get() const override { return 1; } };
struct Raised : Flat { __device__ int get() const override { return threadIdx.x; } };
__global__ void overridden(In a, Out out, int n, int m) { const Raised raised; const Flat &flat = raised; out[I] = flat.get(); }
struct Stamp { int *where; __device__ ~Stamp() { *where = threadIdx.x; } };
__device__ void stamp(int *where) { const Stamp last{where}; }
__global__ void aggregateDestructor(In a, Out out, int n, int m) { stamp(out + I); }
struct Stamps { Stamp inner; __device__ Stamps(int *where) : inner{where} {} };
__device__ void stamps(int *where) { const Stamps last(where); }
__global__ void memberDestructor(In a, Out out, int n, int m) { stamps(out + I); }
struct Lane { int own; __device__ Lane(int k) : own(k + threadIdx.x) {} };
struct Heir : Lane { using Lane::Lane; };
__global__ void inheritedConstructor(In a, Out out, int n, int m) { const Heir heir(n); out[I] = heir.own; }
__device__ int tickets(int more) { static int count; return atomicAdd(&count, more); }
__global__ void staticInHelper(int *out, int n) { const int i = I; tickets(1); if (i < n) out[i] = 1; }
__global__ void readTickets(int *out) { *out = tickets(0); }
__device__ void markRow(int *const *rows, int i) { if (i < 0) goto end; rows[0][i] = 7; end:; }
__global__ void throughTable(int *const *rows, int n) { const int i = I; markRow(rows, i); if (i < n) rows[0][i] += 1; }
__global__ void throughGlobal(int n) { const int i = I; for (int k : {1, 2}) target[i] += k; if (i < n) target[i] += 1; }
__device__ Last lastOf(int *where) { return {where}; }
__global__ void extendedInLoop(In a, Out out, int n, int m) {
  const int i = I;
  const Last &last = lastOf(out + i);
  int sum = 0;
  for (int k = 0; k < 9; ++k) sum += a[k] * i;
  out[i] = sum;
}
__device__ void tally(const Tally &t) { if (t.calls < 0) goto end; t.calls = 40; end:; }
__global__ void opaqueMutable(In a, Out out, int n, int m) { const Tally t{n}; tally(t); if (I < t.calls) out[I] = 1; }
__device__ void poke(const int *p) { if (!p) goto end; *const_cast<int *>(p) = 40; end:; }
__global__ void opaqueCast(In a, Out out, int n, int m) { int e = n; const int *p = &e; poke(p); if (I < e) out[I] = 1; }

int main() {
  constexpr int kCount = 1024;
  int *a, *out;
  cudaMallocManaged(&a, kCount * sizeof(int));
  cudaMallocManaged(&out, kCount * sizeof(int));
  cudaMemcpyToSymbol(target, &out, sizeof out);
  for (int i = 0; i < kCount; ++i)
    a[i] = i * 7 % 102, out[i] = 0;
  const auto show = [&](const char *name) {
    unsigned hash = cudaDeviceSynchronize();
    for (int i = 0; i < kCount; out[i++] = 0)
      hash = hash * 31 + out[i];
    printf("%s %x\n", name, hash);
  };
  const int n = 200, m = -2;
  negativeDivisor<<<9, 60>>>(a, out, -n, m), show("negativeDivisor");
  twoComparisons<<<9, 60>>>(a, out, n, m), show("twoComparisons");
  boundAssignment<<<9, 60>>>(a, out, n, m), show("boundAssignment");
  boundComma<<<9, 60>>>(a, out, n, m), show("boundComma");
  returnedAssignment<<<9, 60>>>(a, out, n, m), show("returnedAssignment");
  lambdaChangesArgument<<<9, 60>>>(a, out, n, m), show("lambdaChangesArgument");
  binding<<<9, 60>>>(a, out, n, m), show("binding");
  twoClosures<<<9, 60>>>(a, out, n, m), show("twoClosures");
  closureOfClosure<<<9, 60>>>(a, out, n, m), show("closureOfClosure");
  pointsToItself<<<9, 60>>>(a, out, n, m), show("pointsToItself");
  staticThroughObject<<<9, 60>>>(a, out, n, m), show("staticThroughObject");
  memberDefault<<<9, 60>>>(a, out, n, m), show("memberDefault");
  partOfCopy<<<9, 60>>>(a, out, n, m), show("partOfCopy");
  copyToLambda<<<9, 60>>>(a, out, n, m), show("copyToLambda");
  twoDynamicArrays<<<9, 60, 240>>>(a, out, n, m), show("twoDynamicArrays");
  defaultInOpaque<<<9, 60>>>(a, out, n, m), show("defaultInOpaque");
  memberDefaultInOpaque<<<9, 60>>>(a, out, n, m), show("memberDefaultInOpaque");
  carry<<<9, 60>>>(a, out, n, m), show("carry");
  extendedTemporary<<<9, 60>>>(a, out, n, m), show("extendedTemporary");
  inlinedSelf<<<9, 60>>>(a, out, n, m), show("inlinedSelf");
  stepBeforeAlias<<<9, 60>>>(a, out, n, m), show("stepBeforeAlias");
  localAlias<<<9, 60>>>(a, out, n, m), show("localAlias");
  localSize<<<9, 60>>>(a, out, n, m), show("localSize");
  memberOfAssignment<<<9, 60>>>(a, out, n, m), show("memberOfAssignment");
  stepInCondition<<<9, 60>>>(a, out, n, m), show("stepInCondition");
  mutableArgument<<<9, 60>>>(out, {3}), show("mutableArgument");
  hugeSigned<<<9, 60>>>(out, -1), show("hugeSigned");
  hugeSum<<<9, 60>>>(out, -1), show("hugeSum");
  hugeGuard<<<9, 60>>>(out, -9), show("hugeGuard");
  castsArgument<<<9, 60>>>(a, out, n, m), show("castsArgument");
  copyCaptureMutable<<<9, 60>>>(a, out, n, m), show("copyCaptureMutable");
  copyCaptureConstructs<<<9, 60>>>(a, out, n, m), show("copyCaptureConstructs");
  unsigned long long *keys;
  cudaMalloc(&keys, kCount * sizeof *keys);
  cudaMemset(keys, 0xff, kCount * sizeof *keys);
  cudaMemset(keys, 0, 100 * sizeof *keys);
  sentinel<<<9, 60>>>(keys, out), show("sentinel");
  sentinelSum<<<9, 60>>>(keys, out), show("sentinelSum");
  Size *size;
  cudaMalloc(&size, sizeof(Size));
  cudaMemcpy(size, &n, sizeof n, cudaMemcpyHostToDevice);
  byReference<<<9, 60>>>(out, *size), show("byReference");
  helperSharedPartly<<<9, 60>>>(a, out, n, m), show("helperSharedPartly");
  positionSharedOpaque<<<9, 60>>>(a, out, n, m), show("positionSharedOpaque");
  staticInHelper<<<9, 60>>>(out, n), readTickets<<<1, 1>>>(out), show("staticInHelper");
  overridden<<<9, 60>>>(a, out, n, m), show("overridden");
  aggregateDestructor<<<9, 60>>>(a, out, n, m), show("aggregateDestructor");
  memberDestructor<<<9, 60>>>(a, out, n, m), show("memberDestructor");
  inheritedConstructor<<<9, 60>>>(a, out, n, m), show("inheritedConstructor");
  int **rows;
  cudaMalloc(&rows, sizeof out);
  cudaMemcpy(rows, &out, sizeof out, cudaMemcpyHostToDevice);
  throughTable<<<9, 60>>>(rows, n), show("throughTable");
  throughGlobal<<<9, 60>>>(n), show("throughGlobal");
  extendedInLoop<<<9, 60>>>(a, out, n, m), show("extendedInLoop");
  opaqueMutable<<<9, 60>>>(a, out, n, m), show("opaqueMutable");
  opaqueCast<<<9, 60>>>(a, out, n, m), show("opaqueCast");
  wrappedArgument<<<9, 60>>>(out, ~0u), show("wrappedArgument");
  wrappedProduct<<<9, 60>>>(out, ~0u, ~0u), show("wrappedProduct");
  wrappedProduct<<<9, 60>>>(out, 3, 4), show("wrappedProduct");
  wrappedVolume<<<9, 60>>>(out, 0x7fffffff, 0x7fffffff, 3), show("wrappedVolume");
  wrappedVolume<<<9, 60>>>(out, 3, 4, 5), show("wrappedVolume");
  wrappedStep<<<2, 60>>>(out, ~0u), show("wrappedStep");
  wrappedStep<<<2, 60>>>(out, 7), show("wrappedStep");
  hiddenMember<<<9, 60>>>(out, {{100}, 200}), show("hiddenMember");
  wideEnum<<<9, 60>>>(out, kTop), show("wideEnum");
  scopedEnum<<<9, 60>>>(out, Mode::On), show("scopedEnum");
  throughConstant<<<9, 60>>>(n), show("throughConstant");
}
// CHECK: refused: `size` refers to the device's memory
// CHECK: refused: {{.*}}reads the thread or block index, and cannot be inlined
// CHECK: refused: {{.*}}may use the shared memory of a device function
// CHECK: refused: the carry from one `asm` statement to another is not followed
// CHECK: refused: the destructor of `last` is not followed
// CHECK: ran []: aggregateDestructor binding boundAssignment boundComma castsArgument closureOfClosure
// CHECK-SAME: copyCaptureConstructs copyCaptureMutable defaultInOpaque helperSharedPartly hiddenMember
// CHECK-SAME: inheritedConstructor lambdaChangesArgument localAlias localSize memberDefault memberDestructor
// CHECK-SAME: memberOfAssignment mutableArgument opaqueCast opaqueMutable pointsToItself returnedAssignment scopedEnum sentinel sentinelSum
// CHECK-SAME: staticInHelper staticThroughObject stepBeforeAlias stepInCondition throughConstant throughGlobal
// CHECK-SAME: throughTable twoClosures twoComparisons twoDynamicArrays wrappedProduct wrappedStep wrappedVolume{{$}}
