#include "Core/Device.h"

#include "Core/Text.h"

#include <dlfcn.h>

namespace cuperf {
namespace {

// Values of CUdevice_attribute.
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;

template <class... Arguments> bool call(void *driver, const char *name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(::dlsym(driver, name));
  return function && function(arguments...) == 0;
}

std::optional<Device> queryDriver() {
  void *driver = ::dlopen("libcuda.so.1", RTLD_NOW);
  int handle = 0;
  int major = 0;
  int minor = 0;
  char name[256] = {};
  if (!driver || !call(driver, "cuInit", 0U) || !call(driver, "cuDeviceGet", &handle, 0) ||
      !call(driver, "cuDeviceGetName", &name[0], int{sizeof name} - 1, handle) ||
      !call(driver, "cuDeviceGetAttribute", &major, kCapabilityMajor, handle) ||
      !call(driver, "cuDeviceGetAttribute", &minor, kCapabilityMinor, handle))
    return std::nullopt;
  int version = 0;
  call(driver, "cuDriverGetVersion", &version);
  return Device{name, {10 * major + minor}, version};
}

} // namespace

std::optional<std::string> whyDriverIsTooOld(int driverVersion) {
  // The names, parameters and libraries of kernels can be asked for only from then on.
  constexpr int kOldest = 12050;
  if (driverVersion >= kOldest)
    return std::nullopt;
  return concat("the driver is for CUDA ", driverVersion / 1000, ".", driverVersion % 1000 / 10,
                ", and capture needs one for 12.5 (555) or later");
}

const std::optional<Device> &installedDevice() {
  static const std::optional<Device> device = queryDriver();
  return device;
}

} // namespace cuperf
