// RUN: %findings cuda-host-loop %s | %expect
__global__ void scale(float *x, int step) { x[blockIdx.x * blockDim.x + threadIdx.x] *= step; }
static void scaleOne(float *x, int blocks) { scale<<<blocks, 256>>>(x, 2); }

void perItem(float *x, int items, int blocks) {
  for (int item = 0; item < items; ++item)
    // CHECK: :[[@LINE+3]]: warning: the loop launches `scale` in each iteration, for one part of a buffer at a time
    // CHECK: assuming that a launch has about 100000 threads
    // CHECK: as an axis of the grid
    scaleOne(x + item * blocks * 256, blocks);
}

void steps(float *x) {
  for (int step = 0; step < 1000; ++step)
    // CHECK: :[[@LINE+2]]: warning: the loop launches `scale` 1000 times, and
    // CHECK: CUDA graph
    scale<<<8, 256>>>(x, step);
}

void roundTrips(float *host, int n) {
  for (int step = 0; step < n; ++step) {
    float *x;
    // CHECK: :[[@LINE+1]]: warning: {{.*}} calls `cudaMalloc` in each iteration
    cudaMalloc(&x, 4096);
    // CHECK: :[[@LINE+1]]: warning: {{.*}} calls `cudaMemcpy`
    cudaMemcpy(x, host, 4096, cudaMemcpyHostToDevice);
    scale<<<4, 256>>>(x, 3);
    // CHECK: :[[@LINE+1]]: warning: {{.*}} calls `cudaMemcpy`
    cudaMemcpy(host, x, 4096, cudaMemcpyDeviceToHost);
    cudaFree(x);
  }
}

void silent(float *x, const float *host, int n) {
  for (int repeat = 0; repeat < n; ++repeat) {
    cudaMemcpy(x, host, 4096, cudaMemcpyHostToDevice);
    scale<<<5, 256>>>(x, 2);
  }
  for (int repeat = 0; repeat < n; ++repeat)
    scale<<<6, 256>>>(x, 2);
  for (int channel = 0; channel < 3; ++channel)
    scale<<<7, 256>>>(x + channel * 4096, 2);
  for (int start = 0; start < n; start += 1 << 24)
    scale<<<9, 256>>>(x + start, 2);
}

__global__ void relax(const float *in, float *out) { out[threadIdx.x] = in[threadIdx.x + 1]; }

void pingPong(float *a, float *b, float *host) {
  relax<<<1, 256>>>(a, b);
  for (int step = 0; step < 5000; ++step) {
    // CHECK: :[[@LINE+1]]: warning: the loop launches `relax` 5000 times
    relax<<<1, 256>>>(a, b);
    float *const old = a;
    a = b, b = old;
  }
}

void alsoSilent(float *x, float *host, cudaStream_t stream, int devices) {
  for (int step = 0; step < 5000; ++step) {
    scale<<<10, 256>>>(x, 2);
    if (step % 1000 == 0)
      cudaMemcpy(host, x, 4096, cudaMemcpyDeviceToHost);
  }
  for (int device = 0; device < devices; ++device) {
    cudaSetDevice(device);
    cudaMalloc(&x, 4096);
    scale<<<11, 256>>>(x, device);
  }
}
