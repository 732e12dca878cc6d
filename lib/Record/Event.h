#pragma once

#include "Record/Recorder.h"

namespace cuperf::record {

/// A range of a capture's data file.
struct Blob {
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t hash = 0;
  /// The bytes were not stored, and `hash` is their `fingerprintOf`.
  bool isDigest = false;
  /// The range is in `kBaseFile`.
  bool isBorrowed = false;

  bool operator==(const Blob &) const = default;
};

/// Buffers and images are numbered from 0, in the order of the events that introduce them.
struct Place {
  uint32_t buffer = 0;
  uint64_t offset = 0;

  bool operator==(const Place &) const = default;
};

/// One line of a capture. docs/capture.md says which fields each kind uses.
struct Event {
  enum class Kind {
    Image,
    Variable,
    Allocate,
    Free,
    Upload,
    Download,
    Copy,
    Fill,
    Launch,
    /// A launch whose arguments and memory were not kept.
    Listed,
    Time,
    Wait,
    Unsupported,
    CannotRun,
    Fault,
    /// The recorder ended the program.
    Ended,
    /// The program did what CUDA leaves undefined, and went on.
    Warning
  };

  Kind kind = Kind::Wait;
  /// The earlier events, by line from 0, that must be over before this one starts.
  std::vector<uint64_t> after;
  Place target;
  Place source;
  /// Of a buffer, or of one row.
  uint64_t bytes = 0;
  Rows rows;
  Blob data;
  /// Of a buffer, or of a copy's end on the host.
  Address address = 0;
  MemoryKind memory = MemoryKind::Device;
  uint32_t image = 0;
  Launch launch;
  /// Numbered from 0, the default stream, in order of first use.
  uint32_t stream = 0;
  /// Time: the line of the launch, and what it took.
  uint64_t line = 0;
  uint64_t nanoseconds = 0;
  /// A variable's name, a fill's pattern, or a message.
  std::string text;
  /// A free that is only enqueued, a copy whose host memory is page-locked, or a wait that the host
  /// may never have made: a callback was enqueued, or a stream was asked about once.
  bool async = false;

  /// Other than by a kernel.
  bool changesMemory() const {
    return kind == Kind::Allocate || kind == Kind::Free || kind == Kind::Upload ||
           kind == Kind::Copy || kind == Kind::Fill;
  }
};

/// One line of JSON, with its terminator.
std::string encode(const Event &event);
/// Throws UserError.
Event decode(std::string_view line);

/// `scale<float>`.
std::string shortName(const std::string &kernel);

} // namespace cuperf::record
