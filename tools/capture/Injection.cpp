// The driver loads this library, named in CUDA_INJECTION64_PATH, when the program first uses CUDA.
#include "Capture/Subscription.h"

#include <mutex>

extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  static std::once_flag once;
  std::call_once(once, cuperf::capture::subscribe);
  return 1;
}
