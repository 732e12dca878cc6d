// RUN: %findings cuda-uncoalesced-access %s | %expect
struct Particle { float x, y, z; };

__global__ void swapped(float *a, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x, column = blockIdx.y * blockDim.y + threadIdx.y;
  // CHECK: :[[@LINE+4]]: warning: store to `a[row * n + column]` touches 32 sectors per warp where 4 would do: neighbouring threads are `n` floats apart
  // CHECK-NEXT: launched here with blocks of 32x8 threads
  // CHECK-NEXT: assuming that `n` is 8 or more
  // CHECK-NEXT: swapped axes
  a[row * n + column] = 0;
}

__global__ void transposes(const float *in, float *out, int n) {
  // CHECK: :[[@LINE+2]]: warning: store to {{.*}} `n` floats apart (512 here)
  // CHECK: a transpose
  out[threadIdx.x * n + threadIdx.y] = in[threadIdx.y * n + threadIdx.x];
}

__global__ void rows(const double *a, double *out, int n) {
  double sum = 0;
  for (int k = 0; k < n; ++k)
    // CHECK: :[[@LINE+3]]: warning: load of {{.*}} 32 sectors per warp where 8 would do
    // CHECK-NEXT: no launch of `rows` was seen; assuming blocks of 256 threads
    // CHECK: row per thread
    sum += a[threadIdx.x * n + k];
  out[threadIdx.x] = sum;
}

__global__ void fields(Particle *p, const Particle *q, float *out) {
  // CHECK: :[[@LINE+2]]: warning: {{.*}} 12 sectors per warp where 4 would do: neighbouring threads are 3 floats apart{{$}}
  // CHECK: array of structs
  p[threadIdx.x].y = 0;
  // CHECK: :[[@LINE+2]]: warning: load of `q[threadIdx.x].x`
  // CHECK: the same goes for `q[threadIdx.x].y`
  out[threadIdx.x] = q[threadIdx.x].x * q[threadIdx.x].y;
}

__global__ void walksThreeRows(const float *a, const float *b, float *c, int n) {
  for (int k = 0; k < n; ++k) {
    // CHECK: :[[@LINE+2]]: warning: load of `a[
    // CHECK: the same goes for `c[{{.*}}` (line [[@LINE+2]]), `b[
    const float x = a[threadIdx.x * n + k];
    c[threadIdx.x * n + k] = x * b[threadIdx.x * 2 * n + k];
  }
}

__global__ void stridedInBytes(const char *from, float *to, int columns, int pitch) {
  // CHECK: :[[@LINE+1]]: warning: {{.*}} `columns` floats apart
  to[threadIdx.x] = *(const float *)(from + threadIdx.x * pitch + blockIdx.x * 4);
}

__global__ void hasAnIncrement(float *x, int n, int increment) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    x[i * increment] *= 2;
}

__global__ void poolsByAStep(const float *in, float *out, int width, int step) {
  const int columns = width / step, i = blockIdx.x * blockDim.x + threadIdx.x;
  const int x = i % columns, y = i / columns;
  out[y * columns + x] = in[y * step * width + x * step];
}

__global__ void silent(float *a, const int *index, const float4 *v, char *bytes) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  a[i] = a[blockIdx.x] + a[i / 8] + a[i ^ 7] + a[i + 1] + a[index[i]];
  a[i] = v[i].x + v[i].y + v[i].z + v[i].w;
  bytes[i + 1] = 0;
  if (threadIdx.x == 0)
    a[i * 100] = 0;
  if (i % 4 == 0)
    a[i] = 0;
}

__global__ void shortRowsWithAnOffset(float *a) { a[threadIdx.y * 64 + threadIdx.x + 1] = 0; }

void run(float *a, int n, int step) {
  stridedInBytes<<<n, 256>>>((const char *)a, a, n, n * sizeof(float));
  hasAnIncrement<<<n, 256>>>(a, n, step);
  poolsByAStep<<<n, 256>>>(a, a, n, step);
  swapped<<<n, dim3(32, 8)>>>(a, n);
  transposes<<<1, dim3(32, 32)>>>(a, a, 512);
  shortRowsWithAnOffset<<<1, dim3(8, 8)>>>(a);
}
