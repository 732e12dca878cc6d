// RUN: %rewritten %s --only=tabulate '--build=-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror' | FileCheck %s
#include <cstdio>

// CHECK-LABEL: decay_tabulated(
// CHECK: __shared__ float table[1024];
// CHECK: table[slot] = 1 - powf(rate, step);
// CHECK: __syncthreads();
// CHECK: if (i >= n)
// CHECK: x[i] = x[i] / (table[step - 1]) + expf(-x[i]);
__global__ void decay(float *x, int n, float rate, int steps) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  for (int step = 1; step <= steps; ++step)
    x[i] = x[i] / (1 - powf(rate, step)) + expf(-x[i]);
}

// CHECK-LABEL: blur_tabulated(
// CHECK: float distance = dx * dx + dy * dy;
// CHECK: table[slot] = expf(-distance / spread);
__global__ void blur(const float *in, float *out, int radius, float spread) {
  float sum = 0;
  for (int dy = -radius; dy <= radius; ++dy)
    for (int dx = -radius; dx < 2; ++dx) {
      float distance = dx * dx + dy * dy;
      sum += in[100 + threadIdx.x + threadIdx.y + dy * 9 + dx] * expf(-distance / spread);
    }
  out[threadIdx.y * blockDim.x + threadIdx.x] = sum;
}

// What differs between threads or iterations for another reason stays where it is.
// CHECK: :[[@LINE+1]]: refused: no loop computes something slow that is the same in all threads
__global__ void differs(float *x, float rate, int steps, int period) {
  float own = threadIdx.x, running = 1;
  for (int step = 0; step < steps; ++step) {
    x[threadIdx.x] += sinf(own + step) + sinf(x[200] + step) + sinf(running + step) + sinf(rate + step);
    running *= 2, rate += 1;
    if (period > 0)
      x[threadIdx.x] += sinf(step % period);
  }
}

// CHECK: :[[@LINE+1]]: refused: no loop computes something slow that is the same in all threads
__global__ void reused(float *x, int steps) {
  int step = threadIdx.x;
  const float phase = step;
  for (step = 0; step < steps; ++step)
    x[threadIdx.x] += sinf(step + phase);
}

int main() {
  constexpr int n = 300;
  float *x, *y;
  cudaMallocManaged(&x, n * sizeof(float));
  cudaMallocManaged(&y, n * sizeof(float));
  for (int i = 0; i < n; ++i)
    x[i] = i % 7 * 0.25f, y[i] = 0;
  for (int steps : {0, 1, 90, 1030})
    decay<<<5, 64>>>(x, steps > 1000 ? 3 : n, 0.1f, steps);
  for (int radius : {0, 3})
    blur<<<1, dim3(8, 3)>>>(x, y + 30 * radius, radius, 4);
  differs<<<1, 32>>>(x, 1, 4, 0);
  reused<<<1, 32>>>(x, 20);
  cudaDeviceSynchronize();
  for (int i = 0; i < n; ++i)
    printf("%a %a\n", x[i], y[i]);
}
// CHECK: ran []: blur decay{{$}}
