#include "Capture/Calls.h"

#include "Core/Text.h"
#include "Record/Driver.h"

#include <algorithm>
#include <utility>

namespace cuperf::capture {
namespace {

namespace driver = record::driver;
using record::Address;
using record::MemoryKind;
using Lock = std::lock_guard<std::recursive_mutex>;

/// Keeps a buffer's end pointer from being the next buffer's start.
constexpr size_t kGapBytes = 256;

Address addressOf(const void *pointer) { return reinterpret_cast<Address>(pointer); }

template <class Parameters> std::optional<CUstream> streamOf(const Parameters &parameters) {
  if constexpr (requires { parameters.hStream; })
    return parameters.hStream;
  return std::nullopt;
}

/// cuMemcpyHtoD_v2_ptds is cuMemcpyHtoD.
std::string_view stemOf(std::string_view name) { return name.substr(0, name.find('_')); }

/// Whether a call of this name, if nothing follows it, could change memory unseen.
bool movesData(std::string_view stem) {
  return stem.starts_with("cuMemcpy") || stem.starts_with("cuMemset") ||
         stem.starts_with("cuLaunch") || stem.starts_with("cuMemBatch") ||
         stem.starts_with("cuMemDiscard");
}

/// A kernel that takes the place of one that is omitted, whatever its arguments.
CUfunction idleKernel() {
  static CUfunction function = [] {
    CUmodule module = nullptr;
    CUfunction idle = nullptr;
    driver::call("cuModuleLoadData", &module,
                 ".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry idle() { ret; }");
    driver::call("cuModuleGetFunction", &idle, module, "idle");
    return idle;
  }();
  return function;
}

/// Arguments may also come as one packed buffer.
const char *packedArguments(void **extra) {
  for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2)
    if (addressOf(*extra) == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT)
      return static_cast<const char *>(extra[1]);
  return nullptr;
}

} // namespace

record::StreamHandle Calls::Call::stream(CUstream handle) const {
  static thread_local char thisThread = 0;
  const Address value = addressOf(handle);
  constexpr Address kLegacy = 1;
  constexpr Address kPerThread = 2;
  return value == kPerThread || (value == 0 && perThread) ? addressOf(&thisThread)
         : value == kLegacy                               ? 0
                                                          : value;
}

template <class Parameters, class Work> void Calls::on(const char *name, Work work) {
  handlers_[name] = [work](const Call &call) {
    work(call, *static_cast<Parameters *>(const_cast<void *>(call.data.functionParams)));
  };
}

template <class Parameters, class Work> void Calls::after(const char *name, Work work) {
  on<Parameters>(name, [work](const Call &call, const Parameters &parameters) {
    if (call.succeeded())
      work(call, parameters);
  });
}

template <class Parameters, class Convert> void Calls::onCopy(const char *name, Convert convert) {
  on<Parameters>(name, [this, convert](const Call &call, const Parameters &parameters) {
    for (Copy part : convert(parameters)) {
      part.stream = streamOf(parameters);
      copy(call, part);
    }
  });
}

template <class Parameters> void Calls::onFill(const char *name) {
  on<Parameters>(name, [this](const Call &call, const Parameters &p) {
    std::string pattern;
    const auto take = [&](auto value) {
      pattern.assign(reinterpret_cast<const char *>(&value), sizeof value);
    };
    if constexpr (requires { p.uc; })
      take(p.uc);
    else if constexpr (requires { p.us; })
      take(p.us);
    else
      take(p.ui);
    const record::StreamHandle stream = call.stream(streamOf(p).value_or(nullptr));
    size_t bytes = pattern.size();
    record::Rows rows;
    if constexpr (requires { p.N; }) {
      bytes *= p.N;
    } else {
      bytes *= p.Width;
      rows = {p.Height, p.dstPitch};
    }
    if (call.entering() && isOnDevice(p.dstDevice))
      recorder_.touching(p.dstDevice, bytes);
    if (call.succeeded())
      recorder_.filled(p.dstDevice, pattern, bytes, stream, rows);
  });
}

