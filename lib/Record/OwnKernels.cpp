#include "Record/OwnKernels.h"

#include "Core/Text.h"
#include "Record/AddressMap.h"
#include "Record/Hash.h"
#include "Record/Plan.h"

#include <dlfcn.h>
#include <fstream>
#include <link.h>
#include <mutex>
#include <set>
#include <utility>

namespace cuperf::record {
namespace {

bool isInstalled(const void *code) {
  Dl_info object{};
  const std::string_view path = ::dladdr(code, &object) && object.dli_fname ? object.dli_fname : "";
  return path.find("/site-packages/") != path.npos || path.find("/dist-packages/") != path.npos;
}

class OwnKernels final : public Recorder {
public:
  OwnKernels(Recorder &whole, DeviceMemory &memory, const std::string &directory)
      : whole_(whole), memory_(memory),
        log_(concat(directory, "/", kLibraryWorkFile), std::ios::app) {}

  uint32_t addImage(std::string_view image, const void *origin) override {
    return isInstalled(origin) ? kUnrecordedImage : whole_.addImage(image, origin);
  }

  void addVariable(uint32_t image, const std::string &name, Address address,
                   size_t bytes) override {
    const Lock lock(mutex_);
    if (!tensorAt(address))
      add({address, bytes, image, image != kUnrecordedImage});
    if (image != kUnrecordedImage)
      whole_.addVariable(image, name, address, bytes);
  }

  void allocated(Address address, size_t bytes, MemoryKind kind,
                 std::optional<StreamHandle> stream) override {
    const Lock lock(mutex_);
    if (kind != MemoryKind::Device && kind != MemoryKind::Pooled)
      return whole_.allocated(address, bytes, kind, stream);
    add({address, bytes});
    // What `empty` gives must be the same in each run, and must not pass for `zeros`.
    attempt([&] { memory_.fill(address, kStaleByte, bytes); });
  }

  void freed(Address address, std::optional<StreamHandle> stream) override {
    const Lock lock(mutex_);
    const auto number = tensorAt(address);
    if (!number)
      return whole_.freed(address, stream);
    giveBack();
    if (const Tensor &tensor = tensors_.at(*number); tensor.isKnown) {
      attempt([&] { log_ << "data " << hashOf(contentsOf(tensor)) << '\n' << std::flush; });
      whole_.freed(address, std::nullopt);
    }
    addresses_.remove(address);
    tensors_.erase(*number);
  }

  void reset() override {
    const Lock lock(mutex_);
    held_.clear();
    tensors_.clear();
    addresses_ = {};
    whole_.reset();
  }

  bool isDeviceMemory(Address address) override {
    const Lock lock(mutex_);
    return tensorAt(address) || whole_.isDeviceMemory(address);
  }

  void touching(Address, size_t) override {
    const Lock lock(mutex_);
    giveBack();
  }
  void copied(Address target, Address source, size_t bytes, StreamHandle stream, Rows) override {
    const Lock lock(mutex_);
    note(stream, concat("copy ", bytes));
    noteUse(tensorAt(source));
    if (!isDeviceMemory(target))
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      log_ << "data " << hashOf({reinterpret_cast<const char *>(target), bytes}) << '\n'
           << std::flush;
  }
  void named(Address, bool) override {}
  void filled(Address, std::string_view pattern, size_t bytes, StreamHandle stream, Rows) override {
    const Lock lock(mutex_);
    note(stream, concat("fill ", bytes, " ", hashOf(pattern)));
  }

  uint64_t launching(uint32_t image, const Launch &launch, StreamHandle stream) override {
    mutex_.lock();
    note(stream, image == kUnrecordedImage ? launch.kernel : kOwnLaunches);
    if (image == kUnrecordedImage) {
      giveBack();
      for (const std::string &argument : launch.arguments)
        addresses_.findPointers(argument, 0, [&](size_t, Place place) { noteUse(place.buffer); });
    } else {
      attempt([&] { takeWhatItReaches(image, launch); });
    }
    return whole_.launching(image, launch, stream);
  }
  void launched(bool accepted) override {
    const Lock lock(mutex_, std::adopt_lock);
    whole_.launched(accepted);
  }

  void calling() override { whole_.calling(); }
  void called() override { whole_.called(); }
  bool hasHalted() override { return whole_.hasHalted(); }
  bool omitsLaunch() const override { return whole_.omitsLaunch(); }
  void launchTook(uint64_t launch, uint64_t nanoseconds) override {
    whole_.launchTook(launch, nanoseconds);
  }
  void streamCreated(StreamHandle stream, bool blocking) override {
    whole_.streamCreated(stream, blocking);
  }
  void eventRecorded(EventHandle event, StreamHandle stream) override {
    whole_.eventRecorded(event, stream);
  }
  void streamWaits(StreamHandle stream, EventHandle event) override {
    whole_.streamWaits(stream, event);
  }
  void waitedForStream(StreamHandle stream) override { whole_.waitedForStream(stream); }
  void waitedForEvent(EventHandle event) override { whole_.waitedForEvent(event); }
  void waitedForDevice() override { whole_.waitedForDevice(); }
  bool foundStreamIdle(StreamHandle stream) override { return whole_.foundStreamIdle(stream); }
  bool foundEventDone(EventHandle event) override { return whole_.foundEventDone(event); }
  void callingBack(StreamHandle stream) override { whole_.callingBack(stream); }
  void unsupported(const std::string &feature) override { whole_.unsupported(feature); }
  void cannotRun(const std::string &feature) override { whole_.cannotRun(feature); }
  void faulted(const std::string &message) override { whole_.faulted(message); }

private:
  using Lock = std::lock_guard<std::recursive_mutex>;

