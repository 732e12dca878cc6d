#pragma once

#include "Emulator/Machine/Memory.h"
#include "Emulator/Report.h"
#include "Record/Device.h"

#include <cstring>

namespace cuperf::emulator {

/// Gives `Interface`, a record::DeviceMemory or more, its access to emulated memory.
template <class Interface> class DirectMemory : public Interface {
public:
  explicit DirectMemory(DeviceMemory &memory) : memory(memory) {}

  void read(void *host, record::Address source, size_t bytes) override {
    if (bytes > 0)
      std::memmove(host, locate(source, bytes), bytes);
  }
  void write(record::Address target, const void *host, size_t bytes) override {
    if (bytes > 0)
      std::memmove(locate(target, bytes), host, bytes);
  }
  void fill(record::Address target, uint8_t value, size_t bytes) override {
    if (bytes > 0)
      std::memset(locate(target, bytes), value, bytes);
  }
  void synchronize() override {}

protected:
  std::byte *locate(record::Address address, size_t bytes) const {
    const Region *region = memory.find(address);
    if (!region || !region->holds(address, bytes))
      throw record::DeviceError(
          concat(counted(bytes, "byte"), " at ", hex(address), " are not within one allocation"));
    return region->at(address);
  }

  DeviceMemory &memory;
};

} // namespace cuperf::emulator
