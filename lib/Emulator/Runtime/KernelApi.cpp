#include "Emulator/Runtime/Runtime.h"

#include <cstdio>

using namespace cuperf;
using namespace cuperf::emulator;

namespace {

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t sharedBytes;
  cudaStream_t stream;
  bool isCooperative = false;
  std::array<uint32_t, 3> cluster{};
  bool isDependent = false;
};

/// A stack, since the arguments of one launch may make another.
std::vector<Configuration> &pendingConfigurations() {
  thread_local auto &stack = *new std::vector<Configuration>;
  return stack;
}

int dynamicSharedLimit(Runtime &state, const void *function) {
  return state.kernelAt(function).maxDynamicSharedBytes.value_or(
      ArchLimits::kDefaultSharedBytes -
      static_cast<int>(state.programOf(function).staticSharedBytes));
}

/// Many programs never look at the error code, so the reason is also printed.
void refuseLaunch(const Program &program, cudaError_t code, const std::string &reason) {
  warn({"invalid-launch", "the kernel was not launched: " + reason, {}, program.name});
  throw ApiError{code};
}

void checkLaunch(Runtime &state, const void *function, const record::LaunchShape &shape,
                 size_t sharedBytes) {
  const Program &program = state.programOf(function);
  if (const auto reason = state.whyInvalid(program, shape))
    refuseLaunch(program,
                 CUDART_VERSION >= 13000 ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration,
                 *reason);
  if (const int limit = dynamicSharedLimit(state, function);
      sharedBytes > static_cast<size_t>(limit))
    refuseLaunch(program, cudaErrorInvalidValue,
                 concat(sharedBytes, " bytes of dynamic shared memory exceed its limit of ", limit,
                        ", which cudaFuncSetAttribute can raise"));
  const uint64_t threads = uint64_t{shape.block[0]} * shape.block[1] * shape.block[2];
  const uint64_t resident = state.blocksPerMultiprocessor(program, threads, sharedBytes) *
                            static_cast<uint64_t>(state.multiprocessors);
  if (shape.cooperative && uint64_t{shape.grid[0]} * shape.grid[1] * shape.grid[2] > resident)
    refuseLaunch(program, cudaErrorCooperativeLaunchTooLarge,
                 concat("only ", resident, " blocks can cooperate on ", state.multiprocessors,
                        " multiprocessors (CUPERF_CPU_GPU sets their number)"));
}

cudaError_t launchKernel(const void *function, const Configuration &asked, void **arguments) {
  return api([&](Runtime &state) {
    const record::StreamHandle stream = handleOf(asked.stream);
    const Program &program = state.programOf(function);
    const record::LaunchShape shape{{asked.grid.x, asked.grid.y, asked.grid.z},
                                    {asked.block.x, asked.block.y, asked.block.z},
                                    static_cast<uint32_t>(asked.sharedBytes),
                                    asked.isCooperative,
                                    asked.cluster,
                                    asked.isDependent};
    checkLaunch(state, function, shape, asked.sharedBytes);
    Launch launch = state.prepare(program, shape, arguments);
    if (state.recorder) {
      const Symbol &kernel = state.kernelAt(function);
      record::Launch described{kernel.name, shape};
      for (const Extent &parameter : program.parameters)
        described.arguments.emplace_back(static_cast<const char *>(*arguments++), parameter.bytes);
      state.recorder->launching(*kernel.binary->recordedImage, described, stream);
    }
    try {
      if (!state.recorder || !state.recorder->omitsLaunch())
        state.run(launch, shape.cooperative);
    } catch (const Abort &abort) {
      report(abort.problem, "error");
      state.tell(&record::Recorder::faulted, summarise(abort.problem));
      state.stickyError =
          abort.problem.kind == "assertion" ? cudaErrorAssert : cudaErrorLaunchFailure;
    }
    state.tell(&record::Recorder::launched, true);
  });
}

} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): these are the runtime's own names.

CUPERF_EXPORT unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t sharedBytes,
                                                   cudaStream_t stream) {
  pendingConfigurations().push_back({grid, block, sharedBytes, stream});
  return 0;
}

CUPERF_EXPORT cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *sharedBytes,
                                                     void *stream) {
  return query([&](Runtime &) {
    require(!pendingConfigurations().empty(), cudaErrorMissingConfiguration);
    const Configuration pending = pendingConfigurations().back();
    pendingConfigurations().pop_back();
    *grid = pending.grid;
    *block = pending.block;
    *sharedBytes = pending.sharedBytes;
    *static_cast<cudaStream_t *>(stream) = pending.stream;
  });
}

