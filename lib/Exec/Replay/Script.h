#pragma once

#include "Exec/Capture/Capture.h"
#include "Exec/Replay/Elements.h"
#include "Record/AddressMap.h"

namespace cuperf {

/// A capture, with what a replay must know about it: types, pointers, and an order to play it in.
class Script {
public:
  /// An address within data or arguments.
  struct Pointer {
    size_t argument = 0;
    size_t at = 0;
    /// The offset wraps for an address a little before the buffer.
    record::Place place;
  };
  struct BufferFacts {
    ElementType type;
    /// "buffer 2 (argument 3 of scale)".
    std::string label;
    /// The same for the corresponding buffer of a similar program.
    uint64_t tag = 0;
  };

  explicit Script(Capture captured);

  const Capture capture;
  std::vector<BufferFacts> buffers;
  /// By line.
  std::vector<std::vector<Pointer>> pointers;
  /// The lines of the uploads, and a hash of each that no address affects.
  std::vector<size_t> uploads;
  std::vector<uint64_t> uploadHashes;

  bool mayHoldPointers(uint32_t buffer) const;
  /// An address as a value that is the same in every run.
  uint64_t neutral(record::Place place) const { return buffers[place.buffer].tag + place.offset; }
  /// An upload's or download's data, with neutral addresses.
  std::string neutralContents(size_t line) const;

  std::vector<size_t> programOrder() const;
  /// Those that a launch's arguments point to, or that a copy or fill works on.
  std::vector<uint32_t> buffersOf(size_t line) const;
  /// A launch's shape, and its arguments but for pointers. Launches that differ in it may take
  /// other paths.
  std::string settingsOf(size_t line) const;

private:
  void findArguments();
  void findStoredPointers();
};

/// A variable's name without its scope, which for a static one differs from build to build.
std::string variableName(const Capture::Buffer &buffer);

} // namespace cuperf
