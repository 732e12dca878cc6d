// RUN: %rewritten %s --only=float-literals --allow=assume | %expect
// RUN: %rewritten %s | FileCheck %s --check-prefix=REFUSED
// REFUSED: refused: a float constant rounds differently; --allow approximate
#define PI (3.14159265358979)
#define DAMPED(x) ((x) * 0.9)
#define TWICE(x) ((x) + (x))
#define REAL float
typedef float Scalar;

// CHECK-LABEL: float smooth(
// CHECK: return x * 0.3f + 0.7f;
__device__ float smooth(float x) { return x * 0.3 + 0.7; }

// CHECK-LABEL: void members(
// CHECK: body->place += body->speed * static_cast<Scalar>(0.1);
// CHECK: speed *= static_cast<Scalar>(0.3);
struct Body { Scalar place, speed; };
__global__ void members(Body *body) {
  body->place += body->speed * 0.1;
  auto speed = body->speed;
  speed *= 0.3;
  body->speed = speed;
}

// CHECK-LABEL: void plain(
// CHECK: // Assumes that single precision is accurate enough.
// CHECK-NEXT: x[0] = x[0] * -0.9f + 1e-3f;
// CHECK-NEXT: x[1] *= static_cast<float>(PI);
// CHECK-NEXT: x[2] = x[2] * (static_cast<float>(1.0 / 3)) + sqrt(n + 0.1f);
// CHECK-NEXT: if (x[3] * x[3] > 0.1f)
// CHECK-NEXT: x[3] = pow(smooth(x[3]), 1.5f);
// CHECK-NEXT: wide[0] = x[4] * 0.1;
__global__ void plain(float *x, double *wide, int n) {
  x[0] = x[0] * -0.9 + 1e-3;
  x[1] *= PI;
  x[2] = x[2] * (1.0 / 3) + sqrt(n + 0.1);
  if (x[3] * x[3] > 0.1)
    x[3] = pow(smooth(x[3]), 1.5);
  wide[0] = x[4] * 0.1;
}

// CHECK-LABEL: void switched(
// CHECK: x[0] * static_cast<REAL>(0.1);
__global__ void switched(REAL *x) { x[0] = x[0] * 0.1; }

// CHECK-LABEL: void anyReal(
// CHECK: x[0] * static_cast<T>(0.1);
template <class T> static __global__ void anyReal(T *x) { x[0] = x[0] * 0.1; }

template <class T>
// CHECK: :[[@LINE+1]]: refused: `anyNumber<int>` has a type that is neither float nor double
static __global__ void anyNumber(T *x) { x[0] = x[0] * 0.1; }
// CHECK: :[[@LINE+1]]: refused: `1e-60` is out of the range of a float
__global__ void tiny(float *x) { x[0] = x[0] * 1e-60 * x[1]; }
// CHECK: :[[@LINE+1]]: refused: the code to change is inside a macro
__global__ void inMacro(float *x) { x[0] = DAMPED(x[0]); }
// CHECK: :[[@LINE+1]]: refused: this is an argument of a macro
__global__ void argument(float *x) { x[0] = TWICE(x[0] * 0.1); }
// CHECK: :[[@LINE+1]]: refused: `REAL` and `Scalar` may not both be float
__global__ void mixed(REAL *x, Scalar y) { x[0] = x[0] * 0.1 + y; }
// CHECK: :[[@LINE+1]]: refused: this function is a template, is host code too
__host__ __device__ float common(float x) { return x * 0.1; }
__global__ void callsCommon(float *x) { x[0] = common(x[0]); }

void run(float *x) {
  anyReal<<<1, 1>>>((double *)x);
  anyReal<<<1, 1>>>(x);
  anyNumber<<<1, 1>>>(x);
  anyNumber<<<1, 1>>>((int *)x);
}
