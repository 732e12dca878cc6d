#include "Core/Device.h"
#include "Core/Error.h"
#include "Core/Toolkit.h"
#include "Exec/Backend.h"
#include "Record/Driver.h"
#include "Record/Plan.h"

#include <filesystem>
#include <utility>

namespace cuperf {
namespace {

using record::Address;
using record::driver::attempt;
using record::driver::call;
using Handle = void *;

// Values and layouts from cuda.h.
constexpr int kL2CacheSize = 38;
constexpr int kMaxDynamicSharedBytes = 8;
constexpr int kNonPortableClusterSize = 14;
constexpr int kCooperativeAttribute = 2;
constexpr int kClusterAttribute = 4;
constexpr int kOutOfMemory = 2;

struct alignas(8) LaunchAttribute {
  int id;
  int padding;
  std::array<uint32_t, 16> value;
};

struct LaunchConfig {
  std::array<uint32_t, 3> grid, block;
  uint32_t sharedBytes;
  Handle stream;
  LaunchAttribute *attributes;
  uint32_t attributeCount;
};

/// Keeps the GPU busy while the host queues the work to be timed, so that no interval holds a wait
/// for the host.
constexpr const char *kPauseKernel = R"(
.address_size 64
.visible .entry pause(.param .u64 cycles) {
  .reg .u64 now, end;
  .reg .pred early;
  ld.param.u64 end, [cycles];
  mov.u64 now, %clock64;
  add.u64 end, end, now;
again:
  mov.u64 now, %clock64;
  setp.lt.u64 early, now, end;
  @early bra again;
  ret;
})";
constexpr uint64_t kFirstPauseCycles = 600'000;
constexpr uint64_t kPauseCycles = 50'000;

class GpuDevice final : public record::Device, public Stopwatch {
public:
  GpuDevice() {
    Handle context = nullptr;
    call("cuInit", 0U);
    call("cuDeviceGet", &device_, 0);
    call("cuDevicePrimaryCtxRetain", &context, device_);
    call("cuCtxSetCurrent", context);
  }

  void read(void *host, Address source, size_t bytes) override {
    call("cuMemcpyDtoH_v2", host, source, bytes);
  }
  void write(Address target, const void *host, size_t bytes) override {
    call("cuMemcpyHtoD_v2", target, host, bytes);
    idle_ = true;
  }
  void fill(Address target, uint8_t value, size_t bytes) override {
    timed([&] { call("cuMemsetD8_v2", target, value, bytes); });
  }
  void copy(Address target, Address source, size_t bytes) override {
    timed([&] { call("cuMemcpyDtoD_v2", target, source, bytes); });
  }
  void synchronize() override {
    call("cuCtxSynchronize");
    idle_ = true;
  }

  Address allocate(size_t bytes) override {
    Address address = 0;
    int status = attempt("cuMemAlloc_v2", &address, bytes);
    if (status == kOutOfMemory) {
      for (const auto &[key, copy] : std::exchange(stashed_, {}))
        release(copy);
      status = attempt("cuMemAlloc_v2", &address, bytes);
    }
    if (status != 0) {
      record::DeviceError error(record::driver::describe(status));
      error.unsupported = status == kOutOfMemory;
      throw record::DeviceError(error);
    }
    idle_ = true;
    return address;
  }
  void release(Address address) override {
    call("cuMemFree_v2", address);
    idle_ = true;
  }

  void stash(uint64_t key, Address source, size_t bytes) override {
    size_t free = 0, total = 0;
    Address copy = 0;
    call("cuMemGetInfo_v2", &free, &total);
    // Other programs need room too.
    if (stashedBytes_ + bytes > total / 6 || free < bytes + total / 2 ||
        attempt("cuMemAlloc_v2", &copy, bytes) != 0)
      return;
    stashedBytes_ += bytes;
    stashed_[{key, bytes}] = copy;
    call("cuMemcpyDtoD_v2", copy, source, bytes);
  }
  bool restore(uint64_t key, Address target, size_t bytes) override {
    const auto copy = stashed_.find({key, bytes});
    if (copy == stashed_.end())
      return false;
    call("cuMemcpyDtoD_v2", target, copy->second, bytes);
    idle_ = true;
    return true;
  }

  Module load(std::string_view image) override {
    Handle module = nullptr;
    call("cuModuleLoadData", &module, std::to_address(image.begin()));
    return module;
  }
  void unload(Module module) override {
    std::erase_if(functions_, [&](const auto &entry) { return entry.first.first == module; });
    call("cuModuleUnload", module);
  }
  Address variable(Module module, const std::string &name) override {
    Address address = 0;
    size_t bytes = 0;
    call("cuModuleGetGlobal_v2", &address, &bytes, module, name.c_str());
    return address;
  }

