#include "Emulator/Code/Linker.h"
#include "Emulator/Runtime/Runtime.h"

#include <algorithm>

using namespace cuperf;
using namespace cuperf::emulator;
using record::Recorder;

namespace {

constexpr size_t kPitchAlignment = 512;

cudaError_t allocate(void **pointer, size_t bytes, Region::Origin origin,
                     std::optional<cudaStream_t> stream = {}) {
  return api([&](Runtime &state) {
    require(pointer);
    *pointer = nullptr;
    const auto handle = stream ? std::optional(handleOf(*stream)) : std::nullopt;
    if (bytes == 0)
      return;
    const Region *region = state.memory.allocate(bytes, origin);
    require(region, cudaErrorMemoryAllocation);
    *pointer = pointerTo(region->begin);
    state.tell(&Recorder::allocated, region->begin, bytes,
               stream                      ? record::MemoryKind::Pooled
               : origin == Region::Device  ? record::MemoryKind::Device
               : origin == Region::Managed ? record::MemoryKind::Managed
                                           : record::MemoryKind::Pinned,
               handle);
  });
}

cudaError_t release(void *pointer, std::initializer_list<Region::Origin> origins,
                    std::optional<cudaStream_t> stream = {}) {
  return api([&](Runtime &state) {
    if (!pointer)
      return;
    const Region *region = state.memory.find(addressOf(pointer));
    require(region && region->begin == addressOf(pointer) &&
            std::ranges::count(origins, region->origin) > 0);
    state.tell(&Recorder::freed, region->begin,
               stream ? std::optional(handleOf(*stream)) : std::nullopt);
    state.memory.release(*region);
  });
}

/// One end of a copy, as host memory.
std::byte *locate(Runtime &state, const void *pointer, size_t bytes, bool mustBeKnown) {
  const uint64_t address = addressOf(pointer);
  const Region *region = state.memory.find(address);
  state.tell(&Recorder::touching, address, bytes);
  if (region && region->origin == Region::Heap)
    state.tell(&Recorder::unsupported, "a copy or fill of memory that a kernel allocated");
  if (region && region->holds(address, bytes))
    return region->at(address);
  const bool isOrdinary = address != 0 && address - kDeviceWindow >= kDeviceWindow;
  if (isOrdinary && !mustBeKnown && (!region || region->origin == Region::Registered))
    return static_cast<std::byte *>(const_cast<void *>(pointer));
  region = region ? region : state.memory.nearest(address);
  warn({"invalid-copy", concat("a copy or fill of ", counted(bytes, "byte"), " at ",
                               region ? describePlace(*region, address) : hex(address),
                               " was refused: it is not within one allocation of the device")});
  throw ApiError{cudaErrorInvalidValue};
}

size_t spanOf(size_t bytes, size_t rows, size_t pitch) {
  require(rows == 1 || bytes <= pitch, cudaErrorInvalidPitchValue);
  require(rows == 1 || rows - 1 <= (SIZE_MAX - bytes) / pitch);
  return (rows - 1) * pitch + bytes;
}

/// With no stream, the copy is a synchronous one.
void copyRows(Runtime &state, void *target, const void *source, size_t bytes, record::Rows rows,
              cudaMemcpyKind kind, std::optional<cudaStream_t> stream) {
  const record::StreamHandle handle = handleOf(stream.value_or(nullptr));
  require(static_cast<unsigned>(kind) <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  if (bytes == 0 || rows.count == 0)
    return;
  std::byte *to = locate(state, target, spanOf(bytes, rows.count, rows.targetPitch),
                         kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice);
  const std::byte *from =
      locate(state, source, spanOf(bytes, rows.count, rows.sourcePitch),
             kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice);
  const auto isOnDevice = [&](const void *pointer) {
    const Region *region = state.memory.find(addressOf(pointer));
    return region && region->origin == Region::Device;
  };
  for (const auto &[end, otherWay] :
       {std::pair(source, cudaMemcpyHostToDevice),
        std::pair<const void *, cudaMemcpyKind>(target, cudaMemcpyDeviceToHost)})
    if ((kind == cudaMemcpyHostToHost || kind == otherWay) && isOnDevice(end)) {
      state.tell(&Recorder::named, addressOf(end), false);
      warn({"invalid-copy", "a copy's direction names the host where it is given device memory"});
    }
  const bool isSkipped = state.isDry && (isOnDevice(target) || isOnDevice(source));
  for (size_t row = 0; row < rows.count && !isSkipped; ++row)
    std::memmove(to + row * rows.targetPitch, from + row * rows.sourcePitch, bytes);
  state.tell(&Recorder::copied, addressOf(target), addressOf(source), bytes, handle, rows);
  if (!stream && (to == target || from == source))
    state.tell(&Recorder::waitedForCopy, handle);
}

cudaError_t copy(void *target, const void *source, size_t bytes, record::Rows rows,
                 cudaMemcpyKind kind, std::optional<cudaStream_t> stream) {
  return api([&](Runtime &state) { copyRows(state, target, source, bytes, rows, kind, stream); });
}

void *sliceOf(const cudaPitchedPtr &volume, const cudaPos &corner, size_t slice) {
  return pointerTo(addressOf(volume.ptr) +
                   ((corner.z + slice) * volume.ysize + corner.y) * volume.pitch + corner.x);
}

cudaError_t copyVolume(const cudaMemcpy3DParms *asked, std::optional<cudaStream_t> stream) {
  return api([&](Runtime &state) {
    require(asked);
    for (size_t slice = 0; slice < asked->extent.depth; ++slice)
      copyRows(state, sliceOf(asked->dstPtr, asked->dstPos, slice),
               sliceOf(asked->srcPtr, asked->srcPos, slice), asked->extent.width,
               {asked->extent.height, asked->dstPtr.pitch, asked->srcPtr.pitch}, asked->kind,
               stream);
  });
}

void *placeIn(Runtime &state, const void *symbol, size_t offset) {
  const Region &variable = state.variableAt(symbol);
  require(offset <= variable.bytes);
  return pointerTo(variable.begin + offset);
}

cudaError_t copyToSymbol(const void *symbol, const void *source, size_t bytes, size_t offset,
                         cudaMemcpyKind kind, std::optional<cudaStream_t> stream) {
  return api([&](Runtime &state) {
    copyRows(state, placeIn(state, symbol, offset), source, bytes, {}, kind, stream);
  });
}

cudaError_t copyFromSymbol(void *target, const void *symbol, size_t bytes, size_t offset,
                           cudaMemcpyKind kind, std::optional<cudaStream_t> stream) {
  return api([&](Runtime &state) {
    copyRows(state, target, placeIn(state, symbol, offset), bytes, {}, kind, stream);
  });
}

/// For advice, which changes nothing here.
cudaError_t checkManaged(const void *pointer) {
  return api([&](Runtime &state) {
    const Region *region = state.memory.find(addressOf(pointer));
    require(region && region->origin == Region::Managed);
  });
}

} // namespace

cudaError_t cudaMalloc(void **pointer, size_t bytes) {
  return allocate(pointer, bytes, Region::Device);
}
cudaError_t cudaMallocAsync(void **pointer, size_t bytes, cudaStream_t stream) {
  return allocate(pointer, bytes, Region::Device, stream);
}
cudaError_t cudaMallocFromPoolAsync(void **pointer, size_t bytes, cudaMemPool_t,
                                    cudaStream_t stream) {
  return allocate(pointer, bytes, Region::Device, stream);
}
cudaError_t cudaMallocManaged(void **pointer, size_t bytes, unsigned) {
  return allocate(pointer, bytes, Region::Managed);
}
cudaError_t cudaMallocHost(void **pointer, size_t bytes) {
  return allocate(pointer, bytes, Region::Pinned);
}
cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned) {
  return cudaMallocHost(pointer, bytes);
}

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
  const size_t rowBytes = alignUp(width, kPitchAlignment);
  if (const cudaError_t error = answer(pitch, rowBytes))
    return error;
  return cudaMalloc(pointer,
                    height > 0 && rowBytes > SIZE_MAX / height ? SIZE_MAX : rowBytes * height);
}

