#pragma once

#include "Emulator/Runtime/DirectMemory.h"
#include "Emulator/Runtime/Emulator.h"
#include "Record/Plan.h"
#include "Record/Recorder.h"

#include <mutex>

#define CUDA_ENABLE_DEPRECATED
#pragma GCC visibility push(default)
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

/// For what nvcc's generated code calls, and the public header does not declare.
#define CUPERF_EXPORT extern "C" [[gnu::visibility("default")]]

namespace cuperf::emulator {

/// Ends a call of the runtime API with an error code.
struct ApiError {
  cudaError_t code;
};

inline void require(bool condition, cudaError_t code = cudaErrorInvalidValue) {
  if (!condition)
    throw ApiError{code};
}

/// A registered fat binary. It is parsed on first use.
struct Binary {
  const void *wrapper;
  std::unique_ptr<Module> module;
  std::optional<uint32_t> recordedImage;
  /// The host's pointer to each __managed__ variable.
  std::vector<std::pair<void **, const char *>> managedVariables;
};

/// A kernel or variable, as the host knows it.
struct Symbol {
  Binary *binary;
  const char *name;
  /// Set by cudaFuncSetAttribute.
  std::optional<int> maxDynamicSharedBytes;
};

/// The state behind the runtime API. All work is done within the call that asks for it.
class Runtime : public Emulator {
public:
  Runtime();

  Module &moduleOf(Binary &binary);
  Symbol &kernelAt(const void *function);
  const Program &programOf(const void *function);
  const Region &variableAt(const void *symbol);
  void reset();

  /// Calls the recorder of cuda-bench, if there is one.
  template <class... Parameters, class... Arguments>
  void tell(void (record::Recorder::*event)(Parameters...), Arguments &&...arguments) {
    if (recorder)
      (recorder->*event)(std::forward<Arguments>(arguments)...);
  }

  std::recursive_mutex mutex;
  DirectMemory<record::DeviceMemory> recorderView;
  record::Recorder *recorder;
  /// The device's memory is never looked at.
  const bool isDry = record::Plan::fromEnvironment().value_or(record::Plan()).isDry;
  /// After a failed assertion or a trap, every call that needs the device fails.
  cudaError_t stickyError = cudaSuccess;
  /// By the address of the host's stand-in.
  std::map<const void *, Symbol> kernels, variables;
  std::vector<std::unique_ptr<Binary>> binaries;
};

Runtime &runtime();
cudaError_t &lastError();
/// Tells the recorder, reports the problem and ends the process.
[[noreturn]] void stopProgram(const Problem &problem);

/// Runs the body of an API function that works even after the device has failed.
cudaError_t query(const std::function<void(Runtime &)> &body);
/// Runs the body of an API function.
cudaError_t api(const std::function<void(Runtime &)> &body);

/// The recorder's name for a stream. Throws for one that does not exist.
record::StreamHandle handleOf(cudaStream_t stream);

inline uint64_t addressOf(const void *pointer) { return reinterpret_cast<uint64_t>(pointer); }
inline void *pointerTo(uint64_t address) { return std::bit_cast<void *>(address); }

/// Stores the result of a query.
template <class T> cudaError_t answer(T *result, std::type_identity_t<T> value) {
  return query([&](Runtime &) {
    require(result);
    *result = value;
  });
}

} // namespace cuperf::emulator
