#pragma once

#include "Core/Gpu.h"
#include "Core/Process.h"
#include "Record/Device.h"

#include <memory>

namespace cuperf {

/// Times work by the device's own clock. A device that can is also one of these.
class Stopwatch {
public:
  virtual ~Stopwatch() = default;
  /// Times the device's next launch, copy or fill; if `cold`, with nothing useful in its L2 cache.
  virtual void timeNext(bool cold) = 0;
  /// Waits for the work, and returns in milliseconds what was timed since the last call.
  virtual std::vector<double> read() = 0;
};

/// Somewhere for CUDA programs to run.
class Backend {
public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  /// Why it cannot be used on this machine.
  virtual std::optional<std::string> absence() const = 0;
  /// The GPU's name; empty where there is no GPU behind it, and so no time worth reporting.
  virtual std::string gpu() const = 0;
  /// What to build for, where the user names nothing.
  virtual std::optional<Arch> arch() const = 0;
  /// What nvcc needs to compile a program for this backend, and what any linker needs first.
  virtual Strings compilerFlags() const = 0;
  virtual Strings linkerFlags() const = 0;
  /// Makes the command run here. With `recorded`, its process also loads the recorder.
  virtual void prepare(Command &command, bool recorded, const std::string &cudaPath) const = 0;
  /// For replays. Throws DeviceError.
  virtual std::unique_ptr<record::Device> openDevice() const = 0;
};

const Backend &cudaBackend();
const Backend &cpuBackend();
/// Builds for `backend`, but runs with the CPU backend's runtime, for a run that launches nothing.
const Backend &dryBackendFor(const Backend &backend);
/// An empty name is the GPU where there is one, else the CPU. Throws UserError for an unknown name.
const Backend &findBackend(const std::string &name);

} // namespace cuperf
