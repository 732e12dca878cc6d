// Declarations for ordinary CUDA programs, used where no toolkit is installed. Nothing here runs.
#pragma once

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CUDART_VERSION 13000
#define CUDA_VERSION 13000
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __grid_constant__ __attribute__((grid_constant))
#define __maxnreg__(registers)
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))

#include "builtin_vectors.h"

#include "builtin_device_api.h"
#include "builtin_host_api.h"
