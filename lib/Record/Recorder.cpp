#include "Record/Recorder.h"

#include "Core/Text.h"
#include "Record/AddressMap.h"
#include "Record/Hash.h"
#include "Record/HostView.h"
#include "Record/OwnKernels.h"
#include "Record/Precedent.h"
#include "Record/StreamOrder.h"
#include "Record/TurnRequests.h"
#include "Record/Writer.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fnmatch.h>
#include <fstream>
#include <mutex>
#include <thread>
#include <unistd.h>
#include <utility>

namespace cuperf::record {
namespace {

using Kind = Event::Kind;
using Lock = std::lock_guard<std::recursive_mutex>;

/// With `untilFreed`, how long the program has to use the device again, or to end by itself.
constexpr std::chrono::seconds kGrace{1};

struct Buffer {
  Address address = 0;
  size_t bytes = 0;
  MemoryKind memory = MemoryKind::Device;
  /// Of a variable.
  std::optional<uint32_t> image;
  /// For memory that the host shares: its contents when the device last had them.
  std::optional<uint64_t> hash;
  bool isPooled = false;
  uint64_t withheldBytes = 0;
};

/// A copy's end in page-locked memory.
struct Transfer {
  std::span<char> range;
  uint64_t line = 0;
  bool isWritten = false;
};

char *hostMemory(Address address) {
  return reinterpret_cast<char *>(address); // NOLINT(performance-no-int-to-ptr)
}

class ProcessRecorder final : public Recorder {
public:
  ProcessRecorder(const Plan &plan, DeviceMemory &memory)
      : plan_(plan), memory_(memory), writer_(plan), turn_(plan.directory),
        precedent_(plan.directory) {}

  void calling() override { turn_.enter(); }
  void called() override {
    const Lock lock(mutex_);
    while (keepsAll() && !running_.empty() && order_.isOver(running_.back()))
      running_.pop_back();
    turn_.leave(keepsAll() && running_.empty());
  }

  uint32_t addImage(std::string_view image, const void *) override {
    const Lock lock(mutex_);
    writer_.listObjects();
    if (halted_ || (plan_.choice && plan_.choice->count == 0))
      return 0;
    writeWithData({Kind::Image}, image);
    return images_++;
  }

  void addVariable(uint32_t image, const std::string &name, Address address,
                   size_t bytes) override {
    const Lock lock(mutex_);
    if (halted_ || image >= images_ || startsAt(address))
      return;
    writer_.write(
        {.kind = Kind::Variable, .bytes = bytes, .address = address, .image = image, .text = name});
    track({address, bytes, MemoryKind::Device, image});
  }

  void allocated(Address address, size_t bytes, MemoryKind kind,
                 std::optional<StreamHandle> stream) override {
    const Lock lock(mutex_);
    ++deviceCalls_;
    if (halted_ || bytes == 0)
      return;
    // Most pinned memory is only ever copied from, and stays out of the capture.
    if (kind == MemoryKind::Pinned) {
      pinned_[address] = bytes;
      return;
    }
    // A replay starts from zeros too, whatever this memory held before.
    if (!plan_.choice && !plan_.isDry && (!plan_.keepsOnlyOwnKernels || kind != MemoryKind::Device))
      attempt([&] {
        memory_.fill(address, plan_.dirties && kind == MemoryKind::Managed ? kStaleByte : 0, bytes);
      });
    const bool isPooled = kind == MemoryKind::Pooled;
    if (stream && keepsAll())
      order_.mark(*stream, writer_.nextLine());
    introduce({address, bytes, isPooled ? MemoryKind::Device : kind, {}, {}, isPooled});
  }

  void freed(Address address, std::optional<StreamHandle> stream) override {
    const Lock lock(mutex_);
    const auto buffer = startsAt(address);
    Event event{.kind = Kind::Free, .async = stream || (buffer && buffers_[*buffer].isPooled)};
    if (stream)
      event.after = order_.before(*stream);
    if (!event.async)
      waitedForDevice();
    pinned_.erase(address);
    if (buffer)
      release(*buffer, event);
    if (plan_.untilFreed && hasDownloaded_ && !halted_ &&
        std::all_of(live_.begin(), live_.end(), [&](uint32_t b) { return buffers_[b].image; }))
      endIfIdle();
  }

  void reset() override {
    const Lock lock(mutex_);
    settle([](auto, uint64_t) { return true; });
    while (!live_.empty())
      release(*live_.begin(), {Kind::Free});
    pinned_.clear();
  }