cudaError_t cudaMalloc3D(cudaPitchedPtr *volume, cudaExtent extent) {
  if (const cudaError_t error = answer(volume, {nullptr, 0, extent.width, extent.height}))
    return error;
  return cudaMallocPitch(&volume->ptr, &volume->pitch, extent.width, extent.height * extent.depth);
}

cudaError_t cudaFree(void *pointer) { return release(pointer, {Region::Device, Region::Managed}); }
cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream) {
  return release(pointer, {Region::Device, Region::Managed}, stream);
}
cudaError_t cudaFreeHost(void *pointer) { return release(pointer, {Region::Pinned}); }
cudaError_t cudaHostUnregister(void *pointer) { return release(pointer, {Region::Registered}); }

cudaError_t cudaHostRegister(void *pointer, size_t bytes, unsigned) {
  return api([&](Runtime &state) {
    require(pointer && bytes > 0);
    require(state.memory.adopt(pointer, bytes), cudaErrorHostMemoryAlreadyRegistered);
    state.tell(&Recorder::allocated, addressOf(pointer), bytes, record::MemoryKind::Pinned,
               std::nullopt);
  });
}

cudaError_t cudaHostGetDevicePointer(void **pointer, void *host, unsigned) {
  return api([&](Runtime &state) {
    const Region *region = state.memory.find(addressOf(host));
    require(pointer && region && region->isOnHost());
    *pointer = host;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *pointer) {
  return api([&](Runtime &state) {
    require(attributes);
    const Region *region = state.memory.find(addressOf(pointer));
    *attributes = {};
    attributes->type = !region                             ? cudaMemoryTypeUnregistered
                       : region->origin == Region::Managed ? cudaMemoryTypeManaged
                       : region->isOnHost()                ? cudaMemoryTypeHost
                                                           : cudaMemoryTypeDevice;
    attributes->device = region ? 0 : cudaInvalidDeviceId;
    attributes->devicePointer = region ? const_cast<void *>(pointer) : nullptr;
    attributes->hostPointer = !region || region->isOnHost() ? const_cast<void *>(pointer) : nullptr;
  });
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
  return api([&](Runtime &state) {
    if (free)
      *free = DeviceMemory::kCapacity - state.memory.usedBytes();
    if (total)
      *total = DeviceMemory::kCapacity;
  });
}

cudaError_t cudaMemcpy(void *target, const void *source, size_t bytes, cudaMemcpyKind kind) {
  return copy(target, source, bytes, {}, kind, std::nullopt);
}
cudaError_t cudaMemcpyAsync(void *target, const void *source, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return copy(target, source, bytes, {}, kind, stream);
}

cudaError_t cudaMemcpy2D(void *target, size_t targetPitch, const void *source, size_t sourcePitch,
                         size_t width, size_t height, cudaMemcpyKind kind) {
  return copy(target, source, width, {height, targetPitch, sourcePitch}, kind, std::nullopt);
}

cudaError_t cudaMemcpy2DAsync(void *target, size_t targetPitch, const void *source,
                              size_t sourcePitch, size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  return copy(target, source, width, {height, targetPitch, sourcePitch}, kind, stream);
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms *asked) { return copyVolume(asked, std::nullopt); }
cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms *asked, cudaStream_t stream) {
  return copyVolume(asked, stream);
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *source, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return copyToSymbol(symbol, source, bytes, offset, kind, std::nullopt);
}

cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *source, size_t bytes,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return copyToSymbol(symbol, source, bytes, offset, kind, stream);
}