Calls::Calls(record::Recorder &recorder) : recorder_(recorder), modules_(recorder) {
  followMemory();
  followCopies();
  followLaunches();
  followOrder();
  followModules();
  refuse("CUDA graphs", {"cuStreamBeginCapture", "cuStreamBeginCaptureToGraph", "cuGraphLaunch"});
  refuse("textures or surfaces",
         {"cuTexObjectCreate", "cuSurfObjectCreate", "cuTexRefSetAddress", "cuTexRefSetAddress2D",
          "cuTexRefSetArray", "cuArrayCreate", "cuArray3DCreate", "cuMipmappedArrayCreate"});
  refuse("virtual memory mappings", {"cuMemMap"});
  refuse("memory of another process or API",
         {"cuIpcOpenMemHandle", "cuIpcGetMemHandle", "cuImportExternalMemory",
          "cuGraphicsMapResources", "cuMemPoolImportPointer"});
  refuse("stream memory operations",
         {"cuStreamWaitValue32", "cuStreamWaitValue64", "cuStreamWriteValue32",
          "cuStreamWriteValue64", "cuStreamBatchMemOp"});
  refuse("batched or peer copies", {"cuMemcpyBatchAsync", "cuMemcpy3DBatchAsync", "cuMemcpyPeer",
                                    "cuMemcpyPeerAsync", "cuMemcpy3DPeer", "cuMemcpy3DPeerAsync"});
  refuse("the obsolete launch calls", {"cuLaunch", "cuLaunchGrid", "cuLaunchGridAsync"});
}

void Calls::refuse(const char *feature, std::initializer_list<const char *> names) {
  for (const char *name : names)
    handlers_[name] = [this, feature](const Call &) {
      passive_ = true;
      recorder_.unsupported(feature);
    };
}

void Calls::followMemory() {
  const auto allocation = [this](MemoryKind kind) {
    return [this, kind](const Call &call, auto &p) {
      if (call.entering()) {
        *call.data.correlationData = p.bytesize;
        p.bytesize += p.bytesize > 0 ? kGapBytes : 0;
      } else if (call.succeeded() && !passive_) {
        const auto stream = streamOf(p);
        if (stream)
          driver::call(call.perThread ? "cuStreamSynchronize_ptsz" : "cuStreamSynchronize",
                       *stream);
        recorder_.allocated(*p.dptr, *call.data.correlationData, kind,
                            stream ? std::optional(call.stream(*stream)) : std::nullopt);
      }
    };
  };
  on<cuMemAlloc_v2_params>("cuMemAlloc", allocation(MemoryKind::Device));
  on<cuMemAllocAsync_params>("cuMemAllocAsync", allocation(MemoryKind::Pooled));
  on<cuMemAllocFromPoolAsync_params>("cuMemAllocFromPoolAsync", allocation(MemoryKind::Pooled));
  on<cuMemAllocManaged_params>("cuMemAllocManaged", allocation(MemoryKind::Managed));
  after<cuMemAllocPitch_v2_params>("cuMemAllocPitch", [this](const Call &, const auto &p) {
    recorder_.allocated(*p.dptr, *p.pPitch * p.Height, MemoryKind::Device);
  });
  const auto pinned = [this](const Call &, const auto &p) {
    recorder_.allocated(addressOf(*p.pp), p.bytesize, MemoryKind::Pinned);
  };
  after<cuMemHostAlloc_params>("cuMemHostAlloc", pinned);
  after<cuMemAllocHost_v2_params>("cuMemAllocHost", pinned);
  after<cuMemHostRegister_v2_params>("cuMemHostRegister", [this](const Call &, const auto &p) {
    recorder_.allocated(addressOf(p.p), p.bytesize, MemoryKind::Pinned);
  });

  // On entry, as memory that the host shares is read once more.
  const auto release = [this](const Call &call, Address address, std::optional<CUstream> stream) {
    if (call.entering() && address != 0)
      recorder_.freed(address, stream ? std::optional(call.stream(*stream)) : std::nullopt);
  };
  const auto onDevice = [release](const Call &call, const auto &p) {
    release(call, p.dptr, streamOf(p));
  };
  const auto onHost = [release](const Call &call, const auto &p) {
    release(call, addressOf(p.p), {});
  };
  on<cuMemFree_v2_params>("cuMemFree", onDevice);
  on<cuMemFreeAsync_params>("cuMemFreeAsync", onDevice);
  on<cuMemFreeHost_params>("cuMemFreeHost", onHost);
  on<cuMemHostUnregister_params>("cuMemHostUnregister", onHost);
}

