#pragma once

#include "Emulator/Ptx/Syntax.h"

#include <cstddef>

#include <deque>
#include <memory>

namespace cuperf::emulator {

/// Where each space lies among generic addresses. Linux maps nothing there, so host code that
/// reads device memory crashes as it would with a GPU.
constexpr uint64_t kWindowBytes = uint64_t{1} << 32;
constexpr uint64_t kFunctionWindow = 0x1c00'0000'0000;
constexpr uint64_t kParameterWindow = 0x1d00'0000'0000;
constexpr uint64_t kLocalWindow = 0x1e00'0000'0000;
constexpr uint64_t kSharedWindow = 0x1f00'0000'0000;
constexpr uint64_t kDeviceWindow = 0x2000'0000'0000;

/// What turns an address within the space into a generic one.
constexpr uint64_t windowOf(Space space) {
  return space == Space::Shared ? kSharedWindow : space == Space::Local ? kLocalWindow : 0;
}

/// Shared variables lie this far apart, so that running off one does not land in the next.
constexpr uint64_t kSharedSpacing = uint64_t{1} << 19;

/// Zeroed bytes, whose pages cost nothing until they are touched.
class Buffer {
public:
  static constexpr size_t kAlignment = 512;

  Buffer() = default;
  /// Throws std::bad_alloc.
  explicit Buffer(size_t bytes);
  std::byte *data() const { return aligned; }

private:
  struct Free {
    /// 0 for a block from the heap.
    size_t mappedBytes;
    void operator()(void *block) const;
  };
  std::unique_ptr<void, Free> block{nullptr, Free{0}};
  std::byte *aligned = nullptr;
};

/// One allocation or variable: no access may cross its ends.
struct Region {
  enum Origin : uint8_t { Device, Managed, Pinned, Registered, Symbol, Heap, Launch };

  /// A generic address.
  uint64_t begin = 0;
  uint64_t bytes = 0;
  std::byte *host = nullptr;
  Space space = Space::Global;
  Origin origin = Launch;
  /// A variable's, as in the PTX.
  std::string_view name;
  /// In local memory, each lane has its own copy.
  uint64_t laneStride = 0;
  bool isFreed = false;
  /// Of a constant variable, what a GPU guarantees wherever it is placed; else 0.
  uint64_t sureAlignment = 0;

  bool holds(uint64_t address, uint64_t count) const {
    return address - begin <= bytes && count <= bytes - (address - begin);
  }
  std::byte *at(uint64_t address) const { return host + (address - begin); }
  bool isOnHost() const { return reinterpret_cast<uint64_t>(host) == begin; }
};

/// "offset 68 of an allocation of 64 bytes".
std::string describePlace(const Region &region, uint64_t address);

/// Global and constant memory, and the host memory that kernels may reach.
class DeviceMemory {
public:
  static constexpr uint64_t kCapacity = uint64_t{16} << 30;

  /// Null when memory runs out.
  Region *allocate(uint64_t bytes, Region::Origin origin);
  /// Null where it would overlap another region.
  Region *adopt(void *host, uint64_t bytes);
  void release(const Region &region);
  /// Releases it while a kernel runs, whose blocks may still point to it.
  void retire(const Region &region);
  void forgetRetired() { retired.clear(); }

  /// The live region that holds `address`, or null.
  const Region *find(uint64_t address) const;
  /// For messages: the region closest to `address`, even a freed one, or null if all are far.
  const Region *nearest(uint64_t address) const;
  std::vector<const Region *> regions() const;
  uint64_t usedBytes() const { return used; }

private:
  void noteRelease(const Region &region);

  struct Allocation {
    Region region;
    Buffer storage;
  };
  std::map<uint64_t, Allocation> live;
  std::vector<decltype(live)::node_type> retired;
  /// The latest, to explain a use after free.
  std::deque<Region> freed;
  uint64_t nextAddress = kDeviceWindow;
  uint64_t used = 0;
};

} // namespace cuperf::emulator
