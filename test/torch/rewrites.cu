// Accessors, dispatch macros, the current stream and new tensors, with flags from Python's torch.
// RUN: export PYTHONPATH=%S/Inputs/site-packages NVCC_APPEND_FLAGS="-std=c++17 -isystem %S/Inputs/site-packages/torch/include"
// RUN: cuda-rewrite doctor | grep "torch  *0.0.mock"
// RUN: cuda-rewrite analyze --arch=sm_90 %s 2>&1 | grep -E 'global store +16 / 4 .*c\[i\]\[j\]'
// RUN: %rewritten %s --allow=reorder --only=tile-shared,warp-per-row,aggregate-atomics,keep-in-register | FileCheck %s
// REQUIRES: nvcc
#include <ATen/ATen.h>
#include <cstdio>

using Matrix = at::PackedTensorAccessor32<float, 2>;

// CHECK: void launch_product
// CHECK: a.stride(1) == 1
__global__ void product(const Matrix a, const Matrix b, Matrix c) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < c.size(0) && j < c.size(1)) {
    float sum = 0;
    for (int k = 0; k < a.size(1); ++k)
      sum += a[i][k] * b[k][j];
    c[i][j] = sum;
  }
}

// CHECK: if constexpr (std::is_same_v<scalar_t, float>
template <class scalar_t>
__global__ void rowSums(const scalar_t *in, scalar_t *out, int rows, int columns) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows)
    return;
  scalar_t sum = 0;
  for (int k = 0; k < columns; ++k)
    sum += in[row * columns + k];
  out[row] = sum;
}

__global__ void total(const float *in, float *out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count)
    gpuAtomicAdd(out, in[i]);
}

static __global__ void columnSums(const float *in, float *out, int rows, int columns) {
  for (int k = 0; k < rows; ++k)
    out[threadIdx.x] += in[k * columns + threadIdx.x];
}
static __global__ void viewSums(const float *in, float *out, int rows, int columns) {
  for (int k = 0; k < rows; ++k)
    out[threadIdx.x] += in[k * columns + threadIdx.x];
}

at::Tensor multiply(at::Tensor a, at::Tensor b) {
  auto c = at::zeros(a.size(0), b.size(1));
  product<<<dim3((a.size(0) + 15) / 16, (b.size(1) + 15) / 16), dim3(16, 16), 0,
            at::cuda::getCurrentCUDAStream()>>>(a.packed_accessor32<float, 2>(),
                                                b.packed_accessor32<float, 2>(),
                                                c.packed_accessor32<float, 2>());
  return c;
}

// CHECK: launchRowSums<scalar_t>(
at::Tensor sumRows(at::Tensor x) {
  auto out = at::zeros(x.size(0), 1, x.scalar_type());
  AT_DISPATCH_ALL_TYPES(x.scalar_type(), "sum", [&] {
    rowSums<scalar_t><<<(x.size(0) + 63) / 64, 64, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), x.size(0), x.size(1));
  });
  return out;
}

at::Tensor sumColumns(at::Tensor x) {
  auto out = at::zeros(1, x.size(1));
  columnSums<<<1, x.size(1)>>>(x.contiguous().data_ptr<float>(), out.contiguous().data_ptr<float>(), x.size(0), x.size(1));
  return out;
}

// CHECK-NOT: refused: `{{out\.|x\.contiguous}}
// CHECK: refused: `shared.data_ptr<float>()` cannot be traced
at::Tensor sumView(at::Tensor x) {
  auto shared = at::zeros(1, x.size(1));
  x = shared.t();
  viewSums<<<1, 1>>>(x.data_ptr<float>(), shared.data_ptr<float>(), x.size(0), 1);
  return shared;
}

static __global__ void capturedSums(const float *in, float *out, int rows, int columns) {
  for (int k = 0; k < rows; ++k)
    out[threadIdx.x] += in[k * columns + threadIdx.x];
}

// CHECK: refused: `captured.data_ptr<float>()` cannot be traced
at::Tensor sumCaptured(at::Tensor x) {
  auto captured = at::zeros(1, x.size(1));
  const auto get = [&other = captured] { return other; };
  x = get();
  capturedSums<<<1, 1>>>(x.data_ptr<float>(), captured.data_ptr<float>(), x.size(0), 1);
  return captured;
}

template <class T> at::Tensor filled(int rows, int columns, int type) {
  const at::Tensor made = at::zeros(rows, columns, type);
  for (int k = 0; k < rows * columns; ++k)
    made.data_ptr<T>()[k] = k % 7;
  return made;
}

template <class T> void print(at::Tensor tensor) {
  cudaDeviceSynchronize();
  double hash = 0;
  for (int k = 0; k < tensor.numel(); ++k)
    hash += (k + 1.0) * tensor.data_ptr<T>()[k];
  std::printf("%.17g\n", hash);
}

// CHECK: ran []: product rowSums total
int main(int argc, char **) {
  const int rows = 36 + argc, columns = 40 * argc;
  const at::Tensor x = filled<float>(rows, columns, at::kFloat);
  print<float>(multiply(x, filled<float>(columns, 20, at::kFloat)));
  print<float>(multiply(x, x.t()));
  print<float>(sumRows(x));
  print<short>(sumRows(filled<short>(rows, columns, at::kShort)));
  print<float>(sumColumns(x));
  print<float>(sumView(x));
  const at::Tensor sum = at::zeros(1, 1);
  total<<<(x.numel() + 127) / 128, 128>>>(x.data_ptr<float>(), sum.data_ptr<float>(), x.numel());
  print<float>(sum);
}
