#pragma once

#include "Record/Recorder.h"

#include <map>
#include <set>

namespace cuperf::record {

/// Works out, by CUDA's rules for streams and events, which earlier work a call must follow. Work
/// is named by its line in the capture.
class StreamOrder {
public:
  using Lines = std::vector<uint64_t>;

  void create(StreamHandle handle, bool blocking) {
    // The handle may be that of a destroyed stream, whose work goes on.
    if (auto old = streams_.extract(handle)) {
      old.key() = ~StreamHandle{old.mapped().number};
      streams_.insert(std::move(old));
    }
    streamAt(handle).blocking = blocking;
  }
  uint32_t numberOf(StreamHandle handle) { return streamAt(handle).number; }

  /// What new work in the stream waits for.
  Lines before(StreamHandle handle) {
    const Stream &stream = streamAt(handle);
    std::set<uint64_t> lines = stream.last;
    if (handle != 0 && stream.blocking)
      lines.insert(streams_[0].last.begin(), streams_[0].last.end());
    for (const auto &[otherHandle, other] : streams_)
      if (handle == 0 && other.blocking)
        lines.insert(other.last.begin(), other.last.end());
    return {lines.begin(), lines.end()};
  }
  Lines everything() const {
    std::set<uint64_t> lines;
    for (const auto &[handle, stream] : streams_)
      lines.insert(stream.last.begin(), stream.last.end());
    return {lines.begin(), lines.end()};
  }
  Lines of(EventHandle event) { return events_[event]; }

  void append(StreamHandle handle, uint64_t line) {
    pending_[line] = before(handle);
    streamAt(handle).last = {line};
  }
  /// A line that later work follows, but that stands for none of the earlier work.
  void mark(StreamHandle handle, uint64_t line) {
    pending_[line];
    streamAt(handle).last.insert(line);
  }
  void record(EventHandle event, StreamHandle handle) {
    const Lines &lines = events_[event] = before(handle);
    streamAt(handle).last = {lines.begin(), lines.end()};
  }
  void wait(StreamHandle handle, EventHandle event) {
    record(0, handle);
    streamAt(handle).last.insert(events_[event].begin(), events_[event].end());
  }
  /// The host has waited for these, so nothing needs to name them again.
  void forget(const Lines &lines) {
    for (auto &[handle, stream] : streams_)
      for (const uint64_t line : lines)
        stream.last.erase(line);
    for (Lines rest = lines; !rest.empty();) {
      const auto work = pending_.extract(rest.back());
      rest.pop_back();
      if (work)
        rest.insert(rest.end(), work.mapped().begin(), work.mapped().end());
    }
  }
  /// Whether the host has waited for it, or for something that follows it.
  bool isOver(uint64_t line) const { return !pending_.contains(line); }
  /// The work that is not over yet, but will be once these are.
  std::set<uint64_t> upTo(Lines lines) const {
    std::set<uint64_t> found;
    while (!lines.empty()) {
      const auto work = pending_.find(lines.back());
      lines.pop_back();
      if (work != pending_.end() && found.insert(work->first).second)
        lines.insert(lines.end(), work->second.begin(), work->second.end());
    }
    return found;
  }

private:
  struct Stream {
    uint32_t number = 0;
    bool blocking = true;
    std::set<uint64_t> last;
  };

  Stream &streamAt(StreamHandle handle) {
    return streams_.try_emplace(handle, Stream{static_cast<uint32_t>(streams_.size())})
        .first->second;
  }

  std::map<StreamHandle, Stream> streams_{{0, {}}};
  std::map<EventHandle, Lines> events_;
  /// The work that is not over, and what each follows.
  std::map<uint64_t, Lines> pending_;
};

} // namespace cuperf::record
