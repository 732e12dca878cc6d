#pragma once

#include "Capture/Modules.h"

#include <cupti.h>
#include <functional>
#include <mutex>

namespace cuperf::capture {

/// Turns the driver calls that CUPTI reports into the recorder's terms.
class Calls {
public:
  explicit Calls(record::Recorder &recorder);

  void handle(CUpti_CallbackId id, const CUpti_CallbackData &data);
  void sawCubin(std::string_view cubin);
  void contextEnds();
  void kernelRan(uint32_t correlation, uint64_t nanoseconds);
  void reportTimes();

private:
  struct Call {
    const CUpti_CallbackData &data;
    /// The call comes from code built with --default-stream per-thread.
    bool perThread;

    bool entering() const { return data.callbackSite == CUPTI_API_ENTER; }
    CUresult &status() const { return *static_cast<CUresult *>(data.functionReturnValue); }
    bool succeeded() const { return !entering() && status() == CUDA_SUCCESS; }
    record::StreamHandle stream(CUstream handle) const;
  };
  struct Copy {
    record::Address target, source;
    size_t bytes;
    /// Nothing for a call that is not asynchronous.
    std::optional<CUstream> stream;
    record::Rows rows;
  };
  using Handler = std::function<void(const Call &)>;

  /// `work` runs before and after the call with `on`, and only once it has succeeded with `after`.
  template <class Parameters, class Work> void on(const char *name, Work work);
  template <class Parameters, class Work> void after(const char *name, Work work);
  template <class Parameters, class Convert> void onCopy(const char *name, Convert convert);
  template <class Parameters> void onFill(const char *name);

  void followMemory();
  void followCopies();
  void followLaunches();
  void followOrder();
  void followModules();
  void refuse(const char *feature, std::initializer_list<const char *> names);

  void copy(const Call &call, const Copy &copy);
  bool isOnDevice(record::Address address);
  /// Returns whether the launch must be made to do nothing.
  bool launch(const Call &call, CUfunction function, const record::LaunchShape &shape,
              CUstream stream, void **arguments, void **extra);

  record::Recorder &recorder_;
  Modules modules_;
  std::map<std::string, Handler, std::less<>> handlers_;
  /// By callback id; and whether the name says per-thread.
  std::map<CUpti_CallbackId, std::pair<const Handler *, bool>> resolved_;
  std::map<uint32_t, uint64_t> launchOfCorrelation_;
  CUcontext context_ = nullptr;
  /// While a graph is being captured, waiting for a stream would break it.
  bool passive_ = false;
  std::recursive_mutex mutex_;
  /// CUPTI's own thread delivers times, and must never wait for a call of the program.
  std::mutex timesMutex_;
  std::vector<std::pair<uint32_t, uint64_t>> times_;
};

} // namespace cuperf::capture
