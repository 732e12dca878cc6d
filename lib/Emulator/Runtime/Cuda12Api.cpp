// What programs from nvcc 12 call, and CUDA 13's headers no longer declare.
#include "Emulator/Runtime/Runtime.h"

#include <cstring>

#if CUDART_VERSION >= 13000

CUPERF_EXPORT cudaError_t cudaGetDeviceProperties_v2(void *properties, int device) {
  // CUDA 13 took eight members out. These are the runs between them, by their offsets in CUDA 12.
  constexpr size_t kSize = 1032, kClockRate = 348, kMemoryClockRate = 608;
  constexpr struct {
    size_t begin, end, now;
  } kRuns[] = {{0, 348, 0},
               {352, 384, offsetof(cudaDeviceProp, totalConstMem)},
               {388, 392, offsetof(cudaDeviceProp, multiProcessorCount)},
               {396, 404, offsetof(cudaDeviceProp, integrated)},
               {420, 608, offsetof(cudaDeviceProp, maxTexture2D)},
               {612, 636, offsetof(cudaDeviceProp, memoryBusWidth)},
               {640, 668, offsetof(cudaDeviceProp, sharedMemPerMultiprocessor)},
               {672, 692, offsetof(cudaDeviceProp, pageableMemoryAccess)},
               {696, 780, offsetof(cudaDeviceProp, sharedMemPerBlockOptin)}};
  cudaDeviceProp current{};
  if (const cudaError_t error = cudaGetDeviceProperties(properties ? &current : nullptr, device))
    return error;
  char *old = static_cast<char *>(std::memset(properties, 0, kSize));
  for (const auto &[begin, end, now] : kRuns)
    std::memcpy(old + begin, reinterpret_cast<const char *>(&current) + now, end - begin);
  int kilohertz = 0;
  cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, device);
  for (const size_t offset : {kClockRate, kMemoryClockRate})
    std::memcpy(old + offset, &kilohertz, sizeof kilohertz);
  return cudaSuccess;
}

CUPERF_EXPORT cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
CUPERF_EXPORT cudaError_t cudaThreadExit() { return cudaDeviceReset(); }
CUPERF_EXPORT cudaError_t cudaEventElapsedTime_v2(float *milliseconds, cudaEvent_t start,
                                                  cudaEvent_t end) {
  return cudaEventElapsedTime(milliseconds, start, end);
}
CUPERF_EXPORT cudaError_t cudaMemAdvise_v2(const void *pointer, size_t bytes,
                                           cudaMemoryAdvise advice, cudaMemLocation location) {
  return cudaMemAdvise(pointer, bytes, advice, location);
}
CUPERF_EXPORT cudaError_t cudaMemPrefetchAsync_v2(const void *pointer, size_t bytes,
                                                  cudaMemLocation location, unsigned flags,
                                                  cudaStream_t stream) {
  return cudaMemPrefetchAsync(pointer, bytes, location, flags, stream);
}

#endif