  bool hasHalted() override {
    const Lock lock(mutex_);
    return halted_;
  }

  bool isDeviceMemory(Address address) override {
    const Lock lock(mutex_);
    return onDevice(address).has_value();
  }

  void touching(Address address, size_t bytes) override {
    const Lock lock(mutex_);
    ++deviceCalls_;
    dawdle();
    settleWithin(address, bytes);
    if (const auto place = onDevice(address); place && keepsAll())
      attempt([&] { takeFromHost(place->buffer); });
  }

  void copied(Address target, Address source, size_t bytes, StreamHandle stream,
              Rows rows) override {
    const Lock lock(mutex_);
    const auto to = onDevice(target);
    const auto from = onDevice(source);
    hasDownloaded_ |= from && !to;
    beforeStaged_.erase(stream);
    if (!keepsAll() || bytes == 0 || rows.count == 0 || (!to && !from))
      return;
    if (!fits(to, bytes, rows.count, rows.targetPitch) ||
        !fits(from, bytes, rows.count, rows.sourcePitch))
      return;
    Event event{.kind = !from ? Kind::Upload
                        : !to ? Kind::Download
                              : Kind::Copy,
                .target = to.value_or(Place()),
                .source = from.value_or(Place()),
                .bytes = bytes,
                .rows = rows,
                .address = to ? source : target,
                .async = !(to && from) && pinnedAt(to ? source : target)};
    const uint64_t line = writer_.nextLine();
    enqueue(event, stream);
    if (to && from) {
      if (rows.count == 1 && target != source &&
          overlap({hostMemory(target), bytes}, {hostMemory(source), bytes}))
        warn("a copy's source and target overlap");
      writer_.write(event);
      return;
    }
    if (to && !event.async && buffers_[to->buffer].memory == MemoryKind::Device)
      beforeStaged_[stream] = event.after;
    char *host = hostMemory(to ? source : target);
    const size_t pitch = std::exchange(to ? event.rows.sourcePitch : event.rows.targetPitch, bytes);
    std::string packed;
    for (size_t row = 0; rows.count > 1 && row < rows.count; ++row)
      packed.append(host + row * pitch, bytes);
    writeWithData(event, rows.count > 1 ? packed : std::string_view(host, bytes));
    if (const std::string other = from ? substitute(bytes * rows.count) : ""; !other.empty())
      for (size_t row = 0; row < rows.count; ++row)
        other.copy(host + row * pitch, bytes, row * bytes);
    if (from)
      endAtLastDownload();
    // Only page-locked memory lets a copy go on in the background.
    if (from && !event.async)
      waitedForStream(stream);
    std::erase_if(transfers_, [&](const Transfer &other) { return order_.isOver(other.line); });
    for (size_t row = 0; event.async && plan_.withholds && row < rows.count; ++row) {
      const std::span range(host + row * pitch, bytes);
      if (from)
        view_.withhold(range, std::string(bytes, '\xFF'), line);
      else
        view_.lend(range, line);
      addTransfer({range, line, from.has_value()});
    }
  }

  void named(Address address, bool asDevice) override {
    const Lock lock(mutex_);
    const auto place = onDevice(address);
    const bool isWrong = asDevice ? !place && !pinnedAt(address)
                                  : place && buffers_[place->buffer].memory == MemoryKind::Device;
    if (isWrong)
      warn(asDevice ? "a copy's direction names the device where it is given host memory"
                    : "a copy's direction names the host where it is given device memory");
  }

  void filled(Address target, std::string_view pattern, size_t bytes, StreamHandle stream,
              Rows rows) override {
    const Lock lock(mutex_);
    const auto to = onDevice(target);
    if (!keepsAll() || !to || bytes == 0 || rows.count == 0 ||
        !fits(to, bytes, rows.count, rows.targetPitch))
      return;
    Event event{.kind = Kind::Fill,
                .target = *to,
                .bytes = bytes,
                .rows = rows,
                .text = std::string(pattern)};
    enqueue(event, stream);
    writer_.write(event);
  }

  bool omitsLaunch() const override {
    return plan_.isDry || (!plan_.omitted.empty() && pending_.launch.kernel == plan_.omitted) ||
           (plan_.skipsRepeats && pending_.kind == Kind::Launch && keepsAll() &&
            repeats_ >= kFewestRepeats);
  }

