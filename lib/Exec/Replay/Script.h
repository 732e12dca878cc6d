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
    /// How many other buffers were given to launches before it was.
    std::optional<size_t> firstUse;
    /// A hash of the tags of all the buffers that the last such launch is given.
    uint64_t lastCompany = 0;
    bool isUploaded = false;
    /// Known for a baseline: no launch or copy on the device writes it.
    bool isOnlyRead = false;
    /// Of an element, if it holds a `List`; else 0.
    size_t listWidth = 0;
    /// A kernel that races has a part in it, so two runs of the program may differ there.
    bool isRacy = false;
    /// The last launch that writes it has, or has also read, what nothing goes on to use.
    enum class Role { Other, Written, Updated } role = Role::Other;
  };
  /// A launch appends elements to an array, at the places that an atomic counter hands out.
  struct List {
    record::Place start, counter;
    size_t width = 0, counterWidth = 0;

    bool operator==(const List &) const = default;
  };
  /// A launch that races. Replays compare what it is given, and all go on from the same results.
  struct Pinned {
    size_t number = 0;
    std::vector<uint32_t> given, written;
  };
  /// Equal launches in a row, between which nothing else changes memory.
  struct Repetition {
    size_t firstLine = 0, count = 0;
  };

  explicit Script(Capture captured);

  const Capture capture;
  std::vector<BufferFacts> buffers;
  /// By line.
  std::vector<std::vector<Pointer>> pointers;
  /// The lines of the uploads, and a hash of each that no address affects.
  std::vector<size_t> uploads;
  std::vector<uint64_t> uploadHashes;
  /// The lines of the downloads. Copies of adjoining ranges count as one.
  std::vector<std::vector<size_t>> downloads;
  /// By line.
  std::vector<Repetition> repetitions;
  /// By line. A replay sorts what these launches append, so that their order does not count.
  std::map<size_t, List> lists;
  /// By line.
  std::map<size_t, Pinned> pinned;

  /// Its own buffer for one of a similar program.
  std::optional<uint32_t> counterpartOf(const Script &other, uint32_t buffer) const;
  bool mayHoldPointers(uint32_t buffer) const;
  /// An address as a value that is the same in every run.
  uint64_t neutral(record::Place place) const { return buffers[place.buffer].tag + place.offset; }
  /// An upload's or download's data, with neutral addresses.
  std::string neutralContents(size_t line) const;
  /// Likewise for a launch.
  Strings neutralArguments(size_t line) const;

  std::vector<size_t> programOrder() const;
  /// Whether the line downloads just a small part of its buffer.
  bool onlyPeeks(size_t line) const;
  std::vector<size_t> launches() const;
  /// Those that a launch's arguments point to, or that a copy or fill works on.
  std::vector<uint32_t> buffersOf(size_t line) const;
  /// A launch's shape, and its arguments but for pointers. Launches that differ in it may take
  /// other paths.
  std::string settingsOf(size_t line) const;

private:
  void findArguments();
  void findStoredPointers();
  void findDownloads();
  void findRepetitions();
};

/// A variable's name without its scope, which for a static one differs from build to build.
std::string variableName(const Capture::Buffer &buffer);

} // namespace cuperf