void Calls::followCopies() {
  using Copies = std::vector<Copy>;
  const auto any = [](const auto &p) { return Copies{{p.dst, p.src, p.ByteCount}}; };
  const auto up = [](const auto &p) {
    return Copies{{p.dstDevice, addressOf(p.srcHost), p.ByteCount}};
  };
  const auto down = [](const auto &p) {
    return Copies{{addressOf(p.dstHost), p.srcDevice, p.ByteCount}};
  };
  const auto across = [](const auto &p) { return Copies{{p.dstDevice, p.srcDevice, p.ByteCount}}; };
  const auto plane = [](const auto &p) {
    const auto &c = *p.pCopy;
    const Address target =
        c.dstMemoryType == CU_MEMORYTYPE_HOST ? addressOf(c.dstHost) : c.dstDevice;
    const Address source =
        c.srcMemoryType == CU_MEMORYTYPE_HOST ? addressOf(c.srcHost) : c.srcDevice;
    return Copies{{target + c.dstY * c.dstPitch + c.dstXInBytes,
                   source + c.srcY * c.srcPitch + c.srcXInBytes,
                   c.WidthInBytes,
                   {},
                   {c.Height, c.dstPitch, c.srcPitch}}};
  };
  const auto volume = [plane](const auto &p) {
    const CUDA_MEMCPY3D &c = *p.pCopy;
    Copies planes(c.Depth, plane(p)[0]);
    for (size_t z = 0; z < c.Depth; ++z) {
      planes[z].target += (c.dstZ + z) * c.dstHeight * c.dstPitch;
      planes[z].source += (c.srcZ + z) * c.srcHeight * c.srcPitch;
    }
    return planes;
  };
  onCopy<cuMemcpy_params>("cuMemcpy", any);
  onCopy<cuMemcpyAsync_params>("cuMemcpyAsync", any);
  onCopy<cuMemcpyHtoD_v2_params>("cuMemcpyHtoD", up);
  onCopy<cuMemcpyHtoDAsync_v2_params>("cuMemcpyHtoDAsync", up);
  onCopy<cuMemcpyDtoH_v2_params>("cuMemcpyDtoH", down);
  onCopy<cuMemcpyDtoHAsync_v2_params>("cuMemcpyDtoHAsync", down);
  onCopy<cuMemcpyDtoD_v2_params>("cuMemcpyDtoD", across);
  onCopy<cuMemcpyDtoDAsync_v2_params>("cuMemcpyDtoDAsync", across);
  onCopy<cuMemcpy2D_v2_params>("cuMemcpy2D", plane);
  onCopy<cuMemcpy2DUnaligned_v2_params>("cuMemcpy2DUnaligned", plane);
  onCopy<cuMemcpy2DAsync_v2_params>("cuMemcpy2DAsync", plane);
  onCopy<cuMemcpy3D_v2_params>("cuMemcpy3D", volume);
  onCopy<cuMemcpy3DAsync_v2_params>("cuMemcpy3DAsync", volume);
  onFill<cuMemsetD8_v2_params>("cuMemsetD8");
  onFill<cuMemsetD16_v2_params>("cuMemsetD16");
  onFill<cuMemsetD32_v2_params>("cuMemsetD32");
  onFill<cuMemsetD8Async_params>("cuMemsetD8Async");
  onFill<cuMemsetD16Async_params>("cuMemsetD16Async");
  onFill<cuMemsetD32Async_params>("cuMemsetD32Async");
  onFill<cuMemsetD2D8_v2_params>("cuMemsetD2D8");
  onFill<cuMemsetD2D16_v2_params>("cuMemsetD2D16");
  onFill<cuMemsetD2D32_v2_params>("cuMemsetD2D32");
  onFill<cuMemsetD2D8Async_params>("cuMemsetD2D8Async");
  onFill<cuMemsetD2D16Async_params>("cuMemsetD2D16Async");
  onFill<cuMemsetD2D32Async_params>("cuMemsetD2D32Async");
}

