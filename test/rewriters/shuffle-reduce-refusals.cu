// RUN: %rewritten %s --only=shuffle-reduce | %expect
#define PARTS 2
#define HALF_BLOCK (blockDim.x / PARTS)
#define START __shared__ float s[256]; const int t = threadIdx.x; s[t] = a[t]; __syncthreads()
#define STEP if (t < d) s[t] += s[t + d]; __syncthreads()
struct Large { double x, rest[7]; };
struct Counted { float x; __device__ Counted(const Counted &); };
__device__ float tagged(float x) { return x + threadIdx.x; }

__global__ void scan(float *a, int n) {
  START;
  // CHECK: :[[@LINE+1]]: refused: in a block of 256 threads, the loop is not a complete reduction tree
  for (int d = 1; d < 256; d *= 2) {
    if ((t + 1) % (2 * d) == 0)
      s[t] += s[t - d];
    __syncthreads();
  }
  a[0] = s[0];
}
__global__ void stopsEarly(float *a, int n) {
  START;
  // CHECK: :[[@LINE+1]]: refused: in a block of 256 threads, the loop is not a complete reduction tree
  for (int d = 128; d > 32; d /= 2) {
    STEP;
  }
  a[0] = s[0];
}
__global__ void narrow(float *a, int n) {
  START;
  // CHECK: :[[@LINE+1]]: refused: the tree is narrower than a warp
  for (int d = 8; d > 0; d /= 2) {
    STEP;
  }
  a[0] = s[0];
}
__global__ void otherBuilds(float *a, int n) {
  START;
  for (int d = 128; d > 0; d /= 2) {
// CHECK: :[[@LINE+1]]: refused: other builds compile other code in this loop
#ifdef TRACE
    a[d] = s[0];
#endif
    STEP;
  }
  a[0] = s[0];
}
__global__ void endless(float *a, int n) {
  START;
  // CHECK: :[[@LINE+1]]: refused: the loop has no condition
  for (int d = 128;; d /= 2) {
    STEP;
    if (d == 1)
      break;
  }
  a[0] = s[0];
}
__global__ void busyHeader(float *a, int n) {
  START;
  int d = 128;
  // CHECK: :[[@LINE+1]]: refused: the loop's header does more than count
  for (a[1] = 0; d > 0; d /= 2) {
    STEP;
  }
  a[0] = s[0];
}
__global__ void loadedSize(float *a, int n) {
  START;
  // CHECK: :[[@LINE+1]]: refused: the levels of the tree depend on `a[1]`
  for (int d = (int)a[1]; d > 0; d /= 2) {
    STEP;
  }
  a[0] = s[0];
}
__global__ void partOfMacro(float *a, int n) {
  START;
  // CHECK: :[[@LINE+1]]: refused: the levels of the tree depend on
  for (int d = HALF_BLOCK; d > 0; d /= 2) {
    STEP;
  }
  a[0] = s[0];
}
__global__ void counterUsed(float *a, int n) {
  START;
  int d = 128;
  for (; d > 0; d /= 2) {
    STEP;
  }
  // CHECK: :[[@LINE+1]]: refused: this may read what the loop leaves in `d`
  a[1] = d;
  a[0] = s[0];
}
__global__ void moreWork(float *a, int n) {
  START;
  for (int d = 128; d > 0; d /= 2) {
    STEP;
    // CHECK: :[[@LINE+1]]: refused: each level does more here
    a[d] = s[0];
  }
  a[0] = s[0];
}
__global__ void loadedPartner(float *a, int n) {
  START;
  for (int d = 128; d > 0; d /= 2) {
    if (t < d)
      // CHECK: :[[@LINE+1]]: refused: the index of `s[(int)a[t]{{]}}` cannot be computed
      s[t] += s[(int)a[t]];
    __syncthreads();
  }
  a[0] = s[0];
}
__global__ void ownArrays(float *a, int n) {
  START;
  float *p = s + t / 64;
  for (int d = 128; d > 0; d /= 2) {
    if (t < d)
      // CHECK: :[[@LINE+1]]: refused: `p` may not be the same array for all threads
      p[t] += p[t + d];
    __syncthreads();
  }
  a[0] = s[0];
}
__global__ void leaves(float *a, int n) {
  START;
  for (int d = 128; d > 0; d /= 2) {
    if (t < d) {
      s[t] += s[t + d];
      if (s[t] < 0)
        // CHECK: :[[@LINE+1]]: refused: this code does more than combine two elements
        return;
    }
    __syncthreads();
  }
  a[0] = s[0];
}
__global__ void address(float *a, int n) {
  START;
  for (int d = 128; d > 0; d /= 2) {
    if (t < d) {
      s[t] += s[t + d];
      // CHECK: :[[@LINE+1]]: refused: the combining step takes an address
      const float *next = &s[t] + 1;
    }
    __syncthreads();
  }
  a[0] = s[0];
}
__global__ void impure(float *a, int n) {
  START;
  for (int d = 128; d > 0; d /= 2) {
    if (t < d)
      // CHECK: :[[@LINE+1]]: refused: `tagged(s[t + d])` may do more than combine
      s[t] += tagged(s[t + d]);
    __syncthreads();
  }
  a[0] = s[0];
}
__global__ void counts(float *a, int n) {
  START;
  int steps = 0;
  for (int d = 128; d > 0; d /= 2) {
    if (t < d) {
      s[t] += s[t + d];
      // CHECK: :[[@LINE+1]]: refused: the step may change `steps`
      ++steps;
    }
    __syncthreads();
  }
  a[t] = steps;
  a[0] = s[0];
}
__global__ void alias(float *a, int n) {
  START;
  const float *p = s;
  for (int d = 128; d > 0; d /= 2) {
    if (t < d)
      // CHECK: :[[@LINE+1]]: refused: `p[t + d]` is neither of the two elements
      s[t] += s[t + d] - p[t + d];
    __syncthreads();
  }
  a[0] = s[0];
}
__global__ void weighted(float *a, int n) {
  START;
  const float weight = a[t];
  for (int d = 128; d > 0; d /= 2) {
    if (t < d)
      // CHECK: :[[@LINE+1]]: refused: the step depends on the thread that runs it, through `weight`
      s[t] += weight * s[t + d];
    __syncthreads();
  }
  a[0] = s[0];
}
__global__ void fused(float *a, int n) {
  START;
  for (int d = 128; d > 0; d /= 2) {
    if (t < d)
      // CHECK: :[[@LINE+1]]: refused: the products and sums at {{.*}} --allow reorder
      s[t] = (s[t] + s[t + d]) * 0.3F;
    __syncthreads();
  }
  a[0] = s[0];
}
__global__ void someThreads(float *a, int n) {
  START;
  // CHECK: :[[@LINE+1]]: refused: only some threads of a block may reach the tree, because of `a[t] > 0`
  if (a[t] > 0)
    for (int d = 128; d > 0; d /= 2) {
      if (t < d)
        s[t] += s[t + d];
      __syncthreads();
    }
  a[0] = s[0];
}
__global__ void shortArray(float *a, int n) {
  START;
  for (int d = 128; d > 0; d /= 2) {
    // CHECK: :[[@LINE+1]]: refused: `n` may keep the tree from elements that `a` does not have
    if (t < d && t + d < n)
      a[t] += a[t + d];
    __syncthreads();
  }
  a[0] = s[0];
}
__global__ void optionalArray(float *a, int *where) {
  START;
  for (int d = 128; d > 0; d /= 2) {
    if (t < d && s[t + d] > s[t]) {
      s[t] = s[t + d];
      // CHECK: :[[@LINE+1]]: refused: `where` may keep the tree from elements that `where` does not have
      if (where)
        where[t] = where[t + d];
    }
    __syncthreads();
  }
  a[0] = s[0];
}
__global__ void halfArray(float *a, int n) {
  START;
  for (int d = 128; d > 0; d /= 2) {
    if (t < d) {
      s[t] += s[t + d];
      // CHECK: :[[@LINE+1]]: refused: the step may keep the tree from elements that `a` does not have
      a[t] = s[t];
    }
    __syncthreads();
  }
}
__global__ void inMacro(float *a, int n) {
  START;
  for (int d = 128; d > 0; d /= 2) {
    // CHECK: :[[@LINE+1]]: refused: the code to change is inside a macro
    STEP;
  }
  a[0] = s[0];
}
__global__ void copyCounted(float *a, int n) {
  START;
  Counted *p = (Counted *)a;
  for (int d = 128; d > 0; d /= 2) {
    if (t < d)
      // CHECK: :[[@LINE+1]]: refused: the elements of `p` cannot be copied as plain bytes
      p[t].x += p[t + d].x;
    __syncthreads();
  }
  a[0] = s[0];
}
__global__ void large(float *a, int n) {
  START;
  Large *p = (Large *)a;
  // CHECK: :[[@LINE+1]]: refused: the elements are too large
  for (int d = 128; d > 0; d /= 2) {
    if (t < d)
      p[t].x += p[t + d].x;
    __syncthreads();
  }
  a[0] = s[0];
}
__global__ void sameRows(float *a, int n) {
  START;
  extern __shared__ float v[][256], w[][256];
  for (int d = 128; d > 0; d /= 2) {
    if (t < d) {
      v[threadIdx.y][t] += v[threadIdx.y][t + d];
      // CHECK: :[[@LINE+1]]: refused: the rows of `w[threadIdx.y]` and `v[threadIdx.y]` may overlap
      w[threadIdx.y][t] += w[threadIdx.y][t + d];
    }
    __syncthreads();
  }
  a[0] = s[0];
}
void run(float *a) { sameRows<<<1, dim3(256, 2)>>>(a, 0); }
