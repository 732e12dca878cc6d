#include "Capture/Subscription.h"

#include "Capture/Calls.h"
#include "Record/Driver.h"
#include "Record/Plan.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace cuperf::capture {
namespace {

namespace driver = record::driver;

void *cuptiLibrary = nullptr;
record::Recorder *recorder = nullptr;
Calls *calls = nullptr;
/// The recorder's own driver calls are not the program's.
thread_local bool inCallback = false;

template <class... Arguments> bool cupti(const char *name, Arguments... arguments) {
  void *symbol = cuptiLibrary ? ::dlsym(cuptiLibrary, name) : nullptr;
  return symbol &&
         reinterpret_cast<CUptiResult (*)(Arguments...)>(symbol)(arguments...) == CUPTI_SUCCESS;
}

void collectTimes() {
  cupti("cuptiActivityFlushAll", uint32_t{CUPTI_ACTIVITY_FLAG_FLUSH_FORCED});
  calls->reportTimes();
}

/// Works in a stream of its own, so that it orders none of the program's.
class ProgramMemory final : public record::DeviceMemory {
public:
  void read(void *host, record::Address source, size_t bytes) override {
    aside("cuMemcpyDtoHAsync_v2", host, source, bytes);
  }
  void write(record::Address target, const void *host, size_t bytes) override {
    aside("cuMemcpyHtoDAsync_v2", target, host, bytes);
  }
  void fill(record::Address target, uint8_t value, size_t bytes) override {
    aside("cuMemsetD8Async", target, value, bytes);
  }
  void synchronize() override { driver::call("cuCtxSynchronize"); }
  void finishing() override {
    driver::attempt("cuCtxSynchronize");
    collectTimes();
  }

private:
  template <class... Arguments> static void aside(const char *name, Arguments... arguments) {
    CUstream stream = nullptr;
    driver::call("cuStreamCreate", &stream, unsigned{CU_STREAM_NON_BLOCKING});
    driver::call(name, arguments..., stream);
    driver::call("cuStreamSynchronize", stream);
    driver::call("cuStreamDestroy_v2", stream);
  }
};

template <class Parameters> void checkDirection(const CUpti_CallbackData &data) {
  const auto &copy = *static_cast<const Parameters *>(data.functionParams);
  if constexpr (requires { copy.count; }) {
    if (copy.count == 0)
      return;
  } else if (copy.width == 0 || copy.height == 0) {
    return;
  }
  if (data.callbackSite != CUPTI_API_EXIT || copy.kind == cudaMemcpyDefault ||
      *static_cast<const cudaError_t *>(data.functionReturnValue) != cudaSuccess)
    return;
  const bool isWithinDevice = copy.kind == cudaMemcpyDeviceToDevice;
  recorder->named(reinterpret_cast<record::Address>(copy.dst),
                  isWithinDevice || copy.kind == cudaMemcpyHostToDevice);
  recorder->named(reinterpret_cast<record::Address>(copy.src),
                  isWithinDevice || copy.kind == cudaMemcpyDeviceToHost);
}

/// The driver goes by the addresses, so only the runtime's calls show a wrong direction.
constexpr std::array<std::pair<CUpti_CallbackId, void (*)(const CUpti_CallbackData &)>, 8>
    kDirectedCopies{{
        {CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy_v3020, checkDirection<cudaMemcpy_v3020_params>},
        {CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy_ptds_v7000,
         checkDirection<cudaMemcpy_ptds_v7000_params>},
        {CUPTI_RUNTIME_TRACE_CBID_cudaMemcpyAsync_v3020,
         checkDirection<cudaMemcpyAsync_v3020_params>},
        {CUPTI_RUNTIME_TRACE_CBID_cudaMemcpyAsync_ptsz_v7000,
         checkDirection<cudaMemcpyAsync_ptsz_v7000_params>},
        {CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy2D_v3020, checkDirection<cudaMemcpy2D_v3020_params>},
        {CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy2D_ptds_v7000,
         checkDirection<cudaMemcpy2D_ptds_v7000_params>},
        {CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy2DAsync_v3020,
         checkDirection<cudaMemcpy2DAsync_v3020_params>},
        {CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy2DAsync_ptsz_v7000,
         checkDirection<cudaMemcpy2DAsync_ptsz_v7000_params>},
    }};

void CUPTIAPI onCallback(void *, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                         const void *data) {
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API && !inCallback) {
    // The subscription starts within a call, whose entry it misses.
    static thread_local int depth = 0;
    const auto &call = *static_cast<const CUpti_CallbackData *>(data);
    inCallback = true;
    const int before = depth;
    depth = std::max(depth + (call.callbackSite == CUPTI_API_ENTER ? 1 : -1), 0);
    if (before == 0 && depth == 1)
      recorder->calling();
    calls->handle(id, call);
    if (before == 1 && depth == 0)
      recorder->called();
    inCallback = false;
  } else if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
    for (const auto &[own, check] : kDirectedCopies)
      if (own == id)
        check(*static_cast<const CUpti_CallbackData *>(data));
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    const auto &module = *static_cast<const CUpti_ModuleResourceData *>(
        static_cast<const CUpti_ResourceData *>(data)->resourceDescriptor);
    calls->sawCubin({module.pCubin, module.cubinSize});
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    calls->contextEnds();
  }
}

void CUPTIAPI lendBuffer(uint8_t **buffer, size_t *size, size_t *maxRecords) {
  *size = size_t{1} << 20;
  *buffer = static_cast<uint8_t *>(std::calloc(1, *size));
  *maxRecords = 0;
}

void CUPTIAPI takeBuffer(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t validBytes) {
  for (CUpti_Activity *activity = nullptr;
       cupti("cuptiActivityGetNextRecord", buffer, validBytes, &activity);) {
    // Every later version of the record starts as this one does.
    const auto &kernel = *reinterpret_cast<const CUpti_ActivityKernel9 *>(activity);
    if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && kernel.start > 0 &&
        kernel.end > kernel.start)
      calls->kernelRan(kernel.correlationId, kernel.end - kernel.start);
  }
  std::free(buffer);
}

} // namespace

void subscribe() {
  recorder = record::Recorder::start(*new ProgramMemory);
  if (!recorder)
    return;
  // Without CUPTI, the program keeps its turn to the end.
  recorder->calling();
  calls = new Calls(*recorder);
  const char *path = std::getenv(record::kCuptiVariable);
  cuptiLibrary = ::dlopen(path ? path : "libcupti.so", RTLD_NOW);
  CUpti_SubscriberHandle subscriber = nullptr;
  if (!cupti("cuptiSubscribe", &subscriber, &onCallback, nullptr) ||
      !cupti("cuptiEnableDomain", uint32_t{1}, subscriber, CUPTI_CB_DOMAIN_DRIVER_API))
    return recorder->unsupported(cuptiLibrary ? "a GPU on which CUPTI does not start"
                                              : "a machine without CUPTI's library");
  for (const CUpti_CallbackId id :
       {CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING})
    cupti("cuptiEnableCallback", uint32_t{1}, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
  for (const auto &[id, check] : kDirectedCopies)
    cupti("cuptiEnableCallback", uint32_t{1}, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, id);
  if (cupti("cuptiActivityRegisterCallbacks", &lendBuffer, &takeBuffer) &&
      cupti("cuptiActivityEnable", CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))
    std::atexit(collectTimes);
  recorder->called();
}

} // namespace cuperf::capture
