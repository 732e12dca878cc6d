#pragma once

#include "Record/Event.h"
#include "Record/Plan.h"

#include <map>
#include <set>

namespace cuperf::record {

/// Appends to one process's files. Nothing is buffered, as the program may end at any time.
class Writer {
public:
  explicit Writer(const Plan &plan);

  /// Returns the event's line.
  uint64_t write(const Event &event);
  uint64_t nextLine() const { return lines_; }
  /// How many events so far have changed the device's memory, launches aside.
  uint64_t changes() const { return changes_; }
  /// Equal contents are stored once. Nothing where they would pass the plan's limit.
  /// Results are only compared, so a large one makes do with a digest once room gets short.
  std::optional<Blob> store(std::string_view bytes, bool isResult = false);
  bool hasRoomFor(uint64_t bytes) const {
    return dataBytes_ + eventBytes_ + bytes <= maxBytes_ + sparedBytes_;
  }
  /// Adds the libraries that have been loaded since the last call.
  void listObjects();

private:
  int objects_ = -1;
  std::set<std::string> listed_;
  int events_ = -1;
  int data_ = -1;
  uint64_t lines_ = 0;
  uint64_t changes_ = 0;
  uint64_t eventBytes_ = 0;
  uint64_t dataBytes_ = 0;
  uint64_t maxBytes_, spareBytes_;
  uint64_t sparedBytes_ = 0;
  /// By size and hash.
  std::map<std::pair<uint64_t, uint64_t>, Blob> stored_;
};

} // namespace cuperf::record