bool Calls::isOnDevice(Address address) {
  if (passive_ || recorder_.isDeviceMemory(address))
    return !passive_;
  unsigned type = 0;
  driver::attempt("cuPointerGetAttribute", &type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
  if (type != CU_MEMORYTYPE_DEVICE)
    return false;
  modules_.announceAllVariables();
  if (recorder_.isDeviceMemory(address))
    return true;
  passive_ = true;
  if (!recorder_.hasHalted())
    recorder_.unsupported("device memory that no recorded call allocated");
  return false;
}

void Calls::copy(const Call &call, const Copy &copy) {
  if (copy.bytes == 0 || (!call.entering() && !call.succeeded()))
    return;
  const bool toDevice = isOnDevice(copy.target);
  const bool fromDevice = isOnDevice(copy.source);
  if (passive_)
    return;
  if (call.entering()) {
    recorder_.touching(copy.target, copy.rows.count * std::max(copy.bytes, copy.rows.targetPitch));
    recorder_.touching(copy.source, copy.rows.count * std::max(copy.bytes, copy.rows.sourcePitch));
    return;
  }
  if (copy.stream && fromDevice && !toDevice)
    driver::call(call.perThread ? "cuStreamSynchronize_ptsz" : "cuStreamSynchronize", *copy.stream);
  const record::StreamHandle stream = call.stream(copy.stream.value_or(nullptr));
  recorder_.copied(copy.target, copy.source, copy.bytes, stream, copy.rows);
  if (!copy.stream && !(toDevice && fromDevice))
    recorder_.waitedForCopy(stream);
}

void Calls::followLaunches() {
  const auto shapeOf = [](const auto &p, bool cooperative) {
    return record::LaunchShape{{p.gridDimX, p.gridDimY, p.gridDimZ},
                               {p.blockDimX, p.blockDimY, p.blockDimZ},
                               p.sharedMemBytes,
                               cooperative};
  };
  const auto omit = [](auto &p, unsigned &sharedBytes) {
    p.f = idleKernel();
    p.kernelParams = nullptr;
    if constexpr (requires { p.extra; })
      p.extra = nullptr;
    sharedBytes = 0;
  };
  on<cuLaunchKernel_params>("cuLaunchKernel", [=, this](const Call &call, auto &p) {
    if (!launch(call, p.f, shapeOf(p, false), p.hStream, p.kernelParams, p.extra))
      return;
    omit(p, p.sharedMemBytes);
    p.gridDimX = p.gridDimY = p.gridDimZ = 1;
  });
  on<cuLaunchCooperativeKernel_params>(
      "cuLaunchCooperativeKernel", [=, this](const Call &call, auto &p) {
        if (launch(call, p.f, shapeOf(p, true), p.hStream, p.kernelParams, nullptr))
          omit(p, p.sharedMemBytes);
      });
  on<cuLaunchKernelEx_params>("cuLaunchKernelEx", [=, this](const Call &call, auto &p) {
    record::LaunchShape shape = shapeOf(*p.config, false);
    for (unsigned index = 0; index < p.config->numAttrs; ++index) {
      const CUlaunchAttribute &attribute = p.config->attrs[index];
      const auto &cluster = attribute.value.clusterDim;
      if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        shape.cooperative = attribute.value.cooperative != 0;
      else if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        shape.cluster = {cluster.x, cluster.y, cluster.z};
      else if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
        shape.dependent = attribute.value.programmaticStreamSerializationAllowed != 0;
      else if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
        recorder_.unsupported("programmatic events");
    }
    if (!launch(call, p.f, shape, p.config->hStream, p.kernelParams, p.extra))
      return;
    static thread_local CUlaunchConfig config;
    config = *std::exchange(p.config, &config);
    omit(p, config.sharedMemBytes);
  });
}

bool Calls::launch(const Call &call, CUfunction function, const record::LaunchShape &shape,
                   CUstream stream, void **arguments, void **extra) {
  constexpr uint64_t kLaunched = 1;
  constexpr uint64_t kOmitted = 2;
  uint64_t &begun = *call.data.correlationData;
  if (!call.entering()) {
    if (begun == 0)
      return false;
    // Taken on entry: no other thread may come between the two halves of a launch.
    const Lock held(mutex_, std::adopt_lock);
    recorder_.launched(call.succeeded());
    if (call.succeeded() && !passive_ && begun == kLaunched)
      modules_.announceVariables(modules_.kernelAt(function).module);
    return false;
  }
  begun = 0;
  if (context_ && context_ != call.data.context)
    recorder_.unsupported("several GPUs or contexts");
  context_ = call.data.context;
  record::Launch launch{call.data.symbolName ? call.data.symbolName : "", shape};
  uint32_t image = 0;
  if (!passive_) {
    const Modules::Kernel &kernel = modules_.kernelAt(function);
    modules_.announceVariables(kernel.module);
    launch.kernel = kernel.name;
    image = kernel.image;
    const char *packed = packedArguments(extra);
    for (const auto &[offset, size] : kernel.parameters)
      if (packed || arguments)
        launch.arguments.emplace_back(
            packed ? packed + offset
                   : static_cast<const char *>(arguments[launch.arguments.size()]),
            size);
  }
  const uint64_t number = recorder_.launching(image, launch, call.stream(stream));
  launchOfCorrelation_[call.data.correlationId] = number;
  mutex_.lock();
  begun = recorder_.omitsLaunch() ? kOmitted : kLaunched;
  return begun == kOmitted;
}

void Calls::followOrder() {
  after<cuStreamCreate_params>("cuStreamCreate", [this](const Call &, const auto &p) {
    recorder_.streamCreated(addressOf(*p.phStream), !(p.Flags & CU_STREAM_NON_BLOCKING));
  });
  after<cuStreamCreateWithPriority_params>(
      "cuStreamCreateWithPriority", [this](const Call &, const auto &p) {
        recorder_.streamCreated(addressOf(*p.phStream), !(p.flags & CU_STREAM_NON_BLOCKING));
      });
  const auto recorded = [this](const Call &call, const auto &p) {
    recorder_.eventRecorded(addressOf(p.hEvent), call.stream(p.hStream));
  };
  after<cuEventRecord_params>("cuEventRecord", recorded);
  after<cuEventRecordWithFlags_params>("cuEventRecordWithFlags", recorded);
  after<cuStreamWaitEvent_params>("cuStreamWaitEvent", [this](const Call &call, const auto &p) {
    recorder_.streamWaits(call.stream(p.hStream), addressOf(p.hEvent));
  });
  after<cuStreamSynchronize_params>("cuStreamSynchronize", [this](const Call &call, const auto &p) {
    recorder_.waitedForStream(call.stream(p.hStream));
  });
  after<cuStreamQuery_params>("cuStreamQuery", [this](const Call &call, const auto &p) {
    if (!recorder_.foundStreamIdle(call.stream(p.hStream)))
      call.status() = CUDA_ERROR_NOT_READY;
  });
  // On entry, as the function may run before the call returns.
  const auto callback = [this](const Call &call, const auto &p) {
    if (call.entering())
      recorder_.callingBack(call.stream(p.hStream));
  };
  on<cuLaunchHostFunc_params>("cuLaunchHostFunc", callback);
  on<cuStreamAddCallback_params>("cuStreamAddCallback", callback);
  after<cuEventSynchronize_params>("cuEventSynchronize", [this](const Call &, const auto &p) {
    recorder_.waitedForEvent(addressOf(p.hEvent));
  });
  after<cuEventQuery_params>("cuEventQuery", [this](const Call &call, const auto &p) {
    if (!recorder_.foundEventDone(addressOf(p.hEvent)))
      call.status() = CUDA_ERROR_NOT_READY;
  });
  handlers_["cuCtxSynchronize"] = [this](const Call &call) {
    if (call.succeeded())
      recorder_.waitedForDevice();
  };
}

void Calls::followModules() {
  after<cuLibraryLoadData_params>("cuLibraryLoadData", [this](const Call &, const auto &p) {
    const CUlibraryOption *first = p.libraryOptions;
    const CUlibraryOption *last = first + p.numLibraryOptions;
    modules_.loaded(*p.library, p.code,
                    std::find(first, last, CU_LIBRARY_BINARY_IS_PRESERVED) != last);
    modules_.addLibrary(*p.library);
  });
  after<cuLibraryLoadFromFile_params>("cuLibraryLoadFromFile", [this](const Call &, const auto &p) {
    modules_.loadedFromFile(*p.library, p.fileName);
    modules_.addLibrary(*p.library);
  });
  const auto fromImage = [this](const Call &, const auto &p) {
    modules_.loaded(*p.module, p.image, false);
  };
  after<cuModuleLoadData_params>("cuModuleLoadData", fromImage);
  after<cuModuleLoadDataEx_params>("cuModuleLoadDataEx", fromImage);
  after<cuModuleLoadFatBinary_params>("cuModuleLoadFatBinary", [this](const Call &, const auto &p) {
    modules_.loaded(*p.module, p.fatCubin, false);
  });
  after<cuModuleLoad_params>("cuModuleLoad", [this](const Call &, const auto &p) {
    modules_.loadedFromFile(*p.module, p.fname);
  });
  after<cuLibraryGetModule_params>("cuLibraryGetModule", [this](const Call &, const auto &p) {
    modules_.libraryHas(p.library, *p.pMod);
  });
  after<cuLibraryGetGlobal_params>("cuLibraryGetGlobal", [this](const Call &, const auto &p) {
    modules_.sawVariable(p.name);
    modules_.announceVariables(p.library);
  });
  after<cuModuleGetGlobal_v2_params>("cuModuleGetGlobal", [this](const Call &, const auto &p) {
    modules_.sawVariable(p.name);
    modules_.announceVariables(p.hmod);
  });
  after<cuLibraryUnload_params>(
      "cuLibraryUnload", [this](const Call &, const auto &p) { modules_.unloaded(p.library); });
  after<cuModuleUnload_params>("cuModuleUnload",
                               [this](const Call &, const auto &p) { modules_.unloaded(p.hmod); });
}

void Calls::handle(CUpti_CallbackId id, const CUpti_CallbackData &data) {
  const Lock lock(mutex_);
  const auto [entry, isNew] = resolved_.try_emplace(id);
  auto &[handler, perThread] = entry->second;
  if (isNew) {
    const std::string_view name = data.functionName;
    const auto found = handlers_.find(stemOf(name));
    handler = found == handlers_.end() ? nullptr : &found->second;
    perThread = name.ends_with("_ptsz") || name.ends_with("_ptds");
    if (!handler && movesData(stemOf(name)))
      recorder_.cannotRun(concat("a recorder for ", name));
  }
  const Call call{data, perThread};
  // These errors stay with the context, whichever call happens to return them.
  if (!call.entering() &&
      (call.status() == CUDA_ERROR_ILLEGAL_ADDRESS || call.status() == CUDA_ERROR_ASSERT ||
       (call.status() >= CUDA_ERROR_HARDWARE_STACK_ERROR &&
        call.status() <= CUDA_ERROR_LAUNCH_FAILED)))
    recorder_.faulted(driver::describe(call.status()));
  try {
    if (handler)
      (*handler)(call);
  } catch (const record::DeviceError &error) {
    passive_ = true;
    recorder_.unsupported(std::string("a call that could not be followed: ") + error.what());
  }
}

void Calls::sawCubin(std::string_view cubin) { modules_.sawCubin(cubin); }

void Calls::contextEnds() {
  const Lock lock(mutex_);
  recorder_.reset();
  modules_.reset();
  context_ = nullptr;
}

void Calls::kernelRan(uint32_t correlation, uint64_t nanoseconds) {
  const std::lock_guard lock(timesMutex_);
  times_.emplace_back(correlation, nanoseconds);
}

void Calls::reportTimes() {
  const Lock lock(mutex_);
  const std::lock_guard timesLock(timesMutex_);
  for (const auto &[correlation, nanoseconds] : std::exchange(times_, {}))
    if (const auto launch = launchOfCorrelation_.find(correlation);
        launch != launchOfCorrelation_.end())
      recorder_.launchTook(launch->second, nanoseconds);
    else if (!passive_)
      recorder_.unsupported("a kernel that no recorded call launched");
}

} // namespace cuperf::capture
