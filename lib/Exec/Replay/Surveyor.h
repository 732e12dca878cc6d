#pragma once

#include "Record/Device.h"

namespace cuperf {

/// Takes fingerprints of a device's memory where it is, so that nothing large has to be fetched.
/// Any call may throw DeviceError.
class Surveyor {
public:
  /// The lowest and the highest.
  using Addresses = std::pair<record::Address, record::Address>;
  struct Result {
    uint64_t fingerprint = 0;
    /// How many whole words are among the addresses that were asked about.
    uint64_t addresses = 0;

    bool operator==(const Result &) const = default;
  };

  explicit Surveyor(record::Device &device) : device_(device) {}
  /// Frees what it holds on the device.
  void close();

  /// `start` is a multiple of 8.
  Result survey(record::Address start, size_t bytes, Addresses addresses = {1, 0});
  /// With a kernel, even where the host can reach the memory.
  Result onDevice(record::Address start, size_t bytes, Addresses addresses);

private:
  record::Device &device_;
  record::Device::Module module_ = nullptr;
  record::Address sums_ = 0;
};

} // namespace cuperf