/// The handle of a kernel is the address of its host function.
CUPERF_EXPORT cudaError_t __cudaGetKernel(const void **handle, const void *function) {
  return answer(handle, function);
}

CUPERF_EXPORT cudaError_t __cudaLaunchKernel(const void *handle, dim3 grid, dim3 block,
                                             void **arguments, size_t sharedBytes,
                                             cudaStream_t stream) {
  return launchKernel(handle, {grid, block, sharedBytes, stream}, arguments);
}

// NOLINTEND(bugprone-reserved-identifier)

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                             size_t sharedBytes, cudaStream_t stream) {
  return launchKernel(function, {grid, block, sharedBytes, stream}, arguments);
}

cudaError_t cudaLaunchCooperativeKernel(const void *function, dim3 grid, dim3 block,
                                        void **arguments, size_t sharedBytes, cudaStream_t stream) {
  return launchKernel(function, {grid, block, sharedBytes, stream, true}, arguments);
}

/// The attributes that are not read here are hints.
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *function,
                                void **arguments) {
  Configuration asked{config->gridDim, config->blockDim, config->dynamicSmemBytes, config->stream};
  for (const cudaLaunchAttribute &attribute : std::span(config->attrs, config->numAttrs)) {
    if (attribute.id == cudaLaunchAttributeCooperative)
      asked.isCooperative = attribute.val.cooperative;
    if (attribute.id == cudaLaunchAttributeClusterDimension)
      asked.cluster = {attribute.val.clusterDim.x, attribute.val.clusterDim.y,
                       attribute.val.clusterDim.z};
    if (attribute.id == cudaLaunchAttributeProgrammaticStreamSerialization)
      asked.isDependent = attribute.val.programmaticStreamSerializationAllowed;
    if (attribute.id == cudaLaunchAttributeProgrammaticEvent)
      runtime().tell(&record::Recorder::unsupported, "programmatic events");
  }
  return launchKernel(function, asked, arguments);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *function) {
  return api([&](Runtime &state) {
    require(attributes);
    const Program &program = state.programOf(function);
    const uint64_t bound = threadsIn(*program.kernel, "maxntid");
    *attributes = {};
    attributes->sharedSizeBytes = program.staticSharedBytes;
    attributes->localSizeBytes = program.localBytes;
    attributes->maxThreadsPerBlock =
        bound ? static_cast<int>(bound) : ArchLimits::kMaxThreadsPerBlock;
    // The most that leaves a multiprocessor full, which is what the occupancy functions assume.
    attributes->numRegs = ArchLimits::kRegistersPerSm / state.limits->maxThreadsPerSm;
    attributes->ptxVersion = program.arch;
    attributes->binaryVersion = std::max(program.arch, state.limits->number);
    attributes->maxDynamicSharedSizeBytes = dynamicSharedLimit(state, function);
    attributes->preferredShmemCarveout = cudaSharedmemCarveoutDefault;
  });
}

cudaError_t cudaFuncSetAttribute(const void *function, cudaFuncAttribute attribute, int value) {
  return api([&](Runtime &state) {
    const uint64_t staticBytes = state.programOf(function).staticSharedBytes;
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout)
      return require(value >= -1 && value <= 100);
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize)
      throw Unsupported("clusters");
    require(value >= 0 && value + staticBytes <= state.limits->sharedKibPerBlock * uint64_t{1024});
    state.kernelAt(function).maxDynamicSharedBytes = value;
  });
}

cudaError_t cudaFuncSetCacheConfig(const void *function, cudaFuncCache) {
  return api([&](Runtime &state) { state.kernelAt(function); });
}

cudaError_t cudaFuncSetSharedMemConfig(const void *function, cudaSharedMemConfig) {
  return cudaFuncSetCacheConfig(function, cudaFuncCachePreferNone);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks,
                                                                   const void *function,
                                                                   int threads, size_t sharedBytes,
                                                                   unsigned) {
  return api([&](Runtime &state) {
    require(blocks && threads > 0);
    const bool fits = sharedBytes <= static_cast<size_t>(dynamicSharedLimit(state, function));
    *blocks =
        fits ? state.blocksPerMultiprocessor(state.programOf(function), threads, sharedBytes) : 0;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function,
                                                          int threads, size_t sharedBytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads,
                                                                sharedBytes, 0);
}
