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
  /// Equal contents are stored once. Nothing where they would pass the plan's limit.
  std::optional<Blob> store(std::string_view bytes);
  bool hasRoomFor(uint64_t bytes) const { return dataBytes_ + eventBytes_ + bytes <= maxBytes_; }
  /// Adds the libraries that have been loaded since the last call.
  void listObjects();

private:
  int objects_ = -1;
  std::set<std::string> listed_;
  int events_ = -1;
  int data_ = -1;
  uint64_t lines_ = 0;
  uint64_t eventBytes_ = 0;
  uint64_t dataBytes_ = 0;
  uint64_t maxBytes_;
  std::map<std::string, Blob> stored_;
};

} // namespace cuperf::record