  uint64_t launching(uint32_t image, const Launch &launch, StreamHandle stream) override {
    mutex_.lock();
    ++deviceCalls_;
    dawdle();
    if (const char *site = std::getenv(kSiteVariable); site && *site && sites_.insert(site).second)
      std::ofstream(siteFile(plan_.directory, site)).flush();
    const bool kept = image != kUnrecordedImage && (keepsAll() || isChosen(launch.kernel));
    reached_.clear();
    if (kept)
      attempt([&] {
        for (const std::string &argument : launch.arguments)
          introducePinned(argument);
        if (plan_.choice)
          return snapshot(image, launch);
        for (const uint32_t buffer : live_) {
          showToDevice(buffers_[buffer]);
          takeFromHost(buffer);
        }
      });
    repeats_ =
        launch == pending_.launch && stream == pendingStream_ && writer_.changes() == changesSeen_
            ? repeats_ + 1
            : 0;
    changesSeen_ = writer_.changes();
    pending_ = {
        .kind = kept ? Kind::Launch : Kind::Listed, .image = kept ? image : 0, .launch = launch};
    pendingStream_ = stream;
    launchLines_.emplace_back();
    return launchLines_.size() - 1;
  }

  void launched(bool accepted) override {
    const Lock lock(mutex_, std::adopt_lock);
    if (!lifted_.empty())
      attempt([&] { memory_.synchronize(); });
    for (HostView::Entries &layers : std::exchange(lifted_, {})) {
      HostView::Entry &own = layers.back();
      own.line = writer_.nextLine();
      own.actual.assign(own.range.begin(), own.range.end());
      if (own.actual == own.shown)
        layers.pop_back();
      if (!halted_)
        view_.lower(std::move(layers));
    }
    if (accepted && !writer_.hasRoomFor(0))
      return passLimit();
    if (!accepted)
      return;
    if (halted_)
      pending_.kind = Kind::Listed;
    if (keepsAll()) {
      running_.push_back(writer_.nextLine());
      enqueue(pending_, pendingStream_);
    }
    pending_.stream = order_.numberOf(pendingStream_);
    launchLines_.back() = writer_.write(pending_);
    if (pending_.kind == Kind::Launch && plan_.choice)
      attempt([&] {
        memory_.synchronize();
        for (const uint32_t buffer : reached_)
          writeWhole(Kind::Download, buffer);
      });
    if (++launches_ == plan_.lastLaunch) {
      memory_.finishing();
      end();
    }
  }

  void launchTook(uint64_t launch, uint64_t nanoseconds) override {
    const Lock lock(mutex_);
    if (launch < launchLines_.size() && launchLines_[launch])
      writer_.write(
          {.kind = Kind::Time, .line = *launchLines_[launch], .nanoseconds = nanoseconds});
  }

  void streamCreated(StreamHandle stream, bool blocking) override {
    const Lock lock(mutex_);
    order_.create(stream, blocking);
  }
  void eventRecorded(EventHandle event, StreamHandle stream) override {
    const Lock lock(mutex_);
    order_.record(event, stream);
  }
  void streamWaits(StreamHandle stream, EventHandle event) override {
    const Lock lock(mutex_);
    order_.wait(stream, event);
  }
  void waitedForStream(StreamHandle stream) override {
    const Lock lock(mutex_);
    waited(order_.before(stream));
  }
  void waitedForCopy(StreamHandle stream) override {
    const Lock lock(mutex_);
    const auto earlier = beforeStaged_.extract(stream);
    waited(earlier ? earlier.mapped() : order_.before(stream));
  }
  void waitedForEvent(EventHandle event) override {
    const Lock lock(mutex_);
    waited(order_.of(event));
  }
  void waitedForDevice() override {
    const Lock lock(mutex_);
    waited(order_.everything());
  }
  bool foundStreamIdle(StreamHandle stream) override {
    const Lock lock(mutex_);
    return found(order_.before(stream));
  }
  bool foundEventDone(EventHandle event) override {
    const Lock lock(mutex_);
    return found(order_.of(event));
  }
  void callingBack(StreamHandle stream) override {
    const Lock lock(mutex_);
    if (!keepsAll())
      return;
    if (plan_.withholds) {
      const std::set<uint64_t> done = order_.upTo(order_.before(stream));
      settle([&](auto, uint64_t line) { return done.contains(line); });
    }
    writer_.write({.kind = Kind::Wait, .after = order_.before(stream), .async = true});
    giveToHost();
  }