  void launch(Module module, const record::Launch &launch) override {
    const record::LaunchShape &shape = launch.shape;
    Handle function = functionOf(module, launch.kernel);
    if (shape.sharedBytes > 0)
      attempt("cuFuncSetAttribute", function, kMaxDynamicSharedBytes,
              static_cast<int>(shape.sharedBytes));
    std::vector<LaunchAttribute> attributes;
    if (shape.cooperative)
      attributes.push_back({kCooperativeAttribute, 0, {1}});
    if (shape.cluster[0] > 0) {
      attempt("cuFuncSetAttribute", function, kNonPortableClusterSize, 1);
      attributes.push_back(
          {kClusterAttribute, 0, {shape.cluster[0], shape.cluster[1], shape.cluster[2]}});
    }
    const LaunchConfig config{shape.grid,        shape.block,
                              shape.sharedBytes, nullptr,
                              attributes.data(), static_cast<uint32_t>(attributes.size())};
    std::vector<const void *> arguments;
    arguments.reserve(launch.arguments.size());
    for (const std::string &argument : launch.arguments)
      arguments.push_back(argument.data());
    timed([&] { call("cuLaunchKernelEx", &config, function, arguments.data(), Handle()); });
  }

  void timeNext(bool cold) override { next_ = cold; }

  std::vector<double> read() override {
    synchronize();
    std::vector<double> times;
    for (size_t index = 0; index < eventsUsed_; index += 2) {
      float milliseconds = 0;
      call("cuEventElapsedTime", &milliseconds, events_[index], events_[index + 1]);
      times.push_back(milliseconds);
    }
    eventsUsed_ = 0;
    return times;
  }

private:
  Handle functionOf(Module module, const std::string &name) {
    Handle &function = functions_[{module, name}];
    if (!function) {
      call("cuModuleGetFunction", &function, module, name.c_str());
      idle_ = true;
    }
    return function;
  }

  void prepareTiming() {
    call("cuDeviceGetAttribute", &cacheBytes_, kL2CacheSize, device_);
    cacheFiller_ = allocate(std::max(cacheBytes_, 1));
    const int arch = std::min(installedDevice()->arch.number, 75);
    pause_ = functionOf(load(concat(".version 7.0\n.target sm_", arch, kPauseKernel)), "pause");
  }

  template <class Work> void timed(Work work) {
    const std::optional<bool> cold = std::exchange(next_, std::nullopt);
    if (!cold)
      return work();
    if (!pause_)
      prepareTiming();
    while (events_.size() < eventsUsed_ + 2)
      call("cuEventCreate", &events_.emplace_back(), 0U);
    if (*cold) {
      // Lines that a kernel has marked as persisting would outlast the filler.
      record::driver::attempt("cuCtxResetPersistingL2Cache");
      call("cuMemsetD8_v2", cacheFiller_, uint8_t{0}, static_cast<size_t>(cacheBytes_));
    }
    uint64_t cycles = std::exchange(idle_, false) ? kFirstPauseCycles : kPauseCycles;
    void *argument = &cycles;
    const LaunchConfig single{{1, 1, 1}, {1, 1, 1}};
    call("cuLaunchKernelEx", &single, pause_, &argument, Handle());
    call("cuEventRecord", events_[eventsUsed_++], Handle());
    work();
    call("cuEventRecord", events_[eventsUsed_++], Handle());
  }

  int device_ = 0;
  std::map<std::pair<Module, std::string>, Handle> functions_;
  std::map<std::pair<uint64_t, size_t>, Address> stashed_;
  size_t stashedBytes_ = 0;
  std::optional<bool> next_;
  /// The GPU may have caught up with the host.
  bool idle_ = true;
  Handle pause_ = nullptr;
  Address cacheFiller_ = 0;
  int cacheBytes_ = 0;
  std::vector<Handle> events_;
  size_t eventsUsed_ = 0;
};

/// The toolkit's own, else whichever the loader finds.
std::string findCupti(const std::string &cudaPath) {
  namespace fs = std::filesystem;
  const auto toolkit = findToolkit(cudaPath);
  std::error_code absent;
  for (const char *folder : {"/lib64", "/lib", "/extras/CUPTI/lib64", "/lib/x86_64-linux-gnu"})
    for (const auto &entry : toolkit ? fs::directory_iterator(toolkit->root + folder, absent)
                                     : fs::directory_iterator())
      if (entry.path().filename().string().starts_with("libcupti.so"))
        return entry.path();
  return "libcupti.so";
}

class CudaBackend final : public Backend {
public:
  std::string name() const override { return "cuda"; }
  std::optional<std::string> absence() const override {
    return installedDevice() ? whyDriverIsTooOld(installedDevice()->driverVersion)
                             : "there is no GPU here";
  }
  std::string gpu() const override { return installedDevice() ? installedDevice()->name : ""; }
  std::optional<Arch> arch() const override {
    return installedDevice() ? std::optional(installedDevice()->arch) : std::nullopt;
  }
  /// The lines tell which of a patch's statements ran. The code stays the same.
  Strings compilerFlags() const override { return {"-lineinfo"}; }
  Strings linkerFlags() const override { return {}; }

  void prepare(Command &command, bool recorded, const std::string &cudaPath) const override {
    const auto library = findInstalled("lib/libCudaCapture.so");
    if (!recorded || !library)
      return;
    command.environment["CUDA_INJECTION64_PATH"] = *library;
    command.environment[record::kCuptiVariable] = findCupti(cudaPath);
  }
  std::unique_ptr<record::Device> openDevice() const override {
    return std::make_unique<GpuDevice>();
  }
};

} // namespace

const Backend &cudaBackend() {
  static const CudaBackend backend;
  return backend;
}

} // namespace cuperf
