// RUN: %findings cuda-local-memory %s | %expect
__global__ void spills(const int *keys, int *out, int n) {
  int byData[16] = {}, byThread[16] = {}, byLoop[16];
  // CHECK: :[[@LINE+1]]: warning: `byData[keys[threadIdx.x]]` is indexed at run time, so `byData` lives in local memory
  ++byData[keys[threadIdx.x]];
  // CHECK: :[[@LINE+1]]: warning: `byThread[threadIdx.x % 16]`
  byThread[threadIdx.x % 16] = 1;
  for (int k = 0; k < n; ++k)
    // CHECK: :[[@LINE+1]]: warning: `byLoop[k]`
    byLoop[k] = keys[k];
  out[threadIdx.x] = byData[0] + byThread[0] + byLoop[0];
}

struct Fragment {
  enum { kCount = 8 };
  float x[kCount];
};

__global__ void silent(const float *in, float *out, int n) {
  constexpr int table[] = {1, 2, 3, 4};
  float sums[8] = {}, single[1] = {};
  Fragment fragment = {};
  for (int k = 0; k < n; ++k)
    for (int j = 0; j < 8; ++j)
      sums[j] += in[k] + table[k % 4];
  for (int j = 0; j < 8 && j < n; ++j)
    out[j] = sums[j] + single[threadIdx.x];
  for (int j = 0; j < fragment.kCount; ++j)
    out[j] += fragment.x[j];
}

void run(int *a) { spills<<<1, 64>>>(a, a, 8); }

struct Layout { int sizes[16], rank; };

__global__ void walksAParameter(const Layout layout, int *out) {
  for (int axis = 0; axis < layout.rank; ++axis)
    // CHECK: :[[@LINE+2]]: warning: {{.*}} each thread copies the 68 bytes of `layout` to local memory
    // CHECK: __grid_constant__
    out[threadIdx.x] *= layout.sizes[axis];
}

__global__ void readsParametersInPlace(const __grid_constant__ Layout layout, Layout other, int *out) {
  for (int axis = 0; axis < layout.rank; ++axis)
    out[threadIdx.x] *= layout.sizes[axis];
  *out = other.sizes[blockIdx.x];
}
