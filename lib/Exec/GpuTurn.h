#pragma once

#include "Exec/Backend.h"

#include <utility>

namespace cuperf {

/// A claim on a GPU, which all of a user's commands on one machine honour: any number may run
/// programs on it together, but one that times has it alone. A thread holds one turn at most.
class GpuTurn {
public:
  enum class Use { Shared, Alone };

  /// Waits for the turn. Without a GPU, or a cache folder for the lock, it claims nothing.
  GpuTurn(const Backend &backend, Use use);
  GpuTurn(const std::string &lockFile, Use use);
  GpuTurn(GpuTurn &&other) noexcept : file_(std::exchange(other.file_, -1)) {}
  GpuTurn &operator=(GpuTurn &&) = delete;
  ~GpuTurn();

private:
  int file_ = -1;
};

} // namespace cuperf
