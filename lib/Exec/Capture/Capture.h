#pragma once

#include "Core/Process.h"
#include "Record/Event.h"
#include "Record/Plan.h"

#include <memory>
#include <set>

namespace cuperf {

class Backend;

constexpr const char *kCaptureManifest = "capture.json";
constexpr const char *kCaptureFormat = "cuda-bench capture";
constexpr int kCaptureVersion = 1;

/// What a program asked of its device, read back from a folder. The events of several processes
/// follow one another.
struct Capture {
  struct Buffer {
    record::Address address = 0;
    uint64_t bytes = 0;
    record::MemoryKind memory = record::MemoryKind::Device;
    /// These two are a variable's.
    std::string name;
    uint32_t image = 0;
    /// The process that it belonged to.
    size_t process = 0;
  };
  struct Step : record::Event {
    /// What `data` refers to; empty for a digest.
    std::string_view contents;
  };

  Strings command;
  std::string backend;
  std::string gpu;
  /// Its output is not stored.
  ProcessResult end;
  /// Only some launches were kept, each with its memory.
  bool chosen = false;
  size_t processes = 0;
  uint64_t storedBytes = 0;
  std::vector<Buffer> buffers;
  std::vector<std::string_view> images;
  /// Each launch has its time, if a GPU gave one, in `nanoseconds`.
  std::vector<Step> steps;
  std::vector<std::shared_ptr<const char>> mappings;
  /// The paths of the programs and their libraries. Empty if any has changed since, or is gone.
  std::set<std::string> objects;

  /// The texts of the events of one kind.
  Strings messages(record::Event::Kind kind) const;
  size_t count(record::Event::Kind kind) const;
  /// Why it cannot be replayed, to follow "the program": "uses CUDA graphs, which ...".
  std::optional<std::string> obstacle() const;
};

/// Throws UserError for a folder that is no capture, or is truncated, damaged or too new. Without
/// `verify`, the data are not read.
Capture readCapture(const std::string &directory, bool verify = true);
bool isCapture(const std::string &directory);
/// The file's bytes, which last as long as `mappings`. Empty if it is absent.
std::string_view mapFile(const std::string &path,
                         std::vector<std::shared_ptr<const char>> &mappings);

/// Spares the recording that is about to be made in `borrower` from storing what the capture in
/// `folder` holds, if the two are on one file system.
void lendData(const Capture &capture, const std::string &folder, const std::string &borrower);
/// For a dry run there, after `lendData`.
void lendCopies(const Capture &capture, const std::string &borrower);
/// The most device memory that the program has at a time.
uint64_t peakBytesOf(const Capture &capture);

/// Runs the command under the recorder, and completes the capture in the plan's folder, which must
/// exist and be empty.
ProcessResult recordProgram(Command command, const record::Plan &plan, const Backend &backend,
                            const std::string &cudaPath);

struct KernelTotal {
  /// Demangled, without parameters.
  std::string name;
  size_t launches = 0;
  /// As the program ran; 0 without a GPU.
  double milliseconds = 0;
  /// Of its first launch.
  record::LaunchShape shape;
};

/// The longest first.
std::vector<KernelTotal> kernelTotals(const Capture &capture);

} // namespace cuperf
