// Streams and events. Work is done as it is asked for, which is one of the orders that they allow.
#include "Emulator/Runtime/Runtime.h"

#include <chrono>

using namespace cuperf;
using namespace cuperf::emulator;
using record::Recorder;

namespace {

using Clock = std::chrono::steady_clock;

struct Stream {
  unsigned flags;
  int priority;
};

struct Event {
  unsigned flags;
  std::optional<Clock::time_point> recorded;
};

/// Handles are never reused, so that a destroyed one is noticed.
template <class Object> class Handles {
public:
  static Handles &all() {
    static Handles &instance = *new Handles;
    return instance;
  }

  void *add(const Object &object) {
    return pointerTo(objects.emplace(next += 16, object).first->first);
  }
  Object &at(const void *handle) {
    const auto found = objects.find(addressOf(handle));
    require(found != objects.end(), cudaErrorInvalidResourceHandle);
    return found->second;
  }
  void remove(const void *handle) {
    require(objects.erase(addressOf(handle)), cudaErrorInvalidResourceHandle);
  }

private:
  std::map<uint64_t, Object> objects;
  uint64_t next = 0x1000;
};

Stream streamAt(cudaStream_t stream) {
  // The handles of the legacy and per-thread default streams.
  constexpr uint64_t kLastDefault = 2;
  return addressOf(stream) <= kLastDefault ? Stream{} : Handles<Stream>::all().at(stream);
}

Event &eventAt(cudaEvent_t event) { return Handles<Event>::all().at(event); }

/// cudaErrorNotReady is an answer, and does not become the last error.
template <class Question> cudaError_t poll(Question isOver) {
  bool ready = true;
  const cudaError_t error = api([&](Runtime &state) { ready = isOver(state.recorder); });
  return ready ? error : cudaErrorNotReady;
}

cudaError_t prepareCallback(cudaStream_t stream) {
  return api([&](Runtime &state) { state.tell(&Recorder::callingBack, handleOf(stream)); });
}

} // namespace

record::StreamHandle cuperf::emulator::handleOf(cudaStream_t stream) {
  streamAt(stream);
  return addressOf(stream) == 1 ? 0 : addressOf(stream);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
  return api([&](Runtime &state) {
    require(stream && flags <= cudaStreamNonBlocking);
    *stream = static_cast<cudaStream_t>(Handles<Stream>::all().add({flags, priority}));
    state.tell(&Recorder::streamCreated, handleOf(*stream), flags != cudaStreamNonBlocking);
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}
cudaError_t cudaStreamCreate(cudaStream_t *stream) { return cudaStreamCreateWithFlags(stream, 0); }

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return api([&](Runtime &) { Handles<Stream>::all().remove(stream); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return api([&](Runtime &state) { state.tell(&Recorder::waitedForStream, handleOf(stream)); });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return poll([&](Recorder *recorder) {
    const record::StreamHandle handle = handleOf(stream);
    return !recorder || recorder->foundStreamIdle(handle);
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  return api([&](Runtime &state) {
    eventAt(event);
    state.tell(&Recorder::streamWaits, handleOf(stream), addressOf(event));
  });
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned *flags) {
  return api([&](Runtime &) {
    require(flags);
    *flags = streamAt(stream).flags;
  });
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority) {
  return api([&](Runtime &) {
    require(priority);
    *priority = streamAt(stream).priority;
  });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  if (least)
    *least = 0;
  if (greatest)
    *greatest = -5;
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus *status) {
  return answer(status, cudaStreamCaptureStatusNone);
}

/// The attributes of a stream are hints.
cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaStreamAttrID,
                                   const cudaStreamAttrValue *) {
  return api([&](Runtime &) { streamAt(stream); });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
  const cudaError_t error = prepareCallback(stream);
  if (error == cudaSuccess)
    function(data);
  return error;
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void *data,
                                  unsigned) {
  const cudaError_t error = prepareCallback(stream);
  if (error == cudaSuccess)
    callback(stream, cudaSuccess, data);
  return error;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
  return api([&](Runtime &) {
    require(event);
    *event = static_cast<cudaEvent_t>(Handles<Event>::all().add({flags}));
  });
}

cudaError_t cudaEventCreate(cudaEvent_t *event) { return cudaEventCreateWithFlags(event, 0); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return api([&](Runtime &) { Handles<Event>::all().remove(event); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return api([&](Runtime &state) {
    eventAt(event).recorded = Clock::now();
    state.tell(&Recorder::eventRecorded, addressOf(event), handleOf(stream));
  });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) {
  return cudaEventRecord(event, stream);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return api([&](Runtime &state) {
    eventAt(event);
    state.tell(&Recorder::waitedForEvent, addressOf(event));
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return poll([&](Recorder *recorder) {
    eventAt(event);
    return !recorder || recorder->foundEventDone(addressOf(event));
  });
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return api([&](Runtime &) {
    require(milliseconds);
    for (const Event &event : {eventAt(start), eventAt(end)})
      require(event.recorded && !(event.flags & cudaEventDisableTiming),
              cudaErrorInvalidResourceHandle);
    *milliseconds =
        std::chrono::duration<float, std::milli>(*eventAt(end).recorded - *eventAt(start).recorded)
            .count();
    static std::once_flag once;
    std::call_once(once, [] {
      report(
          {"timing", "this program runs on the CPU backend, so its times say nothing of a GPU's"},
          "note");
    });
  });
}