  void unsupported(const std::string &feature) override { halt(Kind::Unsupported, feature); }
  void cannotRun(const std::string &feature) override { halt(Kind::CannotRun, feature); }
  void faulted(const std::string &message) override { halt(Kind::Fault, message); }

private:
  bool keepsAll() const { return !halted_ && !plan_.choice; }

  /// From here on, launches are only listed.
  void halt(Kind kind, const std::string &text) {
    const Lock lock(mutex_);
    halted_ = true;
    view_.settle([](auto, uint64_t) { return true; });
    if (reported_.insert(text).second)
      writer_.write({.kind = kind, .text = text});
  }

  void warn(const std::string &text) {
    if (!halted_ && reported_.insert(text).second)
      writer_.write({.kind = Kind::Warning, .text = text});
  }

  void passLimit() {
    unsupported(concat("more data than the limit of ",
                       static_cast<double>(plan_.maxBytes) / (1 << 20), " MiB (--max-size)"));
  }

  /// Some programs go on to a second phase, which must not be lost.
  void endIfIdle() {
    memory_.finishing();
    std::thread([this, calls = deviceCalls_] {
      std::this_thread::sleep_for(kGrace);
      const Lock lock(mutex_);
      if (calls == deviceCalls_)
        end();
    }).detach();
  }

  void endAtLastDownload() {
    if (plan_.lastDownload > 0 && downloads_ >= plan_.lastDownload)
      end();
  }

  [[noreturn]] void end() {
    writer_.write({Kind::Ended});
    std::fflush(nullptr);
    ::_exit(0);
  }