  struct Tensor {
    Address address = 0;
    size_t bytes = 0;
    /// Of a variable.
    std::optional<uint32_t> image;
    /// The recorder has been told of it.
    bool isKnown = false;
    /// Of what a replay would hold there.
    std::optional<uint64_t> hash;
  };

  /// A candidate may split or merge its own launches.
  static constexpr const char *kOwnLaunches = "own launches";

  void note(StreamHandle stream, const std::string &operation) {
    const std::string line =
        concat(streams_.try_emplace(stream, streams_.size()).first->second, " ", operation);
    if (std::exchange(lastLine_, line) != line || operation != kOwnLaunches)
      log_ << line << '\n' << std::flush;
  }

  /// Two tensors may hold the same bits in a test, and differ on other inputs.
  void noteUse(std::optional<uint32_t> number) {
    if (number && tensors_.at(*number).isKnown)
      log_ << "data of tensor " << *number << '\n' << std::flush;
  }

  void add(const Tensor &tensor) {
    if (tensor.bytes == 0)
      return;
    addresses_.add(tensor.address, tensor.bytes, count_);
    tensors_[count_++] = tensor;
  }

  std::optional<uint32_t> tensorAt(Address address) const {
    const auto place = addresses_.find(address);
    return place && place->offset < tensors_.at(place->buffer).bytes ? std::optional(place->buffer)
                                                                     : std::nullopt;
  }

  template <class Work> void attempt(Work work) {
    try {
      if (!whole_.hasHalted())
        work();
    } catch (const DeviceError &error) {
      whole_.faulted(error.what());
    }
  }

  std::string contentsOf(const Tensor &tensor) {
    std::string bytes(tensor.bytes, '\0');
    memory_.synchronize();
    memory_.read(bytes.data(), tensor.address, bytes.size());
    return bytes;
  }

  /// In the order in which they were made, so that a kernel's order of parameters does not matter.
  void takeWhatItReaches(uint32_t image, const Launch &launch) {
    std::map<uint32_t, std::string> taken;
    std::vector<uint32_t> pending;
    const auto reach = [&](size_t, Place place) {
      if (held_.insert(place.buffer).second)
        pending.push_back(place.buffer);
    };
    for (const std::string &argument : launch.arguments)
      addresses_.findPointers(argument, 0, reach);
    for (const auto &[number, tensor] : tensors_)
      if (tensor.image == image)
        reach(0, {number});
    while (!pending.empty()) {
      const uint32_t number = pending.back();
      pending.pop_back();
      addresses_.findPointers(taken[number] = contentsOf(tensors_.at(number)), 0, reach);
    }
    for (const auto &[number, bytes] : taken)
      if (Tensor &tensor = tensors_.at(number); !std::exchange(tensor.isKnown, true))
        whole_.allocated(tensor.address, tensor.bytes, MemoryKind::Device);
    for (const auto &[number, bytes] : taken)
      if (Tensor &tensor = tensors_.at(number); tensor.hash != hashOf(bytes)) {
        tensor.hash = hashOf(bytes);
        whole_.waitedForDevice();
        whole_.copied(tensor.address, reinterpret_cast<Address>(bytes.data()), bytes.size(), 0);
        whole_.waitedForDevice();
      }
  }

  void giveBack() {
    attempt([&] {
      for (const uint32_t number : std::exchange(held_, {})) {
        Tensor &tensor = tensors_.at(number);
        std::string bytes = contentsOf(tensor);
        const uint64_t hash = hashOf(bytes);
        if (hash == tensor.hash)
          continue;
        whole_.waitedForDevice();
        whole_.copied(reinterpret_cast<Address>(bytes.data()), tensor.address, bytes.size(), 0);
        // The recorder may have put another run's results there.
        if (tensor.hash = hashOf(bytes); tensor.hash != hash)
          memory_.write(tensor.address, bytes.data(), bytes.size());
      }
    });
  }

  Recorder &whole_;
  DeviceMemory &memory_;
  std::ofstream log_;
  std::string lastLine_;
  std::map<StreamHandle, size_t> streams_;
  std::recursive_mutex mutex_;
  AddressMap addresses_;
  std::map<uint32_t, Tensor> tensors_;
  /// Those that only the project's kernels have worked on since they were last looked at.
  std::set<uint32_t> held_;
  uint32_t count_ = 0;
};

} // namespace

bool isTorchLoaded() {
  return ::dl_iterate_phdr(
             [](dl_phdr_info *object, size_t, void *) -> int {
               return std::string_view(object->dlpi_name).ends_with("/libc10_cuda.so");
             },
             nullptr) != 0;
}

Recorder *withOnlyOwnKernels(Recorder &whole, DeviceMemory &memory, const std::string &directory) {
  return new OwnKernels(whole, memory, directory);
}

} // namespace cuperf::record
