// RUN: cuda-rewrite analyze --brief --cuda-path=none --gpu H100 %s | %expect
// RUN: cuda-rewrite analyze --brief --cuda-path=none --gpu H100 --all %s | FileCheck %s --check-prefix=ALL
// RUN: cuda-rewrite analyze --brief --cuda-path=none --gpu H100 --option cuda-uncoalesced-access.MinSaving=1 %s \
// RUN:   | not grep uncoalesced

// A race comes first, then the larger saving, and last the kernel that nothing launches.
// CHECK: warning: {{.*}} [cuda-redundant-threads]
// CHECK: warning: {{.*}} `wide[
// CHECK: predicted to save {{[6-9][0-9]}}% of the time on the H100
// CHECK: warning: {{.*}} `narrow[
// CHECK: predicted to save {{[1-5][0-9]}}%
// CHECK: warning: {{.*}} `unused[
// CHECK: 4 findings in 5 kernels. 1 more would save little (--all shows it). The cost of 2 accesses is unknown:
// CHECK-SAME: 1 for want of a stride (give --set or --capture), and 1 for want of the data (give --capture).
// ALL: warning: {{.*}} `once[
// ALL: 5 findings
#define ID (blockIdx.x * blockDim.x + threadIdx.x)
__global__ void neverLaunched(float *unused) { unused[ID * 64] = 0; }

__global__ void halfWasted(const float *narrow, float *once) {
  float sum = 0;
  for (int k = 0; k < 1000; ++k)
    sum += narrow[(k << 22) + 2 * ID];
  once[32 * ID] = sum;
}

__global__ void mostlyWasted(const float *wide, float *out) { out[ID] = wide[32 * ID]; }
__global__ void races(float *x) { x[ID] += 1; }
__global__ void unknown(float *x, const int *index, int step) { x[ID * step] = x[index[ID]]; }

void run(float *x, const int *index, int n) {
  halfWasted<<<n, 256>>>(x, x);
  mostlyWasted<<<n, 256>>>(x, x);
  races<<<n, dim3(32, 8)>>>(x);
  unknown<<<n, 256>>>(x, index, n);
}
