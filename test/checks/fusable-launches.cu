// RUN: %findings cuda-fusable-launches %s | %expect
__global__ void square(const float *x, float *t) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  t[i] = x[i] * x[i];
}
__global__ void shift(const float *squares, float *y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = squares[i] + 1;
}
__global__ void smooth(const float *in, float *out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i - 1] + in[i + 1];
}

void chain(float *x, float *t, float *y) {
  square<<<1000, 256>>>(x, t);
  // CHECK: :[[@LINE+1]]: warning: `shift` reads `squares` back from memory straight after `square` has written it
  shift<<<1000, 256>>>(t, y);
}

void silent(float *x, float *t, float *y) {
  smooth<<<2000, 256>>>(x, t);
  shift<<<2000, 256>>>(t, x);
  cudaMemset(x, 0, 4);
  square<<<2000, 256>>>(x, t);
  smooth<<<2000, 256>>>(t, y);
}

void exchangeHalo(float *t);

void apart(float *x, float *t, float *y, bool first) {
  if (first)
    square<<<3000, 256>>>(x, t);
  else
    shift<<<3000, 256>>>(t, y);
  square<<<3000, 256>>>(x, t);
  exchangeHalo(t);
  shift<<<3000, 256>>>(t, y);
  cudaMemset(y, 0, 4);
  square<<<3000, 256>>>(x, t);
  t[3] = 0;
  shift<<<3000, 256>>>(t, y);
  cudaMemset(y, 0, 4);
  square<<<3000, 256>>>(x, t);
  shift<<<3000, 256>>>(t + 3000 * 256, y);
}