  /// Less for each later call, so that the sum stays small. It spins, as `clock()` ignores a sleep.
  void dawdle() {
    if (!plan_.dawdles)
      return;
    if (++delays_ == 1) {
      turn_.leave(keepsAll() && running_.empty());
      std::this_thread::sleep_for(std::chrono::seconds(1));
      turn_.enter();
    }
    const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(60'000 / delays_);
    while (std::chrono::steady_clock::now() < end) {
    }
  }

  /// What the program gets in place of its next download, if anything.
  std::string substitute(size_t bytes) {
    if (plan_.isDry)
      return ++downloads_ == plan_.lastDownload ? "" : precedent_.fetched();
    std::ifstream file(substituteFile(plan_.directory, downloads_++), std::ios::binary);
    std::string data(file ? bytes : 0, '\0');
    return file.read(data.data(), static_cast<std::streamsize>(data.size())) ? data : "";
  }

  template <class IsDue> void settle(IsDue isDue) {
    if (!view_.settle(isDue))
      faulted("the host changes page-locked memory that a copy may still be reading");
  }

  void settleWithin(Address address, size_t bytes) {
    settle([&](std::span<char> range, uint64_t) {
      return overlap(range, {hostMemory(address), bytes});
    });
  }

  /// Streams may pass data through the host's memory, but only in an order.
  void addTransfer(const Transfer &own) {
    std::set<uint64_t> earlier;
    for (const Transfer &other : transfers_) {
      if (!(own.isWritten || other.isWritten) || !overlap(own.range, other.range))
        continue;
      if (earlier.empty())
        earlier = order_.upTo({own.line});
      if (!earlier.contains(other.line))
        return faulted("a copy uses page-locked memory that one in another stream may still be " +
                       std::string(other.isWritten ? "writing" : "reading"));
    }
    transfers_.push_back(own);
  }

  /// Before a launch, after which the host will again see what it sees now.
  void showToDevice(Buffer &buffer) {
    if (!plan_.withholds || buffer.memory == MemoryKind::Device)
      return;
    buffer.withheldBytes += buffer.bytes;
    if (buffer.withheldBytes <= kMaxWithheldBytes) {
      // Copies, fills and host functions may still be at work on it.
      memory_.synchronize();
      const std::span range(hostMemory(buffer.address), buffer.bytes);
      HostView::Entries &layers = lifted_.emplace_back(view_.lift(range));
      layers.push_back({.range = range, .shown = {range.begin(), range.end()}});
    }
    settleWithin(buffer.address, buffer.bytes);
  }

  template <class Work> void attempt(Work work) {
    try {
      work();
    } catch (const DeviceError &error) {
      faulted(error.what());
    }
  }

  void writeWithData(Event event, std::string_view bytes) {
    const bool isResult = event.kind == Kind::Download;
    // Hashing and writing take far longer than the copy, which has waited for the kernels.
    turn_.leave(keepsAll() && (running_.empty() || (isResult && !event.async)));
    auto blob = event.kind == Kind::Image ? std::nullopt : precedent_.next(isResult, bytes.size());
    if (!blob && !halted_)
      blob = writer_.store(bytes, isResult);
    turn_.enter();
    event.data = blob.value_or(Blob());
    if (blob)
      writer_.write(event);
    else if (!halted_)
      passLimit();
  }

  void enqueue(Event &event, StreamHandle stream) {
    event.after = order_.before(stream);
    event.stream = order_.numberOf(stream);
    order_.append(stream, writer_.nextLine());
  }

  void track(const Buffer &buffer) {
    addresses_.add(buffer.address, buffer.bytes, buffers_.size());
    live_.insert(buffers_.size());
    buffers_.push_back(buffer);
  }

  void introduce(const Buffer &buffer) {
    writer_.write({.kind = Kind::Allocate,
                   .bytes = buffer.bytes,
                   .address = buffer.address,
                   .memory = buffer.memory,
                   .async = buffer.isPooled});
    track(buffer);
  }

  void release(uint32_t buffer, Event event) {
    settleWithin(buffers_[buffer].address, buffers_[buffer].bytes);
    event.target = {buffer};
    writer_.write(event);
    addresses_.remove(buffers_[buffer].address);
    live_.erase(buffer);
    withDevice_.erase(buffer);
  }

  std::optional<uint32_t> startsAt(Address address) const {
    const auto place = addresses_.find(address);
    return place && place->offset == 0 ? std::optional(place->buffer) : std::nullopt;
  }

  std::optional<Place> onDevice(Address address) const {
    const auto place = addresses_.find(address);
    return place && place->offset < buffers_[place->buffer].bytes &&
                   buffers_[place->buffer].memory != MemoryKind::Pinned
               ? place
               : std::nullopt;
  }

  std::optional<Buffer> pinnedAt(Address address) const {
    auto range = pinned_.upper_bound(address);
    if (range == pinned_.begin() || address - std::prev(range)->first >= std::prev(range)->second)
      return std::nullopt;
    --range;
    return Buffer{range->first, range->second, MemoryKind::Pinned};
  }

  bool fits(const std::optional<Place> &place, size_t bytes, size_t rows, size_t pitch) {
    if (!place || place->offset + (rows - 1) * pitch + bytes <= buffers_[place->buffer].bytes)
      return true;
    faulted("a copy or fill runs past the end of its buffer");
    return false;
  }

  void introducePinned(std::string_view argument) {
    for (size_t at = 0; at + sizeof(Address) <= argument.size(); at += sizeof(Address)) {
      Address value = 0;
      std::memcpy(&value, &argument[at], sizeof value);
      if (const auto buffer = pinnedAt(value); buffer && !startsAt(buffer->address))
        introduce(*buffer);
    }
  }

  std::string contentsOf(const Buffer &buffer) {
    if (buffer.memory == MemoryKind::Pinned)
      return {hostMemory(buffer.address), buffer.bytes};
    std::string bytes(buffer.bytes, '\0');
    memory_.read(bytes.data(), buffer.address, bytes.size());
    return bytes;
  }

  /// Records an upload or download of all of a buffer, unless its hash is `unchanged`.
  std::string writeWhole(Kind kind, uint32_t number, std::optional<uint64_t> unchanged = {}) {
    Buffer &buffer = buffers_[number];
    if (buffer.bytes > plan_.maxBytes) {
      passLimit();
      return {};
    }
    std::string bytes = contentsOf(buffer);
    buffer.hash = hashOf(bytes);
    if (buffer.hash != unchanged)
      writeWithData({kind, order_.everything(), {number}, {number}, buffer.bytes}, bytes);
    return bytes;
  }

  /// The host writes shared memory without a call, so its changes become uploads when the device
  /// next needs it, and what the device leaves becomes a download when the host next waits.
  void takeFromHost(uint32_t buffer) {
    if (buffers_[buffer].memory != MemoryKind::Device && withDevice_.insert(buffer).second)
      writeWhole(Kind::Upload, buffer, buffers_[buffer].hash);
  }

  void waited(const StreamOrder::Lines &lines) {
    if (!keepsAll())
      return;
    if (!lines.empty())
      writer_.write({Kind::Wait, lines});
    order_.forget(lines);
    settle([&](auto, uint64_t line) { return order_.isOver(line); });
    giveToHost();
  }

  bool found(const StreamOrder::Lines &lines) {
    bool isFirst = false;
    for (const uint64_t line : lines)
      isFirst |= keepsAll() && !order_.isOver(line) && askedAbout_.insert(line).second;
    if (isFirst)
      writer_.write({.kind = Kind::Wait, .after = lines, .async = true});
    else
      waited(lines);
    return !isFirst;
  }

  void giveToHost() {
    if (withDevice_.empty())
      return;
    hasDownloaded_ = true;
    attempt([&] {
      memory_.synchronize();
      for (const uint32_t number : std::exchange(withDevice_, {})) {
        Buffer &buffer = buffers_[number];
        HostView::Entries lifted = view_.lift({hostMemory(buffer.address), buffer.bytes});
        writeWhole(Kind::Download, number);
        writer_.write({Kind::Wait, {writer_.nextLine() - 1}});
        if (const std::string other = substitute(buffer.bytes); !other.empty()) {
          other.copy(hostMemory(buffer.address), buffer.bytes);
          buffer.hash = hashOf(other);
        } else {
          view_.lower(std::move(lifted));
        }
      }
    });
    endAtLastDownload();
  }

  bool isChosen(const std::string &kernel) {
    if (halted_ || matches_ - std::min(matches_, plan_.choice->skip) >= plan_.choice->count)
      return false;
    const std::string name = shortName(kernel);
    const auto matches = [&](const std::string &text) {
      return ::fnmatch(plan_.choice->kernel.c_str(), text.c_str(), 0) == 0;
    };
    return (matches(name) || matches(name.substr(0, name.find('<')))) &&
           matches_++ >= plan_.choice->skip;
  }

  /// Records all that the launch can reach: from its arguments and its module's variables, and
  /// through the pointers that those buffers hold.
  void snapshot(uint32_t image, const Launch &launch) {
    memory_.synchronize();
    const auto reach = [&](size_t, Place place) {
      if (std::find(reached_.begin(), reached_.end(), place.buffer) == reached_.end())
        reached_.push_back(place.buffer);
    };
    for (const std::string &argument : launch.arguments)
      addresses_.findPointers(argument, 0, reach);
    for (const uint32_t buffer : live_)
      if (buffers_[buffer].image == image)
        reach(0, {buffer});
    for (size_t done = 0; done != reached_.size();)
      addresses_.findPointers(writeWhole(Kind::Upload, reached_[done++]), 0, reach);
  }

  std::recursive_mutex mutex_;
  Plan plan_;
  DeviceMemory &memory_;
  Writer writer_;
  TurnRequests turn_;
  Precedent precedent_;
  StreamOrder order_;
  /// The lines of launches, of which the last may not be over.
  std::vector<uint64_t> running_;
  AddressMap addresses_;
  std::vector<Buffer> buffers_;
  std::set<uint32_t> live_;
  /// Memory shared with the host that the device has used since the host last waited.
  std::set<uint32_t> withDevice_;
  std::map<Address, size_t> pinned_;
  std::set<std::string> reported_, sites_;
  uint32_t images_ = 0;
  bool halted_ = false;
  bool hasDownloaded_ = false;
  uint64_t deviceCalls_ = 0;
  uint64_t downloads_ = 0, launches_ = 0;
  int64_t delays_ = 0;
  /// The work that a query has once been told is not over.
  std::set<uint64_t> askedAbout_;
  HostView view_;
  /// During a launch, what is withheld of each shared buffer; the last entry is the launch's own.
  std::vector<HostView::Entries> lifted_;
  std::vector<Transfer> transfers_;
  /// An upload from pageable memory returns once it is staged, so only what precedes it is over.
  std::map<StreamHandle, StreamOrder::Lines> beforeStaged_;

  Event pending_;
  StreamHandle pendingStream_ = 0;
  /// How many equal launches came just before that one.
  size_t repeats_ = 0;
  uint64_t changesSeen_ = 0;
  std::vector<uint32_t> reached_;
  std::vector<std::optional<uint64_t>> launchLines_;
  uint64_t matches_ = 0;
};

} // namespace

Recorder *Recorder::start(DeviceMemory &memory) {
  auto plan = Plan::fromEnvironment();
  if (!plan)
    return nullptr;
  plan->keepsOnlyOwnKernels &= !plan->choice && isTorchLoaded();
  Recorder *whole = new ProcessRecorder(*plan, memory);
  return plan->keepsOnlyOwnKernels ? withOnlyOwnKernels(*whole, memory, plan->directory) : whole;
}

} // namespace cuperf::record