cudaError_t cudaMemcpyFromSymbol(void *target, const void *symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return copyFromSymbol(target, symbol, bytes, offset, kind, std::nullopt);
}

cudaError_t cudaMemcpyFromSymbolAsync(void *target, const void *symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return copyFromSymbol(target, symbol, bytes, offset, kind, stream);
}

cudaError_t cudaGetSymbolAddress(void **pointer, const void *symbol) {
  return api([&](Runtime &state) {
    require(pointer);
    *pointer = placeIn(state, symbol, 0);
  });
}

cudaError_t cudaGetSymbolSize(size_t *bytes, const void *symbol) {
  return api([&](Runtime &state) {
    require(bytes);
    *bytes = state.variableAt(symbol).bytes;
  });
}

cudaError_t cudaMemset2DAsync(void *target, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return api([&](Runtime &state) {
    const record::StreamHandle handle = handleOf(stream);
    if (width == 0 || height == 0)
      return;
    std::byte *to = locate(state, target, spanOf(width, height, pitch), true);
    const bool isSkipped = state.isDry && to != target;
    for (size_t row = 0; row < height && !isSkipped; ++row)
      std::memset(to + row * pitch, value, width);
    state.tell(&Recorder::filled, addressOf(target), std::string(1, static_cast<char>(value)),
               width, handle, record::Rows{height, pitch});
  });
}

cudaError_t cudaMemset2D(void *target, size_t pitch, int value, size_t width, size_t height) {
  return cudaMemset2DAsync(target, pitch, value, width, height, nullptr);
}
cudaError_t cudaMemsetAsync(void *target, int value, size_t bytes, cudaStream_t stream) {
  return cudaMemset2DAsync(target, 0, value, bytes, 1, stream);
}
cudaError_t cudaMemset(void *target, int value, size_t bytes) {
  return cudaMemsetAsync(target, value, bytes, nullptr);
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr volume, int value, cudaExtent extent,
                              cudaStream_t stream) {
  for (size_t slice = 0; slice < extent.depth; ++slice)
    if (const cudaError_t error = cudaMemset2DAsync(sliceOf(volume, {}, slice), volume.pitch, value,
                                                    extent.width, extent.height, stream))
      return error;
  return cudaSuccess;
}

cudaError_t cudaMemset3D(cudaPitchedPtr volume, int value, cudaExtent extent) {
  return cudaMemset3DAsync(volume, value, extent, nullptr);
}

#if CUDART_VERSION >= 13000
cudaError_t cudaMemPrefetchAsync(const void *pointer, size_t, cudaMemLocation, unsigned,
                                 cudaStream_t) {
  return checkManaged(pointer);
}
cudaError_t cudaMemAdvise(const void *pointer, size_t, cudaMemoryAdvise, cudaMemLocation) {
  return checkManaged(pointer);
}
#else
cudaError_t cudaMemPrefetchAsync(const void *pointer, size_t, int, cudaStream_t) {
  return checkManaged(pointer);
}
cudaError_t cudaMemAdvise(const void *pointer, size_t, cudaMemoryAdvise, int) {
  return checkManaged(pointer);
}
#endif

cudaError_t cudaStreamAttachMemAsync(cudaStream_t, void *pointer, size_t, unsigned) {
  return checkManaged(pointer);
}

// There is one pool, which keeps nothing back.
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int) {
  return answer(pool, reinterpret_cast<cudaMemPool_t>(&runtime().memory));
}
cudaError_t cudaDeviceGetMemPool(cudaMemPool_t *pool, int device) {
  return cudaDeviceGetDefaultMemPool(pool, device);
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void *) { return cudaSuccess; }
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t, size_t) { return cudaSuccess; }
